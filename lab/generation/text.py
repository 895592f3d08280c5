"""A text being decoded: its tokens, the state that its chain has reached, and whether it is over."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from lab.model.protocol import LanguageModel, RawLogits, kept
from lab.sampling.arrays import Ids, Logits, read_only
from lab.sampling.chain import Chain
from lab.sampling.context import Keeper, Recordings, Situation
from lab.sampling.distribution import Distribution, raw_candidates
from lab.sampling.trace import State

StopReason = Literal["end", "context", "stop", "max_tokens", "error"]


class Text:
    """A prompt and the tokens after it.

    Its steps see slices of one buffer, so a long run holds each token once, not once for every later step.
    """

    def __init__(
        self, model: LanguageModel, prompt: Ids, generated: Sequence[int] = (), state: State | None = None
    ) -> None:
        """With no `state`, each stage starts afresh and is told the generated tokens."""
        self.prompt, self.state = prompt, state
        self._model = model
        self._buffer = np.concatenate([prompt, np.array(generated, dtype=np.int64)])
        self._prompt_length, self._length = len(prompt), len(self._buffer)

    def __len__(self) -> int:
        """How many tokens were generated."""
        return self._length - self._prompt_length

    @property
    def tokens(self) -> Ids:
        return read_only(self._buffer[: self._length])

    @property
    def generated(self) -> Ids:
        return self.tokens[self._prompt_length :]

    def situation(self, seed: int) -> Situation:
        return Situation(self.tokens, self._prompt_length, self._model.vocabulary_size, self._model, seed)

    def next_logits(self) -> RawLogits:
        return kept(self._model.logits(self.tokens, prompt_length=self._prompt_length))

    def distribution(
        self, chain: Chain, logits: Logits, seed: int, keep: Keeper | None = None
    ) -> Distribution:
        """The distribution of its next token, given the model's logits for it."""
        return chain.distribution(raw_candidates(logits), self.situation(seed), self.state, Recordings(keep))

    def append(self, token: int, state: State | None) -> None:
        if self._length == len(self._buffer):
            self._buffer = np.resize(self._buffer, 2 * self._length)
        self._buffer[self._length] = token
        self._length, self.state = self._length + 1, state

    def followed_by(self, token: int, state: State | None) -> "Text":
        """A text one token longer, to take this one's place. They share a buffer, so only one may go on."""
        longer = object.__new__(Text)
        vars(longer).update(vars(self))
        longer.append(token, state)
        return longer

    def branch(self, token: int, state: State | None) -> "Text":
        """A text one token longer, with a buffer of its own."""
        longer = object.__new__(Text)
        vars(longer).update(vars(self), _buffer=self._buffer.copy())
        longer.append(token, state)
        return longer

    @property
    def ending(self) -> StopReason | None:
        """Why no token can follow, if none can."""
        if len(self) and self._buffer[self._length - 1] in self._model.end_tokens:
            return "end"
        return "context" if self._length >= self._model.context else None

    def text_bytes(self, last: int | None = None) -> bytes:
        """The generated text, or its last tokens. An end-of-generation token has none."""
        tokens = self.generated[-last if last else 0 :].tolist()
        return b"".join(
            self._model.token_bytes(token) for token in tokens if token not in self._model.end_tokens
        )
