"""Copies of the KV cache for texts that the model has left, so that going back to one needs no decoding."""

from dataclasses import dataclass

import numpy as np

from lab.model.llamacpp.checkpoints import Checkpoints, size_of
from lab.model.prefix_cache import shared_length
from lab.model.protocol import RawLogits
from lab.sampling.arrays import Ids

MAX_BYTES, MAX_TEXTS = 256 * 2**20, 4


@dataclass(frozen=True, eq=False)
class Decoded:
    """Some tokens, and the logits for the one after them."""

    tokens: Ids
    logits: RawLogits


@dataclass(frozen=True, eq=False)
class Snapshot:
    prompt: Decoded
    tokens: Ids
    state: bytes
    checkpoints: Checkpoints

    @property
    def size(self) -> int:
        return len(self.state) + size_of(self.checkpoints)


class Snapshots:
    """The latest few, within a limit on their size."""

    def __init__(self) -> None:
        self._texts: list[Snapshot] = []

    def put(self, text: Snapshot) -> None:
        self._texts.append(text)
        while len(self._texts) > MAX_TEXTS or sum(one.size for one in self._texts) > MAX_BYTES:
            del self._texts[0]

    def take(self, prompt: Ids, tokens: Ids, more_than: int) -> Snapshot | None:
        """Remove and return the snapshot of this prompt that shares most tokens, if over `more_than`."""
        fitting = [one for one in self._texts if np.array_equal(one.prompt.tokens, prompt)]
        best = max(fitting, key=lambda one: shared_length(one.tokens, tokens), default=None)
        if best is None or shared_length(best.tokens, tokens) <= more_than:
            return None
        self._texts.remove(best)
        return best
