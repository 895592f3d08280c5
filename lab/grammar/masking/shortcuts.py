"""What a grammar's nodes say of whole runs of characters, so that a walk need not take them one by one."""

import sys
from bisect import bisect_left
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from lab.grammar.gbnf.syntax import Repetition
from lab.grammar.masking.alphabet import Bits
from lab.grammar.matching.program import RETURN, Kind, Program
from lab.grammar.matching.trie import TokenTrie

_MOST_BRANCHES = 300
_ANY: Bits = -1
Value = TypeVar("Value")


class Item(NamedTuple):
    """What a repetition repeats, or a rule matches, split into single characters and the rest."""

    single: Bits
    """The symbols that match it on their own."""
    inline: tuple[int, ...]
    """The nodes that start its other alternatives, and lead on by themselves."""
    called: tuple[int, ...]
    """Those that lie in a routine, and so end by returning."""


class Repeat(NamedTuple):
    """What is left of a repetition, at a node between two of its items."""

    item: Item
    least: int
    most: int
    then: int
    copies: list[int] | None = None
    """If it is counted, the node at which each number of items is left."""
    others: Bits = 0
    """If it is counted, the symbols that start the item's other alternatives."""
    alike: int | None = None
    """Another of its nodes, from which the same tokens fit."""


class Opening(NamedTuple):
    """Some of what can come next at a node, before its routine returns."""

    loops: list[Bits]
    """Sets of which as many symbols can follow as any token has."""
    moves: list[tuple[Bits, int]]
    """Sets of which one can, each with the node that it leads to."""


class _Lazy(dict[int, Value], Generic[Value]):
    """A function of a number, remembered. It is read at the speed of a dict."""

    def __init__(self, find: Callable[[int], Value]) -> None:
        self._find = find

    def __missing__(self, number: int) -> Value:
        value = self[number] = self._find(number)
        return value


class Shortcuts:
    """Facts about a program's nodes over one vocabulary, each worked out when it is first needed."""

    def __init__(self, program: Program, trie: TokenTrie) -> None:
        self._longest = len(trie.levels) + 1  # a partial character has no level
        self._program, self._nodes = program, program.nodes
        sets = list(program.character_sets)
        self.bits = _Lazy(lambda number: trie.alphabet.matching(sets[number]))
        """By the number of a character set."""
        self.repeats, self.openings = _Lazy(self._repeat), _Lazy(self._opening)
        self._routines = _Lazy(lambda routine: self._item(program.entries[routine], RETURN))

    def _repeat(self, at: int) -> Repeat | None:
        """None unless single characters can be repeated from this node."""
        node = self._nodes[at]
        if not isinstance(piece := node.piece, Repetition):
            return None
        if node.kind is Kind.FORK and piece.most is None and len(node.following) == 2:
            body, then = node.following
            item = self._item(body, at)
            return Repeat(item, 0, sys.maxsize, then) if item.single else None
        if not (counted := self._program.counted.get(piece)):
            return None
        routine, copies, optional = counted
        left, item = bisect_left(copies, at, lo=1), self._routines[routine]
        if left == len(copies) or copies[left] != at or not item.single:
            return None
        others = 0
        for other in map(self._nodes.__getitem__, item.called):
            # Another alternative must start only where a run stops, for the count to be known there.
            if other.kind is not Kind.CHARACTER or self.bits[other.operand] & item.single:
                return None
            others |= self.bits[other.operand]
        # No token reaches the end of a long count, so one node can stand for all that are far from it.
        horizon = self._longest + 1 + (optional if left > optional else 0)
        alike = copies[horizon] if left > horizon else None
        return Repeat(item, max(left - optional, 0), left, copies[0], copies, others, alike)

    def _item(self, start: int, stop: int) -> Item:
        """Of the nodes from `start` to `stop`. One that may be empty or is very wide has no `single`."""
        single = 0
        inline: list[int] = []
        called: list[int] = []
        waiting, seen = [(start, stop)], set[tuple[int, int]]()
        while waiting:
            at, end = branch = waiting.pop()
            if at == end or len(seen) > _MOST_BRANCHES:
                return Item(0, (), ())
            if branch in seen:
                continue
            seen.add(branch)
            kind, operand, following, _, _ = self._nodes[at]
            if kind is Kind.FORK:
                waiting += [(onward, end) for onward in following]
            elif kind is Kind.CALL and following[0] == end:
                waiting.append((self._program.entries[operand], RETURN))
            elif kind is Kind.CHARACTER and following[0] == end:
                single |= self.bits[operand]
            else:
                (called if end == RETURN else inline).append(at)
        return Item(single, tuple(inline), tuple(called))

    def _opening(self, start: int) -> Opening:
        found, seen = Opening([], []), set[tuple[int, Bits]]()
        waiting = [(start, _ANY)]  # each with the symbols that lead to it, if it lies past a repetition
        while waiting and len(seen) < _MOST_BRANCHES:
            at, passing = visit = waiting.pop()
            if visit in seen:
                continue
            seen.add(visit)
            kind, operand, following, _, _ = self._nodes[at]
            if repeat := self.repeats[at]:
                if repeat.most >= self._longest:
                    found.loops.append(passing & repeat.item.single)
                else:
                    waiting.append((repeat.then, passing & repeat.item.single))
            elif kind is Kind.FORK:
                waiting += [(onward, passing) for onward in following]
            elif kind is Kind.CHARACTER and passing == _ANY:
                found.moves.append((self.bits[operand], following[0]))
            elif kind is Kind.CALL:
                if passing == _ANY and (single := self._routines[operand].single):
                    found.moves.append((single, following[0]))
                if following[0] == RETURN or self._program.may_be_empty[operand]:
                    waiting.append((self._program.entries[operand], passing))
        return found
