"""Reading a student's answer as the kind of thing that was asked for."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from lab.course.verdicts import NotYet
from lab.errors import counted, shorten

_Kind = TypeVar("_Kind")


def wrong_kind(answer: object, wanted: str) -> NotYet:
    return NotYet(f"Give {wanted}; got {shorten(' '.join(repr(answer).split()))}.")


def instance(answer: object, kind: type[_Kind], wanted: str) -> _Kind:
    if not isinstance(answer, kind):
        raise wrong_kind(answer, wanted)
    return answer


def number(answer: object) -> float:
    if isinstance(answer, np.ndarray | np.generic) and answer.ndim == 0:
        answer = answer.item()
    if isinstance(answer, bool) or not isinstance(answer, Real) or not math.isfinite(answer):
        raise wrong_kind(answer, "a number")
    return float(answer)


def positive_count(answer: object) -> int:
    value = number(answer)
    if value < 1 or not value.is_integer():
        raise wrong_kind(answer, "a whole number, 1 or more")
    return int(value)


def probability(answer: object) -> float:
    if not 0 <= (value := number(answer)) <= 1:
        raise wrong_kind(answer, "a probability, from 0 to 1")
    return value


def items(answer: Any, count: int, wanted: str) -> list[Any]:
    if not isinstance(answer, list | tuple | np.ndarray) or np.shape(answer)[:1] != (count,):
        raise wrong_kind(answer, wanted)
    return list(answer)


def agrees(value: float, exact: float, decimals: int) -> bool:
    """Whether a value is the exact one rounded to this many decimals, or is right to one more."""
    is_rounded = math.isclose(value, round(float(exact), decimals), rel_tol=1e-6)
    return is_rounded or abs(value - exact) <= 0.5 * 0.1 ** (decimals + 1)


def slip(value: float, slips: Mapping[str, float], decimals: int) -> str:
    """A sentence that names the usual mistakes that give this value, with a leading space, or nothing."""
    fitting = [mistake for mistake, result in slips.items() if agrees(value, result, decimals)]
    return f" That is what you get if you {', or if you '.join(fitting)}." if fitting else ""


def require_fewest_tries(answer: object, noun: str, chance: float, wanted: float, success: str) -> None:
    """The answer must be the fewest tries, each with this chance, of which one succeeds often enough."""
    count = positive_count(answer)
    reached, with_one_fewer = (1 - (1 - chance) ** tries for tries in (count, count - 1))
    if reached < wanted:
        raise NotYet(
            f"With {counted(count, noun)}, {success} {reached:.2%} of the time, and {wanted:.0%} is wanted."
        )
    if with_one_fewer >= wanted:
        raise NotYet(
            f"Fewer will do: with {counted(count - 1, noun)}, {success} {with_one_fewer:.2%} of the time."
        )
