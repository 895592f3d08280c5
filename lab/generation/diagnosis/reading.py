"""One grammar's reading of a run, by the indices of the run's tokens."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from lab.generation.diagnosis.exits import named_passes
from lab.grammar.analysis.inspection import Trail
from lab.grammar.matching.masks import Position
from lab.grammar.stage import Grammar
from lab.sampling.arrays import Mask
from lab.sampling.context import Context
from lab.sampling.step import Step


class Reading:
    def __init__(self, name: str, grammar: Grammar, context: Context, tokens: Sequence[int]) -> None:
        self.name, self.grammar, self.trail = name, grammar, Trail.of(grammar, context)
        self.first: int = context.state.start - context.prompt_length
        """The index of the first token that it read: it may have been added mid-run."""
        self.end, self.tokens = len(tokens), tokens[self.first :]
        self.places = self.trail.places(self.tokens)

    def position(self, index: int) -> Position | None:
        """Before that token; None if the grammar had not started."""
        place = self.places[index - self.first] if index >= self.first else None
        return place if isinstance(place, Position) else None

    def mask(self, index: int) -> Mask:
        if index < self.first:
            return np.ones(self.trail.reader.vocabulary.vocabulary_size, dtype=bool)
        return self.trail.reader.mask(self.places[index - self.first])

    def remaining(self, index: int) -> float:
        """The fewest characters that would have completed the text before that token."""
        position = self.position(index)
        return self.trail.outline.compiled.lengths.remaining(position.stacks) if position else 0

    @cached_property
    def start(self) -> int | None:
        """The index of the first token that it constrained. None while it waits for its trigger."""
        return next((index for index in range(self.first, self.end + 1) if self.position(index)), None)

    @property
    def complete(self) -> bool:
        return bool((position := self.position(self.end)) and position.complete)

    @property
    def must_stop(self) -> bool:
        allowed = self.mask(self.end)
        return self.complete and allowed.sum() == len(self.trail.reader.vocabulary.end_tokens)


def readings(last: Step, tokens: Sequence[int]) -> list[Reading]:
    """For each grammar that was on at the last step."""
    return [
        Reading(name, done.stage, done.context, tokens)
        for name, done in named_passes(last.trace()).items()
        if isinstance(done.stage, Grammar)
    ]
