"""The characters that a vocabulary's tokens hold, numbered, so that a set of them is the bits of an int."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from lab.grammar.gbnf.syntax import CharacterSet
from lab.sampling.arrays import Mask

END = 0
"""The symbol after each token's last character. No token that a grammar allows has a zero byte."""

_BLOCK = 16_000  # `take` copies its indices as int64, and fresh megabytes are slow to get

Symbols = NDArray[np.unsignedinteger]
Bits = int
"""A set of symbols."""


class Alphabet:
    """A symbol is `END`, a character, or the first bytes of one, known by the code points they can become."""

    def __init__(self, code_points: Sequence[int], partial: Sequence[tuple[int, int]]) -> None:
        """The code points ascend from `END`. The partial characters are numbered after them."""
        self.code_points = code_points
        self._lows, self._highs = np.array(partial, dtype=np.int64).reshape(-1, 2).T
        self.size = len(code_points) + len(partial)
        self.matching = lru_cache(4096)(self._find_matching)

    def _find_matching(self, characters: CharacterSet) -> Bits:
        """As in llama.cpp, a class takes a partial character if it has any completion, or negated, all."""
        listed, touched = 0, np.zeros(len(self._lows), dtype=bool)
        for first, last in characters.ranges:
            low, high = bisect_left(self.code_points, first), bisect_right(self.code_points, last)
            listed |= (1 << high) - (1 << low)
            if last > 0x7F:
                touched |= (self._lows <= last) & (self._highs >= first)
        listed |= _bits(touched) << len(self.code_points)
        everything = (1 << self.size) - 1
        return (everything ^ listed if characters.negated else listed) & ~(1 << END)

    def bits_of(self, symbols: Symbols) -> Bits:
        """The symbols that occur in an array."""
        if len(symbols) < 32:
            return sum(1 << symbol for symbol in set(symbols.tolist()))
        present = np.zeros(self.size, dtype=bool)
        present[symbols.astype(np.intp)] = True
        return _bits(present)

    def among(self, symbols: Symbols, bits: Bits) -> Mask:
        """Which elements of an array are in a set."""
        if bits.bit_count() == 1:
            same: Mask = symbols == bits.bit_length() - 1
            return same
        packed = np.frombuffer(bits.to_bytes(self.size // 8 + 1, "little"), dtype=np.uint8)
        table = np.unpackbits(packed, bitorder="little").view(np.bool_)
        if len(symbols) <= _BLOCK:
            return table.take(symbols)
        return np.concatenate(
            [table.take(symbols[at : at + _BLOCK]) for at in range(0, len(symbols), _BLOCK)]
        )


def _bits(flags: Mask) -> Bits:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")
