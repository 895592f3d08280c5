"""Sets of code points or token ids, as ranges."""

import sys
from collections.abc import Iterable

Ranges = tuple[tuple[int, int], ...]
"""Inclusive (first, last) pairs."""

EVERYTHING: Ranges = ((0, 0xD7FF), (0xE000, sys.maxunicode))
"""Every character. Surrogates are not characters."""


def contains(ranges: Ranges, number: int) -> bool:
    return any(first <= number <= last for first, last in ranges)


def union(*sets: Iterable[tuple[int, int]]) -> Ranges:
    """The members of any of the sets, as sorted ranges of which no two touch."""
    merged: list[tuple[int, int]] = []
    for first, last in sorted(pair for ranges in sets for pair in ranges):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = merged[-1][0], max(merged[-1][1], last)
        else:
            merged.append((first, last))
    return tuple(merged)


def minus(ranges: Ranges, removed: Ranges) -> Ranges:
    """The members of `ranges` that are not in `removed`."""
    left, removed = [], union(removed)
    for first, last in ranges:
        for low, high in removed:
            if low <= last and high >= first:
                left.append((first, low - 1))
                first = high + 1
        left.append((first, last))
    return tuple(pair for pair in left if pair[0] <= pair[1])


def ranges_of(characters: Iterable[str]) -> Ranges:
    return union((ord(character), ord(character)) for character in characters)
