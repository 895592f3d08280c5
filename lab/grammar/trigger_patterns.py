"""Compiling a lazy grammar's trigger patterns. They match bytes, as llama.cpp's std::regex does."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from lab.errors import GrammarError, shorten
from lab.grammar.regexes.tree import parse_regex, unrolled_size

MAX_BYTES = 10_000
MAX_UNROLLED = 50_000
_CATEGORIES = {rf"\{letter}" for letter in "dDsSwW"}
_IN_CLASS = r"\\.|\[:[a-z]+:\]"
_PIECE = re.compile(
    r"\\."
    rf"|(?P<set>\[\^?+\]?+(?:{_IN_CLASS}|[^\]])*+\]?)"
    r"|(?P<comment>\(\?(?:#|[a-zA-Z]*x))"  # or the flag for verbose mode
    r"|(?P<brace>\{(?![0-9]*+,?[0-9]*+\}))"  # one that starts no count
    r"|(?P<wide>[^\x00-\x7f](?=[*+?]|\{[0-9]))",  # a repeated character of several bytes
    re.DOTALL,
)


def compile_patterns(patterns: Sequence[str]) -> list[Any]:
    """Compile with the `regex` library, which unlike `re` can time out on a pattern that backtracks.

    It unrolls repeats as it compiles, without limit, so the patterns are measured first.
    """
    import regex

    if sum(len(pattern.encode(errors="replace")) or 1 for pattern in patterns) > MAX_BYTES:
        raise GrammarError(f"The trigger patterns have over {MAX_BYTES:,} bytes. Shorten them.")
    compiled, size = [], 0
    for pattern in patterns:
        try:
            plain = _PIECE.sub(_unambiguous, pattern)
            size += unrolled_size(parse_regex(_PIECE.sub(_class_as_group, plain), as_bytes=True).items)
            if size <= MAX_UNROLLED:
                compiled.append(regex.compile(plain.encode(), regex.VERSION0))
        except (re.error, regex.error, ValueError, OverflowError, RecursionError) as error:
            raise GrammarError(
                f"A trigger pattern can't be read: {shorten(str(error), 120)}. "
                f"Correct {shorten(repr(pattern))}."
            ) from None
        if size > MAX_UNROLLED:
            raise GrammarError(
                f"With their repeats written out, the trigger patterns have over {MAX_UNROLLED:,} parts. "
                f"Lower the counts in {shorten(repr(pattern))}, or use *."
            )
    return compiled


def byte_warnings(pattern: str) -> Iterator[str]:
    """Warnings about non-ASCII characters that a pattern over bytes doesn't treat as one character."""
    for piece in _PIECE.finditer(pattern):
        if piece["wide"]:
            yield (
                f"A trigger pattern matches bytes, as in llama.cpp, so only the last byte of {piece[0]} "
                f"repeats. Write (?:{piece[0]})."
            )
        elif piece["set"] and not piece[0].isascii():
            yield (
                f"A trigger pattern matches bytes, as in llama.cpp, so {shorten(piece[0])} stands for "
                "one byte, which other characters share. Write alternatives, as in (?:é|è)."
            )


def with_classes_numbered(pattern: str, *, caseless: bool) -> tuple[str, list[frozenset[int]]]:
    """A pattern with a character for each byte, and U+0100 plus a number for each class; and their bytes.

    With `caseless`, a class has both cases of its letters, which is at least what it then matches.
    """
    import regex

    classes: list[frozenset[int]] = []

    def number(piece: re.Match[str]) -> str:
        if not piece["set"] and piece[0] not in _CATEGORIES:
            return piece[0]
        written, every_byte = piece[0].encode("latin-1"), bytes(range(256))
        members = b"".join(regex.findall(written, every_byte, regex.VERSION0))
        if caseless and b"[:" in written:  # the library then reads [[:upper:]] as Latin-1's letters
            members = every_byte
        classes.append(frozenset(members + members.swapcase() if caseless else members))
        return chr(0xFF + len(classes))

    return _PIECE.sub(number, _PIECE.sub(_unambiguous, pattern).encode().decode("latin-1")), classes


def _unambiguous(piece: re.Match[str]) -> str:
    """A piece of a pattern, escaped so that `re` and `regex` see the same groups and counts."""
    if piece["comment"]:
        raise ValueError("llama.cpp has no comments or verbose mode")
    if piece["set"]:
        return "[" + re.sub(rf"(?s)({_IN_CLASS})|\[", lambda found: found[1] or r"\[", piece[0][1:])
    return r"\{" if piece["brace"] else piece[0]


def _class_as_group(piece: re.Match[str]) -> str:
    """For measuring, a class becomes a group that costs as much to copy. `re` can't parse [[:alpha:]]."""
    if not piece["set"]:
        return piece[0]
    dots = "." * (1 + len(piece[0].encode()) // 4)
    return f"(?:{dots})"
