"""One forward pass for many texts, each in a slot of the model's cache."""

from collections.abc import Sequence

from lab.generation.text import Text
from lab.model.protocol import RawLogits, Sequences
from lab.sampling.arrays import Ids


class Slots:
    """Texts that follow one another with the same prompt share its decoding."""

    def __init__(self, sequences: Sequences) -> None:
        self.count = sequences.slots
        self._sequences = sequences
        self._slot_of: dict[Text, int] = {}
        self._prompts: dict[int, Ids] = {}
        """The one that each slot's cache starts with, even after its text has ended."""
        self._latest: tuple[Ids, RawLogits] | None = None
        """The last prompt that was decoded, and its logits."""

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
        newest = None
        for slot, prompt in new_prompts.items():
            if self._latest and self._latest[0] is prompt and self._share(slot, prompt):
                logits[slot] = self._latest[1]
                continue
            self._empty(slot)
            if newest is not None and feeding[newest] is prompt:
                leaders[slot] = newest
            else:
                feeding[slot] = self._prompts[slot] = prompt
                newest = slot
        logits |= self._sequences.feed(feeding)
        if newest is not None:
            self._latest = feeding[newest], logits[newest]
        for slot, leader in leaders.items():
            if self._share(slot, feeding[leader]):
                logits[slot] = logits[leader]
            else:
                logits |= self._sequences.feed({slot: feeding[leader]})
        return [logits[self._slot_of[text]] for text in texts]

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
