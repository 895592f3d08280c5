"""The token that a draw will give, in as few calls as can be. Ties and rounding are ignored.

Much of this is plain Python, whose code is still in the processor's cache after a decode. NumPy's is not.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from lab.model.protocol import RawLogits
from lab.samplers.temperature import Greedy, Temperature
from lab.samplers.thresholds import MinP
from lab.samplers.truncation import TopK, TopP
from lab.sampling.arrays import Floats, Ids, Mask
from lab.sampling.candidates import LN2
from lab.sampling.fast.ranking import contenders, highest
from lab.sampling.rng import ORDINARY_NOISE, noisiest, one_gumbel
from lab.sampling.stage import Stage

Guess = Callable[[RawLogits], int | None]
"""It gives None where it can't tell."""
_Leaders = list[tuple[float, int]]
"""Logits and their tokens, the highest first."""

_MOST_LEADERS = 512
_BELOW_THE_TOTAL = 1.5  # nats. In 99 draws of 100 the winning score is no further below the log of the total.


def among_leaders(count: int, stages: Sequence[Stage], allowed: Mask | None, key: int) -> Guess:
    """For stages that are all in `ON_LEADERS`, the first of which keeps this many of the allowed tokens."""
    few = None if allowed is None or np.count_nonzero(allowed) > len(allowed) // 8 else allowed.nonzero()[0]
    return partial(_leading_winner, count, stages, allowed, few, key)


def _leading_winner(
    count: int, stages: Sequence[Stage], allowed: Mask | None, few: Ids | None, key: int, logits: RawLogits
) -> int | None:
    if few is None:
        tokens = contenders(logits, count, allowed)
    else:
        tokens = few if len(few) <= count else few[highest(logits[few], count)]
    if not 0 < len(tokens) <= _MOST_LEADERS:
        return None
    leaders: _Leaders = sorted(zip(logits[tokens].tolist(), tokens.tolist(), strict=True), reverse=True)
    for stage in stages:
        leaders = ON_LEADERS[type(stage)](stage, leaders)
        if not leaders:  # a logit is NaN
            return None
    return max([(logit + one_gumbel(key, token), token) for logit, token in leaders])[1]


def _top_k(stage: TopK, leaders: _Leaders) -> _Leaders:
    return leaders[: stage.k]


def _top_p(stage: TopP, leaders: _Leaders) -> _Leaders:
    top = leaders[0][0]
    mass = list(accumulate([math.exp(logit - top) for logit, _ in leaders]))
    return leaders[: bisect_left(mass, stage.p * mass[-1]) + 1]


def _min_p(stage: MinP, leaders: _Leaders) -> _Leaders:
    floor = leaders[0][0] + math.log(stage.p)
    return [leader for leader in leaders if leader[0] >= floor]


def _temperature(stage: Temperature, leaders: _Leaders) -> _Leaders:
    return [(logit / stage.t, token) for logit, token in leaders] if stage.t else leaders[:1]


def _greedy(_: Greedy, leaders: _Leaders) -> _Leaders:
    return leaders[:1]


ON_LEADERS: dict[type[Stage], Callable[[Any, _Leaders], _Leaders]] = {
    TopK: _top_k,
    TopP: _top_p,
    MinP: _min_p,
    Temperature: _temperature,
    Greedy: _greedy,
}


def among_all(size: int, t: float, mu: float, allowed: Mask | None, key: int) -> Guess:
    """For a temperature, and then Mirostat 2's cut at mu, which may be infinite."""
    tokens, noise = noisiest(key, size)
    if allowed is not None:
        tokens, noise = tokens[allowed[tokens]], noise[allowed[tokens]]
    return partial(_uncut_winner, allowed, key, tokens, t * noise, t, mu)


def _uncut_winner(
    allowed: Mask | None, key: int, noisy: Ids, noise: Floats, t: float, mu: float, logits: RawLogits
) -> int | None:
    """The winner if nothing were cut, provided that its surprise is safely below mu.

    A score is a logit plus t times its noise. `drawing.py` rules tokens out in the same way.
    """
    if not len(noisy):
        return None
    scores = logits[noisy] + noise
    at, favourite = scores.argmax(), int(logits.argmax())
    best = float(scores[at]), int(noisy[at])
    if allowed is None or allowed[favourite]:
        best = max(best, (float(logits[favourite]) + t * one_gumbel(key, favourite), favourite))
    rivals = (logits > best[0] - t * ORDINARY_NOISE).nonzero()[0]
    rivals = rivals if allowed is None else rivals[allowed[rivals]]
    if len(rivals) > _MOST_LEADERS:
        return None
    pairs = zip(logits[rivals].tolist(), rivals.tolist(), strict=True)
    _, winner = max([best, *[(logit + t * one_gumbel(key, token), token) for logit, token in pairs]])
    return winner if one_gumbel(key, winner) + _BELOW_THE_TOTAL <= mu * LN2 else None
