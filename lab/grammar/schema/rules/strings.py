"""GBNF for the strings of a shape.

One pattern is written as it stands. Several, or one that needs look-ahead or its length counted, go through
an automaton.
"""

from contextlib import suppress
from functools import cache
from typing import NamedTuple

from lab.grammar.gbnf.writer import Unenforceable, Writer, sequence
from lab.grammar.regexes.converter import PatternConverter
from lab.grammar.regexes.determinise import pattern_automaton
from lab.grammar.regexes.dfa import ANY_TEXT, Automata, Dfa
from lab.grammar.regexes.dfa_rules import DfaWriter
from lab.grammar.schema.formats import FORMATS, WRITTEN_IN_PLACE
from lab.grammar.schema.keywords import Derived
from lab.grammar.schema.rules.characters import QUOTE, Characters, spelled
from lab.grammar.schema.shapes.shape import Shape
from lab.grammar.schema.unenforced import Unenforced


class Texts(NamedTuple):
    """Those that an automaton accepts, within some lengths."""

    automaton: Dfa
    least: int = 0
    most: int | None = None


class Strings:
    """Writes the rules for the strings of one grammar."""

    def __init__(
        self, writer: Writer, automata: Automata, unenforced: Unenforced, *, is_compact: bool
    ) -> None:
        self._writer, self._automata, self._unenforced = writer, automata, unenforced
        self._in_place = () if is_compact else WRITTEN_IN_PLACE
        self.characters = Characters(writer)
        self.matching = cache(self._matching)
        self.written = cache(self._written)

    def of(self, shape: Shape) -> str | None:
        """None if the shape has no string."""
        least, most = shape.size("Length")
        if most is not None and least > most:
            return None
        for part in shape.having("format"):
            if part.schema["format"] not in FORMATS:
                part.warn_of_format()
        patterns = list(dict.fromkeys(shape.values("pattern")))
        formats = list(dict.fromkeys(name for name in shape.values("format") if name in FORMATS))
        if not shape.having(Derived.NOT_PATTERN) and not _excluded(shape):
            with suppress(Unenforceable):
                match patterns, formats:
                    case [], []:
                        return self._any(least, most)
                    case [], [name]:
                        return self._in_format(name, least, most)
                    case [pattern], _ if self._implies(pattern, formats):
                        return self._as_it_stands(pattern, least, most)
        texts = self.texts(shape)
        with self._unenforced.trying(
            shape.first("pattern", "format", Derived.NOT_PATTERN, Derived.NOT_IN, "minLength")
        ):
            return self.written(texts)
        return self._any(0, most)

    def texts(self, shape: Shape) -> Texts:
        """The strings of a shape that has no enum."""
        automata, found = self._automata, ANY_TEXT
        least, most = shape.size("Length")
        for part in shape.having("pattern"):
            with self._unenforced.trying(part.keyword("pattern")):
                found = automata.both(found, self.matching(part.schema["pattern"]))
        for part in shape.having(Derived.NOT_PATTERN):
            with self._unenforced.trying(part.keyword("pattern")):
                found = automata.without(found, self.matching(part.schema[Derived.NOT_PATTERN], wide=True))
        for part in shape.having("format"):
            if known := FORMATS.get(part.schema["format"]):
                with self._unenforced.trying(part.keyword("format")):
                    found = automata.both(found, self.matching(known.compact))
                most = min((length for length in (most, known.longest) if length is not None), default=None)
        if excluded := _excluded(shape):
            with self._unenforced.trying(shape.first(Derived.NOT_IN)):
                found = automata.without(found, automata.words(excluded))
        return Texts(found, least, most)

    def _matching(self, pattern: str, *, wide: bool = False) -> Dfa:
        return pattern_automaton(pattern, self._automata, wide=wide)

    def _written(self, texts: Texts, hint: str = "text") -> str | None:
        automaton, least, most = texts
        if automaton == ANY_TEXT:
            return self._any(least, most) if most is None or least <= most else None
        if automaton.shortest < least:
            automaton = self._automata.both(automaton, self._automata.at_least(least))
        inside = DfaWriter(automaton, self._writer, self.characters.one_of, hint).expression(most)
        return inside and self._writer.rule(hint, sequence(QUOTE, inside, QUOTE))

    def _any(self, least: int, most: int | None) -> str:
        text = sequence(QUOTE, self._writer.repeat(self.characters.any_character(), least, most), QUOTE)
        return self._writer.rule("string", text) if least == 0 and most is None else text

    def _as_it_stands(self, pattern: str, least: int, most: int | None) -> str:
        converter = PatternConverter(pattern, self._writer, self.characters.one_of, spelled, in_schema=True)
        return sequence(QUOTE, converter.expression(least, most), QUOTE)

    def _in_format(self, name: str, least: int, most: int | None) -> str:
        for pattern in FORMATS[name].patterns:
            with suppress(Unenforceable):
                text = self._as_it_stands(pattern, least, most)
                return text if name in self._in_place else self._writer.rule(name, text)
        raise Unenforceable("its lengths must be counted")

    def _implies(self, pattern: str, formats: list[str]) -> bool:
        """Whether every match of a pattern is in these formats."""
        return not any(
            self._automata.without(self.matching(pattern), self.matching(FORMATS[name].compact))
            or self.matching(pattern).longest > (FORMATS[name].longest or float("inf"))
            for name in formats
        )


def _excluded(shape: Shape) -> list[str]:
    return [value for value in shape.excluded.values() if isinstance(value, str)]
