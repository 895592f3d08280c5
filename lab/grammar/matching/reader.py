"""Following a model's tokens through a grammar, including the wait for a lazy grammar's trigger."""

from functools import cached_property

import numpy as np

from lab.errors import GrammarError
from lab.grammar.matching.compiled import Compiled
from lab.grammar.matching.explanation import Explanation, explain_token
from lab.grammar.matching.masks import Fault, Refusal
from lab.grammar.matching.position import AnyPosition, OpeningPosition, Position, WaitingPosition
from lab.grammar.triggers import Triggers
from lab.sampling.arrays import Mask
from lab.sampling.vocabulary import Vocabulary, per_vocabulary, token_label


class Reader:
    """One grammar, with its triggers, over one vocabulary. It keeps no position of its own."""

    def __init__(self, compiled: Compiled, triggers: Triggers, vocabulary: Vocabulary) -> None:
        self.compiled, self.triggers, self.vocabulary = compiled, triggers, vocabulary
        self.masker = compiled.masker(vocabulary)

    @cached_property
    def beginning(self) -> AnyPosition:
        return WaitingPosition() if self.triggers else self.compiled.beginning

    def opening(self, text: str) -> Position:
        """The position once the trigger has fired. For `after`, `text` is what ends with it."""
        line_breaks, beginning = self.triggers.line_breaks_after(text), self.compiled.beginning
        return OpeningPosition(beginning.stacks, line_breaks=line_breaks) if line_breaks else beginning

    def mask(self, position: AnyPosition) -> Mask:
        """Booleans by token id: which tokens may come next. The array is the caller's own."""
        if isinstance(position, Position):
            allowed = self.masker.mask(position)
            if isinstance(position, OpeningPosition):
                for token in _starting_a_line(self.vocabulary):
                    allowed[token] = isinstance(self._follow(position, token), Position)
            return allowed
        allowed = np.ones(self.vocabulary.vocabulary_size, dtype=bool)
        if self.triggers.after:  # the text can't end yet, and a token that runs past `after` must fit
            allowed[list(self.vocabulary.end_tokens)] = False
            for token, skip in self.triggers.overshooting(self.vocabulary, position):
                after = self._follow(self.opening(self.triggers.after), token, skip)
                allowed[token] = isinstance(after, Position)
        return allowed

    def follow(self, position: AnyPosition, token: int) -> AnyPosition | Refusal:
        """The position after a token, or why it is refused."""
        if isinstance(position, Position):
            return self._follow(position, token)
        waiting = position.then(token)
        if token in self.vocabulary.end_tokens:
            return Refusal(Fault.UNSTARTED, frozenset()) if self.triggers.after else waiting
        if (unread := self.triggers.fired(self.vocabulary, waiting)) is None:
            return waiting
        result: Position | Refusal = self.opening(self.triggers.after)
        for earlier, skip in unread:
            if isinstance(result, Position) and self.vocabulary.token_bytes(earlier):
                result = self._follow(result, earlier, skip)
        return result

    def _follow(self, position: Position, token: int, skip: int = 0) -> Position | Refusal:
        """At the opening, a line break may be the grammar's own or come before it, so both are followed."""
        result = self.masker.follow(position, token, skip)
        if not isinstance(position, OpeningPosition) or token in self.vocabulary.end_tokens:
            return result
        data, beginning = self.vocabulary.token_bytes(token)[skip:], self.compiled.beginning
        breaks = min(len(data) - len(data.lstrip(b"\n")), position.line_breaks)
        results = [result]
        for count in range(1, breaks + 1):
            results.append(
                beginning if count == len(data) else self.masker.follow(beginning, token, skip + count)
            )
        if not (fitting := [one for one in results if isinstance(one, Position)]):
            return results[-1]
        stacks = frozenset().union(*(one.stacks for one in fitting))
        if breaks == len(data) and breaks < position.line_breaks:
            return OpeningPosition(stacks, line_breaks=position.line_breaks - breaks)
        return Position(stacks, fitting[0].pending)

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


@per_vocabulary
def _starting_a_line(vocabulary: Vocabulary) -> list[int]:
    tokens = range(vocabulary.vocabulary_size)
    return [token for token in tokens if vocabulary.token_bytes(token).startswith(b"\n")]
