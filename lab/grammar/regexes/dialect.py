"""Which patterns the lab takes, and which characters their classes match.

`Grammar(regex=...)` means what Python's `re` does with `re.ASCII`. A pattern in a JSON Schema is read more
narrowly: validators differ, so it matches only what all of them accept. Where a text must *not* match,
the pattern is read widely, as matching what any of them accepts.
"""

import re
import string

from lab.errors import shorten
from lab.grammar.gbnf.ranges import EVERYTHING, Ranges, contains, minus, ranges_of, union
from lab.grammar.gbnf.writer import Unenforceable
from lab.grammar.regexes.javascript import respelled
from lab.grammar.regexes.tree import PIECE, Category, CharacterClass, Dot, Literal, Regex, parse_regex

MAX_PATTERN = 20_000
_POSIX_CLASS = re.compile(r"(?<!\\)\[:[a-z]+:\]")
_NON_ASCII = minus(EVERYTHING, ((0, 0x7F),))
_UNICODE_SPACES = union(ranges_of("\xa0\u1680\u2028\u2029\u202f\u205f\u3000"), [(0x2000, 0x200A)])
_ASCII_MEMBERS = {
    "DIGIT": ranges_of(string.digits),
    "WORD": ranges_of(string.ascii_letters + string.digits + "_"),
    "SPACE": ranges_of(" \t\n\r\f\v"),
}
# Validators disagree on whether these are in the category.
_DISPUTED = {"DIGIT": _NON_ASCII, "WORD": _NON_ASCII, "SPACE": ranges_of("\x1c\x1d\x1e\x1f\x85\ufeff")}


class Unreadable(Unenforceable):
    """A pattern that can't even be searched for."""


def read_pattern(pattern: str, *, in_schema: bool) -> Regex:
    """Parse a pattern, or raise `Unenforceable` with the reason."""
    if not isinstance(pattern, str) or len(pattern) > MAX_PATTERN:
        raise Unreadable(f"it must be text of at most {MAX_PATTERN:,} characters")
    try:
        parsed = parse_regex(in_pythons_syntax(pattern))
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        raise Unreadable(f"it can't be read ({shorten(str(error), 100)})") from None
    if in_schema:
        if parsed.flags & re.IGNORECASE:
            raise Unenforceable("validators disagree on (?i)")
        for piece in PIECE.finditer(pattern):
            if piece["set"] and (posix := _POSIX_CLASS.search(piece[0], 1)):
                raise Unenforceable(f"validators disagree on {shorten(posix[0])}. List its characters")
    return parsed


def in_pythons_syntax(pattern: str) -> str:
    """What Python can read means what it does there. Anything else is read as JavaScript."""
    try:
        parse_regex(pattern)
    except re.error:
        return respelled(pattern)
    return pattern


def characters(
    item: Literal | Dot | CharacterClass, flags: int, *, in_schema: bool, wide: bool = False
) -> Ranges:
    """The code points that a one-character item matches. If `wide`, those that any validator lets it."""
    if isinstance(item, Dot):
        if flags & re.DOTALL:
            return EVERYTHING
        return minus(EVERYTHING, ranges_of("\n\r\u2028\u2029" if in_schema and not wide else "\n"))
    if isinstance(item, Literal):
        item = CharacterClass(((item.code, item.code),))
    categories = [_members(category, item.negated != wide, flags, in_schema) for category in item.categories]
    listed = union(item.ranges, *categories)
    if flags & re.IGNORECASE:
        other_cases = [letter.swapcase() for letter in string.ascii_letters if contains(listed, ord(letter))]
        listed = union(listed, ranges_of(other_cases))
    unlisted = minus(EVERYTHING, listed)
    return unlisted if item.negated else minus(EVERYTHING, unlisted)  # either way, without surrogates


def _members(category: Category, with_disputed: bool, flags: int, in_schema: bool) -> Ranges:
    """The code points that a category adds to a class. A negated class excludes what it lists."""
    members = _ASCII_MEMBERS[category.name]
    disputed = _DISPUTED[category.name] if in_schema else ()
    if in_schema and category.name == "SPACE":
        members = union(members, _UNICODE_SPACES)
        if flags & re.ASCII:
            disputed = union(disputed, _UNICODE_SPACES)
    if category.negated:
        members = minus(EVERYTHING, members)
    return union(members, disputed) if with_disputed else minus(members, disputed)
