"""One grammar's position at each step of a run."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from lab.generation.diagnosis.exits import named_passes
from lab.grammar.analysis.inspection import Inspector
from lab.grammar.matching.position import Position
from lab.grammar.stage import Grammar
from lab.sampling.arrays import Mask
from lab.sampling.context import Context
from lab.sampling.step import Step


class GrammarHistory:
    """The positions of one grammar in a run. Its methods take the index of a generated token."""

    def __init__(self, name: str, stage: Grammar, context: Context, tokens: Sequence[int]) -> None:
        self.name, self.stage = name, stage
        self.inspector = Inspector.of(stage, context)
        self.vocabulary = context.require_vocabulary()
        self.first: int = context.state.start - context.prompt_length
        """The index of the first token that it read: it may have been added mid-run."""
        self.end = len(tokens)
        self.tokens = tokens[self.first :]
        self.positions = self.inspector.positions(self.tokens)
        """Like `tokens`, these start at `first`."""

    def position(self, index: int) -> Position | None:
        """The position before that token; None if the grammar had not started."""
        if index < self.first:
            return None
        position = self.positions[index - self.first]
        return position if isinstance(position, Position) else None

    def mask(self, index: int) -> Mask:
        """The tokens that the grammar allowed at that index."""
        if index < self.first:
            return np.ones(self.vocabulary.vocabulary_size, dtype=bool)
        return self.inspector.reader.mask(self.positions[index - self.first])

    def remaining(self, index: int) -> float:
        """The fewest characters that would have completed the text before that token."""
        position = self.position(index)
        return self.inspector.tracker.compiled.lengths.remaining(position.stacks) if position else 0

    @cached_property
    def start(self) -> int | None:
        """The index of the first token that it constrained. None while it waits for its trigger."""
        return next((index for index in range(self.first, self.end + 1) if self.position(index)), None)

    @property
    def complete(self) -> bool:
        position = self.position(self.end)
        return position is not None and position.complete

    @property
    def unfinished(self) -> bool:
        """Whether it has started and is not complete, so that it refuses every end token."""
        return self.start is not None and not self.complete

    @property
    def must_stop(self) -> bool:
        return self.complete and self.mask(self.end).sum() == len(self.vocabulary.end_tokens)


def grammar_histories(last: Step, tokens: Sequence[int]) -> list[GrammarHistory]:
    """One for each grammar that was enabled at the last step."""
    return [
        GrammarHistory(name, done.stage, done.context, tokens)
        for name, done in named_passes(last.trace()).items()
        if isinstance(done.stage, Grammar)
    ]
