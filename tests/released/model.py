"""A model as a user could have written it for the first release. It must not follow later changes."""

from contextlib import contextmanager

import numpy as np

PIECES = [b"<end>", *(character.encode() for character in 'abcxy012 \n[]{}":,'), b"ab", b"yes", b"no"]


class ReleasedModel:
    name, device, context = "released", "NumPy", 200
    start_token = chat_template = None
    threads, gpu_layers = 1, 0
    end_tokens = frozenset({0})

    def __init__(self, vocabulary_size=None):
        filler = (f"w{number}".encode() for number in range(len(PIECES), vocabulary_size or 0))
        self.pieces = [*PIECES, *filler]
        self.vocabulary_size = len(self.pieces)
        self.decodes = 0

    def token_bytes(self, token):
        return self.pieces[token]

    def tokenize(self, text):
        return [PIECES.index(character.encode()) for character in text]

    def logits(self, tokens, prompt_length=None):
        """They depend on the last token alone, so texts repeat themselves. RandomState's stream is frozen."""
        self.decodes += 1
        logits = np.random.RandomState(int(tokens[-1])).normal(0, 2, self.vocabulary_size)
        logits[1 : len(PIECES)] += np.log(self.vocabulary_size / len(PIECES))
        logits[0] = -30
        return logits.astype(np.float32)

    def usual_slots(self, length):
        return 4

    @contextmanager
    def sequences(self, slots, length):
        yield Sequences(self, slots)


class Sequences:
    def __init__(self, model, slots):
        self.model, self.slots = model, slots

    def feed(self, tokens):
        return {slot: self.model.logits(given) for slot, given in tokens.items()}

    def copy(self, source, target, length):
        return True

    def clear(self, slot):
        pass
