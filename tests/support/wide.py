"""The toy model with a vocabulary that is large enough for the float32 paths."""

import threading

import numpy as np

from lab.model.protocol import Schedule
from lab.sampling.rng import derive_key
from tests.support.toy import PIECES, ToyModel


class WideModel(ToyModel):
    """Most of its probability lies on the toy's tokens, and the rest on a long tail of numbered words."""

    def __init__(self, size=6000, *, threads=1, overlap=False, **settings):
        super().__init__(**settings)
        self.vocabulary_size, self.schedule = size, Schedule(threads, overlap)
        self.callers = set()

    def token_bytes(self, token):
        return PIECES[token] if token < len(PIECES) else b"w%d" % token

    def logits(self, tokens, prompt_length=None):
        self.decodes += 1
        self.callers.add(threading.current_thread())
        random = np.random.default_rng(derive_key(*map(int, tokens[-3:])))
        logits = 2 * random.standard_normal(self.vocabulary_size, np.float32)
        logits[: len(PIECES)] += np.log(self.vocabulary_size / 8)
        logits[0] = self.end_logit
        return logits
