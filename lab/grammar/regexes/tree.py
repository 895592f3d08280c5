"""A regular expression as a syntax tree.

Python has no public parser for regular expressions. Only this module knows the private one, `re._parser`,
and the form of its output.
"""

import re
import warnings
from dataclasses import dataclass
from re import _parser  # type: ignore[attr-defined]
from typing import Any, NamedTuple

from lab.grammar.gbnf.ranges import Ranges

UNBOUNDED = int(_parser.MAXREPEAT)
"""The upper bound of `*`, `+` and `{m,}`."""

PIECE = re.compile(r"(?s)\\.|\(\?#[^)]*|(?P<set>\[\^?\]?(?:\\.|[^\]])*+\]?)|(?P<name>\(\?<(?=[A-Za-z_]))")
"""In a pattern's text: an escape, a comment, a class (`set`), or the start of `(?<name>` (`name`)."""


class Width(NamedTuple):
    """The lengths of the shortest and the longest match."""

    shortest: int
    longest: int


class Category(NamedTuple):
    r"""`\d`, `\w` or `\s`, named DIGIT, WORD and SPACE. Negated, it is `\D`, `\W` or `\S`."""

    name: str
    negated: bool


@dataclass(frozen=True)
class Literal:
    code: int


@dataclass(frozen=True)
class Dot:
    pass


@dataclass(frozen=True)
class CharacterClass:
    ranges: Ranges
    categories: tuple[Category, ...] = ()
    negated: bool = False


@dataclass(frozen=True)
class Anchor:
    at_start: bool


@dataclass(frozen=True)
class Group:
    """A group with one branch, or alternatives with several."""

    branches: list[list["Item"]]


@dataclass(frozen=True)
class Repeat:
    least: int
    most: int
    body: list["Item"]
    body_width: Width
    possessive: bool


@dataclass(frozen=True)
class Unsupported:
    """A construct that the lab can't write as a grammar, and the parts inside it."""

    description: str
    branches: list[list["Item"]]


@dataclass(frozen=True)
class LookAhead(Unsupported):
    """No grammar rule can look ahead, but an automaton can."""

    negated: bool


Item = Literal | Dot | CharacterClass | Anchor | Group | Repeat | Unsupported
START, END = Anchor(at_start=True), Anchor(at_start=False)

MISPLACED_ANCHOR = "a word boundary, or an anchor that is not at an end"
POSSESSIVE = "an atomic group or possessive repeat"
LOOK_AROUND, BACK_REFERENCE = "a look-ahead or look-behind", "a back-reference"


@dataclass(frozen=True)
class Regex:
    items: list[Item]
    flags: int
    width: Width
    item_widths: list[Width]


def parse_regex(pattern: str, *, as_bytes: bool = False) -> Regex:
    """Parse Python's syntax, and JavaScript's named groups. It raises what `re.compile` would."""
    pattern = PIECE.sub(lambda piece: "(?P<" if piece["name"] else piece[0], pattern)
    with warnings.catch_warnings(action="ignore"):
        parsed = _parser.parse(pattern.encode() if as_bytes else pattern)
    item_widths = [Width(*_parser.SubPattern(parsed.state, [item]).getwidth()) for item in parsed]
    return Regex(_items(parsed), parsed.state.flags, Width(*parsed.getwidth()), item_widths)


def unrolled_size(items: list[Item]) -> int:
    """The number of parts once each repeat is its least count of copies, and one more for the rest."""
    size = len(items)
    for item in items:
        if isinstance(item, Repeat):
            size += (item.least + 1) * unrolled_size(item.body)
        elif isinstance(item, Group | Unsupported):
            size += sum(map(unrolled_size, item.branches))
    return size


def _items(parsed: Any) -> list[Item]:
    return list(map(_item, parsed))


def _item(parsed: Any) -> Item:
    opcode, value = parsed
    match opcode.name:
        case "LITERAL":
            return Literal(value)
        case "NOT_LITERAL":
            return CharacterClass(((value, value),), negated=True)
        case "ANY":
            return Dot()
        case "IN":
            return _character_class(value)
        case "AT" if value.name in ("AT_BEGINNING", "AT_BEGINNING_STRING"):
            return START
        case "AT" if value.name in ("AT_END", "AT_END_STRING"):
            return END
        case "AT":
            return Unsupported(MISPLACED_ANCHOR, [])
        case "BRANCH":
            return Group(list(map(_items, value[1])))
        case "SUBPATTERN":
            _, flags_set, flags_cleared, body = value
            if flags_set or flags_cleared:
                return Unsupported("flags on a group", [_items(body)])
            return Group([_items(body)])
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            least, most, body = value
            possessive = opcode.name == "POSSESSIVE_REPEAT"
            return Repeat(least, int(most), _items(body), Width(*body.getwidth()), possessive)
        case "ATOMIC_GROUP":
            return Unsupported(POSSESSIVE, [_items(value)])
        case "ASSERT" | "ASSERT_NOT" if value[0] > 0:
            return LookAhead(LOOK_AROUND, [_items(value[1])], opcode.name == "ASSERT_NOT")
        case "ASSERT" | "ASSERT_NOT":
            return Unsupported(LOOK_AROUND, [_items(value[1])])
        case "FAILURE":  # (?!)
            return Unsupported(LOOK_AROUND, [])
        case "GROUPREF":
            return Unsupported(BACK_REFERENCE, [])
        case "GROUPREF_EXISTS":
            return Unsupported(BACK_REFERENCE, [_items(branch) for branch in value[1:] if branch])
    raise ValueError(f"the lab doesn't know {opcode.name}, from this version of Python")


def _character_class(members: Any) -> CharacterClass:
    ranges, categories, negated = [], [], False
    for opcode, value in members:
        match opcode.name:
            case "NEGATE":
                negated = True
            case "LITERAL":
                ranges.append((value, value))
            case "RANGE":
                ranges.append(value)
            case "CATEGORY":  # such as CATEGORY_NOT_DIGIT
                categories.append(Category(value.name.rpartition("_")[2], "_NOT_" in value.name))
    return CharacterClass(tuple(ranges), tuple(categories), negated)
