"""The rules as a graph of nodes, for the matcher to walk.

Groups, options and loops are edges within a rule, so only a call to a rule needs the stack.
"""

import enum
import graphlib
from collections.abc import Container, Mapping
from itertools import groupby
from typing import NamedTuple

from lab.grammar.gbnf import syntax
from lab.grammar.gbnf.source import Source
from lab.grammar.gbnf.syntax import CharacterSet, Expression, Rule

MAX_CHARACTER_SETS = 20_000


class Kind(enum.Enum):
    CHARACTER = enum.auto()
    TOKEN = enum.auto()
    CALL = enum.auto()
    FORK = enum.auto()
    RETURN = enum.auto()
    ACCEPT = enum.auto()


class Node(NamedTuple):
    """One instruction. Elsewhere `at` is a node's index in `Program.nodes`."""

    kind: Kind
    operand: int = 0
    """The number of a character set, token reference or routine."""
    following: tuple[int, ...] = ()
    piece: Expression | None = None
    rule: str = ""


class Counted(NamedTuple):
    """A counted repetition, written out as calls to its item."""

    routine: int
    copies: list[int]
    """The node at which each number of copies is left, from none. All but that first one ascend."""
    optional: int
    """How many of the last copies may be left out."""


ACCEPT, RETURN, START = range(3)


class Program:
    """A grammar's nodes. A routine is what a node can call: a rule, or the item of a counted repetition."""

    def __init__(self, source: Source, rules: Mapping[str, Rule], marked: Container[Expression] = ()) -> None:
        """A call that is `marked` returns to a node that names it, so that a stack can be read as rules."""
        self.source, self.rules, self._marked = source, rules, marked
        self._routine_of = {name: routine for routine, name in enumerate(rules)}
        self.nodes = [
            Node(Kind.ACCEPT),
            Node(Kind.RETURN),
            Node(Kind.CALL, self._routine_of["root"], (ACCEPT,)),
        ]
        self.character_sets: dict[CharacterSet, int] = {}
        self.token_references: list[syntax.TokenReference] = []
        self.entries: list[int] = []
        self.counted: dict[Expression, Counted] = {}
        self._owners: list[Rule] = []
        self._unbuilt: list[tuple[Expression, int, int, Rule]] = []
        for rule in rules.values():
            self._add_routine(rule.body, rule)
        while self._unbuilt:
            self._build(*self._unbuilt.pop())
        self.may_be_empty, self.openings = self._find_openings()
        self.rank = self._rank_callers_first()

    def entry_of(self, rule: str) -> int:
        return self.entries[self._routine_of[rule]]

    def successors(self, at: int) -> tuple[int, ...]:
        """The nodes that follow it, and for a call the first of its routine."""
        node = self.nodes[at]
        return (*node.following, self.entries[node.operand]) if node.kind is Kind.CALL else node.following

    def _reserve(self) -> int:
        """The index for a node that is built later."""
        return self._add(self.nodes[RETURN])

    def _plan(self, piece: Expression, then: int, rule: Rule) -> int:
        """The node at which `piece` will start."""
        at = self._reserve()
        self._unbuilt.append((piece, at, then, rule))
        return at

    def _add(self, node: Node) -> int:
        self.nodes.append(node)
        return len(self.nodes) - 1

    def _add_routine(self, body: Expression, rule: Rule) -> int:
        self.entries.append(self._plan(body, RETURN, rule))
        self._owners.append(rule)
        return len(self.entries) - 1

    def _build(self, piece: Expression, at: int, then: int, rule: Rule) -> None:
        kind, operand, following = Kind.FORK, 0, [then]
        match piece:
            case syntax.Character(allowed=allowed):
                kind = Kind.CHARACTER
                operand = self.character_sets.setdefault(allowed, len(self.character_sets))
                if operand >= MAX_CHARACTER_SETS:
                    limit = (
                        f"A grammar holds at most {MAX_CHARACTER_SETS:,} different characters and classes."
                    )
                    raise self.source.error(piece.offset, limit)
            case syntax.TokenReference():
                kind, operand = Kind.TOKEN, len(self.token_references)
                self.token_references.append(piece)
            case syntax.RuleReference(name=name):
                kind, operand = Kind.CALL, self._routine_of[name]
                if piece in self._marked:
                    following = [self._add(Node(Kind.FORK, 0, (then,), piece, rule.name))]
            case syntax.Sequence(items=items) if items:
                for item in reversed(items[1:]):
                    then = self._plan(item, then, rule)
                self._unbuilt.append((items[0], at, then, rule))
                return
            case syntax.Choice(alternatives=alternatives):
                following = [self._plan(alternative, then, rule) for alternative in alternatives]
            case syntax.Repetition():
                following = [self._repetition(piece, then, rule)]
        self.nodes[at] = Node(kind, operand, tuple(following), piece, rule.name)

    def _repetition(self, piece: syntax.Repetition, then: int, rule: Rule) -> int:
        counted = (piece.most or piece.least) > 1
        routine = self._add_routine(piece.item, rule) if counted else None

        def once(after: int) -> int:
            if routine is None:
                return self._plan(piece.item, after, rule)
            return self._add(Node(Kind.CALL, routine, (after,), piece, rule.name))

        copies, required, optional = [then], piece.least, 0
        if piece.most is None:
            loop = self._reserve()
            body = once(loop)
            self.nodes[loop] = Node(Kind.FORK, 0, (body, then), piece, rule.name)
            copies, required = ([body], required - 1) if required else ([loop], 0)
        else:
            optional = max(piece.most - piece.least, 0)
        for _ in range(optional):
            copies.append(self._add(Node(Kind.FORK, 0, (once(copies[-1]), then), piece, rule.name)))
        for _ in range(required):
            copies.append(once(copies[-1]))
        if routine is not None:
            self.counted[piece] = Counted(routine, copies, optional)
        return copies[-1]

    def _find_openings(self) -> tuple[list[bool], list[list[int]]]:
        """For each routine: can it match nothing, and which terminals and calls can come first?"""
        may_be_empty = [False] * len(self.entries)
        openings: list[list[int]] = [[] for _ in self.entries]
        # For each routine, the nodes that come into reach if it turns out to match nothing.
        blocked_by: list[list[tuple[int, int]]] = [[] for _ in self.entries]
        waiting, seen = list(enumerate(self.entries)), set()
        while waiting:
            routine, at = waiting.pop()
            if (routine, at) in seen:
                continue
            seen.add((routine, at))
            node = self.nodes[at]
            onward = [(routine, following) for following in node.following]
            if node.kind is Kind.RETURN:
                may_be_empty[routine] = True
                waiting += blocked_by[routine]
            elif node.kind is Kind.FORK:
                waiting += onward
            else:
                openings[routine].append(at)
                if node.kind is Kind.CALL and may_be_empty[node.operand]:
                    waiting += onward
                elif node.kind is Kind.CALL:
                    blocked_by[node.operand] += onward
        return may_be_empty, openings

    def _rank_callers_first(self) -> dict[int, int]:
        """Rank each routine before those that it can start with. A cycle is left recursion."""
        order: graphlib.TopologicalSorter[int] = graphlib.TopologicalSorter()
        for routine, openings in enumerate(self.openings):
            order.add(routine)
            for node in map(self.nodes.__getitem__, openings):
                if node.kind is Kind.CALL:
                    order.add(node.operand, routine)
        try:
            return {routine: rank for rank, routine in enumerate(order.static_order())}
        except graphlib.CycleError as error:
            cycle = [self._owners[routine] for routine in error.args[1]]
            names = [name for name, _ in groupby(rule.name for rule in cycle)]
            path = " → ".join(names if len(names) > 1 else names * 2)
            raise self.source.error(
                cycle[0].offset,
                f"{names[0]} can start with itself ({path}), which is left recursion. "
                'Use a repetition: sum ::= term ("+" term)* in place of sum ::= sum "+" term | term.',
            ) from None
