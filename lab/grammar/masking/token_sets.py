"""Sets of tokens, kept small, from which a mask is quickly made."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from lab.sampling.arrays import Mask, read_only


class _Packed:
    """A mask as bits."""

    def __init__(self, mask: Mask) -> None:
        self.bits, self.size = np.packbits(mask), len(mask)


@lru_cache(16)
def _unpacked(packed: _Packed) -> Mask:
    """Most masks share one of a few large parts, and copying is quicker than unpacking."""
    return read_only(np.unpackbits(packed.bits, count=packed.size).view(np.bool_))


class TokenSet:
    """The tokens in some large parts, which sets share, and some ids, which may repeat."""

    __slots__ = ("_ids", "_parts")

    def __init__(self, parts: tuple[_Packed, ...] = (), ids: bytes = b"") -> None:
        """The ids are those of an array of int64. As bytes, many small ones are quickly joined."""
        self._parts, self._ids = parts, ids

    @classmethod
    def of_mask(cls, mask: Mask) -> "TokenSet":
        return cls((_Packed(mask),))

    @classmethod
    def of_ids(cls, ids: NDArray[np.integer], size: int) -> "TokenSet":
        """`size` is that of the vocabulary. Ids that would take more room than bits become bits."""
        listed = cls(ids=ids.astype(np.int64).tobytes())
        return listed if len(listed._ids) * 8 <= size else cls.of_mask(listed.mask(size))

    @classmethod
    def union(cls, sets: Iterable["TokenSet"], size: int) -> "TokenSet":
        parts: tuple[_Packed, ...] = ()
        ids = []
        for one in sets:
            parts += one._parts
            ids.append(one._ids)
        whole = cls(parts, b"".join(ids))
        return whole if len(whole._ids) * 8 <= size and len(parts) <= 2 else cls.of_mask(whole.mask(size))

    @property
    def nbytes(self) -> int:
        return len(self._ids) + sum(part.bits.nbytes for part in self._parts)

    def mask(self, size: int) -> Mask:
        """A new array of booleans by token id."""
        mask = _unpacked(self._parts[0]).copy() if self._parts else np.zeros(size, dtype=np.bool_)
        for part in self._parts[1:]:
            mask |= _unpacked(part)
        mask[np.frombuffer(self._ids, np.int64)] = True
        return mask


NO_TOKENS = TokenSet()
