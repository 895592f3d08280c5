"""Reading a stack as rules: which are open, which loops they are in, and which can still be reached.

For speed, matching drops a rule from the stack at a tail call. Here the grammar is compiled again to keep
it, except in tail recursion, where a stack would grow for ever.
"""

import math
from collections import Counter
from functools import cached_property, lru_cache

from lab.grammar.gbnf.graphs import reachable
from lab.grammar.gbnf.syntax import Expression, Repetition, RuleReference, parts_of
from lab.grammar.matching.compiled import Compiled
from lab.grammar.matching.program import RETURN, Kind, Program
from lab.grammar.matching.stacks import Stack, Stacks

Loop = tuple[Expression, int]
"""A repetition, or a call that stands for a tail recursion; and how many rules deep it is."""


class RuleTracker:
    """A second compilation of a grammar, `compiled`, whose stacks keep every open rule."""

    def __init__(self, plain: Program) -> None:
        self._recursive = _recursive_tail_calls(plain)
        calls = {node.piece for node in plain.nodes if isinstance(node.piece, RuleReference)}
        self.compiled = Compiled(Program(plain.source, plain.rules, calls - self._recursive))
        self._nodes = self.compiled.program.nodes
        self.reachable_rules = lru_cache(256)(self._find_reachable_rules)

    def path(self, stack: Stack) -> list[int]:
        """The node in each open rule, from root down. Where parses differ, that of the earliest call."""
        at, frame = stack
        path = [at]
        while frame.returns:
            at, frame = min(frame.returns, key=lambda back: back[0])
            if self._nodes[at].kind is Kind.FORK and isinstance(self._nodes[at].piece, RuleReference):
                path.append(at)
        return path[::-1]

    def rules(self, stack: Stack) -> tuple[str, ...]:
        return tuple(self._nodes[at].rule for at in self.path(stack))

    def loops(self, stack: Stack) -> list[Loop]:
        """The loops that a stack is inside, the innermost first."""
        found: list[Loop] = []
        for depth, at in enumerate(self.path(stack)):
            node, around = self._nodes[at], []
            piece = node.piece
            while piece in self._parents:
                piece = self._parents[piece]
                if isinstance(piece, Repetition) and piece.most != 1:
                    around.append((piece, depth))
            if node.rule in self._recursions:
                found.append((self._recursions[node.rule], depth))
            found += reversed(around)
        return found[::-1]

    @cached_property
    def _parents(self) -> dict[Expression | None, Expression]:
        rules = self.compiled.program.rules.values()
        return {part: piece for rule in rules for piece in rule.pieces() for part in parts_of(piece)}

    @cached_property
    def _recursions(self) -> dict[str, Expression]:
        """For each rule in a cycle of tail calls, one call that stands for the whole cycle."""
        found: dict[str, Expression] = {}
        owners = {node.piece: node.rule for node in self._nodes if node.piece in self._recursive}
        for call in sorted(self._recursive, key=lambda call: call.offset):
            found[call.name] = found.setdefault(owners[call], found.get(call.name, call))
        return found

    def rule_of(self, piece: Expression) -> str:
        """The name of the rule in which an expression is written."""
        rules = self.compiled.program.rules.values()
        return max((rule for rule in rules if rule.offset <= piece.offset), key=lambda rule: rule.offset).name

    def _find_reachable_rules(self, stacks: Stacks) -> frozenset[str]:
        """The rules that are open, or that some continuation can enter."""
        program, to_end = self.compiled.program, self.compiled.lengths.to_end

        def onward(at: int) -> list[int]:
            is_call = self._nodes[at].kind is Kind.CALL
            return [node for node in program.successors(at) if is_call or to_end[node] < math.inf]

        frames = reachable(
            (frame for _, frame in stacks), lambda frame: (under for _, under in frame.returns)
        )
        open_nodes = {at for at, _ in stacks} | {at for frame in frames for at, _ in frame.returns}
        names = {self._nodes[at].rule for at in reachable(open_nodes, onward)}
        return frozenset((names - {""}) | {"root"})


def _recursive_tail_calls(program: Program) -> set[RuleReference]:
    """The tail calls that lie on a cycle of tail calls, or between two such cycles."""
    calls = {
        node.piece: (node.rule, node.piece.name)
        for node in program.nodes
        if isinstance(node.piece, RuleReference) and node.following == (RETURN,)
    }
    # Peel off the calls from a rule that nothing calls (side 0), then those to a rule that calls nothing.
    for side in (0, 1):
        at_side: dict[str, list[RuleReference]] = {}
        for call, ends in calls.items():
            at_side.setdefault(ends[side], []).append(call)
        opposite = Counter(ends[1 - side] for ends in calls.values())
        loose = [rule for rule in at_side if not opposite[rule]]
        while loose:
            for call in at_side.pop(loose.pop(), ()):
                other = calls.pop(call)[1 - side]
                opposite[other] -= 1
                if not opposite[other]:
                    loose.append(other)
    return set(calls)


@lru_cache(maxsize=4)
def rule_tracker(compiled: Compiled) -> RuleTracker:
    return RuleTracker(compiled.program)
