"""The softmax of a whole vocabulary in float32, in buffers that each thread reuses.

Its figures are good to about seven digits, where a model's logits repeat to two or three. A cut uses them
only where an error of `ERROR` would leave the same tokens.
"""

import math
import threading

import numpy as np
from numpy.typing import NDArray

from lab.sampling.arrays import Mask

Row = NDArray[np.float32]
ERROR = 1e-5
"""More than `log_total` can be off by: 128 roundings in a block's sum, and a few in each weight."""

_BLOCK = 128  # so many are summed in float32, and those sums in float64. BLAS starts no threads for so few.
_ONES = np.ones(_BLOCK, np.float32)
_STEEPEST = 80.0  # nats. Smaller weights add nothing, and as subnormal numbers they take ten times as long.


class _Buffers:
    """Two rows, padded with zeros to whole blocks."""

    def __init__(self, size: int) -> None:
        self.weight_blocks, self.factor_blocks = np.zeros((2, math.ceil(size / _BLOCK), _BLOCK), np.float32)
        self.weights = self.weight_blocks.ravel()[:size]
        self.factors = self.factor_blocks.ravel()[:size]
        self.owner: object = None
        """Marks the softmax whose weights these are."""

    def total(self) -> float:
        return float(np.add.reduce(np.vecdot(self.weight_blocks, _ONES), dtype=np.float64))

    def weighted_total(self) -> float:
        return float(np.add.reduce(np.vecdot(self.weight_blocks, self.factor_blocks), dtype=np.float64))


_threads = threading.local()


def _buffers(size: int) -> _Buffers:
    buffers: _Buffers | None = getattr(_threads, "buffers", None)
    if buffers is None or len(buffers.weights) != size:
        buffers = _threads.buffers = _Buffers(size)
    return buffers


class Softmax32:
    """Over a row's logits, or those that are `allowed`. A token's weight is exp(its logit − the highest).

    The favourite's weight of 1 is left out of the float32 sums, so that a nearly certain token's small
    surprise keeps all its digits.
    """

    def __init__(self, row: Row, allowed: Mask | None, favourite: int, lowest: float) -> None:
        self._row, self._allowed, self._favourite = row, allowed, favourite
        self._is_steep = lowest < float(row[favourite]) - _STEEPEST
        self._mark = object()
        buffers = self._weighed()
        others = buffers.total()
        self.total, self.log_total = 1 + others, math.log1p(others)
        self.entropy = self.log_total - buffers.weighted_total() / self.total
        """In nats."""

    def mass_of(self, marked: Mask) -> float:
        """The probability of the token ids marked True."""
        buffers = self._weighed()
        np.copyto(buffers.factors, marked)
        return min((buffers.weighted_total() + bool(marked[self._favourite])) / self.total, 1.0)

    def _weighed(self) -> _Buffers:
        """The buffers, holding these weights. If they were just worked out, the factors are their logs."""
        buffers = _buffers(len(self._row))
        if buffers.owner is self._mark:
            return buffers
        buffers.owner, shifted, weights = None, buffers.factors, buffers.weights
        top = self._row[self._favourite]
        if self._is_steep or self._allowed is not None:
            with np.errstate(over="ignore"):
                np.subtract(self._row, top, out=shifted).clip(-_STEEPEST, 0, out=shifted)
            np.exp(shifted, out=weights)
            counted = shifted > -_STEEPEST
            weights *= counted if self._allowed is None else counted & self._allowed
        else:
            np.exp(np.subtract(self._row, top, out=shifted), out=weights)
        weights[self._favourite] = 0
        buffers.owner = self._mark
        return buffers
