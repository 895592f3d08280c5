"""The smallest pieces of GBNF: names, literals, classes and token references."""

import re
import sys

from lab.errors import GrammarError
from lab.grammar.gbnf.source import Source, invisible_name
from lab.grammar.gbnf.syntax import Character, CharacterSet, Expression, Sequence, TokenReference

_NAME = re.compile(r"[A-Za-z0-9-]+")
_LOOSE_NAME = re.compile(r"[\w-]*")
_SPACE = re.compile(r"(?:[ \t]+|#[^\r\n]*)*+")
_SPACE_AND_LINES = re.compile(r"(?:[ \t\r\n]+|#[^\r\n]*)*+")
_TOKEN_IDS = re.compile(r"<\[([0-9]{1,10}(?:-[0-9]{1,10})?(?:,[0-9]{1,10}(?:-[0-9]{1,10})?)*+)\]>")
_ESCAPES = {"t": "\t", "r": "\r", "n": "\n", "\\": "\\", '"': '"', "[": "[", "]": "]", "-": "-"}
_HEX_DIGITS = {"x": 2, "u": 4, "U": 8}
_ESCAPE_CURES = {
    "d": "Write the class [0-9].",
    "w": "Write the class [A-Za-z0-9_].",
    "s": r"Write the class [ \t\r\n].",
    "b": r"Write \x08.",
    "f": r"Write \x0C.",
    "^": r"Write \x5E.",
}


class Scanner:
    """A cursor in a grammar's source. Each method that reads something moves past it."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.text = source.text
        self.offset = 0
        self.warnings: list[str] = []

    def peek(self) -> str:
        """The next character; empty at the end."""
        return self.text[self.offset : self.offset + 1]

    def take(self, word: str) -> bool:
        if found := self.text.startswith(word, self.offset):
            self.offset += len(word)
        return found

    def match(self, pattern: re.Pattern[str]) -> str:
        if not (found := pattern.match(self.text, self.offset)):
            return ""
        self.offset = found.end()
        return found.group()

    def skip_space(self, lines: bool) -> None:
        self.match(_SPACE_AND_LINES if lines else _SPACE)

    def error(self, message: str, offset: int | None = None) -> GrammarError:
        """With no offset, it is about the next character. If that only looks like a space, it says so."""
        if offset is None and (name := invisible_name(self.peek())):
            message = f"This is {name}, which GBNF doesn't take for a space. Replace it with a plain one."
        return self.source.error(self.offset if offset is None else offset, message)

    def warn(self, offset: int, message: str) -> None:
        self.warnings.append(self.source.note(offset, message))

    def name(self) -> str:
        """A rule name; empty if none stands here."""
        start = self.offset
        name = self.match(_NAME)
        if self.peek() == "_":
            wanted = name + self.match(_LOOSE_NAME)
            cure = wanted.replace("_", "-")
            raise self.error(f"A rule name can't hold an underscore. Write {cure}.", start + len(name))
        return name

    def literal(self) -> Sequence:
        start = self.offset
        self.offset += 1
        characters = []
        while not self.take('"'):
            offset = self.offset
            code = self._code_point(start, 'This literal is never closed. End it with ".')
            spelling = self.text[offset : self.offset]
            characters.append(Character(offset, CharacterSet(((code, code),)), f'"{spelling}"'))
        return Sequence(start, tuple(characters))

    def character_class(self) -> Expression:
        start = self.offset
        self.offset += 1
        negated = self.take("^")
        unclosed = "This character class is never closed. End it with ]."
        ranges = []
        while not self.take("]"):
            offset = self.offset
            first = last = self._code_point(start, unclosed)
            if not self.text.startswith("-]", self.offset) and self.take("-"):
                last = self._code_point(start, unclosed)
            if last < first:
                self.warn(offset, f"{self.text[offset : self.offset]} runs backwards, so it matches nothing.")
            ranges.append((first, last))
        if not ranges:
            self.warn(start, "An empty class is skipped. For any character, write a dot.")
            return Sequence(start, ())
        allowed = CharacterSet(tuple(pair for pair in ranges if pair[0] <= pair[1]), negated)
        return Character(start, allowed, self.text[start : self.offset])

    def any_character(self) -> Character:
        self.offset += 1
        return Character(self.offset - 1, CharacterSet(((0, sys.maxunicode),)), "any character")

    def token_reference(self) -> TokenReference:
        start = self.offset
        negated = self.take("!")
        ranges = []
        if self.text.startswith("<[", self.offset):
            if not (ids := self.match(_TOKEN_IDS)):
                raise self.error("Write token ids as <[7]> or <[1,5-9]>, without spaces.")
            for part in ids[2:-2].split(","):
                first, _, last = part.partition("-")
                ranges.append((int(first), int(last or first)))
            if any(last < first for first, last in ranges):
                raise self.error("This range of token ids runs backwards.", start)
        elif self.peek() == "<" and (end := self.text.find(">", self.offset)) >= 0:
            self.offset = end + 1
        else:
            raise self.error("Write a token as <text> or <[id]>. Plain text goes in double quotes.", start)
        return TokenReference(start, tuple(ranges), negated, self.text[start : self.offset])

    def _code_point(self, opening: int, unclosed: str) -> int:
        start = self.offset
        escaped = self.take("\\")
        if not (character := self.peek()):
            raise self.error(unclosed, opening)
        self.offset += 1
        if not escaped:
            return ord(character)
        if character in _ESCAPES:
            return ord(_ESCAPES[character])
        if count := _HEX_DIGITS.get(character):
            if digits := self.match(re.compile(f"[0-9A-Fa-f]{{{count}}}")):
                return int(digits, 16)
            raise self.error(f"\\{character} takes exactly {count} hexadecimal digits.", start)
        cure = _ESCAPE_CURES.get(character, "Drop the backslash, or double it to match one.")
        raise self.error(f"GBNF has no escape \\{character}. {cure}", start)
