"""Warnings about how a grammar ends, or fails to."""

import math
from collections.abc import Iterator, Sequence

from lab.grammar.analysis.lengths import Lengths
from lab.grammar.gbnf.graphs import reachable
from lab.grammar.gbnf.syntax import Character, Expression, Repetition, RuleReference, parts_of
from lab.grammar.matching.program import START, Kind, Program

_WHITESPACE = (
    "The text can end in unlimited whitespace, which a model may write until the token limit. "
    "Remove it, or bound it: {0,2}."
)
_ANYTHING = (
    "The text can go on here without limit once it is complete, so only the model can end it. "
    "Bound it, as in {1,20}, or add a closing mark."
)


def ending_warnings(program: Program, lengths: Lengths, earlier: Sequence[str]) -> Iterator[str]:
    """Warn of rules that never finish, and of unbounded endings. `earlier` are the warnings so far."""
    source = program.source
    for rule, entry in zip(program.rules.values(), program.entries, strict=False):
        if lengths.to_end[entry] == math.inf:
            cure = "Give it, or a rule that it needs, an alternative that doesn't lead back."
            yield source.note(rule.offset, f"{rule.name} can never finish. {cure}")
    # A line that is already known to repeat without limit needs no second warning.
    warned_lines = {note.partition(":")[0] for note in earlier if "repeat" in note}
    for piece in sorted(_unbounded_endings(program, lengths), key=lambda piece: piece.offset):
        note = source.note(piece.offset, _WHITESPACE if is_whitespace(piece, program) else _ANYTHING)
        if (line := note.partition(":")[0]) not in warned_lines:
            warned_lines.add(line)
            yield note


def _unbounded_endings(program: Program, lengths: Lengths) -> set[Expression]:
    """Loops, and rules that may be empty and call themselves last, after which nothing more is needed."""

    def onward(vertex: tuple[int, int]) -> Iterator[tuple[int, int]]:
        """A vertex is a node and its routine. A call is entered only if nothing need follow it."""
        at, routine = vertex
        node = program.nodes[at]
        yield from ((following, routine) for following in node.following)
        if node.kind is Kind.CALL and lengths.to_end[node.following[0]] == 0:
            yield program.entries[node.operand], node.operand

    found = set[Expression]()
    for at, routine in reachable([(START, -1)], onward):
        node = program.nodes[at]
        if node.following and lengths.to_end[node.following[-1]] == 0 and node.piece:
            is_loop = (
                isinstance(node.piece, Repetition) and node.piece.most is None and len(node.following) == 2
            )
            calls_itself = node.kind is Kind.CALL and node.operand == routine and lengths.to_end[at] == 0
            if is_loop or calls_itself:
                found.add(node.piece)
    return found


def is_whitespace(piece: Expression, program: Program) -> bool:
    """Whether an expression can match only whitespace."""

    def inside(part: Expression) -> Sequence[Expression]:
        return [program.rules[part.name].body] if isinstance(part, RuleReference) else parts_of(part)

    sets = (part.allowed for part in reachable([piece], inside) if isinstance(part, Character))
    return not any(negated or any(last > ord(" ") for _, last in ranges) for ranges, negated in sets)
