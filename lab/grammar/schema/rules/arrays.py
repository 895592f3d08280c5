"""GBNF for the arrays of a shape."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

from lab.grammar.gbnf.ranges import Ranges
from lab.grammar.gbnf.writer import EMPTY, Unenforceable, choice, optional, sequence
from lab.grammar.regexes.dfa_rules import DfaWriter
from lab.grammar.schema.rules.members import Member, Members
from lab.grammar.schema.shapes.shape import Shape
from lab.grammar.schema.values import equality_key

if TYPE_CHECKING:
    from lab.grammar.schema.rules.values import Values

MAX_STATES = 300
"""Of an automaton that reads an array's items."""

MAX_CONTAINS = 5
MOST_COUNTED = 50
"""Where `contains` is counted, a larger `maxItems` is lowered to this."""

_REPEATS = "no grammar can keep items from repeating, unless they come from a list"


class _Seen(NamedTuple):
    """What matters of an array's items so far."""

    length: int
    counts: tuple[int, ...]
    """For each `contains`."""
    values: frozenset[Hashable] = frozenset()


class _Item(NamedTuple):
    text: str
    is_counted: tuple[bool, ...]
    """By each `contains`."""
    value: Hashable = None
    """Its `equality_key`, if it must not come again."""


class ArrayWriter:
    """For one shape. `name` is that of its rule."""

    def __init__(self, values: "Values", shape: Shape, name: str) -> None:
        self._values, self._shape, self._name = values, shape, name
        self._least, self._most = shape.size("Items")
        self._contains = [one for one in shape.contains if one.least or one.most is not None]
        self._distinct = max([shape.prefix_length, *(one.start for one in self._contains)])
        """The index from which all items are alike."""

    def expression(self) -> str | None:
        """None if the shape has no array."""
        if self._most is not None and self._least > self._most:
            return None
        if unique := [part for part in self._shape.having("uniqueItems") if part.schema["uniqueItems"]]:
            try:
                return self._unique()
            except Unenforceable as error:
                for part in unique:
                    self._values.leave_repeats(part, str(error))
        return self._repeating()

    def _repeating(self) -> str | None:
        if self._contains:
            with self._values.unenforced.trying(self._contains[0].keyword):
                return self._by_automaton(self._counted_items)
        with self._values.unenforced.trying(self._shape.first("minItems")):
            return self._plain(self._least)
        return self._plain(0)

    def _plain(self, least: int) -> str | None:
        values, comma, name = self._values, self._values.marks.comma, self._name
        prefix, most = self._shape.prefix_length, self._most
        items: list[str] = []  # a rule for each item of the prefix, and one for all that follow it
        for index in range(prefix + 1 if most is None else min(prefix + 1, most)):
            if item := values.rule(self._shape.of_item(index), f"{name}-item"):
                items.append(item)
            else:
                most = index
                break
        if most is not None and least > most:
            return None
        tail = EMPTY
        if len(items) > prefix:
            least_more = max(least - len(items), 0)
            most_more = None if most is None else most - len(items)
            tail = values.writer.repeat(
                sequence(comma, items[-1]), least_more, most_more, hint=f"{name}-next"
            )
        for index in range(len(items) - 1, 0, -1):
            tail = sequence(comma, items[index], tail)
            if index >= least:
                tail = optional(values.writer.rule(f"{name}-rest", tail))
        return values.marks.braced(sequence(*items[:1], tail), "[]", may_be_empty=not least)

    def _unique(self) -> str | None:
        """Items from a short list come in any order, and those from a long one in the order of the list."""
        values, shape = self._values, self._shape
        if (self._most is not None and self._most <= 1) or values.listed(shape.of_item(1)) == []:
            return self._repeating()
        with suppress(Unenforceable):
            return self._by_automaton(self._listed_items)
        listed = values.listed(shape.of_item(0))
        if listed is None or shape.prefix_length or self._contains:
            raise Unenforceable(_REPEATS)
        members = [Member(str(at), values.constant(value)) for at, value in enumerate(listed)]
        return Members(members, None, values.writer, values.marks, self._name).braced(
            "[]", self._least, self._most
        )

    def _listed_items(self, index: int) -> Iterator[_Item]:
        values = self._values
        if (listed := values.listed(self._shape.of_item(index))) is None:
            raise Unenforceable(_REPEATS)
        for value in listed:
            surely, perhaps = (self._is_wanted(value, index, loosely) for loosely in (False, True))
            if surely == perhaps:
                yield _Item(values.constant(value), surely, equality_key(value))

    def _is_wanted(self, value: Any, index: int, loosely: bool) -> tuple[bool, ...]:
        satisfies = self._values.constants.satisfies
        return tuple(index >= one.start and satisfies(value, [one.wanted], loosely) for one in self._contains)

    def _counted_items(self, index: int) -> Iterator[_Item]:
        """An item that is not counted must fail the subschema only if there is an upper bound."""
        if len(self._contains) > MAX_CONTAINS:
            raise Unenforceable(f"an array can have at most {MAX_CONTAINS}")
        for is_counted in product(
            *([False, True] if index >= one.start else [False] for one in self._contains)
        ):
            parts = list(self._shape.of_item(index))
            for one, counted in zip(self._contains, is_counted, strict=True):
                if counted:
                    parts.append(one.wanted)
                elif one.most is not None and index >= one.start:
                    parts.append(one.wanted.opposite(one.keyword))
            if rule := self._values.rule(parts, f"{self._name}-item"):
                yield _Item(rule, is_counted)

    def _by_automaton(self, items_at: Callable[[int], Iterator[_Item]]) -> str | None:
        """Each kind of item, with the comma before it, is a symbol of an automaton."""
        values, contains, least = self._values, self._contains, self._least
        most = None if self._most is None else min(self._most, max(MOST_COUNTED, least))
        last = max(self._distinct, 1)
        items = [list(items_at(index)) for index in range(last + 1 if most is None else min(last + 1, most))]
        texts = [
            sequence(values.marks.comma if index else EMPTY, item.text)
            for index, kinds in enumerate(items)
            for item in kinds
        ]
        firsts = [sum(map(len, items[:index])) for index in range(len(items))]

        def moves(seen: _Seen) -> Iterator[tuple[int, int, _Seen]]:
            if seen.length == most:
                return
            index = min(seen.length, last)
            length = seen.length + 1 if most is not None else min(seen.length + 1, max(last, least))
            for symbol, item in enumerate(items[index], firsts[index]):
                counts = [
                    count + counted for count, counted in zip(seen.counts, item.is_counted, strict=True)
                ]
                pairs = list(zip(counts, contains, strict=True))
                if item.value not in seen.values and all(
                    one.most is None or count <= one.most for count, one in pairs
                ):
                    needed = tuple(
                        min(count, one.least) if one.most is None else count for count, one in pairs
                    )
                    yield symbol, symbol, _Seen(length, needed, (seen.values | {item.value}) - {None})

        def is_complete(seen: _Seen) -> bool:
            return seen.length >= least and all(
                count >= one.least for count, one in zip(seen.counts, contains, strict=True)
            )

        def one_of(symbols: Ranges) -> str:
            return choice(*(texts[symbol] for first, final in symbols for symbol in range(first, final + 1)))

        start = _Seen(0, (0,) * len(contains))
        automaton = values.automata.explore(
            start, moves, lambda seen: seen != start and is_complete(seen), MAX_STATES
        )
        inside = DfaWriter(automaton, values.writer, one_of, f"{self._name}-rest").expression()
        if not inside and not is_complete(start):
            return None
        return values.marks.braced(inside or EMPTY, "[]", may_be_empty=is_complete(start))
