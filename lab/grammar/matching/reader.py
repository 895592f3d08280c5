"""A grammar following a model's tokens, from before its trigger to its end."""

import numpy as np

from lab.errors import GrammarError
from lab.grammar.matching.compiled import Compiled
from lab.grammar.matching.explanation import Explanation, explain_token
from lab.grammar.matching.masks import Fault, Position, Refusal
from lab.grammar.triggers import Triggers, Waiting
from lab.sampling.arrays import Mask
from lab.sampling.vocabulary import Vocabulary, token_label

Place = Position | Waiting


class Reader:
    def __init__(self, compiled: Compiled, triggers: Triggers, vocabulary: Vocabulary) -> None:
        self.compiled, self.triggers, self.vocabulary = compiled, triggers, vocabulary
        self.masker = compiled.masker(vocabulary)
        self.beginning: Place = Waiting() if triggers else compiled.beginning

    def mask(self, place: Place) -> Mask:
        if isinstance(place, Position):
            return self.masker.mask(place)
        allowed = np.ones(self.vocabulary.vocabulary_size, dtype=bool)
        if self.triggers.after:  # the text must reach the grammar, and enter it cleanly
            allowed[list(self.vocabulary.end_tokens)] = False
            for token, skip in self.triggers.overshooting(self.vocabulary, place):
                allowed[token] = isinstance(
                    self.masker.follow(self.compiled.beginning, token, skip), Position
                )
        return allowed

    def follow(self, place: Place, token: int) -> Place | Refusal:
        if isinstance(place, Position):
            return self.masker.follow(place, token)
        waiting = Waiting(token, place)
        if token in self.vocabulary.end_tokens:
            return Refusal(Fault.UNSTARTED, frozenset()) if self.triggers.after else waiting
        if (unread := self.triggers.fired(self.vocabulary, waiting)) is None:
            return waiting
        result: Position | Refusal = self.compiled.beginning
        for earlier, skip in unread:
            if isinstance(result, Position) and self.vocabulary.token_bytes(earlier):
                result = self.masker.follow(result, earlier, skip)
        return result

    def advance(self, place: Place, token: int) -> Place:
        result = self.follow(place, token)
        if not isinstance(result, Refusal):
            return result
        reason = self.explain(place, token).reason
        if isinstance(place, Waiting) and not self.triggers.after:
            reason += " A lazy grammar reads its own trigger, so root must start with it."
        raise GrammarError(f"The text does not follow the grammar: {reason}")

    def explain(self, place: Place, token: int) -> Explanation:
        result, label = self.follow(place, token), f"“{token_label(self.vocabulary, token)}”"
        if isinstance(result, Waiting):
            return Explanation(True, f"{label} is allowed: the grammar is waiting for {self.triggers}.")
        return explain_token(self.compiled.program, label, result)
