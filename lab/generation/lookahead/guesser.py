"""Which chains' tokens can be guessed, and what a guess needs before the logits come."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lab.generation.lookahead.winners import ON_LEADERS, Guess, among_all, among_leaders
from lab.grammar.matching.position import AnyPosition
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


class Standing(NamedTuple):
    """All that a guess needs of a text."""

    length: int
    position: AnyPosition | None
    """In the chain's grammar, if it has one."""
    mu: float


class Guesser:
    """For a grammar or `IgnoreEos`, if any, and then one of two kinds of chain.

    One starts with a top-k or is greedy, and goes on with common cuts and temperatures. The other has at
    most a temperature and Mirostat 2. A user's code is never called.
    """

    def __init__(self, chain: Chain, vocabulary: Vocabulary, seed: int) -> None:
        self._seed, self._size = seed, vocabulary.vocabulary_size
        self._keyed = [(key, stage) for key, stage in with_keys(chain.stages) if not _is_idle(stage)]
        stages = [stage for _, stage in self._keyed]
        self._grammar = next((stage for stage in stages if type(stage) is Grammar), None)
        self._reader = self._grammar.reader(vocabulary) if self._grammar else None
        self._unended: Mask | None = None
        if stages and type(stages[0]) is IgnoreEos:
            self._unended = np.ones(self._size, dtype=bool)
            self._unended[list(vocabulary.end_tokens)] = False
        self._rest = stages[1:] if stages and type(stages[0]) in (Grammar, IgnoreEos) else stages
        is_plain = type(chain) is Chain and all(map(_is_plain, stages))
        self.leaders = _leaders_kept(self._rest) if is_plain else None
        """For the first kind, how many tokens its first cut keeps."""
        self._temperature = _only_temperature(self._rest) if is_plain else None

    def standing(self, situation: Situation, state: State | None) -> Standing:
        position, mu = None, math.inf
        for key, stage in self._keyed:
            if stage is self._grammar:
                position = own_state(stage, key, situation, state).position
            elif type(stage) is Mirostat2:
                mu = own_state(stage, key, situation, state)
        return Standing(situation.position, position, mu)

    def after(self, standing: Standing, token: int) -> Standing:
        """For the first kind of chain. The other's mu is known only once the step has been taken."""
        length, position, mu = standing
        if self._reader and position:
            position = self._reader.advance(position, token)
        return Standing(length + 1, position, mu)

    def ready(self, standing: Standing) -> Guess | None:
        """Work out the mask and the noise. A grammar keeps its masks, so this helps even with no guess."""
        length, position, mu = standing
        allowed = self._reader.mask(position) if self._reader and position else self._unended
        key = draw_key(self._seed, length)
        if self.leaders:
            return among_leaders(self.leaders, self._rest, allowed, key)
        if self._temperature:
            return among_all(self._size, self._temperature, mu, allowed, key)
        return None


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
