r"""JavaScript's spellings that Python's `re` lacks, such as `\p{L}`, rewritten in Python's."""

import re
import sys
from functools import lru_cache

from lab.grammar.gbnf.ranges import EVERYTHING, Ranges, minus

MAX_PROPERTIES = 40
"""In one pattern. Each is written out as up to 700 ranges."""

_ESCAPE = r"\\(?:[pP](?:\{[\w =&-]{1,60}\}|[A-Z])|u\{[0-9a-fA-F]{1,6}\}|c[A-Za-z]|.)"
_PIECE = re.compile(rf"(?s)(?P<set>\[\^?\]?(?:\\.|[^\]])*+\]?)|{_ESCAPE}")
_MEMBER = re.compile(rf"(?s){_ESCAPE}|.")
_CATEGORY = re.compile(r"\\[dDsSwWpP]")


def respelled(pattern: str) -> str:
    """The same pattern for `re`. It raises `ValueError` for an unknown Unicode property."""
    if len(re.findall(r"\\[pP]", pattern)) > MAX_PROPERTIES:
        raise ValueError(f"it has over {MAX_PROPERTIES} Unicode properties")
    return _PIECE.sub(_piece, pattern)


def _piece(piece: re.Match[str]) -> str:
    if not piece["set"]:
        if piece[0] == r"\z":
            return r"\Z"
        return f"[{_member(piece[0])}]" if piece[0][1] in "pP" else _member(piece[0])
    members = _MEMBER.findall(piece[0])
    for at, member in enumerate(members):
        # In [\w-.] the hyphen can only be itself.
        if member == "-" and any(map(_CATEGORY.match, members[at - 1 : at + 2])):
            members[at] = r"\-"
    return "".join(map(_member, members))


def _member(text: str) -> str:
    if len(text) <= 2:
        return text
    if text[1] == "c":
        return rf"\x{ord(text[2]) % 32:02x}"
    if text[1] == "u":
        return rf"\U{int(text[3:-1], 16):08x}"
    ranges = _with_property(text[2:].strip("{}"))
    if text[1] == "P":
        ranges = minus(EVERYTHING, ranges)
    return "".join(rf"\U{first:08x}-\U{last:08x}" for first, last in ranges)


@lru_cache(maxsize=64)
def _with_property(name: str) -> Ranges:
    import regex

    try:
        members = regex.compile(rf"\p{{{name}}}+")
    except regex.error:
        raise ValueError(f"Unicode has no property {name}") from None
    every_code = "".join(map(chr, range(sys.maxunicode + 1)))
    return tuple((run.start(), run.end() - 1) for run in members.finditer(every_code))
