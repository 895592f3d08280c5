"""The site's model: recorded logits from the start, and llama.cpp once the weights have arrived."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

import numpy as np

from lab.errors import ModelError
from lab.model import prompts
from lab.model.prefix_cache import shared_length
from lab.model.protocol import RawLogits, Schedule
from lab.model.uncached import UncachedSequences
from lab.sampling.arrays import Ids, TokenIds, read_only, token_ids
from lab.sampling.vocabulary import utf8_of
from lab.site.model_card import ModelCard, Recording

_NOTHING: Ids = np.zeros(0, dtype=np.int64)


NOT_ARRIVED = "The model has not arrived yet. Until it does, only the recorded steps work."
"""Other errors quote it, such as that of a plugin's stage, so it is told by its words."""


class Engine(Protocol):
    """llama.cpp with one KV cache. static/llama.js explains each member."""

    @property
    def batch(self) -> int: ...

    def tokenize(self, text: str) -> list[int]: ...

    def truncate(self, length: int) -> int: ...

    def append(self, tokens: list[int], wants_logits: bool) -> None: ...

    def logits(self) -> RawLogits: ...


class BrowserModel:
    """A recorded text always gets its recorded logits, so no number depends on how fast the download was."""

    device, schedule = "this browser's CPU, 1 thread", Schedule()

    def __init__(
        self, card: ModelCard, recording: Recording, on_progress: Callable[[int, int], None]
    ) -> None:
        """`on_progress` is told how many tokens of a long text have been decoded, and of how many."""
        self.name, self.identity, self.origin, self.context = (
            card.name,
            card.identity,
            card.origin,
            card.context,
        )
        self.start_token, self.end_tokens = card.start_token, card.end_tokens
        self.chat_template, self.vocabulary_size = card.chat_template, len(card.pieces)
        self.engine: Engine | None = None
        self._pieces, self._recording, self._on_progress = card.pieces, recording, on_progress
        self._cached = _NOTHING

    def token_bytes(self, token: int) -> bytes:
        return self._pieces[token]

    def tokenize(self, text: str) -> list[int]:
        if text in self._recording.tokens:
            return list(self._recording.tokens[text])
        utf8_of(text)  # JavaScript would replace a lone surrogate in silence
        return self._live_engine().tokenize(text)

    def logits(self, tokens: TokenIds, *, prompt_length: int | None = None) -> RawLogits:
        """WebAssembly's kernels give the same numbers however tokens are batched."""
        ids = token_ids(tokens, self.vocabulary_size)
        if len(ids) > self.context:
            raise prompts.too_long(self.context, f"{len(ids):,} tokens")
        recorded = self._recording.logits.get(tuple(ids.tolist()))
        return self._decode(ids) if recorded is None else recorded

    def usual_slots(self, length: int) -> int:
        return 1

    @contextmanager
    def sequences(self, slots: int, length: int) -> Iterator[UncachedSequences]:
        yield UncachedSequences(self, slots)

    def _decode(self, ids: Ids) -> RawLogits:
        engine = self._live_engine()
        cached, self._cached = self._cached, _NOTHING
        held = shared_length(ids[:-1], cached)
        if not held or held < len(cached):
            held = engine.truncate(held)
        for start in range(held, len(ids), engine.batch):
            end = min(start + engine.batch, len(ids))
            engine.append(ids[start:end].tolist(), wants_logits=end == len(ids))
            if len(ids) - held > engine.batch:
                self._on_progress(end - held, len(ids) - held)
        self._cached = ids.copy()
        return read_only(engine.logits())

    def _live_engine(self) -> Engine:
        if self.engine is None:
            raise ModelError(NOT_ARRIVED)
        return self.engine
