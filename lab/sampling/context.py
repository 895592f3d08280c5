"""What a stage may know about the step it is in."""

from dataclasses import dataclass, field
from typing import Any

from lab.errors import ParameterError
from lab.sampling.arrays import Ids
from lab.sampling.candidates import Candidates
from lab.sampling.vocabulary import Vocabulary, tokens_spelled


@dataclass(frozen=True, eq=False)
class Situation:
    """Everything that a step depends on besides its logits, its chain and the incoming state."""

    tokens: Ids
    """The prompt, then the generated tokens."""
    prompt_length: int
    vocabulary_size: int
    vocabulary: Vocabulary | None
    seed: int

    @property
    def prompt(self) -> Ids:
        return self.tokens[: self.prompt_length]

    @property
    def generated(self) -> Ids:
        return self.tokens[self.prompt_length :]

    @property
    def position(self) -> int:
        return len(self.tokens) - self.prompt_length

    def require_vocabulary(self) -> Vocabulary:
        if self.vocabulary is None:
            raise ParameterError("It needs to know the tokens' texts. Pass vocabulary=model to apply.")
        return self.vocabulary

    def resolve(self, token: int | str) -> list[int]:
        """The ids meant by a token that was given by id or by text."""
        if isinstance(token, str):
            return tokens_spelled(self.require_vocabulary(), token)
        if token >= self.vocabulary_size:
            raise ParameterError(f"Token ids run from 0 to {self.vocabulary_size - 1}; got {token}.")
        return [token]


@dataclass(frozen=True, eq=False)
class Context(Situation):
    """The situation as one stage sees it: with its own state, and a place for its figures."""

    state: Any
    figures: dict[str, float] = field(default_factory=dict)

    def report(self, **figures: float) -> None:
        """Keep numbers with the step. They become columns of `run.to_frame()`."""
        self.figures.update(figures)


@dataclass(frozen=True, eq=False)
class Outcome:
    """How a step ended, as one stage saw it."""

    token: int
    forced: bool
    """The token was given, not drawn."""
    raw: Candidates
    before: Candidates
    after: Candidates
