"""Strings of a grammar's language, chosen to take every alternative."""

import heapq
import math
import random
import sys
from collections.abc import Iterator
from fractions import Fraction
from typing import Literal

from lab.grammar.analysis.lengths import Lengths
from lab.grammar.gbnf.syntax import Character, CharacterSet, Choice, Expression
from lab.grammar.matching.program import ACCEPT, RETURN, START, Kind, Program

MAX_LENGTH = 10_000
_MAX_MOVES = 2_000_000
_EXPLORED_LENGTH = 60  # characters after which a string heads for its end
_FEW_STRINGS = 1000  # a language with more is not counted out
_AWKWARD = '"\\\n\t\x01 é'

_Explore = Literal["new", "random", "none"]
"""What to take at a fork: a branch that is not covered yet, any branch, or the shortest."""

_Branch = tuple[Expression | None, int]
"""The copies of a counted repetition share their branches."""


class _Fork:
    """A fork's branches, indexed so that choosing among thousands takes no longer than among two."""

    def __init__(self, following: tuple[int, ...], to_end: list[float]) -> None:
        self.index_of = {onward: index for index, onward in reversed(list(enumerate(following)))}
        self.possible = [index for index, onward in enumerate(following) if to_end[onward] <= MAX_LENGTH]
        self.untried = self.possible[::-1]
        """The first is last. Those that are covered are dropped when they come to the end."""


class Examples:
    """Generates strings by walking a grammar's nodes, and records the branches that they have taken."""

    def __init__(self, program: Program, lengths: Lengths) -> None:
        self._program, self._lengths = program, lengths
        self._covered: set[_Branch] = set()
        self._rng = random.Random(0)
        self._came_from = self._find_routes()
        self._moves = 0
        self._forks: dict[int, _Fork] = {}
        self._draws: list[tuple[int, int]] | None = []
        """The latest string's random branches, each with how many it was among; None if it drew a letter."""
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
        drawn: set[tuple[tuple[int, int], ...]] = set()
        undrawn = Fraction(1)  # the chance that a string's draws are new; at 0 there are no more strings
        while undrawn and self._moves < _MAX_MOVES:
            self._draws = [] if len(drawn) < _FEW_STRINGS else None
            yield from self._attempt([START], explore="random")
            if self._draws is not None and (draws := tuple(self._draws)) not in drawn:
                drawn.add(draws)
                undrawn -= Fraction(1, math.prod(among for _, among in draws))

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
        node = self._program.nodes[at]
        if len(node.following) == 1:
            return node.following[0]
        if at not in self._forks:
            self._forks[at] = _Fork(node.following, self._lengths.to_end)
        fork = self._forks[at]
        while fork.untried and (node.piece, fork.untried[-1]) in self._covered:
            fork.untried.pop()
        if planned is not None:
            index = fork.index_of[planned]
        elif explore == "random":
            index = self._rng.choice(fork.possible)
            if self._draws is not None:
                self._draws.append((index, len(fork.possible)))
        elif explore == "new" and fork.untried:
            index = fork.untried[-1]
        elif explore == "new" and isinstance(node.piece, Choice):
            index = self._rng.choice(fork.possible)
        else:
            index = fork.index_of[self._lengths.shortest_way[at]]
        self._covered.add((node.piece, index))
        return node.following[index]

    def _member(self, characters: CharacterSet, at_random: bool) -> str:
        if at_random and characters.ranges:
            if characters.negated or characters.ranges[1:] or len(set(characters.ranges[0])) > 1:
                self._draws = None
            first, last = (0x20, 0x7E) if characters.negated else self._rng.choice(characters.ranges)
            code = min(self._rng.choice([first, self._rng.randint(first, last)]), sys.maxunicode)
            if chr(code).isprintable() and characters.accepts(chr(code)):
                return chr(code)
        return self._lengths.samples[characters] or ""
