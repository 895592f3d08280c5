"""The loops of a grammar that a text ends in, and the tokens that would leave each."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import takewhile

from lab.grammar.analysis.endings import is_whitespace
from lab.grammar.analysis.inspection import Inspector
from lab.grammar.analysis.rule_tracking import Loop, RuleTracker
from lab.grammar.gbnf.graphs import reachable
from lab.grammar.gbnf.syntax import Expression, Repetition, Rule, RuleReference
from lab.grammar.matching.automaton import DEAD, Automaton
from lab.grammar.matching.masks import Masker
from lab.grammar.matching.position import AnyPosition, Position
from lab.grammar.matching.program import Kind, Program
from lab.grammar.matching.stacks import COMPLETE, Stack, Stacks
from lab.sampling.arrays import Mask

_MOST_LOOPS, _MOST_STACKS = 16, 200
_COUNT_HELPER = re.compile(r"(thousand|.+-run)(-\d+)?")  # the helper rules for long counts, in gbnf/writer.py


class OpenLoop:
    """A repetition or tail recursion that the text has entered and not left. Indices are into `tokens`."""

    def __init__(
        self, inspector: Inspector, tokens: Sequence[int], positions: Sequence[AnyPosition], loop: Loop
    ) -> None:
        self._inspector, self._tokens, self._positions, self.piece = inspector, tokens, positions, loop[0]
        tracker, self._program = inspector.tracker, inspector.tracker.compiled.program
        self._inside = cache(lambda stack: stack != COMPLETE and loop in tracker.loops(stack))
        # The same grammar, with every exit from the loop removed.
        self._confined = Masker(Automaton(self._program, self._inside), inspector.reader.vocabulary)
        self._whole, self._openings = Automaton(self._program), _openings(self.piece, self._program)
        self._next_iteration, self._iterates = cache(self._find_next_iteration), cache(self._find_iterates)
        self.least = self.piece.least if isinstance(self.piece, Repetition) else 0
        self.most = self.piece.most if isinstance(self.piece, Repetition) else None

    @cached_property
    def _owner(self) -> Rule:
        """The rule that has the loop. An exact count has no exit, so it belongs to the rule that has one."""
        tracker = self._inspector.tracker
        name = tracker.rule_of(self.piece)
        if self.least == self.most and self.opportunities:
            position = self._positions[self.opportunities[-1]]
            live = _awaiting(position.stacks) if isinstance(position, Position) else []
            paths = {self._inside(stack): tracker.rules(stack) for stack in live}
            if len(paths) == 2:  # the last rule that staying and leaving have in common
                for staying, leaving in zip(paths[True], paths[False], strict=False):
                    if staying != leaving:
                        break
                    name = staying
        return self._program.rules[name]

    @cached_property
    def _owner_and_callers(self) -> list[Rule]:
        """The owner and, if it is a schema's helper for a long count, its callers up to one that is not."""
        found, position = [self._owner], self._positions[-1]
        if "document" in self._program.rules and isinstance(position, Position):
            paths = [self._inspector.tracker.rules(stack) for stack in position.stacks if self._inside(stack)]
            path = min(paths) if paths else ()
            callers = list(takewhile(lambda name: name != self._owner.name, path))
            while callers and _COUNT_HELPER.fullmatch(found[-1].name):
                found.append(self._program.rules[callers.pop()])
        return found

    @property
    def rule(self) -> str:
        """The name of the rule to show to the user."""
        return self._owner_and_callers[-1].name

    @property
    def line(self) -> int:
        rule = self._owner_and_callers[-1]
        return self._program.source.line(self.piece.offset if self.piece in rule.pieces() else rule.offset)

    @property
    def shares_its_bound(self) -> bool:
        """Whether other counts add to the limit, as when a large one is written in blocks."""
        counts = (piece for piece in self._owner.pieces() if isinstance(piece, Repetition))
        return (
            self.least == self.most
            or len(self._owner_and_callers) > 2
            or sum((piece.most or 0) > 1 for piece in counts) > 1
        )

    @property
    def is_whitespace(self) -> bool:
        return is_whitespace(self.piece, self._program)

    @cached_property
    def start(self) -> int:
        """The index of the token since which the text has stayed inside the loop."""
        for index in reversed(range(len(self._tokens))):
            position = self._position_inside(index)
            if not position or not isinstance(self._confined.follow(position, self._tokens[index]), Position):
                return index + 1
        return 0

    @cached_property
    def opportunities(self) -> list[int]:
        """The index of each token that started another iteration when the text could have left."""
        # The token that starts the first iteration may also end what came before the loop.
        return [
            index
            for index in range(max(self.start - 1, 0), len(self._tokens))
            if (index > self.start or not self._only_enters(index))
            and self._iterates(self._positions[index], self._tokens[index])
        ]

    def defers_choice(self, index: int, token: int) -> bool:
        """Whether that token would have left the choice, to iterate or to leave, to a later one."""
        position = self._positions[index]
        after = self._inspector.reader.follow(position, token)
        at_a_fork = isinstance(after, Position) and self._next_iteration(after.stacks)
        return bool(at_a_fork) and not self._iterates(position, token)

    def _only_enters(self, index: int) -> bool:
        """Whether the token only chose this loop over other rules. Those are not exits from it."""
        before, after = self._positions[index : index + 2]
        if not isinstance(before, Position) or not isinstance(after, Position):
            return True
        return self._inspector.tracker.reachable_rules(
            before.stacks
        ) != self._inspector.tracker.reachable_rules(after.stacks)

    def _find_next_iteration(self, stacks: Stacks) -> Stacks:
        """The stacks that would start another iteration; none unless the text could also leave here."""
        inside = frozenset(filter(self._inside, stacks))
        if inside == stacks:
            return frozenset()
        return frozenset(stack for stack in inside if stack[0] in self._openings)

    def _find_iterates(self, position: Position, token: int) -> bool:
        """Whether one of the token's characters starts another iteration where the text could leave."""
        if self._program.token_references:  # they have no characters to follow
            return bool(self._next_iteration(position.stacks))
        text = (position.pending + self._inspector.reader.vocabulary.token_bytes(token)).decode(
            errors="ignore"
        )
        automaton = self._whole
        with automaton.working():
            state = automaton.number(position.stacks)
            for character in automaton.classes_in(text):
                again = self._next_iteration(automaton.stacks(state))
                if again and automaton.move(automaton.number(again), character) != DEAD:
                    return True
                state = automaton.move(state, character)
        return False

    def exits(self, index: int) -> Mask:
        """The tokens that were allowed at that index, and would have left the loop."""
        position = self._position_inside(index)
        allowed = self._inspector.reader.mask(self._positions[index])
        return allowed & ~self._confined.mask(position) if position else allowed

    def _position_inside(self, index: int) -> Position | None:
        """The position before that token, with only the parses that are inside the loop."""
        if not isinstance(position := self._positions[index], Position):
            return None
        stacks = frozenset(filter(self._inside, position.stacks))
        return Position(stacks, position.pending) if stacks else None


def _forks(piece: Expression, program: Program) -> list[tuple[int, ...]]:
    """Where a repetition forks: the node that starts another iteration, and the one that follows the loop."""
    forks = (node.following for node in program.nodes if node.piece is piece and node.kind is Kind.FORK)
    return [following for following in forks if len(following) == 2]


def _openings(piece: Expression, program: Program) -> set[int]:
    """The nodes that an iteration can start with."""

    def without_input(at: int) -> Iterator[int]:
        node = program.nodes[at]
        if node.kind is Kind.CALL:
            yield program.entries[node.operand]
        if node.kind is Kind.FORK or (node.kind is Kind.CALL and program.may_be_empty[node.operand]):
            yield from node.following

    if isinstance(piece, RuleReference):
        return reachable([program.entry_of(piece.name)], without_input)
    calls = (node for node in program.nodes if node.piece is piece and node.kind is Kind.CALL)
    starts = {again for again, _ in _forks(piece, program)}
    starts |= {program.entries[call.operand] for call in calls}
    return reachable(starts, without_input)


def in_a_list(tracker: RuleTracker, stacks: Stacks) -> bool:
    """Whether the text can go on in a loop whose iterations are more than single characters."""
    program, to_end = tracker.compiled.program, tracker.compiled.lengths.to_end
    pieces = {piece for piece, _ in _loops_of(tracker, stacks) if not is_whitespace(piece, program)}
    return any(
        isinstance(piece, RuleReference)
        or any(to_end[again] - to_end[after] > 1 for again, after in _forks(piece, program))
        for piece in pieces
    )


def _awaiting(stacks: Stacks) -> list[Stack]:
    """The stacks that await input, in the order of their nodes."""
    return sorted(stacks - {COMPLETE}, key=lambda stack: stack[0])


def _loops_of(tracker: RuleTracker, stacks: Stacks) -> list[Loop]:
    """The loops that the stacks are inside. Of too many, it keeps the innermost and the outermost."""
    live = _awaiting(stacks)[:_MOST_STACKS]
    loops = list(dict.fromkeys(loop for stack in live for loop in tracker.loops(stack)))
    if len(loops) <= _MOST_LOOPS:
        return loops
    half = _MOST_LOOPS // 2
    return loops[:half] + loops[-half:]


def open_loops(inspector: Inspector, tokens: Sequence[int]) -> list[OpenLoop]:
    """The loops that the text ends in, the innermost first."""
    positions = inspector.positions(tokens)
    if not isinstance(last := positions[-1], Position):
        return []
    found = [
        OpenLoop(inspector, tokens, positions, loop) for loop in _loops_of(inspector.tracker, last.stacks)
    ]
    return sorted((loop for loop in found if loop.start < len(tokens)), key=lambda loop: -loop.start)
