"""Candidates that are still most of a large vocabulary, left in the model's own float32 row."""

import math
import zlib

import numpy as np

from lab.sampling.arrays import Floats, Ids, Mask, read_only
from lab.sampling.candidates import LN2, Candidates, all_ids
from lab.sampling.fast.ranking import contenders, highest
from lab.sampling.fast.softmax import ERROR, Row, Softmax32
from lab.sampling.lazy import lazy

LARGE = 4096
"""Fewer candidates than this are quick enough as plain arrays."""

_MARGIN = 2 * ERROR  # a cut may be a multiple of the favourite's probability, which has an error of its own
_LEAST_PROB, _LARGEST_LOGIT = 1e-200, 1e6  # beyond these, float64's own rounding could decide a cut
_NUCLEUS = 256  # tokens


def _keep_freed_memory() -> None:
    """glibc hands a freed megabyte back to the system, so each step would fault its temporaries in afresh.

    Freeing one larger block raises that threshold; see M_MMAP_THRESHOLD in mallopt(3). It is never touched.
    """
    np.empty(31 * 2**20, np.uint8)


_keep_freed_memory()


class RowCandidates(Candidates):
    """The same candidates as plain ones would be. `ids` and `logits` are made only if a stage reads them."""

    def __init__(self, row: Row, allowed: Mask | None, count: int, lowest: float, lineage: object) -> None:
        """`allowed` marks `count` token ids, or is None for all. No logit in the row is below `lowest`."""
        self._row, self._allowed, self._count, self._lowest = row, allowed, count, lowest
        self.lineage = lineage

    @classmethod
    def of(cls, row: Row) -> Candidates:
        """Every token whose logit is above minus infinity."""
        favourite, lowest = int(row.argmax()), float(row[row.argmin()])
        if not row[favourite] < math.inf:  # argmax stops at a NaN
            raise ValueError("a logit is NaN or infinite")
        whole = cls(row, None, len(row), lowest, object())
        whole._favourite = favourite
        return whole if lowest > -math.inf else whole.keep_ids(row > -math.inf)

    @lazy
    def ids(self) -> Ids:
        return read_only(all_ids(self._count) if self._allowed is None else self._allowed.nonzero()[0])

    @lazy
    def logits(self) -> Floats:
        return read_only((self._row if self._allowed is None else self._row[self.ids]).astype(np.float64))

    def __len__(self) -> int:
        return self._count

    @lazy
    def _favourite(self) -> int:
        return int(highest(self._row, 1, self._allowed)[0])

    @lazy
    def top_logit(self) -> float:
        return float(self._row[self._favourite])

    @property
    def checksum(self) -> float:
        return float(self._count if self._allowed is None else zlib.crc32(np.packbits(self._allowed).data))

    def logit(self, token: int) -> float:
        is_here = 0 <= token < len(self._row) and (self._allowed is None or self._allowed[token])
        return float(self._row[token]) if is_here else -math.inf

    def keep_ids(self, allowed: Mask) -> Candidates:
        if len(allowed) != len(self._row):  # some output layers are padded beyond the vocabulary
            return super().keep_ids(allowed)
        allowed = allowed if self._allowed is None else allowed & self._allowed
        count = int(np.count_nonzero(allowed))
        if count == self._count:
            return self
        if count < LARGE:
            return self._only(allowed.nonzero()[0])
        return RowCandidates(self._row, allowed, count, self._lowest, self.lineage)

    def _without(self, tokens: Ids) -> Candidates:
        allowed = np.ones(len(self._row), dtype=bool)
        allowed[tokens[(tokens >= 0) & (tokens < len(allowed))]] = False
        return self.keep_ids(allowed)

    def _top(self, count: int, by: Floats | None) -> Candidates:
        if by is not None:
            return super()._top(count, by)
        return self._only(highest(self._row, count, self._allowed))

    def holding_top(self, count: int) -> Candidates:
        found = contenders(self._row, count, self._allowed)
        return self._only(found) if len(found) <= 2 * count else self.keep_top(count)

    def _only(self, tokens: Ids) -> Candidates:
        return Candidates(tokens, self._row[tokens].astype(np.float64), self.lineage)

    @lazy
    def _softmax32(self) -> Softmax32:
        return Softmax32(self._row, self._allowed, self._favourite, self._lowest)

    @property
    def quick_entropy(self) -> float:
        return self._softmax32.entropy / LN2

    @property
    def quick_top_prob(self) -> float:
        return 1 / self._softmax32.total

    def quick_surprise(self, token: int) -> float:
        return (self.top_logit - self.logit(token) + self._softmax32.log_total) / LN2

    def quick_mass_outside(self, allowed: Mask) -> float:
        if len(allowed) != len(self._row):
            return super().quick_mass_outside(allowed)
        return self._softmax32.mass_of(~allowed)

    def quick_cut(self, prob: float) -> Candidates | None:
        if not _LEAST_PROB < prob < 1 or abs(self.top_logit) > _LARGEST_LOGIT:
            return None
        floor = self.top_logit + self._softmax32.log_total + math.log(prob)
        if floor + _MARGIN <= self._lowest:
            return self
        # Rounding the bound to float32 can't carry it past a float32 logit.
        reaching = self._row >= floor - _MARGIN
        kept = self._only((reaching if self._allowed is None else reaching & self._allowed).nonzero()[0])
        if len(kept) and kept.logits.min() < floor + _MARGIN:
            return None
        return self if len(kept) == self._count else kept

    def quick_nucleus(self, mass: float) -> tuple[Candidates, float] | None:
        leaders = self.keep_top(_NUCLEUS)
        behind = self.top_logit - leaders.logits
        order = behind.argsort(kind="stable")
        held = np.exp(-behind[order]).cumsum() / self._softmax32.total
        last, at_most = held.searchsorted([mass - _MARGIN, mass + _MARGIN]).tolist()
        if last != at_most or last == len(order) or behind[order[last]] == behind[order[-1]]:
            return None  # too close to call, or the nucleus may go on beyond these leaders
        return leaders.keep_at(order[: last + 1]), float(held[last])
