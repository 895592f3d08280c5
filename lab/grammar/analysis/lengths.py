"""The fewest characters that finish a rule, from each of its nodes."""

import heapq
import math
import sys

from lab.grammar.gbnf.syntax import Character, CharacterSet
from lab.grammar.matching.program import ACCEPT, RETURN, Kind, Program
from lab.grammar.matching.stacks import StackCosts, Stacks

_FRIENDLY = "aA1x0 -_.,"


def sample_of(characters: CharacterSet) -> str | None:
    """A readable member if there is one; None if a text can hold no member."""
    # The ends of a range are members. In a negated class, their neighbours are.
    steps = (1, -1) if characters.negated else (0,)
    edges = (
        min(code + step, sys.maxunicode) for pair in characters.ranges[:50] for code in pair for step in steps
    )
    members = (chr(code) for code in edges if code > 0 and not 0xD800 <= code < 0xE000)
    fallback = None
    for character in (*_FRIENDLY, *members, "é"):
        if characters.accepts(character):
            if character.isprintable():
                return character
            fallback = fallback or character
    return fallback


class Lengths:
    """`to_end` has that length for each node. It is infinite where the rule can never finish."""

    def __init__(self, program: Program) -> None:
        """Dijkstra's algorithm from the ends of the rules, where a call waits for both of its parts."""
        nodes = program.nodes
        self.to_end = [math.inf] * len(nodes)
        self.shortest_way: dict[int, int] = {}
        """For each fork, the next node towards the nearest end. Following these never loops."""
        self.samples = {characters: sample_of(characters) for characters in program.character_sets}
        users: list[list[int]] = [[] for _ in nodes]
        for at in range(len(nodes)):
            for needed in program.successors(at):
                users[needed].append(at)
        waiting: list[tuple[float, int, int]] = [(0, ACCEPT, ACCEPT), (0, RETURN, RETURN)]
        while waiting:
            length, at, via = heapq.heappop(waiting)
            if self.to_end[at] < math.inf:
                continue
            self.to_end[at], self.shortest_way[at] = length, via
            for user in users[at]:
                node = nodes[user]
                if node.kind is Kind.CALL:
                    total = self.to_end[program.entries[node.operand]] + self.to_end[node.following[0]]
                elif isinstance(node.piece, Character) and not self.samples[node.piece.allowed]:
                    continue
                else:
                    total = length if node.kind is Kind.FORK else length + 1
                if total < math.inf:
                    heapq.heappush(waiting, (min(total, sys.maxsize), user, at))

    def remaining(self, stacks: Stacks) -> float:
        """The fewest characters that complete a text; infinite if none do."""
        return min(map(StackCosts(lambda at: self.to_end[at]).of, stacks), default=math.inf)
