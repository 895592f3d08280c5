"""The tokens still in the running, and their logits."""

import math
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from lab.sampling.arrays import Floats, Ids, Logits, Mask, read_only

LN2 = math.log(2)
_LARGEST_LOGIT = 1e300  # the difference of two logits must stay finite


class Candidates:
    """Parallel arrays of token ids, ascending, and raw-scale logits. A removed token is gone."""

    def __init__(self, ids: Ids, logits: Floats) -> None:
        self.ids = read_only(ids)
        self.logits = read_only(logits)

    @classmethod
    def from_logits(cls, logits: Logits) -> "Candidates":
        """Every token of a vocabulary whose logit is above minus infinity."""
        return _without_banned(_all_ids(len(logits)), logits.astype(np.float64))

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def _softmax(self) -> tuple[Floats, Floats]:
        log_probs = self.logits - self.logits.max()
        probs = np.exp(log_probs)
        total = probs.sum()
        probs /= total
        log_probs -= math.log(total)
        return read_only(probs), read_only(log_probs)

    @property
    def probs(self) -> Floats:
        """The softmax over these candidates."""
        return self._softmax[0]

    @property
    def log_probs(self) -> Floats:
        """Natural logarithms of `probs`, finite even where a probability rounds to 0."""
        return self._softmax[1]

    @cached_property
    def entropy(self) -> float:
        """In bits."""
        # einsum, not dot: BLAS would wake threads that compete with llama.cpp's.
        return abs(float(np.einsum("i,i->", self.probs, self.log_probs))) / LN2

    def locate(self, tokens: Ids) -> tuple[Ids, Mask]:
        """Where some tokens stand in the arrays, and which of them are there at all."""
        places = np.minimum(np.searchsorted(self.ids, tokens), len(self) - 1)
        return places, self.ids[places] == tokens

    def surprise(self, token: int) -> float:
        """In bits; infinite for a token that is gone."""
        (place,), (present,) = self.locate(np.array([token]))
        return abs(float(self.log_probs[place])) / LN2 if present else math.inf

    def by_id(self, vocabulary_size: int) -> Floats:
        """Probabilities over the whole vocabulary, 0 for a token that is gone."""
        probs = np.zeros(vocabulary_size)
        probs[self.ids] = self.probs
        return probs

    def leading(self, count: int) -> Ids:
        """The ids of the most likely tokens, in order."""
        best = self.keep_top(count)
        return best.ids[np.argsort(-best.logits, kind="stable")]

    def keep(self, wanted: Mask) -> "Candidates":
        if wanted.shape != self.ids.shape or wanted.dtype != np.bool_:
            raise ValueError(f"keep needs {len(self)} booleans; got {wanted.dtype} of shape {wanted.shape}")
        places = np.flatnonzero(wanted)
        return self if len(places) == len(self) else Candidates(self.ids[places], self.logits[places])

    def keep_top(self, count: int, by: Floats | None = None) -> "Candidates":
        """Exactly `count` tokens with the highest logits, or scores. Of a tie, the lower ids stay."""
        if count >= len(self):
            return self
        scores = self.logits if by is None else by
        cut = np.partition(scores, -count)[-count]
        wanted = scores >= cut
        if surplus := np.count_nonzero(wanted) - count:
            wanted[np.flatnonzero(scores == cut)[-surplus:]] = False
        return self.keep(wanted)

    def with_logits(self, logits: ArrayLike) -> "Candidates":
        """The same tokens with new logits. Minus infinity removes a token."""
        values = np.array(logits, dtype=np.float64)
        if values.shape != self.ids.shape:
            raise ValueError(f"{len(self)} candidates were given logits of shape {values.shape}")
        return _without_banned(self.ids, values)


def _without_banned(ids: Ids, logits: Floats) -> Candidates:
    if not logits.max() < _LARGEST_LOGIT:
        raise ValueError("a logit is NaN or infinite")
    candidates = Candidates(ids, logits)
    return candidates if logits.min() > -_LARGEST_LOGIT else candidates.keep(logits > -_LARGEST_LOGIT)


@lru_cache(maxsize=4)
def _all_ids(vocabulary_size: int) -> Ids:
    return np.arange(vocabulary_size, dtype=np.int64)
