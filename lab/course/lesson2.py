"""The checks for lesson 2, on cutting the tail."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lab.course.answers import instance, positive_count
from lab.course.verdicts import NotYet, exercise
from lab.errors import counted
from lab.samplers.thresholds import MinP
from lab.sampling.arrays import Floats, Logits
from lab.sampling.chain import Chain


@exercise
def check_min_p(answer: Any, logits: Mapping[str, Logits]) -> None:
    cut = Chain(instance(answer, MinP, "a min-p stage, such as MinP(0.5)"))
    unsure, sure = (cut.apply(logits[name]).kept for name in ("unsure", "sure"))
    if not 10 <= unsure <= 20:
        raise NotYet(
            f"After the unsure prompt it keeps {counted(unsure, 'token')}, and 10 to 20 are wanted. "
            f"A {'lower p keeps more' if unsure < 10 else 'higher p keeps fewer'}."
        )
    if sure >= 5:
        raise NotYet(f"After the sure prompt it keeps {sure:,} tokens, and fewer than 5 are wanted.")


@exercise
def check_count(answer: Any, probs: Floats) -> None:
    count, ranked = positive_count(answer), np.sort(probs)[::-1]
    if count > len(ranked):
        raise NotYet(f"There are only {len(ranked):,} tokens.")
    held, without_the_last = ranked[:count].sum(), ranked[: count - 1].sum()
    if held < 0.8:
        advice = " The token that passes 0.8 stays." if ranked[: count + 1].sum() >= 0.8 else ""
        raise NotYet(f"The probability in the top {count:,} is {held:.5f}, which is short of 0.8.{advice}")
    if without_the_last >= 0.8:
        raise NotYet(f"Fewer will do: the probability in the top {count - 1:,} is {without_the_last:.5f}.")
