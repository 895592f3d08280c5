"""The tokens that no stage has removed yet, and their logits."""

import math
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from lab.sampling.arrays import Floats, Ids, Logits, Mask, read_only
from lab.sampling.fast.ranking import highest
from lab.sampling.lazy import lazy

LN2 = math.log(2)
LARGEST_LOGIT = 1e300  # the difference of two logits must stay finite


class Candidates:
    """Parallel arrays of token ids, ascending, and raw-scale logits. A removed token is gone."""

    def __init__(self, ids: Ids, logits: Floats, lineage: object = None) -> None:
        self.ids = read_only(ids)
        self.logits = read_only(logits)
        self.lineage = lineage or object()
        """A marker that `keep` and `with_logits` pass on. A stage's result that has it needs no checking."""

    @classmethod
    def from_logits(cls, logits: Logits) -> "Candidates":
        """Every token of a vocabulary whose logit is above minus infinity."""
        return _without_banned(all_ids(len(logits)), logits.astype(np.float64), None)

    def __len__(self) -> int:
        return len(self.ids)

    @lazy
    def top_logit(self) -> float:
        return float(self.logits[self.logits.argmax()])

    @lazy
    def _softmax(self) -> tuple[Floats, Floats, float]:
        """The logits less the highest, their exponentials, and the sum of those."""
        shifted = self.logits - self.top_logit
        weights = np.exp(shifted)
        return shifted, weights, float(weights.sum())

    @property
    def top_prob(self) -> float:
        return 1 / self._softmax[2]

    @lazy
    def probs(self) -> Floats:
        """The softmax over these candidates."""
        _, weights, total = self._softmax
        return read_only(weights / total)

    @lazy
    def log_probs(self) -> Floats:
        """Natural logarithms of `probs`, finite even where a probability rounds to 0."""
        shifted, _, total = self._softmax
        return read_only(shifted - math.log(total))

    @lazy
    def ranked_logits(self) -> Floats:
        """The logits, from the highest down."""
        return read_only(np.sort(self.logits)[::-1])

    @property
    def ranked_log_probs(self) -> Floats:
        return self.ranked_logits - self.top_logit - math.log(self._softmax[2])

    @lazy
    def ranked_probs(self) -> Floats:
        return read_only(np.sort(self.probs)[::-1])

    @lazy
    def entropy(self) -> float:
        """The entropy of `probs`, in bits."""
        # einsum, not dot: BLAS would wake threads that compete with llama.cpp's.
        shifted, weights, total = self._softmax
        return abs(math.log(total) - float(np.einsum("i,i->", weights, shifted)) / total) / LN2

    @property
    def checksum(self) -> float:
        """To tell whether a stage gave the same again from the same logits."""
        return len(self) + float(self.logits.sum())

    # Over a large vocabulary the quick figures come from float32, and are good to about seven digits.
    # The quick cuts are exact. They give None where it takes `probs` to be sure of every token.

    @property
    def quick_entropy(self) -> float:
        return self.entropy

    @property
    def quick_top_prob(self) -> float:
        return self.top_prob

    def quick_surprise(self, token: int) -> float:
        return self.surprise(token)

    def quick_mass_outside(self, allowed: Mask) -> float:
        """The probability of the tokens marked False among booleans by token id."""
        return self.mass_of(~allowed[self.ids])

    def quick_cut(self, prob: float) -> "Candidates | None":
        """The tokens that are likelier than this."""
        return None

    def quick_nucleus(self, mass: float) -> "tuple[Candidates, float] | None":
        """The fewest leading tokens that hold this mass, and the mass that they hold."""
        return None

    def locate(self, tokens: Ids) -> tuple[Ids, Mask]:
        """The indices of some token ids in the arrays, and which of the tokens are there at all."""
        places = np.minimum(np.searchsorted(self.ids, tokens), len(self) - 1)
        return places, self.ids[places] == tokens

    def __contains__(self, token: int) -> bool:
        return self.logit(token) > -math.inf

    def logit(self, token: int) -> float:
        """A token's logit, or minus infinity if it is gone."""
        return self._of(token, self.logits, -math.inf)

    def prob(self, token: int) -> float:
        _, weights, total = self._softmax
        return self._of(token, weights, 0.0) / total

    def surprise(self, token: int) -> float:
        """−log₂ of a token's probability. It is infinite for a token that is gone."""
        shifted, _, total = self._softmax
        return abs(self._of(token, shifted, -math.inf) - math.log(total)) / LN2

    def ahead_of(self, token: int, by: Floats | None = None) -> Mask:
        """The tokens with a higher logit, or score. Of a tie, the lower ids are ahead."""
        scores = self.logits if by is None else by
        own = self._of(token, scores, -math.inf)
        ahead: Mask = (scores > own) | ((scores == own) & (self.ids < token))
        return ahead

    def rank(self, token: int) -> int:
        """From 1, for the most likely token."""
        return int(np.count_nonzero(self.ahead_of(token))) + 1

    def _of(self, token: int, values: Floats, gone: float) -> float:
        place = int(self.ids.searchsorted(token))
        return float(values[place]) if place < len(self) and self.ids[place] == token else gone

    def by_id(self, vocabulary_size: int) -> Floats:
        """Probabilities over the whole vocabulary, 0 for a token that is gone."""
        probs = np.zeros(vocabulary_size)
        probs[self.ids] = self.probs
        return probs

    def logits_by_id(self, vocabulary_size: int) -> Floats:
        """Logits over the whole vocabulary, minus infinity for a token that is gone."""
        logits = np.full(vocabulary_size, -math.inf)
        logits[self.ids] = self.logits
        return logits

    def mass_outside(self, others: "Candidates") -> float:
        """The probability of the tokens that are not among `others`."""
        if not len(others):
            return 1.0
        return 0.0 if others.ids is self.ids else float(self.probs[~self.among(others)].sum())

    def mass_of(self, marked: Mask) -> float:
        """The probability of the tokens marked True."""
        _, weights, total = self._softmax
        return min(float(np.einsum("i,i->", weights, marked)) / total, 1.0)

    def among(self, others: "Candidates") -> Mask:
        """For each of these tokens, whether it is among `others`."""
        marks = np.zeros(max(self.ids[-1], others.ids[-1]) + 1, dtype=bool)
        marks[others.ids] = True
        return marks[self.ids]

    def leading(self, count: int) -> Ids:
        """The ids of the most likely tokens, in order."""
        best = self.keep_top(count)
        return best.ids[np.argsort(-best.logits, kind="stable")]

    def keep(self, wanted: Mask) -> "Candidates":
        """The tokens marked True."""
        wanted = np.asarray(wanted)
        if wanted.shape != self.ids.shape or wanted.dtype != np.bool_:
            raise ValueError(f"keep needs {len(self)} booleans; got {wanted.dtype} of shape {wanted.shape}")
        return self._at(wanted.nonzero()[0])

    def keep_ids(self, allowed: Mask) -> "Candidates":
        """The tokens marked True among booleans by token id, which must not change afterwards."""
        return self.keep(allowed[self.ids])

    def keep_at(self, places: ArrayLike) -> "Candidates":
        """The tokens at these indices of the arrays, given in any order."""
        wanted = np.zeros(len(self), dtype=bool)
        wanted[np.asarray(places)] = True
        return self.keep(wanted)

    def _at(self, places: Ids) -> "Candidates":
        if len(places) == len(self):
            return self
        return Candidates(self.ids[places], self.logits[places], self.lineage)

    def without(self, tokens: Iterable[int]) -> "Candidates":
        """All but these token ids."""
        return self._without(np.fromiter(tokens, np.int64))

    def _without(self, tokens: Ids) -> "Candidates":
        places, present = self.locate(tokens)
        wanted = np.ones(len(self), dtype=bool)
        wanted[places[present]] = False
        return self.keep(wanted)

    def keep_top(self, count: int, by: Floats | None = None) -> "Candidates":
        """Exactly `count` tokens with the highest logits, or scores. Of a tie, the lower ids stay."""
        if count >= len(self):
            return self
        if count < 1:
            raise ValueError(f"keep_top needs a count of at least 1; got {count}")
        return self._top(count, by)

    def _top(self, count: int, by: Floats | None) -> "Candidates":
        return self._at(highest(self.logits if by is None else np.asarray(by), count))

    def holding_top(self, count: int) -> "Candidates":
        """The `count` tokens with the highest logits, and perhaps a few more if that is quicker."""
        return self.keep_top(count)

    def with_logits(self, logits: ArrayLike) -> "Candidates":
        """The same tokens with new logits. Minus infinity removes a token."""
        values = np.array(logits, dtype=np.float64)
        if values.shape != self.ids.shape:
            raise ValueError(f"{len(self)} candidates were given logits of shape {values.shape}")
        return _without_banned(self.ids, values, self.lineage)

    def plus(self, tokens: ArrayLike, amounts: ArrayLike) -> "Candidates":
        """With an amount added to the logit of each of some token ids, if it is still there."""
        ids = np.asarray(tokens, dtype=np.int64)
        places, present = self.locate(ids)
        if not present.any():
            return self
        logits = self.logits.copy()
        np.add.at(logits, places[present], np.broadcast_to(amounts, ids.shape)[present])
        return self.with_logits(logits)


def _without_banned(ids: Ids, logits: Floats, lineage: object) -> Candidates:
    candidates = Candidates(ids, logits, lineage)
    if not candidates.top_logit < LARGEST_LOGIT:
        raise ValueError("a logit is NaN or infinite")
    lowest = logits[logits.argmin()]
    return candidates if lowest > -LARGEST_LOGIT else candidates.keep(logits > -LARGEST_LOGIT)


@lru_cache(maxsize=4)
def all_ids(vocabulary_size: int) -> Ids:
    return np.arange(vocabulary_size, dtype=np.int64)
