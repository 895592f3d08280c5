"""GBNF for members in a fixed order with commas between them, of which some may be left out."""

from collections.abc import Sequence
from typing import NamedTuple

from lab.grammar.gbnf.writer import EMPTY, Unenforceable, Writer, choice, literal, optional, sequence
from lab.grammar.schema.shapes.shape import Clause

MAX_STATES = 5000


class Punctuation:
    """The marks of JSON, and the whitespace around them."""

    def __init__(self, writer: Writer, fixed_spacing: bool) -> None:
        self._writer = writer
        # Whitespace is bounded: a model whose likeliest token is masked would otherwise write it for ever.
        self._gap = EMPTY if fixed_spacing else writer.rule("gap", r'(" " | "\n" [ \t]{0,24})?')
        self.comma = '", "' if fixed_spacing else sequence('","', self._gap)
        self._colon = '": "' if fixed_spacing else '":" " "?'

    def pair(self, key: str, value: str) -> str:
        return sequence(key, self._colon, value)

    def braced(self, inside: str, brackets: str = "{}", *, may_be_empty: bool = False) -> str:
        if inside != EMPTY:
            inside = sequence(inside, self._gap)
        if may_be_empty:
            inside = optional(self._writer.rule_if_long("members", inside))
        return sequence(literal(brackets[0]), self._gap, inside, literal(brackets[1]))


class Member(NamedTuple):
    name: str
    text: str
    required: bool = False


class _State(NamedTuple):
    """Between two members."""

    written: int
    """How many so far, counted only as far as it matters."""
    unmet: frozenset[Clause]


class Members:
    """The members of one object or array. After them may come any number of `other`."""

    def __init__(
        self, members: Sequence[Member], other: str | None, writer: Writer, marks: Punctuation, hint: str
    ) -> None:
        self._members, self._other = members, other
        self._writer, self._marks, self._hint = writer, marks, f"{hint}-rest"

    def braced(
        self, brackets: str = "{}", least: int = 0, most: int | None = None, clauses: Sequence[Clause] = ()
    ) -> str | None:
        """With from `least` to `most` members, and such that each clause holds; None if that can't be.

        The others may all be the same, so together they count as only one towards `least`.
        """
        required = {member.name for member in self._members if member.required}
        optional_names = {member.name for member in self._members} - required
        unmet = []
        for clause in clauses:
            undecided = [
                (name, present) for name, present in clause if name is None or name in optional_names
            ]
            if not any((name in required) == present for name, present in set(clause) - set(undecided)):
                unmet.append(tuple(undecided))
        if most is not None and not self._other and most >= len(self._members):
            most = None
        if not unmet and least <= len(required) and most is None:
            return self._freely(brackets)
        return self._counted(
            _State(0, frozenset(unmet)), brackets, least if least > len(required) else 0, most
        )

    def _freely(self, brackets: str) -> str:
        members, other, comma = self._members, self._other, self._marks.comma
        tail = self._writer.repeat(sequence(comma, other), 0, None) if other else EMPTY
        first = next((at for at, member in enumerate(members) if member.required), None)
        if first is not None:
            # A comma follows each member before the first required one, and precedes each one after it.
            parts = [optional(sequence(member.text, comma)) for member in members[:first]]
            parts.append(members[first].text)
            for member in members[first + 1 :]:
                part = sequence(comma, member.text)
                parts.append(part if member.required else optional(part))
            return self._marks.braced(sequence(*parts, tail), brackets)
        # With none required, any member may come first, and that one takes no comma.
        starts = [sequence(other, tail)] if other else []
        for at, member in reversed(list(enumerate(members))):
            starts.append(sequence(member.text, tail))
            if at:
                tail = self._writer.rule(self._hint, sequence(optional(sequence(comma, member.text)), tail))
        return self._marks.braced(choice(*reversed(starts)) or EMPTY, brackets, may_be_empty=True)

    def _counted(self, start: _State, brackets: str, least: int, most: int | None) -> str | None:
        """A rule for each state before each member, written from the last member backwards."""
        layers, states, size = [], [start], 0
        for member in self._members:
            layers.append({state: _moves(state, member, least, most) for state in states})
            states = list(dict.fromkeys(after for pair in layers[-1].values() for after in pair if after))
            if (size := size + len(states)) > MAX_STATES:
                raise Unenforceable(f"keeping track of the members takes over {MAX_STATES:,} rules")
        later: dict[_State | None, str] = {
            state: ending for state in states if (ending := self._ending(state, least, most))
        }
        for member, layer in zip(reversed(self._members), reversed(layers), strict=True):
            bodies = {
                state: self._step(state, member, *map(later.get, pair)) for state, pair in layer.items()
            }
            later = {state: self._writer.rule(self._hint, body) for state, body in bodies.items() if body}
        may_be_empty = (
            not least
            and not any(member.required for member in self._members)
            and all(any(not present for _, present in clause) for clause in start.unmet)
        )
        if start not in later and not may_be_empty:
            return None
        return self._marks.braced(later.get(start, EMPTY), brackets, may_be_empty=may_be_empty)

    def _step(self, state: _State, member: Member, with_it: str | None, without_it: str | None) -> str:
        text = sequence(self._marks.comma if state.written else EMPTY, member.text)
        if with_it and with_it == without_it:
            return sequence(optional(text), with_it)
        return choice(*filter(None, [with_it and sequence(text, with_it), without_it]))

    def _ending(self, state: _State, least: int, most: int | None) -> str | None:
        """The others that follow the members. After no member, there must be one."""
        needs_one = bool(state.unmet) or state.written < max(least, 1)
        room = None if most is None else most - state.written
        if not self._other or room == 0:
            return None if needs_one else EMPTY
        if state.written + 1 < least or not all(state.unmet):
            return None
        next_one = sequence(self._marks.comma, self._other)
        if state.written:
            return self._writer.repeat(next_one, int(needs_one), room)
        return sequence(self._other, self._writer.repeat(next_one, 0, None if room is None else room - 1))


def _moves(
    state: _State, member: Member, least: int, most: int | None
) -> tuple[_State | None, _State | None]:
    """The state after a member is written, and after it is left out; None for what is not allowed."""

    def after(written: int, present: bool) -> _State | None:
        unmet = frozenset(
            tuple(literal for literal in clause if literal[0] != member.name)
            for clause in state.unmet
            if (member.name, present) not in clause
        )
        return _State(written, unmet) if all(unmet) else None

    count = min(state.written + 1, max(least, 1)) if most is None else state.written + 1
    return (
        after(count, True) if most is None or count <= most else None,
        None if member.required else after(state.written, False),
    )
