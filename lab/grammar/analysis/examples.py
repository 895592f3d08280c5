"""Strings of a grammar's language, chosen to take every alternative."""

import heapq
import math
import random
import sys
from collections.abc import Iterator
from typing import Literal

from lab.grammar.analysis.lengths import Lengths
from lab.grammar.gbnf.syntax import Character, CharacterSet, Choice, Expression
from lab.grammar.matching.program import ACCEPT, RETURN, START, Kind, Program

MAX_LENGTH = 10_000
_MAX_MOVES = 2_000_000
_EXPLORED_LENGTH = 60  # characters after which a string heads for its end
_AWKWARD = '"\\\n\t\x01 é'

_Explore = Literal["new", "random", "none"]
"""What to take at a fork: a branch that is not covered yet, any branch, or the shortest."""

_Branch = tuple[Expression | None, int]
"""The copies of a counted repetition share their branches."""


class Examples:
    """Generates strings by walking a grammar's nodes, and records the branches that they have taken."""

    def __init__(self, program: Program, lengths: Lengths) -> None:
        self._program, self._lengths = program, lengths
        self._covered: set[_Branch] = set()
        self._rng = random.Random(0)
        self._came_from = self._find_routes()
        self._moves = 0
        self.cut_short = False
        """Whether some alternative was passed over for needing too long a string, or too much work."""

    def covering(self) -> Iterator[str]:
        """Strings that between them take every alternative and both ways of every option and loop."""
        yield from self._attempt([START], explore="new")
        for at in self._came_from:
            node = self._program.nodes[at]
            if len(node.following) < 2:
                continue
            for index, onward in enumerate(node.following):
                if (node.piece, index) not in self._covered and self._lengths.to_end[onward] < math.inf:
                    yield from self._attempt([*self._route(at), onward], explore="new")

    def further(self) -> Iterator[str]:
        """First each class's awkward members, such as a quote or a newline, and then random strings."""
        classes = {self._program.nodes[at].piece: at for at in reversed(self._came_from)}
        for piece, at in reversed(classes.items()):
            if isinstance(piece, Character) and not piece.spelling.startswith('"'):
                for character in filter(piece.allowed.accepts, _AWKWARD):
                    yield from self._attempt(self._route(at), explore="none", character=character)
        while self._moves < _MAX_MOVES:
            yield from self._attempt([START], explore="random")

    def _find_routes(self) -> dict[int, int]:
        """For each node, the one before it on the shortest complete string through it."""
        program, to_end = self._program, self._lengths.to_end
        came_from: dict[int, int] = {}
        waiting: list[tuple[float, int, int]] = [(to_end[START], START, START)]
        while waiting:
            length, at, before = heapq.heappop(waiting)
            if at in came_from or at in (ACCEPT, RETURN) or length == math.inf:
                continue
            came_from[at], node = before, program.nodes[at]
            for onward in node.following:
                detour = to_end[onward] - to_end[at] if node.kind is Kind.FORK else 0
                heapq.heappush(waiting, (length + detour, onward, at))
            if node.kind is Kind.CALL:
                heapq.heappush(waiting, (length, program.entries[node.operand], at))
        return came_from

    def _route(self, at: int) -> list[int]:
        route = [at]
        while route[-1] != START and self._moves < _MAX_MOVES:
            route.append(self._came_from[route[-1]])
        self._moves += len(route)
        return route[::-1]

    def _attempt(self, route: list[int], explore: _Explore, character: str = "") -> Iterator[str]:
        """One string along the route, with `character` at its last node; none if that passes a limit."""
        nodes, entries, lengths = self._program.nodes, self._program.entries, self._lengths
        self._moves += 1
        text: list[str] = []
        returns: list[int] = []
        ahead = list(reversed(route[1:]))  # the rest of the route, with its next node last
        depth = 0  # how many of the open calls are on the route
        at, moves = START, 0
        while at != ACCEPT:
            moves += 1
            if len(text) > MAX_LENGTH or lengths.to_end[at] > MAX_LENGTH or self._moves + moves > _MAX_MOVES:
                self._moves, self.cut_short = self._moves + moves, True
                return
            node, on_route = nodes[at], len(returns) == depth
            planned = ahead.pop() if ahead and on_route and at != RETURN else None
            past_route = not ahead and planned is None
            exploring = past_route and len(text) < _EXPLORED_LENGTH and moves < 50 * _EXPLORED_LENGTH
            if at == RETURN:
                at = returns.pop()
            elif node.kind is Kind.FORK:
                at = self._branch(at, planned, explore if exploring else "none")
            elif node.kind is Kind.CALL:
                entry = entries[node.operand]
                if planned == entry:
                    depth += 1
                if planned == entry or exploring or lengths.to_end[entry]:
                    returns.append(node.following[0])
                    at = entry
                else:  # it may be empty, and finding its empty way through may take long
                    at = node.following[0]
            else:
                assert isinstance(node.piece, Character)
                if character and at == route[-1] and past_route and on_route:
                    text.append(character)
                    character = ""
                else:
                    text.append(self._member(node.piece.allowed, explore == "random"))
                at = node.following[0]
        self._moves += moves
        yield "".join(text)

    def _branch(self, at: int, planned: int | None, explore: _Explore) -> int:
        """The node to go to from a fork. `planned` is the route's choice, if it has one."""
        node, to_end = self._program.nodes[at], self._lengths.to_end
        if len(node.following) == 1:
            return node.following[0]
        self._moves += len(node.following) // 8
        possible = [index for index, onward in enumerate(node.following) if to_end[onward] <= MAX_LENGTH]
        new = [index for index in possible if (node.piece, index) not in self._covered]
        if planned is not None:
            index = node.following.index(planned)
        elif explore == "random":
            index = self._rng.choice(possible)
        elif explore == "new" and new:
            index = new[0]
        elif explore == "new" and isinstance(node.piece, Choice):
            index = self._rng.choice(possible)
        else:
            index = node.following.index(self._lengths.shortest_way[at])
        self._covered.add((node.piece, index))
        return node.following[index]

    def _member(self, characters: CharacterSet, at_random: bool) -> str:
        if at_random and characters.ranges:
            first, last = (0x20, 0x7E) if characters.negated else self._rng.choice(characters.ranges)
            code = min(self._rng.choice([first, self._rng.randint(first, last)]), sys.maxunicode)
            if chr(code).isprintable() and characters.accepts(chr(code)):
                return chr(code)
        return self._lengths.samples[characters] or ""
