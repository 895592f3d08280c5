"""How deeply a text is nested in recursive rules, such as JSON's objects and arrays."""

from collections import Counter

from lab.grammar.gbnf.graphs import reachable, strong_components
from lab.grammar.matching.compiled import Compiled
from lab.grammar.matching.program import ACCEPT, RETURN, Kind
from lab.grammar.matching.stacks import StackCosts, Stacks


class Nesting:
    """Measures the depth of nesting in one grammar's stacks."""

    def __init__(self, compiled: Compiled) -> None:
        self._compiled = compiled
        brackets = self._brackets = _bracket_nodes(compiled)
        self._depth_of = StackCosts(lambda at: at in brackets).of

    def depth(self, stacks: Stacks) -> int:
        """The levels that are open under every parse. One that the text only may open doesn't count."""
        return int(min(map(self._depth_of, stacks), default=0))

    def stops_deepening(self, before: Stacks, after: Stacks) -> bool:
        """Whether a token closes a level, or settles on something that opens none. A space does neither."""
        depth, remaining = self.depth(before), self._compiled.lengths.remaining
        if self.depth(after) != depth or self._may_open(after):
            return self.depth(after) < depth
        return self._may_open(before) or remaining(after) < remaining(before)

    def rule(self, stacks: Stacks) -> str:
        """The name of the rule that has most of the open levels."""
        rules, waiting = Counter[str](), stacks
        while waiting:
            at, frame = min(waiting, key=lambda stack: (self._depth_of(stack), stack[0]))
            rules[self._compiled.program.nodes[at].rule] += 1 if at in self._brackets else 0
            waiting = frame.returns
        return rules.most_common(1)[0][0]

    def _may_open(self, stacks: Stacks) -> bool:
        depth = self.depth(stacks)
        return any(self._depth_of(stack) > depth and stack[0] in self._brackets for stack in stacks)


def _bracket_nodes(compiled: Compiled) -> set[int]:
    """The nodes before or after a recursive call that leaves something to close, such as a bracket."""
    nodes, entries = compiled.program.nodes, compiled.program.entries
    calls = {at: entries[node.operand] for at, node in enumerate(nodes) if node.kind is Kind.CALL}
    component = strong_components(
        [[*node.following, calls[at]] if at in calls else node.following for at, node in enumerate(nodes)]
    )
    nested = [
        at
        for at, entry in calls.items()
        if component[at] == component[entry] and compiled.lengths.to_end[nodes[at].following[0]]
    ]
    earlier: list[list[int]] = [[] for _ in nodes]
    for at, node in enumerate(nodes):
        for onward in node.following:
            earlier[onward].append(at)
    before = reachable(nested, lambda at: earlier[at])
    after = reachable(nested, lambda at: nodes[at].following)
    return (before | after) - {ACCEPT, RETURN}
