"""A lazily built automaton: the table `next[state, character class]`, where a state is a set of stacks."""

import sys
import threading
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, reduce
from operator import and_, itemgetter, or_

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lab.errors import GrammarError
from lab.grammar.matching.program import Kind, Program
from lab.grammar.matching.stacks import Budget, OutOfWork, Stack, Stacks, settle

MAX_WORK = 1_500_000
"""Stack operations for one mask: about a second."""

_MAX_TABLE_WORK = 1_000_000  # what the table may have cost before it is dropped; bounds its memory
DEAD, _UNKNOWN = 0, -1
_CHARACTER, _TOP = Kind.CHARACTER, itemgetter(0)
Numbers = NDArray[np.int32]


class _Row:
    """One state, and the moves from it that are known so far."""

    __slots__ = ("after", "awaited", "moves", "stacks")

    def __init__(self, program: Program, stacks: Stacks) -> None:
        self.stacks = stacks
        self.after: dict[int, list[Stack]] = {}
        """For each character set that is awaited, the stacks once it has matched."""
        self.awaited = 0
        """Those character sets, as bits."""
        nodes, after = program.nodes, self.after
        for at, frame in stacks:
            kind, operand, following, _, _ = nodes[at]
            if kind is not _CHARACTER:
                continue
            if operand in after:
                after[operand].append((following[0], frame))
            else:
                after[operand] = [(following[0], frame)]
                self.awaited |= 1 << operand
        self.moves = {0: DEAD}
        """The next state, by the bits of the sets that a character matched."""


class Automaton:
    """Moves between states. A state's number is valid only within one `working()` block; its stacks last."""

    def __init__(self, program: Program, only: Callable[[Stack], bool] | None = None) -> None:
        """With `only`, any other stack is dropped, so that the text can't leave some part of the grammar."""
        self.program, self.only = program, only
        self._sets = list(program.character_sets)
        self._negated = sum(characters.negated << number for number, characters in enumerate(self._sets))
        self._find_classes()
        self._completing_sets = lru_cache(4096)(self._find_completing_sets)
        self._lock = threading.RLock()
        self._budget = Budget(MAX_WORK)
        self._clear_table()

    def _find_classes(self) -> None:
        """Characters that the same sets accept are one class, known by the bits of those sets."""
        edges: dict[int, list[tuple[int, int]]] = defaultdict(list, {0: []})
        for number, characters in enumerate(self._sets):
            for first, last in characters.ranges:
                edges[first].append((number, 1))
                edges[last + 1].append((number, -1))
        depth = [0] * len(self._sets)  # ranges within one set may overlap
        accepting = self._negated
        classes: dict[int, int] = {}
        interval_classes = []
        for start in sorted(edges):
            for number, change in edges[start]:
                depth[number] += change
                if depth[number] == (1 if change > 0 else 0):
                    accepting ^= 1 << number
            interval_classes.append(classes.setdefault(accepting, len(classes)))
        self._interval_starts, self._interval_classes = sorted(edges), interval_classes
        self._accepting = list(classes)

    def _clear_table(self) -> None:
        self._rows = [_Row(self.program, frozenset())]
        self._numbers: dict[Stacks, int] = {frozenset(): DEAD}
        self._arrivals: dict[frozenset[Stack], int] = {}
        self._table = np.full((16, len(self._accepting)), _UNKNOWN, dtype=np.int32)
        self._table[DEAD] = DEAD
        self._table_work = 0

    @contextmanager
    def working(self, at_most: int = sys.maxsize) -> Iterator[Budget]:
        """Lock the table for one piece of work. Passing its budget is a `GrammarError`."""
        with self._lock:
            try:
                yield self._new_budget(at_most)
            except OutOfWork as stop:
                raise self._too_ambiguous(stop) from None

    def _new_budget(self, at_most: int = sys.maxsize) -> Budget:
        self._table_work += self._budget.spent
        if self._table_work > _MAX_TABLE_WORK:
            self._clear_table()
        self._budget = Budget(min(MAX_WORK, at_most))
        return self._budget

    def _too_ambiguous(self, stop: OutOfWork) -> GrammarError:
        culprit = next(node for node in self.program.nodes[stop.node :] if node.piece)
        return self.program.source.error(
            culprit.piece.offset if culprit.piece else 0,
            f"The rule {culprit.rule} can be matched in too many ways here: matching passed its "
            "limit of work. Remove overlapping alternatives and nested repetitions.",
        )

    def read(self, stacks: Stacks, text: str) -> tuple[Stacks, int]:
        """The stacks after those of a token's characters that fit, and their count. It locks the table."""
        with self._lock:  # not `working()`, which would add a quarter to the time
            self._new_budget()
            try:
                return self.read_working(stacks, text)
            except OutOfWork as stop:
                raise self._too_ambiguous(stop) from None

    def read_working(self, stacks: Stacks, text: str) -> tuple[Stacks, int]:
        """`read`, as part of a larger piece of work."""
        starts, classes, count = self._interval_starts, self._interval_classes, 0
        state = None
        while count < len(text):
            if len(stacks) == 1 and not self.only:
                stacks, count = self._along_literal(stacks, text, count)
                state = None
                if count == len(text):
                    break
            state = self.move(
                state or self.number(stacks), classes[bisect_right(starts, ord(text[count])) - 1]
            )
            if state == DEAD:
                break
            stacks, count = self._rows[state].stacks, count + 1
        return stacks, count

    def _along_literal(self, stacks: Stacks, text: str, start: int) -> tuple[Stacks, int]:
        """A text seldom comes back to the middle of a literal, so states there aren't worth making."""
        [(at, frame)], nodes, count = stacks, self.program.nodes, start
        for code in map(ord, text[start:]):
            kind, operand, following, _, _ = nodes[at]
            if kind is not _CHARACTER or self._sets[operand] != (((code, code),), False):
                break
            if nodes[following[0]].kind is not _CHARACTER:
                break
            at, count = following[0], count + 1
        return frozenset([(at, frame)]) if count > start else stacks, count

    def classes_of(self, code_points: ArrayLike) -> Numbers:
        """The character class of each code point."""
        intervals = np.searchsorted(self._interval_starts, code_points, side="right") - 1
        return np.array(self._interval_classes, dtype=np.int32)[intervals]

    def classes_in(self, text: str) -> list[int]:
        starts, classes = self._interval_starts, self._interval_classes
        return [classes[bisect_right(starts, code) - 1] for code in map(ord, text)]

    def settle(self, moved: Iterable[Stack]) -> Stacks:
        stacks = settle(self.program, moved, self._budget)
        return frozenset(filter(self.only, stacks)) if self.only else stacks

    def number(self, stacks: Stacks) -> int:
        """The number of the state with these stacks, which is added if it is new."""
        if stacks not in self._numbers:
            self._budget.spend(len(stacks) + len(self._accepting) // 16, min(map(_TOP, stacks)))
            self._rows.append(_Row(self.program, stacks))
            self._numbers[stacks] = len(self._rows) - 1
        return self._numbers[stacks]

    def stacks(self, state: int) -> Stacks:
        return self._rows[state].stacks

    def move(self, state: int, character_class: int) -> int:
        """The state after one character; `DEAD` if it doesn't fit."""
        row = self._rows[state]
        matched = row.awaited & self._accepting[character_class]
        if matched not in row.moves:
            moved, bits = [], matched
            while bits:
                number = bits.bit_length() - 1
                moved += row.after[number]
                bits ^= 1 << number
            # The ends of many alternatives lead to the same stacks, which are then settled once.
            if (arrival := frozenset(moved)) not in self._arrivals:
                self._arrivals[arrival] = self.number(self.settle(arrival))
            row.moves[matched] = self._arrivals[arrival]
        return row.moves[matched]

    def move_all(self, states: Numbers, classes: Numbers) -> Numbers:
        """`move` for many states at once: one lookup, after filling in any cells that are missing."""
        width = len(self._accepting)
        if (missing := len(self._rows) - len(self._table)) > 0:
            added = np.full((max(missing, len(self._table)), width), _UNKNOWN, dtype=np.int32)
            self._table = np.vstack([self._table, added])
        cells = np.multiply(states, width, dtype=np.intp) + classes
        after: Numbers = self._table.take(cells)
        if after[after.argmin()] == _UNKNOWN:
            low = int(cells.min())
            distinct = np.bincount(cells[after == _UNKNOWN] - low).nonzero()[0]  # np.unique would sort
            for cell in distinct.tolist():
                state, character_class = divmod(cell + low, width)
                self._table[state, character_class] = self.move(state, character_class)
            after = self._table.take(cells)
        return after

    def may_complete(self, state: int, low: int, high: int) -> bool:
        """Whether a partial character, whose code point will be from `low` to `high`, can fit here."""
        return bool(self._rows[state].awaited & self._completing_sets(low, high))

    def _find_completing_sets(self, low: int, high: int) -> int:
        """As in llama.cpp, a class needs to accept some completion, and a negated class all of them."""
        first, last = (bisect_right(self._interval_starts, code) - 1 for code in (low, high))
        accepting = [self._accepting[number] for number in set(self._interval_classes[first : last + 1])]
        return int(reduce(or_, accepting) & ~self._negated | reduce(and_, accepting))
