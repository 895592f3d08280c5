"""Which chains' tokens can be guessed, and what a guess needs before the logits come."""

import math
from collections.abc import Sequence

import numpy as np

from lab.generation.lookahead.winners import ON_LEADERS, Guess, among_all, among_leaders
from lab.grammar.stage import Grammar
from lab.samplers.bias import IgnoreEos
from lab.samplers.mirostat import Mirostat2
from lab.samplers.temperature import Greedy, Temperature
from lab.samplers.truncation import TopK
from lab.sampling.arrays import Mask
from lab.sampling.chain import Chain
from lab.sampling.context import Situation
from lab.sampling.declaration.registry import is_bundled
from lab.sampling.drawing import draw_key
from lab.sampling.stage import Stage
from lab.sampling.trace import State, own_state, with_keys
from lab.sampling.vocabulary import Vocabulary


class Guesser:
    """For a grammar or `IgnoreEos`, if any, and then one of two kinds of chain.

    One starts with a top-k or is greedy, and goes on with common cuts and temperatures. The other has at
    most a temperature and Mirostat 2. A user's code is never called.
    """

    def __init__(self, chain: Chain, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._keyed = [(key, stage) for key, stage in with_keys(chain.stages) if not _is_idle(stage)]
        stages = [stage for _, stage in self._keyed]
        self._rest = stages[1:] if stages and type(stages[0]) in (Grammar, IgnoreEos) else stages
        is_plain = type(chain) is Chain and all(map(_is_plain, stages))
        self._leaders = _leaders_kept(self._rest) if is_plain else None
        self._temperature = _only_temperature(self._rest) if is_plain else None

    @property
    def follows_from_the_text(self) -> bool:
        """Whether it can guess with no state from the steps before. A grammar and Mirostat have some."""
        has_state = any(type(stage) in (Grammar, Mirostat2) for _, stage in self._keyed)
        return bool(self._leaders or self._temperature) and not has_state

    def ready(self, situation: Situation, state: State | None) -> Guess | None:
        """Work out the mask and the noise. A grammar keeps its masks, so this helps even with no guess."""
        allowed: Mask | None = None
        mu, size = math.inf, situation.vocabulary_size
        for key, stage in self._keyed:
            if type(stage) is Grammar:
                allowed = stage.reader(self._vocabulary).mask(
                    own_state(stage, key, situation, state).position
                )
            elif type(stage) is IgnoreEos:
                allowed = np.ones(size, dtype=bool)
                allowed[list(self._vocabulary.end_tokens)] = False
            elif type(stage) is Mirostat2:
                mu = own_state(stage, key, situation, state)
        noise_key = draw_key(situation.seed, situation.position)
        if self._leaders:
            return among_leaders(self._leaders, self._rest, allowed, noise_key)
        return among_all(size, self._temperature, mu, allowed, noise_key) if self._temperature else None


def _is_idle(stage: Stage) -> bool:
    return not stage.enabled or (is_bundled(type(stage)) and stage.is_neutral)


def _is_plain(stage: Stage) -> bool:
    if not is_bundled(type(stage)):
        return False
    return getattr(stage, "min_keep", 1) == 1 and not getattr(stage, "fast_forward", False)


def _leaders_kept(stages: Sequence[Stage]) -> int | None:
    if not all(type(stage) in ON_LEADERS for stage in stages):
        return None
    match stages:
        case [TopK(k=count), *_] | [Temperature(), TopK(k=count), *_]:
            return count
        case [Greedy() | Temperature(t=0), *_]:
            return 1
    return None


def _only_temperature(stages: Sequence[Stage]) -> float | None:
    match stages:
        case [] | [Mirostat2()]:
            return 1
        case [Temperature(t=t)] | [Temperature(t=t), Mirostat2()]:
            return t
    return None
