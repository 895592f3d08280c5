"""The base class of the stages that constrain the text to a language: `Grammar` and `FormatEnforcer`."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from lab.errors import ChainError, GrammarError
from lab.grammar.history import histories
from lab.samplers.bias import IgnoreEos
from lab.sampling.arrays import Ids, Mask
from lab.sampling.candidates import Candidates
from lab.sampling.context import Context, Outcome, Situation
from lab.sampling.explanation.formatting import share
from lab.sampling.explanation.working import Curve, Working
from lab.sampling.stage import Stage
from lab.sampling.vocabulary import Vocabulary


@dataclass(frozen=True)
class ConstraintState:
    """A constraint's position after reading `tokens[start:end]`. The indices count the prompt."""

    language: Hashable = field(repr=False)
    start: int
    end: int
    position: Any

    def __deepcopy__(self, memo: dict[int, Any]) -> "ConstraintState":
        """A position never changes."""
        return self


def constraint_mask(
    text: str,
    token_texts: Sequence[str],
    end_tokens: list[int],
    can_be_completed: Callable[[str], bool],
    is_complete: Callable[[str], bool],
) -> Mask:
    """True for the tokens that stay, by token id."""
    keep = np.array([token != "" and can_be_completed(text + token) for token in token_texts])
    keep[end_tokens] = is_complete(text)
    return keep


class Constraint(Stage):
    """A stage that follows the text token by token, and removes the tokens that can't come next."""

    family = "Biases and constraints"
    reports = {
        "allowed": "how many tokens of the vocabulary it allows",
        "may_stop": "whether the text so far is complete",
    }

    @property
    def _language(self) -> Hashable:
        """Equal for two stages whose positions mean the same."""
        raise NotImplementedError

    def _beginning(self, vocabulary: Vocabulary, before: Sequence[int] | Ids = ()) -> Any:
        """The position at which it starts, given the tokens before that."""
        raise NotImplementedError

    def _advance(self, vocabulary: Vocabulary, position: Any, token: int) -> Any:
        """The position after a token, or a `GrammarError` if it can't follow."""
        raise NotImplementedError

    def start(self, situation: Situation) -> ConstraintState:
        return self._read_from(situation.prompt_length, situation)

    def resume(self, state: ConstraintState, situation: Situation) -> ConstraintState:
        """After being edited or switched off, read the text again. If it doesn't fit, start from here."""
        if state.language == self._language and state.end >= len(situation.tokens):
            return state
        try:
            return self._read_from(state.start, situation)
        except GrammarError:
            return self._read_from(len(situation.tokens), situation)

    def accept(self, outcome: Outcome, context: Context) -> ConstraintState:
        state: ConstraintState = context.state
        position = self._advance(context.require_vocabulary(), state.position, outcome.token)
        return replace(state, end=len(context.tokens) + 1, position=position)

    def why_idle(self, context: Context) -> str:
        return "it allows every token that came in"

    def show_working(self, after: Candidates, context: Context) -> Working:
        before = context.candidates
        return Working(
            f"{len(after):,} of {len(before):,} tokens stay; each p is divided by their "
            f"{share(float(before.probs[before.among(after)].sum()))}",
            Curve("probability", before.ranked_probs),
        )

    def check_beside(self, others: Sequence[Stage]) -> None:
        if any(isinstance(other, IgnoreEos) for other in others):
            raise ChainError(
                f"IgnoreEos can't be used beside a {type(self).__name__}: when the text is finished, it "
                "allows only the tokens that IgnoreEos bans. Remove one of them, or switch it off."
            )

    def _read_from(self, start: int, situation: Situation) -> ConstraintState:
        vocabulary = situation.require_vocabulary()
        before, tokens = situation.tokens[:start], situation.tokens[start:]
        begin, advance = partial(self._beginning, vocabulary, before), partial(self._advance, vocabulary)
        if len(tokens):
            # Vocabularies that are equal share their histories, but a position may refer to one of them.
            history = histories(vocabulary)((self._language, before.tobytes(), id(vocabulary)))
            position = history.position_after(tokens, begin, advance)
        else:
            position = begin()
        return ConstraintState(self._language, start, len(situation.tokens), position)
