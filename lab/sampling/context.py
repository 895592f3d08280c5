"""What a stage may know about the step it is in."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lab.errors import ParameterError, shorten
from lab.sampling.arrays import Ids, read_only, whole_buffer
from lab.sampling.candidates import Candidates
from lab.sampling.rng import derive_key
from lab.sampling.vocabulary import Vocabulary, token_label, tokens_spelled

_NUMPY_VALUES, _PLAIN_VALUES = np.ndarray | np.generic, int | float | str | None

Scores = NDArray[np.float32]
Keeper = Callable[[Scores], Callable[[], Scores]]
"""Stores one number for each token of the vocabulary, and returns the way to get them back."""


@dataclass(frozen=True, eq=False)
class Situation:
    """Everything that a step depends on besides its logits, its chain and the incoming state."""

    tokens: Ids
    """The prompt, then the generated tokens."""
    prompt_length: int
    vocabulary_size: int
    vocabulary: Vocabulary | None
    seed: int

    def __getstate__(self) -> tuple[dict[str, Any], int]:
        """A run's steps see slices of one buffer, which is then pickled once and not once for each."""
        return vars(self) | {"tokens": whole_buffer(self.tokens)}, len(self.tokens)

    def __setstate__(self, state: tuple[dict[str, Any], int]) -> None:
        attributes, length = state
        vars(self).update(attributes, tokens=read_only(attributes["tokens"][:length]))

    @property
    def prompt(self) -> Ids:
        return self.tokens[: self.prompt_length]

    @property
    def generated(self) -> Ids:
        return self.tokens[self.prompt_length :]

    @property
    def position(self) -> int:
        return len(self.tokens) - self.prompt_length

    def latest(self, count: int, *, include_prompt: bool = True) -> Ids:
        """The last `count` tokens, or all of them at -1."""
        history = self.tokens if include_prompt else self.generated
        return history if count == -1 else history[max(len(history) - count, 0) :]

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


def _in_memory(scores: Scores) -> Callable[[], Scores]:
    return partial(np.asarray, scores)


class ModelOutput(NamedTuple):
    """The key of a recording that depends on the text alone, and so holds under any chain."""

    kind: str
    source: Hashable


class Recordings:
    """The results of a step's calls to outside code, so that inspecting the step never calls it again."""

    def __init__(self, keep: Keeper | None = None) -> None:
        self._keep = keep or _in_memory
        self._kept: dict[Hashable, Callable[[], Scores]] = {}

    def once(self, key: Hashable, ask: Callable[[], Scores]) -> Scores:
        if key not in self._kept:
            self._kept[key] = self._keep(ask())
        return self._kept[key]()

    def for_another_chain(self) -> "Recordings":
        others = Recordings()
        others._kept = {key: kept for key, kept in self._kept.items() if isinstance(key, ModelOutput)}
        return others


@dataclass(frozen=True, eq=False)
class Context(Situation):
    """The situation as one stage sees it: with its own state, and a place for its figures."""

    state: Any
    candidates: Candidates
    """What came into the stage."""
    key: tuple[str | int, ...]
    """Identifies the stage within the step, for its random numbers and its recordings."""
    recordings: Recordings
    figures: dict[str, float] = field(default_factory=dict)
    dictated: list[int] = field(default_factory=list)
    """A token that the stage gives, so that none is drawn."""

    @cached_property
    def random(self) -> np.random.Generator:
        """This stage's own random numbers, the same whenever this step is taken with this seed."""
        return np.random.default_rng(derive_key(self.seed, self.position, *self.key))

    def report(self, **figures: float) -> None:
        """Keep numbers with the step. They become columns of `run.to_frame()`."""
        for name, value in figures.items():
            if isinstance(value, _NUMPY_VALUES):
                if value.size != 1:
                    raise ValueError(f"report takes single numbers; {name} has the shape {value.shape}")
                value = value.item()
            if not isinstance(value, _PLAIN_VALUES):
                raise TypeError(f"report takes single numbers; {name} is a {type(value).__name__}")
            self.figures[name] = value

    def quote(self, *tokens: int) -> str:
        """Tokens as a sentence shows them."""
        return f"“{shorten(''.join(token_label(self.vocabulary, token) for token in tokens))}”"


@dataclass(frozen=True, eq=False)
class Outcome:
    """How a step ended, as one stage saw it."""

    token: int
    forced: bool
    """The token was given, not drawn."""
    raw: Candidates
    before: Candidates
    after: Candidates
