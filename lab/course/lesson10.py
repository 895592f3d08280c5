"""The checks for lesson 10, on searching for a text."""

import math
from itertools import product
from typing import Any

from lab.course.answers import instance, require_fewest_tries, wrong_kind
from lab.course.verdicts import NotYet, exercise
from lab.generation.run import Run, generate
from lab.model.toy import Toy

_TEXTS = (
    " No idea.",
    " It is Lima.",
    " It is Lima, I think.",
    " I think it is Lima.",
    " It is",
    " It is Rome.",
)


@exercise
def check_trap(answer: Any) -> None:
    table = instance(answer, dict, 'a table, such as {"A": {" cat": 0.6, " dog": 0.4}}')
    if "A" not in table:
        raise NotYet(f'The table must start from "A", and its keys are {list(table)}.')
    toy = Toy(table)
    narrow, wide, widest = (generate(toy, "A", f"Beam({width}, length_penalty=0)") for width in (2, 3, 200))
    if math.isclose(narrow.logprob, widest.logprob, abs_tol=1e-6):
        raise NotYet(
            f"A beam of 2 finds {_described(narrow)}, and no text is likelier. Hide the likeliest one behind "
            "a word that is third in its round."
        )
    if not math.isclose(wide.logprob, widest.logprob, abs_tol=1e-6):
        raise NotYet(f"A beam of 3 finds {_described(wide)}, and misses {_described(widest)}.")


def _described(run: Run) -> str:
    return f"{'A' + run.text!r}, with probability {math.exp(run.logprob):.3g}"


@exercise
def check_n(answer: Any) -> None:
    require_fewest_tries(answer, "text", chance=0.1, wanted=0.9, success="the best is right")


@exercise
def check_vote(answer: Any) -> None:
    """Any two scores will do, if one is for every equal pair and a lower one for every other."""
    if not callable(answer):
        raise wrong_kind(answer, "a function, such as lambda candidate, reference: 0")
    same, different = (_TEXTS[0], _TEXTS[0]), (_TEXTS[0], _TEXTS[1])

    def scored(pair: tuple[str, ...]) -> str:
        return f"{answer(*pair)} for {pair[0]!r} against {pair[1]!r}"

    if not answer(*same) > answer(*different):
        raise NotYet(f"It gives {scored(same)}, and {scored(different)}. The same text must get more.")
    for pair in product(_TEXTS, repeat=2):
        if pair[0] == pair[1] and answer(*pair) != answer(*same):
            raise NotYet(f"It gives {scored(pair)}, but {scored(same)}. Every vote must count the same.")
        if pair[0] != pair[1] and answer(*pair) != answer(*different):
            raise NotYet(
                f"It gives {scored(pair)}, but {scored(different)}. In a vote, one other text is as wrong "
                "as another."
            )
