"""Deterministic finite automata. Unlike grammars, they can be intersected and complemented."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, TypeVar

from lab.grammar.gbnf.graphs import reachable
from lab.grammar.gbnf.ranges import EVERYTHING, Ranges, minus, union
from lab.grammar.gbnf.writer import Unenforceable

MAX_STATES = 25_000
MAX_STEPS = 3_000_000

State = TypeVar("State", bound=Hashable)
Row = tuple[tuple[int, int, int], ...]
"""A state's moves, in order: the first and the last symbol of a range, and the state that they lead to."""


@dataclass(frozen=True)
class Dfa:
    """A minimal automaton that starts in state 0. Its states are numbered breadth first."""

    rows: tuple[Row, ...]
    accepting: frozenset[int]

    def __bool__(self) -> bool:
        """Whether it accepts any text."""
        return bool(self.accepting)

    @cached_property
    def edges(self) -> list[dict[int, Ranges]]:
        """For each state, the symbols that lead to each other one."""
        found = []
        for row in self.rows:
            by_target = defaultdict(list)
            for first, last, target in row:
                by_target[target].append((first, last))
            found.append({target: tuple(ranges) for target, ranges in by_target.items()})
        return found

    @cached_property
    def shortest(self) -> int:
        """The length of its shortest text."""
        depths = {0: 0}
        for state, edges in enumerate(self.edges):
            for target in edges:
                depths.setdefault(target, depths[state] + 1)
        return min((depths[state] for state in self.accepting), default=0)

    @cached_property
    def longest(self) -> float:
        lengths: dict[int, int] = {}
        try:
            for state in TopologicalSorter(dict(enumerate(self.edges))).static_order():
                lengths[state] = max((lengths[target] + 1 for target in self.edges[state]), default=0)
        except CycleError:
            return math.inf
        return lengths[0]


NOTHING = Dfa(((),), frozenset())
ANY_TEXT = Dfa((tuple((first, last, 0) for first, last in EVERYTHING),), frozenset([0]))


class Automata:
    """Builds the automata of one grammar. They can grow exponentially, so they share a limit of work."""

    def __init__(self) -> None:
        self._steps = 0

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise Unenforceable(f"the schema's automata take over {MAX_STEPS:,} steps to build")

    def explore(
        self,
        start: State,
        moves: Callable[[State], Iterable[tuple[int, int, State]]],
        accepts: Callable[[State], bool],
        most_states: int = MAX_STATES,
    ) -> Dfa:
        """The automaton of the states that `moves` reaches. It gives ranges in ascending order."""
        numbers, states, rows = {start: 0}, [start], []
        for state in states:
            row = []
            for first, last, target in moves(state):
                if target not in numbers:
                    numbers[target] = len(states)
                    states.append(target)
                row.append((first, last, numbers[target]))
            self.spend(1 + len(row))
            if len(states) > most_states:
                raise Unenforceable(f"its automaton has over {most_states:,} states")
            rows.append(tuple(row))
        return self._minimal(rows, {number for number, state in enumerate(states) if accepts(state)})

    def both(self, one: Dfa, other: Dfa) -> Dfa:
        if ANY_TEXT in (one, other):
            return other if one == ANY_TEXT else one
        return self.explore(
            (0, 0),
            lambda pair: _shared_moves(one.rows[pair[0]], other.rows[pair[1]]),
            lambda pair: pair[0] in one.accepting and pair[1] in other.accepting,
        )

    def without(self, one: Dfa, other: Dfa) -> Dfa:
        return self.both(one, self.complement(other))

    def complement(self, dfa: Dfa) -> Dfa:
        outside = -1  # the state of a text that has left the automaton

        def moves(state: int) -> list[tuple[int, int, int]]:
            row = () if state == outside else dfa.rows[state]
            unlisted = minus(EVERYTHING, union((first, last) for first, last, _ in row))
            return sorted([*row, *((first, last, outside) for first, last in unlisted)])

        return self.explore(0, moves, lambda state: state not in dfa.accepting)

    def words(self, words: Iterable[str]) -> Dfa:
        children: list[dict[int, int]] = [{}]
        ends = set()
        for word in words:
            self.spend(len(word))
            at = 0
            for code in map(ord, word):
                if code not in children[at]:
                    children[at][code] = len(children)
                    children.append({})
                at = children[at][code]
            ends.add(at)
        return self.explore(
            0,
            lambda at: [(code, code, child) for code, child in sorted(children[at].items())],
            ends.__contains__,
        )

    def at_least(self, length: int) -> Dfa:
        """Any text of this many characters or more."""
        return self.explore(
            0,
            lambda count: [(first, last, min(count + 1, length)) for first, last in EVERYTHING],
            lambda count: count == length,
        )

    def _minimal(self, rows: Sequence[Row], accepting: set[int]) -> Dfa:
        sources: list[set[int]] = [set() for _ in rows]
        for state, row in enumerate(rows):
            for _, _, target in row:
                sources[target].add(state)
        live = reachable(accepting, sources.__getitem__)
        if not live:
            return NOTHING
        block_of = self._equivalent_states(rows, accepting, sources, live)
        member = {block: state for state, block in block_of.items()}
        numbers, blocks, minimal = {block_of[0]: 0}, [block_of[0]], []
        for block in blocks:
            row = _renamed(rows[member[block]], block_of)
            for _, _, target in row:
                if target not in numbers:
                    numbers[target] = len(blocks)
                    blocks.append(target)
            minimal.append(_renamed(row, numbers))
        return Dfa(tuple(minimal), frozenset(numbers[block_of[state]] for state in accepting))

    def _equivalent_states(
        self, rows: Sequence[Row], accepting: set[int], sources: list[set[int]], live: set[int]
    ) -> dict[int, int]:
        """A block for each live state. Blocks are split until the states in each have the same moves."""
        block_of = {state: int(state in accepting) for state in live}
        sizes = [len(live) - len(accepting), len(accepting)]
        unsettled = live
        while unsettled:
            groups: dict[int, dict[Row, list[int]]] = defaultdict(lambda: defaultdict(list))
            for state in unsettled:
                self.spend(1 + len(rows[state]))
                groups[block_of[state]][_renamed(rows[state], block_of)].append(state)
            unsettled = set()
            for block, by_moves in groups.items():
                leaving = sorted(by_moves.values(), key=len)
                if sum(map(len, leaving)) == sizes[block]:
                    leaving.pop()  # with no settled state in it, the block goes to its largest group
                for group in leaving:
                    sizes[block] -= len(group)
                    block_of.update(dict.fromkeys(group, len(sizes)))
                    sizes.append(len(group))
                    unsettled.update(*(sources[state] for state in group))
        return block_of


def _renamed(row: Row, names: dict[int, int]) -> Row:
    """A row with other names for its targets, and without those that have none."""
    merged: list[tuple[int, int, int]] = []
    for first, last, target in row:
        if (name := names.get(target)) is None:
            continue
        if merged and merged[-1][1:] == (first - 1, name):
            first = merged.pop()[0]
        merged.append((first, last, name))
    return tuple(merged)


def _shared_moves(one: Row, other: Row) -> Iterator[tuple[int, int, Any]]:
    ours = theirs = 0
    while ours < len(one) and theirs < len(other):
        (first, last, target), (low, high, their_target) = one[ours], other[theirs]
        if max(first, low) <= min(last, high):
            yield max(first, low), min(last, high), (target, their_target)
        if last < high:
            ours += 1
        else:
            theirs += 1
