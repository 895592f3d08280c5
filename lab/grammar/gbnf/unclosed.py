"""Finding the quote or bracket that was left open.

A literal, a class or a token may span lines. So one that lacks its closing mark runs on into correct rules,
and the parser fails there. This finds the line on which it began, and then tries the closing mark at each
place on that line, to see which piece lacks it.
"""

import math
import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from lab.errors import GrammarError
from lab.grammar.gbnf.source import Source

_QUOTED = re.compile(r'(?s)#[^\r\n]*|"(?:\\.|[^"\\])*+"?|\[(?:\\.|[^\]\\])*+\]?|<[^>]*>?')
_CLOSED = re.compile(r'(?s)#.*|"(?:\\.|[^"\\])*+"|\[(?:\\.|[^\]\\])*+\]|<[^>]*>')
_RULE_HEAD = re.compile(r"[\r\n][ \t]*+[\w-]++[ \t]*::=")
_SECOND_CLASS = re.compile(r"(?<!\\)[ (]\[(?!\\?\])|(?<!\\)\w\[\w")
_DEFINED = re.compile(r"(?<![\w-])([\w-]++)[ \t]*+::=")
_COUNT, _NAME, _STRAY = re.compile(r"\{[0-9, ]*\}"), re.compile(r"[\w-]+"), re.compile(r"[^\w\s|()*+?.!-]")
_CRAMPED_COMMENT = re.compile(r"(?<=\S)#")
_LONGEST_TRIED = 500  # characters in a line; trying each place takes quadratic time
_KINDS = {'"': ("literal", '"'), "[": ("class", "]"), "<": ("token", ">")}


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
    failed_line = failure.line or 0
    for line, group in groupby(_pieces(source.text), lambda piece: source.line(piece.offset)):
        pieces = list(group)
        if _is_left_open(pieces[-1], source):
            is_the_cause = line <= failed_line or _RULE_HEAD.search(pieces[-1].text)
            return _error(source, _best_to_close(source, pieces) or pieces[-1:]) if is_the_cause else None
        # Two pieces can also merge and leave none open, as "\\" does without its last quote.
        is_doubtful = line == failed_line and (
            any(map(_holds_another_class, pieces)) or "\\" in _CLOSED.sub("", source.line_text(line))
        )
        if is_doubtful and (lacking := _best_to_close(source, pieces)):
            return _error(source, lacking)
    return None


def doubtful_marks(source: Source) -> Iterator[str]:
    """Warnings for a grammar that loads, though a mark seems to be missing."""
    for piece in _pieces(source.text):
        if _RULE_HEAD.search(piece.text):
            kind, _ = _KINDS[piece.text[0]]
            yield source.note(piece.offset, f"This {kind} runs on into the next rule. Is it closed?")
        elif _holds_another_class(piece):
            yield source.note(
                piece.offset, r"This class holds a [. Is a ] or a quote missing? If not, write \[."
            )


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
    return _is_all_closed(source.line_text(last_line))


def _is_all_closed(line: str) -> bool:
    return all(_CLOSED.fullmatch(piece.text) for piece in _pieces(line))


def _best_to_close(source: Source, pieces: list[_Piece]) -> list[_Piece]:
    """Those of a line's pieces in which a closing mark does most to mend the line. Empty if none helps."""
    number = source.line(pieces[0].offset)
    line, start = source.line_text(number).rstrip("\r\n"), source.line_start(number)
    if len(line) > _LONGEST_TRIED:
        return []
    defined = set(_DEFINED.findall(source.text))
    left = {}
    for piece in pieces:
        _, closing = _KINDS[piece.text[0]]
        places = range(piece.offset - start + 2, min(piece.end - start, len(line)) + 1)
        mended = (line[:at] + closing + line[at:] for at in places)
        left[piece] = min((_faults(one, defined) for one in filter(_is_all_closed, mended)), default=math.inf)
    fewest = min(left.values())
    return [piece for piece in pieces if left[piece] == fewest] if fewest < _faults(line, defined) else []


def _faults(line: str, defined: set[str]) -> int:
    """How much of a line, outside its closed pieces, makes no sense."""
    rest = _COUNT.sub(" ", _CLOSED.sub(" ", line)).replace("::=", " ")
    unknown = [name for name in _NAME.findall(rest) if name not in defined]
    # A # with no space before it was more likely inside a piece than the start of a comment.
    hidden = sum(len(one[0]) for one in _CLOSED.finditer(line) if _CRAMPED_COMMENT.match(line, one.start()))
    return hidden + len(unknown) + len(_STRAY.findall(rest)) + abs(rest.count("(") - rest.count(")"))


def _error(source: Source, suspects: list[_Piece]) -> GrammarError:
    """Those after the first suspect may be only what the missing mark made of the rest of the line."""
    opening = suspects[0].text[0]
    kind, closing = _KINDS[opening]
    alike = [piece for piece in suspects if piece.text[0] == opening]
    subject = f"This {kind}, or one before it," if len(alike) > 1 else f"This {kind}"
    return source.error(alike[-1].offset, f"{subject} is never closed. End it with {closing}.")
