"""Regular expressions as GBNF, from the tree that Python's own parser gives."""

import re
import string
import warnings
from collections.abc import Callable
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from lab.errors import GrammarError, shorten
from lab.grammar.gbnf.ranges import EVERYTHING, Ranges, holds, minus, ranges_of, union
from lab.grammar.schema.writer import EMPTY, Unenforceable, Writer, character_class, choice, literal, sequence

MAX_PATTERN = 20_000
_NON_ASCII = minus(EVERYTHING, ((0, 0x7F),))
_SPACES = ranges_of(" \t\n\r\f\v")
_WIDE_SPACES = union(ranges_of("\xa0\u1680\u2028\u2029\u202f\u205f\u3000"), [(0x2000, 0x200A)])
_CATEGORIES = {
    "DIGIT": ranges_of(string.digits),
    "WORD": ranges_of(string.ascii_letters + string.digits + "_"),
    "SPACE": _SPACES,
}
# Validators disagree on whether these are in a category.
_DISPUTED = {"DIGIT": _NON_ASCII, "WORD": _NON_ASCII, "SPACE": ranges_of("\x1c\x1d\x1e\x1f\x85\ufeff")}
_REFUSED = {
    **dict.fromkeys(["ASSERT", "ASSERT_NOT", "FAILURE"], "a look-ahead or look-behind"),
    **dict.fromkeys(["GROUPREF", "GROUPREF_EXISTS"], "a back-reference"),
    **dict.fromkeys(["ATOMIC_GROUP", "POSSESSIVE_REPEAT"], "an atomic group or possessive repeat"),
    "AT": "a word boundary, or an anchor that is not at an end",
}
SINGLE = ("LITERAL", "NOT_LITERAL", "ANY", "IN")
STARTS, ENDS = ("AT_BEGINNING", "AT_BEGINNING_STRING"), ("AT_END", "AT_END_STRING")
_START, _END = ("AT", "AT_BEGINNING"), ("AT", "AT_END")  # the items ^ and $
_PIECE = re.compile(r"(?s)\\.|\(\?#[^)]*|(?P<set>\[\^?\]?(?:\\.|[^\]])*+\]?)|(?P<name>\(\?<(?=[A-Za-z_]))")
_POSIX_CLASS = re.compile(r"(?<!\\)\[:[a-z]+:\]")


def regex_grammar(pattern: str) -> str:
    """The whole text must match, as under `re.fullmatch` with `re.ASCII`."""
    writer = Writer()
    try:
        return writer.text(
            Pattern(pattern, writer, character_class, literal, in_schema=False).expression() or EMPTY
        )
    except Unenforceable as error:
        raise GrammarError(f"No grammar can enforce the regex {shorten(repr(pattern))}: {error}.") from None


def in_python(pattern: str) -> str:
    """JavaScript names a group without the P."""
    return _PIECE.sub(lambda piece: "(?P<" if piece["name"] else piece[0], pattern)


def read_pattern(pattern: str, *, in_schema: bool) -> Any:
    if not isinstance(pattern, str) or len(pattern) > MAX_PATTERN:
        raise Unenforceable(f"it must be text of at most {MAX_PATTERN:,} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = _parser.parse(in_python(pattern))
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        raise Unenforceable(f"it can't be read ({shorten(str(error), 100)})") from None
    if in_schema and tree.state.flags & re.IGNORECASE:
        raise Unenforceable("validators disagree on (?i)")
    for piece in _PIECE.finditer(pattern) if in_schema else ():
        if piece["set"] and (posix := _POSIX_CLASS.search(piece[0], 1)):
            raise Unenforceable(f"validators disagree on {shorten(posix[0])}. List its characters")
    return tree


def unsupported(kind: str) -> Unenforceable:
    return Unenforceable(f"it has {_REFUSED.get(kind, 'flags on a group')}")


class Pattern:
    """In a schema a pattern may match anywhere, and only what every validator accepts is allowed."""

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
        self._tree = read_pattern(pattern, in_schema=in_schema)
        self._flags = self._tree.state.flags

    def expression(self, least: int = 0, most: int | None = None) -> str | None:
        """For the matches of these lengths; None if there are none."""
        items = list(self._tree)
        if (least, most) != (0, None) and (items := self._fitted(items, least, most)) is None:
            return None
        try:
            return self._sequence(items, True, True)
        except RecursionError:
            raise Unenforceable("it is nested too deeply") from None

    def _fitted(self, items: list[Any], least: int, most: int | None) -> Any:
        """Anchored at both ends, which loses only matches with other text around them."""
        shortest, longest = self._tree.getwidth()
        anchored = [_START, *items, _END]
        if shortest >= least and (most is None or longest <= most):
            return items if most is None else anchored
        widths = [_parser.SubPattern(self._tree.state, [item]).getwidth() for item in items]
        varying = [at for at, (low, high) in enumerate(widths) if low != high]
        if not varying:
            return None
        kind, value = items[varying[0]]
        if len(varying) > 1 or "REPEAT" not in str(kind) or value[2].getwidth() != (1, 1):
            raise Unenforceable(
                "only a pattern with one repeated character can be held to minLength or maxLength"
            )
        fixed = shortest - value[0]
        low, high = max(value[0], least - fixed), value[1] if most is None else min(value[1], most - fixed)
        anchored[varying[0] + 1] = kind, (low, high, value[2])
        return anchored if low <= high else None

    def _sequence(self, items: list[Any], at_start: bool, at_end: bool) -> str:
        """`at_start` and `at_end`: nothing of the pattern lies beyond that side of these items."""
        open_start, open_end = at_start and self._in_schema, at_end and self._in_schema
        while at_start and items and str(items[0][1]) in STARTS:
            items, open_start = items[1:], False
        while at_end and items and str(items[-1][1]) in ENDS:
            items, open_end = items[:-1], False
        return self._padded(items, (at_start, at_end), (open_start, open_end))

    def _padded(self, items: list[Any], edges: tuple[bool, bool], opens: tuple[bool, bool]) -> str:
        parts: list[str] = []
        run = ""
        for at, (kind, value) in enumerate(items):
            if str(kind) == "LITERAL" and not self._flags & re.IGNORECASE:
                if self._in_schema and 0xD800 <= value <= 0xDFFF:
                    raise Unenforceable("validators disagree on surrogates. Write the character itself")
                run += chr(value)
                continue
            if run:
                parts.append(self._spell(run))
                run = ""
            sides = edges[0] and at == 0, edges[1] and at == len(items) - 1
            parts.append(self._item(str(kind), value, sides, opens))
        groups = [str(items[end][0]) in ("BRANCH", "SUBPATTERN") if items else False for end in (0, -1)]
        before, after = (
            self._writer.repeat(self._one_of(EVERYTHING), 0, None) if is_open and not group else EMPTY
            for is_open, group in zip(opens, groups, strict=True)
        )
        return sequence(before, *parts, self._spell(run) if run else EMPTY, after)

    def _item(self, kind: str, value: Any, sides: tuple[bool, bool], opens: tuple[bool, bool]) -> str:
        # A group at an end of the pattern answers for that end: it may hold an anchor of its own.
        start = [_START] if sides[0] and not opens[0] else []
        end = [_END] if sides[1] and not opens[1] else []
        match kind:
            case "BRANCH":
                return choice(*(self._sequence([*start, *branch, *end], *sides) for branch in value[1]))
            case "SUBPATTERN" if not (value[1] or value[2]):
                return self._sequence([*start, *value[3], *end], *sides)
            case "MAX_REPEAT" | "MIN_REPEAT":
                least, most, item = value
                inner = self._sequence(list(item), False, False)
                return self._writer.repeat(inner, least, None if most == _parser.MAXREPEAT else most)
            case _ if kind in SINGLE:
                return self._one_of(characters(kind, value, self._flags, in_schema=self._in_schema))
        raise unsupported(kind)


def characters(kind: str, value: Any, flags: int, *, in_schema: bool) -> Ranges:
    """Those that an item of a SINGLE kind matches."""
    if kind == "ANY":
        ends = "" if flags & re.DOTALL else "\n\r\u2028\u2029" if in_schema else "\n"
        return minus(EVERYTHING, ranges_of(ends))
    members = value if kind == "IN" else [("LITERAL", value)]
    negated = kind == "NOT_LITERAL" or str(members[0][0]) == "NEGATE"
    listed = union(*(_member(str(name), item, negated, flags, in_schema) for name, item in members))
    if flags & re.IGNORECASE:
        other_cases = [letter.swapcase() for letter in string.ascii_letters if holds(listed, ord(letter))]
        listed = union(listed, ranges_of(other_cases))
    return minus(EVERYTHING, listed if negated else minus(EVERYTHING, listed))


def _member(kind: str, value: Any, negated: bool, flags: int, in_schema: bool) -> Ranges:
    """What is disputed counts as a member of a negated class, and not of a plain one."""
    if kind != "CATEGORY":
        return {"LITERAL": ((value, value),), "RANGE": (value,)}.get(kind, ())
    name = str(value).rpartition("_")[2]
    wide = _WIDE_SPACES if name == "SPACE" and in_schema else ()
    members = union(_CATEGORIES[name], wide)
    members = minus(EVERYTHING, members) if "_NOT_" in str(value) else members
    disputed = union(_DISPUTED[name], wide if flags & re.ASCII else ()) if in_schema else ()
    return union(members, disputed) if negated else minus(members, disputed)
