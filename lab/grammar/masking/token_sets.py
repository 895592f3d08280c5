"""Sets of tokens, kept small, from which a mask is quickly made."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from lab.sampling.arrays import Ids, Mask, read_only

_FEW = 64  # ids take less room than bits if at most one token in this many is among them
_NO_IDS = np.zeros(0, dtype=np.int64)


class _Packed:
    """A mask as bits."""

    def __init__(self, mask: Mask) -> None:
        self.bits, self.size = np.packbits(mask), len(mask)


@lru_cache(16)
def _unpacked(packed: _Packed) -> Mask:
    """Most masks share one of a few large parts, and copying is quicker than unpacking."""
    return read_only(np.unpackbits(packed.bits, count=packed.size).view(np.bool_))


class TokenSet:
    """The tokens in some large parts, which sets share, and in `ids`, which may repeat."""

    __slots__ = ("ids", "parts")

    def __init__(self, parts: tuple[_Packed, ...] = (), ids: Ids = _NO_IDS) -> None:
        self.parts, self.ids = parts, ids

    @classmethod
    def of_mask(cls, mask: Mask) -> "TokenSet":
        return cls((_Packed(mask),))

    @classmethod
    def of_ids(cls, ids: Ids, size: int) -> "TokenSet":
        """`size` is that of the vocabulary."""
        return cls(ids=ids)._compact(size)

    @classmethod
    def union(cls, sets: Iterable["TokenSet"], size: int) -> "TokenSet":
        parts: list[_Packed] = []
        ids = [_NO_IDS]
        for one in sets:
            parts += one.parts
            ids.append(one.ids)
        return cls(tuple(parts), np.concatenate(ids))._compact(size)

    def _compact(self, size: int) -> "TokenSet":
        is_small = len(self.ids) * _FEW <= size and len(self.parts) <= 2
        return self if is_small else self.of_mask(self.mask(size))

    @property
    def nbytes(self) -> int:
        return self.ids.nbytes + sum(part.bits.nbytes for part in self.parts)

    def mask(self, size: int) -> Mask:
        """A new array of booleans by token id."""
        mask = _unpacked(self.parts[0]).copy() if self.parts else np.zeros(size, dtype=bool)
        for part in self.parts[1:]:
            mask |= _unpacked(part)
        mask[self.ids] = True
        return mask


NO_TOKENS = TokenSet()
