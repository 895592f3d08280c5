"""The checks for lesson 9, on writing a sampler."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from lab.course.answers import wrong_kind
from lab.course.verdicts import NotYet, exercise
from lab.sampling.arrays import Floats

_MOST_LISTED = 6


@exercise
def check_min_p(answer: Any) -> None:
    _require_threshold(answer, lambda probs: 0.1 * probs.max())


@exercise
def check_safe_rule(answer: Any) -> None:
    _require_threshold(answer, lambda probs: min(0.05, probs.max()))


def _cases() -> Iterator[Floats]:
    """First those that can be checked by hand."""
    yield np.array([0.6, 0.3, 0.07, 0.03])
    yield np.array([0.04, 0.15, 0.8, 0.01])
    yield np.array([0.26, 0.03, 0.02, 0.25, 0.24, 0.2])
    yield np.array([0.5, 0.051, 0.049, 0.4])
    yield np.array([0.5, 0.45, 0.05])  # just on both thresholds
    yield np.arange(1, 101) / 5050
    rng = np.random.default_rng(1)
    for size, spread in [(30, 2), (100, 0.3)] * 25:
        weights = np.exp(rng.normal(0, spread, size))
        yield weights / weights.sum()


def _require_threshold(rule: Any, threshold: Callable[[Floats], float]) -> None:
    if not callable(rule):
        raise wrong_kind(rule, "a function, such as lambda probs: probs > 0.01")
    for probs in _cases():
        kept = np.asarray(rule(probs.copy()))
        if kept.shape != probs.shape or not np.isin(kept, (0, 1)).all():
            raise wrong_kind(kept.tolist(), f"back True or False for each of {_described(probs)}")
        wanted = probs >= threshold(probs)
        if len(lost := probs[wanted & (kept == 0)]):
            raise NotYet(f"Given {_described(probs)}, it removes {lost.max():.3g}, which should stay.")
        if len(extra := probs[~wanted & (kept == 1)]):
            raise NotYet(f"Given {_described(probs)}, it keeps {extra.min():.3g}, which should go.")


def _described(probs: Floats) -> str:
    if len(probs) <= _MOST_LISTED:
        return str(probs.tolist())
    return f"{len(probs)} probabilities of which the largest is {probs.max():.3g}"
