"""The token that a chain is about to draw, in as few calls as can be.

A guess only starts the next decode early. The stages still take the step, and the decode is thrown away if
they draw another token. So a guess may ignore ties and rounding, and can cost time but never change a text.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from lab.grammar.stage import Grammar
from lab.model.protocol import RawLogits
from lab.samplers.bias import IgnoreEos
from lab.samplers.mirostat import Mirostat2
from lab.samplers.temperature import Greedy, Temperature
from lab.samplers.thresholds import MinP
from lab.samplers.truncation import TopK, TopP
from lab.sampling.arrays import Floats, Ids, Mask
from lab.sampling.candidates import LN2
from lab.sampling.chain import Chain
from lab.sampling.context import Situation
from lab.sampling.declaration.registry import is_bundled
from lab.sampling.drawing import draw_key
from lab.sampling.fast.ranking import contenders, highest
from lab.sampling.rng import ORDINARY_NOISE, noisiest, one_gumbel
from lab.sampling.stage import Stage
from lab.sampling.trace import State, own_state, with_keys

Guess = Callable[[RawLogits], int | None]
"""It gives None where it can't tell."""
_Leaders = list[tuple[float, int]]
"""Logits and their tokens, the highest first."""

_MOST_LEADERS = 512
_BELOW_THE_TOTAL = 1.5  # nats. In 99 draws of 100 the winning score is no further below the log of the total.


def guesser(chain: Chain, situation: Situation, state: State | None) -> Guess | None:
    """Do all that needs no logits: masks and noise. None if this chain's token can't be guessed."""
    acting = [(key, stage) for key, stage in with_keys(chain.stages) if not _is_idle(stage)]
    stages = [stage for _, stage in acting]
    states = [own_state(stage, key, situation, state) if _is_ours(stage) else None for key, stage in acting]
    # A grammar keeps its latest masks, so this helps even where there will be no guess.
    masks = [_mask_of(stage, own, situation) for stage, own in zip(stages, states, strict=True)]
    if type(chain) is not Chain or not all(map(_is_plain, stages)):
        return None
    allowed, key = masks[0] if masks else None, draw_key(situation.seed, situation.position)
    match rest := stages if allowed is None else stages[1:]:
        case [TopK(k=count), *_] if all(type(stage) in _STAGES for stage in rest):
            return partial(_among_leaders, _leaders_finder(count, allowed), rest, key)
        case [Greedy() | Temperature(t=0), *_] if all(type(stage) in _STAGES for stage in rest):
            return partial(_among_leaders, _leaders_finder(1, allowed), rest, key)
        case [Mirostat2()]:
            return _among_all(allowed, key, situation.vocabulary_size, 1, states[-1])
        case [Temperature(t=t), Mirostat2()]:
            return _among_all(allowed, key, situation.vocabulary_size, t, states[-1])
        case [Temperature(t=t)]:
            return _among_all(allowed, key, situation.vocabulary_size, t, math.inf)
        case []:
            return _among_all(allowed, key, situation.vocabulary_size, 1, math.inf)
    return None


def _is_ours(stage: Stage) -> bool:
    """A user's code is never called from another thread."""
    return is_bundled(type(stage)) and not stage.calls_out


def _is_idle(stage: Stage) -> bool:
    return not stage.enabled or (_is_ours(stage) and stage.is_neutral)


def _is_plain(stage: Stage) -> bool:
    return (
        _is_ours(stage) and getattr(stage, "min_keep", 1) == 1 and not getattr(stage, "fast_forward", False)
    )


def _mask_of(stage: Stage, state: Any, situation: Situation) -> Mask | None:
    if type(stage) is Grammar:
        return stage.reader(situation.require_vocabulary()).mask(state.position)
    if type(stage) is IgnoreEos:
        allowed = np.ones(situation.vocabulary_size, dtype=bool)
        allowed[list(situation.require_vocabulary().end_tokens)] = False
        return allowed
    return None


def _leaders_finder(count: int, allowed: Mask | None) -> Callable[[RawLogits], Ids]:
    if allowed is None or np.count_nonzero(allowed) > len(allowed) // 8:
        return partial(contenders, count=count, allowed=allowed)
    tokens = allowed.nonzero()[0]
    if len(tokens) <= count:
        return lambda _: tokens
    return lambda logits: tokens[highest(logits[tokens], count)]


def _among_leaders(
    find: Callable[[RawLogits], Ids], stages: Sequence[Stage], key: int, logits: RawLogits
) -> int | None:
    """In plain Python, whose code is still in the processor's cache after a decode. NumPy's is not."""
    tokens = find(logits)
    if not 0 < len(tokens) <= _MOST_LEADERS:
        return None
    leaders = sorted(zip(logits[tokens].tolist(), tokens.tolist(), strict=True), reverse=True)
    for stage in stages:
        leaders = _STAGES[type(stage)](stage, leaders)
    return max([(logit + one_gumbel(key, token), token) for logit, token in leaders], default=(0, None))[1]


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


_STAGES: dict[type[Stage], Callable[[Any, _Leaders], _Leaders]] = {
    TopK: _top_k,
    TopP: _top_p,
    MinP: _min_p,
    Temperature: _temperature,
    Greedy: _greedy,
}


def _among_all(allowed: Mask | None, key: int, size: int, t: float, mu: float) -> Guess:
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
