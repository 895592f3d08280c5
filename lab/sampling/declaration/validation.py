"""Checks on the values that users give.

Each `as_` function returns a plain, hashable value, or raises `ValueError` or `TypeError` with no message.
Its caller knows the value's name, and words the error.
"""

import math
import numbers
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from lab.errors import ParameterError, shorten
from lab.sampling.declaration.frozen import FrozenMap

Number = TypeVar("Number", int, float)
_BIAS_SPELLING = re.compile(r"([0-9]+)([+-](?:inf(?:inity)?|[0-9.]+(?:e[+-]?[0-9]+)?))", re.IGNORECASE)


class Bounds(NamedTuple):
    """`low` and `high` are inclusive, and `above` is exclusive."""

    low: float | None = None
    above: float | None = None
    high: float | None = None

    def check(self, number: Number) -> Number:
        _require(math.isfinite(number))
        _require(self.low is None or number >= self.low)
        _require(self.above is None or number > self.above)
        _require(self.high is None or number <= self.high)
        return number

    def __str__(self) -> str:
        """The words that follow "a number", with their leading space."""
        if self.low is not None and self.high is not None:
            return f" from {self.low:,.12g} to {self.high:,.12g}"
        words = {"of at least": self.low, "above": self.above, "of at most": self.high}
        return " and".join(f" {word} {bound:,.12g}" for word, bound in words.items() if bound is not None)


def refusal(name: str, valid: str, value: Any) -> ParameterError:
    return ParameterError(f"{name} must be {valid}; got {shorten(repr(value))}.")


def whole_number(name: str, value: Any, low: int | None = None, high: int | None = None) -> int:
    """Check a function's argument, with the same message as a stage's parameter gets."""
    if type(value) is int and low is not None and high is not None and low <= value <= high:
        return value  # as for every token
    bounds = Bounds(low=low, high=high)
    try:
        return bounds.check(as_whole(value))
    except (ValueError, OverflowError):
        raise refusal(name, f"a whole number{bounds}", value) from None


def as_real(value: Any) -> float:
    _require(isinstance(value, numbers.Real) and not isinstance(value, bool))
    return float(value)


def as_whole(value: Any) -> int:
    _require(type(value) is int or as_real(value).is_integer())
    return int(value)


def as_bool(value: Any) -> bool:
    _require(isinstance(value, bool | np.bool_))
    return bool(value)


def as_text(value: Any) -> Any:
    _require(isinstance(value, str))
    return value


def as_tokens(value: Any) -> tuple[int | str, ...]:
    _require(not isinstance(value, str | bytes))
    return tuple(map(_as_token, value))


def as_biases(value: Any) -> FrozenMap[int | str, float]:
    """From a dict, or from llama.cpp's spelling. The biases of a token that is named twice add up."""
    pairs = value.items() if isinstance(value, Mapping) else _spelled_biases(value)
    biases: dict[int | str, float] = {}
    for name, bias in pairs:
        token = _as_token(name)
        biases[token] = biases.get(token, 0.0) + as_real(bias)
    _require(all(bias < math.inf for bias in biases.values()))
    return FrozenMap(biases)


def _spelled_biases(spellings: str | Iterable[str]) -> Iterator[tuple[int, float]]:
    text = spellings if isinstance(spellings, str) else " ".join(spellings)
    for word in text.replace(",", " ").split():
        if not (match := _BIAS_SPELLING.fullmatch(word)):
            raise ValueError
        yield int(match[1]), float(match[2])


def _as_token(value: Any) -> int | str:
    if isinstance(value, str):
        _require(value != "")
        return value
    return Bounds(low=0).check(as_whole(value))


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError
