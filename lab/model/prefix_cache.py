"""Logits for several texts in one forward pass. Texts that begin alike share that part of the KV cache."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from lab.errors import ModelError, counted
from lab.model.protocol import LanguageModel, RawLogits, Sequences, kept
from lab.sampling.arrays import Ids

MOST_SLOTS = 4096  # for a model that states no limit of its own
_NOTHING: Ids = np.zeros(0, dtype=np.int64)


class _Stretch(NamedTuple):
    """A text, and how many of its last tokens need the logits that follow them."""

    tokens: Ids
    rows: int


class PrefixCache:
    """Each slot holds one text. A new text starts from the slot that has most of it already."""

    def __init__(self, model: LanguageModel, slots: int, length: int, shared: int = 0) -> None:
        """It starts with `slots`, or as many as fit, and grows if it must.

        No text may be longer than `length`, and all must have the same first `shared` tokens.
        """
        self._model, self._length, self._shared = model, min(length, model.context), shared
        most_slots = getattr(model, "most_slots", None)
        self.room: int = most_slots(self._length, shared) if most_slots else MOST_SLOTS
        """How many texts fit in memory at once."""
        self._wanted = min(slots, self.room)
        self._open = ExitStack()
        self._sequences: Sequences
        self._held: list[Ids] = []
        """By slot."""

    def close(self) -> None:
        self._held = []
        self._open.close()

    def logits(self, texts: Sequence[Ids]) -> list[RawLogits]:
        """For the token after each text. A text that is another plus one token goes in the same slot."""
        stretches = _as_stretches(texts)
        try:
            self._make_room(len(stretches))
            rows = self._decode(stretches) if stretches else {}
        except BaseException:
            self.close()  # what the slots hold is no longer known
            raise
        return [rows[text.tobytes()] for text in texts]

    def _make_room(self, count: int) -> None:
        if count <= len(self._held):
            return
        if count <= self.room:
            slots = min(max(count, self._wanted, 2 * len(self._held)), self.room)
            self.close()
            self._sequences = self._open.enter_context(self._sequences_for(slots))
            self._held = [_NOTHING] * self._sequences.slots
            if len(self._held) < slots:
                self.room = len(self._held)
        if count > self.room:
            raise ModelError(
                f"That takes {count:,} texts of up to {self._length:,} tokens at once, and there is room for "
                f"{counted(self.room, 'text')}. Make the search narrower, or the prompt or the texts shorter."
            )

    def _sequences_for(self, slots: int) -> Any:
        if branching := getattr(self._model, "branching_sequences", None):
            return branching(slots, self._length, self._shared)
        return self._model.sequences(slots, self._length)

    def _decode(self, stretches: Sequence[_Stretch]) -> dict[bytes, RawLogits]:
        starts = [one.tokens[: -one.rows] for one in stretches]
        self._decode_what_they_share(starts)
        slots = self._prepare_slots(starts)
        by_slot = dict(zip(slots, stretches, strict=True))
        feeding = {slot: one.tokens[len(self._held[slot]) :] for slot, one in by_slot.items()}
        fed = _feed(self._sequences, feeding, {slot: one.rows for slot, one in by_slot.items()})
        found = {}
        for slot, (tokens, rows) in by_slot.items():
            self._held[slot] = tokens
            for end, row in enumerate(fed[slot], len(tokens) - rows + 1):
                found[tokens[:end].tobytes()] = row
        return found

    def _decode_what_they_share(self, starts: Sequence[Ids]) -> None:
        """In an empty cache, so that the prompt is decoded and held once."""
        if len(starts) == 1 or any(map(len, self._held)):
            return
        common = starts[0][: min(shared_length(starts[0], start) for start in starts)]
        if len(common):
            self._sequences.feed({0: common})
            self._held[0] = common

    def _prepare_slots(self, starts: Sequence[Ids]) -> list[int]:
        """A slot for each text, holding as much of its start as any slot did."""
        by_content = {held.tobytes(): slot for slot, held in enumerate(self._held)}
        sources = [self._nearest(start, by_content) for start in starts]
        free = sorted(set(range(len(self._held))) - {source for source, _ in sources}, reverse=True)
        heirs: dict[int, int] = {}
        slots = [
            source if heirs.setdefault(source, index) == index else free.pop()
            for index, (source, _) in enumerate(sources)
        ]
        # Copies come first, while their sources are whole.
        for index in sorted(range(len(starts)), key=lambda index: slots[index] == sources[index][0]):
            (source, length), slot = sources[index], slots[index]
            if slot == source and length == len(self._held[slot]):
                continue
            if not length:
                self._sequences.clear(slot)
            is_copied = length and self._sequences.copy(source, slot, length)
            self._held[slot] = starts[index][:length] if is_copied else _NOTHING
        return slots

    def _nearest(self, start: Ids, by_content: Mapping[bytes, int]) -> tuple[int, int]:
        """The slot that holds most of these tokens, and how many."""
        if (slot := by_content.get(start.tobytes())) is not None:
            return slot, len(start)
        lengths = [shared_length(start, held) for held in self._held]
        return lengths.index(max(lengths)), max(lengths)


def shared_length(one: Ids, other: Ids) -> int:
    """How many leading tokens two texts have in common."""
    length = min(len(one), len(other))
    different = np.flatnonzero(one[:length] != other[:length])
    return int(different[0]) if len(different) else length


def _as_stretches(texts: Sequence[Ids]) -> list[_Stretch]:
    stretches: dict[bytes, _Stretch] = {}
    for key, text in sorted({text.tobytes(): text for text in texts}.items(), key=lambda one: len(one[0])):
        shorter = stretches.pop(text[:-1].tobytes(), None)
        stretches[key] = _Stretch(text, shorter.rows + 1 if shorter else 1)
    return list(stretches.values())


def _feed(
    sequences: Sequences, tokens: Mapping[int, Ids], rows: Mapping[int, int]
) -> dict[int, list[RawLogits]]:
    """The logits after each slot's last `rows` tokens. Without `feed_rows`, each row takes a pass."""
    if feed_rows := getattr(sequences, "feed_rows", None):
        return dict(feed_rows(tokens, rows))
    found: dict[int, list[RawLogits]] = {slot: [] for slot in tokens}
    parts = {slot: np.split(ids, range(len(ids) - rows[slot] + 1, len(ids))) for slot, ids in tokens.items()}
    for turn in range(max(rows.values())):
        feeding = {slot: own[turn] for slot, own in parts.items() if turn < len(own)}
        for slot, row in sequences.feed(feeding).items():
            found[slot].append(kept(row))
    return found
