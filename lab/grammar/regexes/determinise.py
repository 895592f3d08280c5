"""A JSON Schema's pattern as a deterministic automaton, by the subset construction.

A thread is a place in the pattern, with the look-aheads that it has passed and that are not yet decided.
Each of those is itself a set of threads, which reads on beside it.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from lab.grammar.gbnf.ranges import EVERYTHING, Ranges, ranges_of
from lab.grammar.gbnf.writer import Unenforceable
from lab.grammar.regexes.dfa import Automata, Dfa
from lab.grammar.regexes.dialect import characters, read_pattern
from lab.grammar.regexes.tree import (
    POSSESSIVE,
    UNBOUNDED,
    Anchor,
    Group,
    Item,
    Literal,
    LookAhead,
    Repeat,
    Unsupported,
)

MAX_PLACES = 10_000
MAX_STATES = 5_000


class _Read(NamedTuple):
    characters: int
    """The number of a set of them."""
    then: int


class _Fork(NamedTuple):
    onward: list[int]


class _Look(NamedTuple):
    entry: int
    negated: bool
    then: int


class _AtStart(NamedTuple):
    then: int


_Threads = frozenset[tuple[int, "_Undecided"]]
_Undecided = frozenset[tuple[bool, _Threads]]
"""Look-aheads: whether each is negated, and its threads."""

_MATCHED = 0  # the place after a match, which any text may follow
_CERTAIN: tuple[int, _Undecided] = (_MATCHED, frozenset())


def pattern_automaton(pattern: str, automata: Automata, *, wide: bool = False) -> Dfa:
    """The texts in which the pattern is found: by every validator or, if `wide`, by any."""
    parsed = read_pattern(pattern, in_schema=True)
    try:
        places = _Places(parsed.flags)
        start = places.search(parsed.items, wide)
        return _Subsets(places, automata).automaton(start)
    except RecursionError:
        raise Unenforceable("it is nested too deeply") from None


class _Places:
    """Thompson's construction, from the end backwards. `then` is the place that follows."""

    def __init__(self, flags: int) -> None:
        self._flags = flags
        self.character_sets: dict[Ranges, int] = {EVERYTHING: 0}
        self.places: list[_Read | _Fork | _Look | _AtStart] = [_Read(0, _MATCHED)]

    def search(self, items: list[Item], wide: bool) -> int:
        start = self._add(fork := _Fork([self._sequence(items, _MATCHED, wide)]))
        fork.onward.append(self._read(EVERYTHING, start))
        return start

    def _add(self, place: _Read | _Fork | _Look | _AtStart) -> int:
        if len(self.places) >= MAX_PLACES:
            raise Unenforceable(f"with its repeats unrolled, it has over {MAX_PLACES:,} parts")
        self.places.append(place)
        return len(self.places) - 1

    def _read(self, ranges: Ranges, then: int) -> int:
        return self._add(_Read(self.character_sets.setdefault(ranges, len(self.character_sets)), then))

    def _sequence(self, items: list[Item], then: int, wide: bool) -> int:
        for item in reversed(items):
            then = self._item(item, then, wide)
        return then

    def _item(self, item: Item, then: int, wide: bool) -> int:
        match item:
            case Anchor(at_start):
                return self._anchor(at_start, then, wide)
            case Group(branches):
                return self._add(_Fork([self._sequence(branch, then, wide) for branch in branches]))
            case Repeat():
                return self._repeat(item, then, wide)
            case LookAhead(_, [body], negated):
                return self._add(_Look(self._sequence(body, _MATCHED, wide != negated), negated, then))
            case Unsupported(description):
                raise Unenforceable(f"it has {description}")
            case Literal(code) if 0xD800 <= code <= 0xDFFF:
                raise Unenforceable("validators disagree on surrogates. Write the character itself")
        return self._read(characters(item, self._flags, in_schema=True, wide=wide), then)

    def _anchor(self, at_start: bool, then: int, wide: bool) -> int:
        if wide and self._flags & re.MULTILINE:
            raise Unenforceable("validators disagree on (?m)")
        if at_start:
            return self._add(_AtStart(then))
        ends = [self._at_end(then)]
        if wide:  # Python's $ also matches before a last newline
            ends.append(self._add(_Look(self._read(ranges_of("\n"), self._at_end(_MATCHED)), False, then)))
        return self._add(_Fork(ends))

    def _at_end(self, then: int) -> int:
        return self._add(_Look(self._read(EVERYTHING, _MATCHED), True, then))

    def _repeat(self, repeat: Repeat, then: int, wide: bool) -> int:
        if repeat.possessive:
            raise Unenforceable(f"it has {POSSESSIVE}")
        start = then
        if repeat.most == UNBOUNDED:
            start = self._add(loop := _Fork([then]))
            loop.onward.append(self._sequence(repeat.body, start, wide))
        else:
            for _ in range(repeat.most - repeat.least):
                start = self._add(_Fork([self._sequence(repeat.body, start, wide), then]))
        for _ in range(repeat.least if repeat.body else 0):
            start = self._sequence(repeat.body, start, wide)
        return start


class _Subsets:
    """Characters that are in just the same sets form a class, and each class is followed only once."""

    def __init__(self, places: _Places, automata: Automata) -> None:
        self._places, self._automata = places.places, automata
        sets = list(places.character_sets)
        cuts = sorted({cut for ranges in sets for first, last in ranges for cut in (first, last + 1)})
        holders: list[list[int]] = [[] for _ in cuts[1:]]
        for number, ranges in enumerate(sets):
            for first, last in ranges:
                covered = holders[bisect_left(cuts, first) : bisect_left(cuts, last + 1)]
                automata.spend(len(covered))
                for numbers in covered:
                    numbers.append(number)
        self._spans = [
            (first, after - 1, frozenset(numbers))
            for (first, after), numbers in zip(pairwise(cuts), holders, strict=True)
            if numbers
        ]
        self._after = cache(self._find_after)

    def automaton(self, start: int) -> Dfa:
        return self._automata.explore(
            self._settled([(start, frozenset())], at_start=True),
            lambda threads: [
                (first, last, after)
                for first, last, sets in self._spans
                if (after := self._after(threads, sets))
            ],
            self._accepts,
            MAX_STATES,
        )

    def _accepts(self, threads: _Threads) -> bool:
        """Whether they have matched, if the text ends here."""
        return any(
            place == _MATCHED and all(self._accepts(ahead) != negated for negated, ahead in undecided)
            for place, undecided in threads
        )

    def _find_after(self, threads: _Threads, sets: frozenset[int]) -> _Threads:
        """The threads after a character that is in these sets."""
        moved = []
        for at, undecided in threads:
            place = self._places[at]
            self._automata.spend(1 + len(undecided))
            if isinstance(place, _Read) and place.characters in sets:
                left = _still_undecided((negated, self._after(ahead, sets)) for negated, ahead in undecided)
                if left is not None:
                    moved.append((place.then, left))
        return self._settled(moved, at_start=False)

    def _settled(self, waiting: list[tuple[int, _Undecided]], *, at_start: bool) -> _Threads:
        """Where these threads can get to without reading a character."""
        seen = set()
        while waiting:
            if (thread := waiting.pop()) in seen:
                continue
            seen.add(thread)
            at, undecided = thread
            self._automata.spend(1 + len(undecided))
            match self._places[at]:
                case _Fork(onward):
                    waiting += [(then, undecided) for then in onward]
                case _AtStart(then) if at_start:
                    waiting.append((then, undecided))
                case _Look(entry, negated, then):
                    ahead = self._settled([(entry, frozenset())], at_start=at_start)
                    if (left := _still_undecided([*undecided, (negated, ahead)])) is not None:
                        waiting.append((then, left))
        if _CERTAIN in seen:
            return frozenset([_CERTAIN])
        return frozenset(thread for thread in seen if isinstance(self._places[thread[0]], _Read))


def _still_undecided(look_aheads: Iterable[tuple[bool, _Threads]]) -> _Undecided | None:
    """Without those that have come out well; None if one has come out badly."""
    left = []
    for negated, threads in look_aheads:
        if threads and _CERTAIN not in threads:
            left.append((negated, threads))
        elif bool(threads) == negated:
            return None
    return frozenset(left)
