"""Writing an automaton as GBNF: a rule for each state that several others lead to."""

import math
from collections import Counter
from collections.abc import Callable

from lab.grammar.gbnf.ranges import Ranges
from lab.grammar.gbnf.writer import EMPTY, Unenforceable, Writer, choice, optional, sequence
from lab.grammar.regexes.dfa import Dfa

MAX_COUNTING_RULES = 600
"""For one automaton with a greatest length."""

_SHARE_OF_ROOM = 400  # a counting rule has under 100 characters, so they take under a quarter of what is left
_LONG_CLASS = 30  # characters


class DfaWriter:
    """Writes one automaton. `one_of` gives the GBNF for a set of its symbols."""

    def __init__(self, dfa: Dfa, writer: Writer, one_of: Callable[[Ranges], str], hint: str) -> None:
        self._dfa, self._writer, self._one_of, self._hint = dfa, writer, one_of, hint

    def expression(self, most: int | None = None) -> str | None:
        """GBNF for its texts of at most this many symbols; None if there are none."""
        if not self._dfa or (most is not None and self._dfa.shortest > most):
            return None
        return self._uncounted() if most is None or self._dfa.longest <= most else self._counted(most)

    def _symbols(self, ranges: Ranges) -> str:
        text = self._one_of(ranges)
        return self._writer.rule("class", text) if len(text) > _LONG_CLASS else text

    def _uncounted(self) -> str:
        writer, edges = self._writer, self._dfa.edges
        exits = [[edge for edge in moves.items() if edge[0] != state] for state, moves in enumerate(edges)]
        uses = Counter(edge for leaving in exits for edge in leaving)
        sources = Counter([0, *(target for leaving in exits for target, _ in leaving)])
        names = {
            state: writer.reserve(self._hint)
            for state, count in sources.items()
            if count > 1 and edges[state]
        }
        # Any other state is written out inside its one source, which has a lower number.
        written = dict(names)
        for state in reversed(range(len(edges))):
            options = []
            for target, ranges in exits[state]:
                option = sequence(self._symbols(ranges), written.get(target, EMPTY))
                options.append(writer.rule("else", option) if uses[target, ranges] > 3 else option)
            onward = writer.rule_if_long(self._hint, choice(*options) or EMPTY)
            loop = (
                writer.repeat(self._symbols(edges[state][state]), 0, None) if state in edges[state] else EMPTY
            )
            body = sequence(loop, optional(onward) if state in self._dfa.accepting else onward)
            written[state] = writer.define(names[state], body) if state in names else body
        return written[0]

    def _counted(self, most: int) -> str:
        """A rule for each state and each number of steps taken.

        If that would take too many rules, a step stands for several symbols: a run of them that stays in one
        state, or a shorter run and a move. So every short text is still allowed, and no text is too long.
        """
        layers = self._layers(most)
        run = max(math.ceil(most / max(len(layers) - 1, 1)), 1)
        del layers[most // run + 1 :]
        later: dict[int, str] = {state: EMPTY for state in layers.pop() if state in self._dfa.accepting}
        for layer in reversed(layers):
            bodies = {state: self._step(state, later, run) for state in layer}
            later = {state: self._writer.rule(self._hint, body) for state, body in bodies.items() if body}
        if 0 not in later:
            raise Unenforceable("counting its characters takes too many rules")
        return later[0]

    def _layers(self, most: int) -> list[list[int]]:
        """The states after each number of steps, as far as there is room for their rules."""
        room = min(MAX_COUNTING_RULES, self._writer.room // _SHARE_OF_ROOM)
        layers = [[0]]
        while len(layers) <= most and (room > 0 or len(layers) == 1):
            layers.append(sorted({target for state in layers[-1] for target in self._dfa.edges[state]}))
            room -= sum(1 + len(self._dfa.edges[state]) // 4 for state in layers[-1])
        return layers

    def _step(self, state: int, later: dict[int, str], run: int) -> str:
        """The body of a state's rule, given the rules for one step later. Empty if it leads to no end."""
        edges, writer = self._dfa.edges[state], self._writer
        moves = [
            sequence(self._symbols(ranges), later[target])
            for target, ranges in edges.items()
            if target in later and target != state
        ]
        if state in self._dfa.accepting:
            moves.append(EMPTY)
        if state not in edges:
            return choice(*moves)
        staying, options = self._symbols(edges[state]), []
        if state in later:
            options.append(sequence(writer.repeat(staying, run, run), later[state]))
        if moves:
            options.append(sequence(writer.repeat(staying, 0, run - 1), choice(*moves)))
        return choice(*options)
