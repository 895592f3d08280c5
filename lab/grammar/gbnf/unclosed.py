"""Finding the quote or bracket that was left open.

A literal, a class or a token may span lines. So one that lacks its closing mark runs on into correct rules,
and the parser fails there. This reads the lines one by one, to find where it began.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lab.errors import GrammarError
from lab.grammar.gbnf.source import Source

_QUOTED = re.compile(r'(?s)#[^\r\n]*|"(?:\\.|[^"\\])*+"?|\[(?:\\.|[^\]\\])*+\]?|<[^>]*>?')
_CLOSED = re.compile(r'(?s)#.*|"(?:\\.|[^"\\])*+"|\[(?:\\.|[^\]\\])*+\]|<[^>]*>')
_RULE_HEAD = re.compile(r"[\r\n][ \t]*+[\w-]++[ \t]*::=")
_SECOND_CLASS = re.compile(r"(?<!\\)[ (]\[(?!\\?\])")
_RUNS_ON = re.compile(r'(?<=[ (])"[^\s)|*+?{#]')
_MESSAGES = {
    '"': 'This literal is never closed. End it with ".',
    "[": "This class is never closed. End it with ].",
    "<": "This token is never closed. End it with >.",
}


class _Piece(NamedTuple):
    """A literal, a class or a token, as the parser reads it."""

    offset: int
    text: str

    @property
    def end(self) -> int:
        return self.offset + len(self.text)


def unclosed_mark(source: Source, failure: GrammarError) -> GrammarError | None:
    """The error for a mark that is left open, and so caused a failure.

    That may be on an earlier line too, where a rule is used whose definition the open mark has swallowed.
    """
    last_line = failure.line or 0
    on_line: list[_Piece] = []
    for piece in _pieces(source.text):
        line = source.line(piece.offset)
        if on_line and source.line(on_line[0].offset) < line:
            on_line = []
        on_line.append(piece)
        if _is_left_open(piece, source):
            return _error(source, on_line) if line <= last_line or _RULE_HEAD.search(piece.text) else None
        if line == last_line and _holds_another_class(piece):
            return source.error(piece.offset, _MESSAGES["["])
    return None


def doubtful_marks(source: Source) -> Iterator[str]:
    """Warnings for a grammar that loads, though a mark seems to be missing."""
    for piece in _pieces(source.text):
        if _RULE_HEAD.search(piece.text):
            yield source.note(piece.offset, f"This {piece.text[0]} runs on into the next rule. Is it closed?")
        elif _holds_another_class(piece):
            yield source.note(piece.offset, r"This class holds a [. Close the class before it, or write \[.")


def _pieces(text: str) -> Iterator[_Piece]:
    return (_Piece(found.start(), found[0]) for found in _QUOTED.finditer(text) if found[0][0] != "#")


def _holds_another_class(piece: _Piece) -> bool:
    return piece.text[0] == "[" and bool(_SECOND_CLASS.search(piece.text, 2))


def _is_left_open(piece: _Piece, source: Source) -> bool:
    if not _CLOSED.fullmatch(piece.text):
        return True
    last_line = source.line(piece.end - 1)
    if last_line == source.line(piece.offset):
        return False
    if piece.text[0] != '"' or _RULE_HEAD.search(piece.text):
        return True
    # A literal may be meant to span lines. Its last line, read by itself, then has a quote too many.
    return all(_CLOSED.fullmatch(one.text) for one in _pieces(source.line_text(last_line)))


def _error(source: Source, on_line: list[_Piece]) -> GrammarError:
    """The last piece is left open. An earlier one may have taken the next one's opening mark for its end."""
    *before, last = on_line
    for piece in before:
        if _holds_another_class(piece) or (
            piece.text[0] == '"' and _RUNS_ON.match(source.text, piece.end - 1)
        ):
            return source.error(piece.offset, _MESSAGES[piece.text[0]])
    if last.text[0] == '"' and any(piece.text[0] == '"' for piece in before):
        return source.error(last.offset, 'This literal, or one before it, is never closed. End it with ".')
    return source.error(last.offset, _MESSAGES[last.text[0]])
