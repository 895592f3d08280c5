"""A grammar's text, and messages that point into it."""

import re
import unicodedata
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

from lab.errors import GrammarError

MAX_SOURCE = 250_000  # characters
_EXCERPT_RADIUS = 50


@dataclass(frozen=True)
class Source:
    text: str

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer(r"\r\n|\r|\n", self.text))]

    def line(self, offset: int) -> int:
        """The number of the line at an offset, counted from 1."""
        return bisect_right(self._line_starts, offset)

    def line_start(self, line: int) -> int:
        return self._line_starts[line - 1]

    def line_text(self, line: int) -> str:
        starts = self._line_starts
        return self.text[starts[line - 1] : starts[line] if line < len(starts) else None]

    def note(self, offset: int, message: str) -> str:
        return f"Line {self.line(offset)}: {message}"

    def error(self, offset: int, message: str) -> GrammarError:
        """An error that shows the line, with a caret under the offset."""
        line = self.line(offset)
        column = offset - self._line_starts[line - 1] + 1
        start = max(offset - column + 1, offset - _EXCERPT_RADIUS)
        excerpt = re.split(r"[\r\n]", self.text[start : offset + _EXCERPT_RADIUS])[0].replace("\t", " ")
        caret = "^".rjust(offset - start + 1)
        error = GrammarError(f"Line {line}, column {column}: {message}\n  {excerpt}\n  {caret}")
        error.line, error.column = line, column
        return error


def invisible_name(character: str) -> str:
    """Such as "a no-break space (U+00A0)", for what comes with text pasted from a page. Otherwise empty."""
    if character.isascii() or unicodedata.category(character) not in ("Zs", "Zl", "Zp", "Cf"):
        return ""
    name = unicodedata.name(character).lower()
    return f"{'an' if name[0] in 'aeiou' else 'a'} {name} (U+{ord(character):04X})"
