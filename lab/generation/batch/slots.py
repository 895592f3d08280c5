"""One forward pass for many texts, each in a slot of the model's cache."""

from collections.abc import Container, Sequence

import numpy as np

from lab.generation.text import Text
from lab.model.protocol import RawLogits, Sequences
from lab.sampling.arrays import Ids

_SHORTEST_SHARED_START = 32  # tokens


class Slots:
    """Texts that follow one another with the same prompt share its decoding, or that of a long start."""

    def __init__(self, sequences: Sequences) -> None:
        self.count = sequences.slots
        self._sequences = sequences
        self._slot_of: dict[Text, int] = {}
        self._prompts: dict[int, Ids] = {}
        """The one that each slot's cache starts with, even after its text has ended."""
        self._latest: tuple[Ids, RawLogits] | None = None
        """The last prompt that was decoded, and its logits."""
        self._shares_starts = True
        """Until the model fails to cut a cache back, as a recurrent one does."""

    def assign(self, text: Text, slot: int) -> None:
        self._slot_of[text] = slot

    def release(self, text: Text) -> None:
        del self._slot_of[text]

    def forward(self, texts: Sequence[Text]) -> list[RawLogits]:
        """Each text is either new, or one token longer than when it last came."""
        feeding = {self._slot_of[text]: text.tokens[-1:] for text in texts if len(text)}
        new_prompts = {self._slot_of[text]: text.prompt for text in texts if not len(text)}
        logits: dict[int, RawLogits] = {}
        leaders: dict[int, int] = {}  # for a slot, the one that is about to decode the same prompt
        newest, is_decoded_whole = None, False
        for slot, prompt in new_prompts.items():
            if self._latest and self._latest[0] is prompt and self._share(slot, prompt):
                logits[slot] = self._latest[1]
                continue
            if newest is not None and new_prompts[newest] is prompt:
                self._empty(slot)
                leaders[slot] = newest
                continue
            if newest is not None and is_decoded_whole and self._shared_start(prompt, new_prompts[newest]):
                logits |= self._sequences.feed(feeding)  # now, so that its start is there to copy
                feeding = {}
            copied = self._copy_start(slot, prompt, feeding.keys() & new_prompts)
            feeding[slot], self._prompts[slot] = prompt[copied:], prompt
            newest, is_decoded_whole = slot, not copied
        logits |= self._sequences.feed(feeding)
        if newest is not None:
            self._latest = new_prompts[newest], logits[newest]
        for slot, leader in leaders.items():
            if self._share(slot, new_prompts[leader]):
                logits[slot] = logits[leader]
            else:
                logits |= self._sequences.feed({slot: new_prompts[leader]})
        return [logits[self._slot_of[text]] for text in texts]

    def _copy_start(self, slot: int, prompt: Ids, undecoded: Container[int]) -> int:
        """Give a slot as much of a prompt as any cache holds, such as its shots. Returns how many tokens."""
        length, source = 0, slot
        for other, held in self._prompts.items():
            if other not in undecoded and (shared := self._shared_start(prompt, held)) > length:
                length, source = shared, other
        if length and self._sequences.copy(source, slot, length):
            return length
        self._shares_starts &= not length
        self._empty(slot)
        return 0

    def _shared_start(self, prompt: Ids, other: Ids) -> int:
        """How many tokens are worth copying. A prompt's last is always decoded, for its logits."""
        most = min(len(prompt) - 1, len(other))
        if not self._shares_starts or most < _SHORTEST_SHARED_START:
            return 0
        differing = np.flatnonzero(prompt[:most] != other[:most])
        length = int(differing[0]) if len(differing) else most
        return length if length >= _SHORTEST_SHARED_START else 0

    def _share(self, slot: int, prompt: Ids) -> bool:
        """Copy a prompt's cache from a slot that holds it. If that can't be done, the slot is left empty."""
        holders = [other for other, held in self._prompts.items() if held is prompt]
        if holders and self._sequences.copy(slot if slot in holders else holders[0], slot, len(prompt)):
            self._prompts[slot] = prompt
            return True
        self._empty(slot)
        return False

    def _empty(self, slot: int) -> None:
        self._sequences.clear(slot)
        self._prompts.pop(slot, None)
