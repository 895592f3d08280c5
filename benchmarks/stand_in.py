"""A model that waits as long as a GPU would, and then gives recorded logits at a 128k vocabulary."""

import time
from contextlib import contextmanager

import numpy as np

from lab.model.protocol import Schedule

SIZE = 128_256
# An H200's pace for a model of 8B parameters at q8_0: one text, and each of 64.
SECONDS_ALONE, SECONDS_IN_A_BATCH = 0.0043, 0.00023


class StandIn:
    """A real model's tokens, made up to 128k with unlikely pairs of them."""

    name, device, context, start_token, chat_template = "stand-in", "none", 4096, None, None

    def __init__(self, model):
        random, size = np.random.default_rng(0), model.vocabulary_size
        self.pieces = [model.token_bytes(token) for token in range(size)]
        pairs = random.integers(min(size, 8000), size=(max(SIZE - size, 0), 2))
        self.pieces += [self.pieces[one] + self.pieces[other] for one, other in pairs]
        self.vocabulary_size, self.end_tokens = len(self.pieces), model.end_tokens
        self.tokenize, self.schedule = model.tokenize, Schedule(model.threads, overlap=True)
        self._copied = random.integers(size, size=len(pairs))

    def replay(self, run):
        """From now on, give the logits of this run's steps."""
        rows = (step.logits for step in run.steps)
        self.rows = [np.concatenate([row, np.minimum(row[self._copied], np.median(row))]) for row in rows]

    def token_bytes(self, token):
        return self.pieces[token]

    def logits(self, tokens, prompt_length):
        time.sleep(SECONDS_ALONE)
        row = self.rows[(len(tokens) - prompt_length) % len(self.rows)]
        return np.frombuffer(row.tobytes(), np.float32)  # a read-only copy, as the llama.cpp back end gives

    def usual_slots(self, length):
        return 128

    @contextmanager
    def sequences(self, slots, length):
        self.slots, self.fed = slots, 0
        yield self

    def feed(self, tokens):
        self.fed += 1
        time.sleep(SECONDS_IN_A_BATCH * len(tokens))
        return {slot: self.rows[(self.fed + slot) % len(self.rows)] for slot in tokens}

    def clear(self, slot):
        pass

    def copy(self, source, target, length):
        return True
