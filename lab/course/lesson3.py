"""The checks for lesson 3, on the order of a chain."""

import math
from typing import Any

import numpy as np

from lab.course.answers import agrees, probability, wrong_kind
from lab.course.verdicts import NotYet, exercise
from lab.errors import counted
from lab.samplers.temperature import Temperature
from lab.samplers.thresholds import MinP
from lab.samplers.truncation import TopK, TopP
from lab.sampling.arrays import Logits
from lab.sampling.stage import Stage


@exercise
def check_cut(answer: Any, logits: Logits) -> None:
    if not isinstance(answer, Stage) or answer not in (TopK(20), TopP(0.9), MinP(0.1)):
        raise wrong_kind(answer, "one of TopK(20), TopP(0.9) and MinP(0.1)")
    before = (answer | Temperature(2)).apply(logits).kept
    after = (Temperature(2) | answer).apply(logits).kept
    if before != after:
        raise NotYet(
            f"{answer} keeps {counted(before, 'token')} before Temperature(2), and {after:,} after it. "
            "What does a temperature leave as it was?"
        )


@exercise
def check_p(answer: Any, logits: Logits) -> None:
    p = probability(answer)
    if agrees(p, math.sqrt(0.1), decimals=2):
        return
    tuned, yours = MinP(0.1) | Temperature(2), Temperature(2) | MinP(p)
    wanted, kept = tuned.apply(logits).kept, yours.apply(logits).kept
    if kept != wanted:
        raise NotYet(
            f"After this prompt yours keeps {counted(kept, 'token')}, and the tuned chain {wanted:,}. "
            "Min-p keeps the logits within ln p of the highest, and the temperature halves every gap."
        )
    between = (p**2 + 0.1) / 2
    yours_keeps_it = yours.apply(np.log([1, between])).kept == 2
    raise NotYet(
        f"They agree after this prompt, but not always. Of a token {between:.4g} times as likely as the "
        f"favourite, only {'yours' if yours_keeps_it else 'the tuned chain'} leaves anything."
    )
