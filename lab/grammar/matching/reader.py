"""Following a model's tokens through a grammar, including the wait for a lazy grammar's trigger."""

from functools import cached_property

import numpy as np

from lab.errors import GrammarError
from lab.grammar.matching.compiled import Compiled
from lab.grammar.matching.explanation import Explanation, explain_token
from lab.grammar.matching.masks import Fault, Refusal
from lab.grammar.matching.position import AnyPosition, Position, WaitingPosition
from lab.grammar.triggers import Triggers
from lab.sampling.arrays import Mask
from lab.sampling.vocabulary import Vocabulary, token_label


class Reader:
    """One grammar, with its triggers, over one vocabulary. It keeps no position of its own."""

    def __init__(self, compiled: Compiled, triggers: Triggers, vocabulary: Vocabulary) -> None:
        self.compiled, self.triggers, self.vocabulary = compiled, triggers, vocabulary
        self.masker = compiled.masker(vocabulary)

    @cached_property
    def beginning(self) -> AnyPosition:
        return WaitingPosition() if self.triggers else self.compiled.beginning

    def mask(self, position: AnyPosition) -> Mask:
        """Booleans by token id: which tokens may come next. The array is the caller's own."""
        if isinstance(position, Position):
            return self.masker.mask(position)
        allowed = np.ones(self.vocabulary.vocabulary_size, dtype=bool)
        if self.triggers.after:  # the text can't end yet, and a token that runs past `after` must fit
            allowed[list(self.vocabulary.end_tokens)] = False
            for token, skip in self.triggers.overshooting(self.vocabulary, position):
                after = self.masker.follow(self.compiled.beginning, token, skip)
                allowed[token] = isinstance(after, Position)
        return allowed

    def follow(self, position: AnyPosition, token: int) -> AnyPosition | Refusal:
        """The position after a token, or why it is refused."""
        if isinstance(position, Position):
            return self.masker.follow(position, token)
        waiting = position.then(token)
        if token in self.vocabulary.end_tokens:
            return Refusal(Fault.UNSTARTED, frozenset()) if self.triggers.after else waiting
        if (unread := self.triggers.fired(self.vocabulary, waiting)) is None:
            return waiting
        result: Position | Refusal = self.compiled.beginning
        for earlier, skip in unread:
            if isinstance(result, Position) and self.vocabulary.token_bytes(earlier):
                result = self.masker.follow(result, earlier, skip)
        return result

    def advance(self, position: AnyPosition, token: int) -> AnyPosition:
        """The position after a token. A refusal is a `GrammarError`."""
        result = self.follow(position, token)
        if not isinstance(result, Refusal):
            return result
        reason = self.explain(position, token).reason
        if isinstance(position, WaitingPosition) and not self.triggers.after:
            reason += " A lazy grammar reads its own trigger, so root must start with it."
        raise GrammarError(f"The text does not follow the grammar: {reason}")

    def explain(self, position: AnyPosition, token: int) -> Explanation:
        result, label = self.follow(position, token), f"“{token_label(self.vocabulary, token)}”"
        if isinstance(result, WaitingPosition):
            return Explanation(True, f"{label} is allowed: the grammar is waiting for {self.triggers}.")
        return explain_token(self.compiled.program, label, result)
