"""Converting a regular expression to GBNF."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from lab.errors import GrammarError, shorten
from lab.grammar.gbnf.ranges import EVERYTHING, Ranges
from lab.grammar.gbnf.writer import Unenforceable, Writer, character_class, choice, literal, sequence
from lab.grammar.regexes.dialect import characters, read_pattern
from lab.grammar.regexes.tree import (
    END,
    MISPLACED_ANCHOR,
    POSSESSIVE,
    START,
    UNBOUNDED,
    Anchor,
    Group,
    Item,
    Literal,
    Repeat,
    Unsupported,
)

_LENGTHS = "only an automaton can count its characters"


def regex_grammar(pattern: str) -> str:
    """GBNF for the texts that match the whole pattern, as under `re.fullmatch` with `re.ASCII`."""
    writer = Writer()
    try:
        converter = PatternConverter(pattern, writer, character_class, literal, in_schema=False)
        return writer.text(converter.expression())
    except Unenforceable as error:
        raise GrammarError(f"No grammar can enforce the regex {shorten(repr(pattern))}: {error}.") from None


class _Ends(NamedTuple):
    """A flag for each end of a sequence of items."""

    start: bool
    end: bool


class PatternConverter:
    """Writes one pattern as a GBNF expression. In a schema, any text may surround an unanchored match.

    `one_of` writes a set of characters, and `spell` a fixed text: inside a JSON string they need escapes.
    """

    def __init__(
        self,
        pattern: str,
        writer: Writer,
        one_of: Callable[[Ranges], str],
        spell: Callable[[str], str],
        *,
        in_schema: bool,
    ) -> None:
        self._writer, self._one_of, self._spell, self._in_schema = writer, one_of, spell, in_schema
        self._regex = read_pattern(pattern, in_schema=in_schema)

    def expression(self, least: int = 0, most: int | None = None) -> str:
        """GBNF for the matches that have from `least` to `most` characters."""
        items = self._items_for_lengths(least, most)
        try:
            return self._sequence(items, _Ends(True, True))
        except RecursionError:
            raise Unenforceable("it is nested too deeply") from None

    def _items_for_lengths(self, least: int, most: int | None) -> list[Item]:
        """The pattern, narrowed to these lengths. Anchoring it loses only matches with text around them."""
        items, (shortest, longest) = self._regex.items, self._regex.width
        if shortest >= least and most is None:
            return items
        # With just one anchor, as in ^https://, the text around the match is surely meant.
        if (items[:1] == [START]) != (items[-1:] == [END]) and longest < (
            UNBOUNDED if most is None else most
        ):
            raise Unenforceable(_LENGTHS)
        if shortest >= least and most is not None and longest <= most:
            return [START, *items, END]
        varying = [at for at, (low, high) in enumerate(self._regex.item_widths) if low != high]
        if not varying:
            raise Unenforceable(_LENGTHS)
        at = varying[0]
        repeat = items[at]
        if len(varying) > 1 or not isinstance(repeat, Repeat) or repeat.body_width != (1, 1):
            raise Unenforceable(_LENGTHS)
        fixed = shortest - repeat.least
        low = max(repeat.least, least - fixed)
        high = repeat.most if most is None else min(repeat.most, most - fixed)
        if low > high:
            raise Unenforceable(_LENGTHS)
        return [START, *items[:at], replace(repeat, least=low, most=high), *items[at + 1 :], END]

    def _sequence(self, items: list[Item], outermost: _Ends) -> str:
        """GBNF for items in a row. `outermost` says which of their ends are also the pattern's."""
        open_start, open_end = outermost.start and self._in_schema, outermost.end and self._in_schema
        while outermost.start and items and items[0] == START:
            items, open_start = items[1:], False
        while outermost.end and items and items[-1] == END:
            items, open_end = items[:-1], False
        parts = self._parts(items, outermost, _Ends(open_start, open_end))
        # A group at an end may hold an anchor, so each of its branches deals with that end itself.
        if open_start and not (items and isinstance(items[0], Group)):
            parts.insert(0, self._any_text())
        if open_end and not (items and isinstance(items[-1], Group)):
            parts.append(self._any_text())
        return sequence(*parts)

    def _any_text(self) -> str:
        return self._writer.repeat(self._one_of(EVERYTHING), 0, None)

    def _parts(self, items: list[Item], outermost: _Ends, unanchored: _Ends) -> list[str]:
        """GBNF for each item, with neighbouring literals joined."""
        parts, text = [], ""
        for at, item in enumerate(items):
            if isinstance(item, Literal) and not self._regex.flags & re.IGNORECASE:
                if self._in_schema and 0xD800 <= item.code <= 0xDFFF:
                    raise Unenforceable("validators disagree on surrogates. Write the character itself")
                text += chr(item.code)
                continue
            if text:
                parts.append(self._spell(text))
                text = ""
            item_ends = _Ends(outermost.start and at == 0, outermost.end and at == len(items) - 1)
            parts.append(self._item(item, item_ends, unanchored))
        if text:
            parts.append(self._spell(text))
        return parts

    def _item(self, item: Item, outermost: _Ends, unanchored: _Ends) -> str:
        match item:
            case Group(branches):
                start = [START] if outermost.start and not unanchored.start else []
                end = [END] if outermost.end and not unanchored.end else []
                return choice(*[self._sequence([*start, *branch, *end], outermost) for branch in branches])
            case Repeat(least, most, body):
                if item.possessive:
                    raise Unenforceable(f"it has {POSSESSIVE}")
                inner = self._sequence(body, _Ends(False, False))
                return self._writer.repeat(inner, least, None if most == UNBOUNDED else most)
            case Anchor():
                raise Unenforceable(f"it has {MISPLACED_ANCHOR}")
            case Unsupported(description):
                raise Unenforceable(f"it has {description}")
        return self._one_of(characters(item, self._regex.flags, in_schema=self._in_schema))
