"""The loop of a grammar that a text is caught in, and the tokens that would leave it."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import takewhile

from lab.grammar.analysis.endings import is_whitespace
from lab.grammar.analysis.inspection import Trail
from lab.grammar.analysis.outline import Loop, Outline
from lab.grammar.gbnf.graphs import reachable
from lab.grammar.gbnf.syntax import Expression, Repetition, Rule, RuleReference
from lab.grammar.matching.automaton import DEAD, Automaton
from lab.grammar.matching.masks import Masker, Position
from lab.grammar.matching.program import Kind, Program
from lab.grammar.matching.reader import Place
from lab.grammar.matching.stacks import COMPLETE, Stack, Stacks
from lab.sampling.arrays import Mask

_MOST_LOOPS, _MOST_STACKS = 16, 200
_COUNTING = re.compile(r"(thousand|.+-run)(-\d+)?")  # as the schema writer names them


class Stay:
    """A text's time in one loop, up to its end."""

    def __init__(self, trail: Trail, tokens: Sequence[int], places: Sequence[Place], loop: Loop) -> None:
        self._trail, self._tokens, self._places, self.piece = trail, tokens, places, loop[0]
        outline, self._program = trail.outline, trail.outline.compiled.program
        self._inside = cache(lambda stack: stack != COMPLETE and loop in outline.loops(stack))
        # The same grammar, with every way out of the loop cut off.
        self._confined = Masker(Automaton(self._program, self._inside), trail.reader.vocabulary)
        self._whole, self._openings = Automaton(self._program), _openings(self.piece, self._program)
        self._next_round, self._goes_round = cache(self._find_next_round), cache(self._find_goes_round)
        self.least, self.most = (
            (self.piece.least, self.piece.most) if isinstance(self.piece, Repetition) else (0, None)
        )

    @cached_property
    def _owner(self) -> Rule:
        """An exact count has no way out of its own: it is a block of the rule that offers one."""
        outline = self._trail.outline
        name = outline.rule_of(self.piece)
        if self.least == self.most and self.chances:
            place = self._places[self.chances[-1]]
            live = _awaiting(place.stacks) if isinstance(place, Position) else []
            paths = {self._inside(stack): outline.rules(stack) for stack in live}
            if len(paths) == 2:  # the last rule that a way round and a way out have in common
                for staying, leaving in zip(paths[True], paths[False], strict=False):
                    if staying != leaving:
                        break
                    name = staying
        return self._program.rules[name]

    @cached_property
    def _up_to_a_name(self) -> list[Rule]:
        """The owner, and if it only counts for a schema, the rules around it up to one with a user's name."""
        found, place = [self._owner], self._places[-1]
        if "document" in self._program.rules and isinstance(place, Position):
            paths = [list(self._trail.outline.rules(stack)) for stack in place.stacks if self._inside(stack)]
            callers = list(takewhile(lambda name: name != self._owner.name, min(paths, default=list[str]())))
            while callers and _COUNTING.fullmatch(found[-1].name):
                found.append(self._program.rules[callers.pop()])
        return found

    @property
    def rule(self) -> str:
        return self._up_to_a_name[-1].name

    @property
    def line(self) -> int:
        rule = self._up_to_a_name[-1]
        return self._program.source.line(self.piece.offset if self.piece in rule.pieces() else rule.offset)

    @property
    def shares_its_bound(self) -> bool:
        """Whether other counts add to the limit, as when a large one is written in blocks."""
        counts = (piece for piece in self._owner.pieces() if isinstance(piece, Repetition))
        return (
            self.least == self.most
            or len(self._up_to_a_name) > 2
            or sum((piece.most or 0) > 1 for piece in counts) > 1
        )

    @property
    def is_whitespace(self) -> bool:
        return is_whitespace(self.piece, self._program)

    @cached_property
    def start(self) -> int:
        """The index of the first token of those at the end that stay inside."""
        for index in reversed(range(len(self._tokens))):
            position = self._within(index)
            if not position or not isinstance(self._confined.follow(position, self._tokens[index]), Position):
                return index + 1
        return 0

    @cached_property
    def chances(self) -> list[int]:
        """The index of each token with which the text went round again, when it could have left."""
        # The token that starts the first round may also end what came before the loop.
        return [
            index
            for index in range(max(self.start - 1, 0), len(self._tokens))
            if (index > self.start or not self._only_enters(index))
            and self._goes_round(self._places[index], self._tokens[index])
        ]

    def puts_off(self, index: int, token: int) -> bool:
        """Whether that token would have left the choice, to go round or to leave, to a later one."""
        place = self._places[index]
        after = self._trail.reader.follow(place, token)
        at_a_fork = isinstance(after, Position) and self._next_round(after.stacks)
        return bool(at_a_fork) and not self._goes_round(place, token)

    def _only_enters(self, index: int) -> bool:
        """Whether the token chose the loop over other rules, which are no way out of it."""
        before, after = self._places[index : index + 2]
        if not isinstance(before, Position) or not isinstance(after, Position):
            return True
        return self._trail.outline.live_rules(before.stacks) != self._trail.outline.live_rules(after.stacks)

    def _find_next_round(self, stacks: Stacks) -> Stacks:
        """Those that would start another round, if the text could also leave here."""
        inside = frozenset(filter(self._inside, stacks))
        return frozenset(stack for stack in inside if stack[0] in self._openings and inside != stacks)

    def _find_goes_round(self, place: Position, token: int) -> bool:
        if self._program.token_references:  # they have no characters to follow
            return bool(self._next_round(place.stacks))
        text = (place.pending + self._trail.reader.vocabulary.token_bytes(token)).decode(errors="ignore")
        automaton = self._whole
        with automaton.working():
            state = automaton.number(place.stacks)
            for character in automaton.classes_in(text):
                again = self._next_round(automaton.stacks(state))
                if again and automaton.move(automaton.number(again), character) != DEAD:
                    return True
                state = automaton.move(state, character)
        return False

    def exits(self, index: int) -> Mask:
        """The tokens that were allowed at that index, and would have left the loop."""
        position = self._within(index)
        allowed = self._trail.reader.mask(self._places[index])
        return allowed & ~self._confined.mask(position) if position else allowed

    def _within(self, index: int) -> Position | None:
        if not isinstance(place := self._places[index], Position):
            return None
        stacks = frozenset(filter(self._inside, place.stacks))
        return Position(stacks, place.pending) if stacks else None


def _rounds(piece: Expression, program: Program) -> list[tuple[int, ...]]:
    """Where a repetition forks: the node that starts another round, and the one that follows the loop."""
    forks = (node.following for node in program.nodes if node.piece is piece and node.kind is Kind.FORK)
    return [following for following in forks if len(following) == 2]


def _openings(piece: Expression, program: Program) -> set[int]:
    """The nodes that a round can start with."""

    def without_input(at: int) -> Iterator[int]:
        node = program.nodes[at]
        if node.kind is Kind.CALL:
            yield program.entries[node.operand]
        if node.kind is Kind.FORK or (node.kind is Kind.CALL and program.may_be_empty[node.operand]):
            yield from node.following

    if isinstance(piece, RuleReference):
        return reachable([program.entry_of(piece.name)], without_input)
    calls = (node for node in program.nodes if node.piece is piece and node.kind is Kind.CALL)
    starts = {again for again, _ in _rounds(piece, program)} | {
        program.entries[call.operand] for call in calls
    }
    return reachable(starts, without_input)


def in_a_list(outline: Outline, stacks: Stacks) -> bool:
    """Whether the text can go on in a loop whose rounds are more than single characters."""
    program, to_end = outline.compiled.program, outline.compiled.lengths.to_end
    pieces = {piece for piece, _ in _loops_of(outline, stacks) if not is_whitespace(piece, program)}
    return any(
        isinstance(piece, RuleReference)
        or any(to_end[again] - to_end[after] > 1 for again, after in _rounds(piece, program))
        for piece in pieces
    )


def _awaiting(stacks: Stacks) -> list[Stack]:
    """Those that await input, by node."""
    return sorted(stacks - {COMPLETE}, key=lambda stack: stack[0])


def _loops_of(outline: Outline, stacks: Stacks) -> list[Loop]:
    live = _awaiting(stacks)[:_MOST_STACKS]
    loops = list(dict.fromkeys(loop for stack in live for loop in outline.loops(stack)))
    return loops if len(loops) <= _MOST_LOOPS else loops[: _MOST_LOOPS // 2] + loops[-_MOST_LOOPS // 2 :]


def stays(trail: Trail, tokens: Sequence[int]) -> list[Stay]:
    """For each loop that the text has ended in, the innermost first."""
    places = trail.places(tokens)
    if not isinstance(last := places[-1], Position):
        return []
    found = [Stay(trail, tokens, places, loop) for loop in _loops_of(trail.outline, last.stacks)]
    return sorted((stay for stay in found if stay.start < len(tokens)), key=lambda stay: -stay.start)
