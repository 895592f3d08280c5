"""Several texts at once, for a model that has no KV cache to give each."""

from collections.abc import Mapping

import numpy as np

from lab.model.protocol import LanguageModel, RawLogits
from lab.sampling.arrays import Floats, TokenIds, token_ids
from lab.sampling.candidates import LN2
from lab.sampling.declaration.validation import whole_number


class UncachedSequences:
    """A slot is just its tokens, and the model is asked about each text in turn."""

    def __init__(self, model: LanguageModel, slots: int) -> None:
        self.slots = whole_number("slots", slots, 1)
        self._model = model
        self._held: dict[int, list[int]] = {}

    def feed(self, tokens: Mapping[int, TokenIds]) -> dict[int, RawLogits]:
        for slot, given in tokens.items():
            self._held.setdefault(slot, []).extend(token_ids(given, self._model.vocabulary_size).tolist())
        return {slot: self._model.logits(self._held[slot]) for slot in tokens}

    def surprises(self, tokens: TokenIds, first: int) -> Floats:
        nats = []
        for at in range(max(first, 1), len(tokens)):
            logits = self._model.logits(tokens[:at]).astype(np.float64)
            nats.append(np.logaddexp.reduce(logits) - logits[tokens[at]])
        return np.array(nats, dtype=np.float64) / LN2

    def copy(self, source: int, target: int, length: int) -> bool:
        held = self._held.get(source, [])
        self._held[target] = held[:length] if length <= len(held) else []
        return length <= len(held)

    def clear(self, slot: int) -> None:
        self._held.pop(slot, None)
