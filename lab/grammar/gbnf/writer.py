"""Writing GBNF: literals, classes, repetitions within llama.cpp's bounds, and named rules."""

import re

from lab.errors import GrammarError
from lab.grammar.gbnf.parser import MAX_COPIES
from lab.grammar.gbnf.ranges import EVERYTHING, Ranges, minus
from lab.grammar.gbnf.source import MAX_SOURCE

EMPTY = '""'
MAX_COUNT = 1_000_000
_BLOCK = 1000  # llama.cpp refuses, or drops, a count above 2,000
_LONG_GROUP = 900  # characters: with a block's count, too few to make 2,000 rules
_SHARED_COUNT = 100  # above this, equal repetitions share a rule, and so count once towards MAX_COPIES
_COUNT = re.compile(r"[*+?]|([0-9]+),?\}")
_NAME, _LITERAL, _CLASS = r"[A-Za-z0-9-]+", r'"(?:\\.|[^"\\])*+"', r"\[(?:\\.|[^\]\\])*+\]"
_ATOM = re.compile(f"{_NAME}|{_LITERAL}|{_CLASS}")
_QUOTED = re.compile(f"{_LITERAL}|{_CLASS}")
_NEIGHBOURS = re.compile(rf"({_LITERAL}(?: {_LITERAL}(?![*+?{{]))+)|{_QUOTED.pattern}")
_NAMED_ESCAPES = {"\n": r"\n", "\r": r"\r", "\t": r"\t", "\\": "\\\\"}


class Unenforceable(Exception):
    """Something can't be written as GBNF. The message is a clause that the caller puts in a sentence."""


class TooLarge(GrammarError):
    """The grammar would pass the limit of size."""


def _escaped(character: str, special: str) -> str:
    if character in _NAMED_ESCAPES:
        return _NAMED_ESCAPES[character]
    if character in special and character in '"[]':
        return "\\" + character
    if character.isprintable() and character not in special:
        return character
    code = ord(character)
    if code < 0x100:
        return f"\\x{code:02X}"
    return f"\\u{code:04X}" if code < 0x10000 else f"\\U{code:08X}"


def literal(text: str) -> str:
    return '"' + "".join(_escaped(character, '"') for character in text) + '"'


def character_class(ranges: Ranges) -> str:
    if len(ranges) == 1 and ranges[0][0] == ranges[0][1]:
        return literal(chr(ranges[0][0]))
    others = minus(EVERYTHING, ranges)
    if not others:
        return "."
    # Under a negated class, llama.cpp refuses part of a character that might become an excluded one.
    # So a class is negated only if all that it excludes is ASCII, or if it is empty.
    if not ranges or others[-1][1] < 0x80:
        return f"[^{_class_members(others)}]"
    return f"[{_class_members(ranges)}]"


def _class_members(ranges: Ranges) -> str:
    members = []
    for first, last in ranges:
        low, high = _escaped(chr(first), "[]^-"), _escaped(chr(last), "[]^-")
        members.append(low if first == last else f"{low}-{high}")
    return "".join(members)


def _has_outer_bar(expression: str) -> bool:
    depth = 0
    for character in _QUOTED.sub("", expression):
        if character == "(":
            depth += 1
        elif character == ")":
            depth -= 1
        elif character == "|" and not depth:
            return True
    return False


def sequence(*parts: str) -> str:
    kept = [part for part in parts if part != EMPTY]
    if len(kept) == 1:
        return kept[0]
    return " ".join(f"({part})" if _has_outer_bar(part) else part for part in kept) or EMPTY


def choice(*alternatives: str) -> str:
    return " | ".join(dict.fromkeys(alternatives))


def optional(expression: str) -> str:
    return expression if expression == EMPTY else f"{_grouped(expression)}?"


def _grouped(expression: str) -> str:
    return expression if expression == "." or _ATOM.fullmatch(expression) else f"({expression})"


def _joined(found: re.Match[str]) -> str:
    """Literals that follow each other read better as one."""
    if not found[1]:
        return found[0]
    return '"' + "".join(part[1:-1] for part in re.findall(_LITERAL, found[1])) + '"'


def _names_in(body: str) -> list[str]:
    return re.findall(_NAME, re.sub(r"\{[0-9,]*\}", "", _QUOTED.sub(" ", body)))


class Writer:
    """Collects the named rules of a grammar. A `hint` is what to name a rule, if that name is free."""

    def __init__(self) -> None:
        self._rules: dict[str, str | None] = {"root": None}
        self._names: dict[str, str] = {}
        self._taken: dict[str, int] = {}
        self._size = 0

    @property
    def room(self) -> int:
        """How many more characters the grammar may have."""
        return MAX_SOURCE - self._size

    def reserve(self, hint: str) -> str:
        """Take a name for a rule that is defined later, so that its body can refer to it."""
        stem = name = re.sub(r"[^A-Za-z0-9]+", "-", hint).strip("-")[:40].lower() or "part"
        while name in self._rules:
            self._taken[stem] = self._taken.get(stem, 1) + 1
            name = f"{stem}-{self._taken[stem]}"
        self._rules[name] = None
        return name

    def define(self, name: str, body: str) -> str:
        self._grow(len(name) + len(body) + 6)
        self._rules[name] = body
        return name

    def _grow(self, characters: int) -> None:
        self._size += characters
        if self._size > MAX_SOURCE:
            raise TooLarge(
                f"Its grammar would pass the limit of {MAX_SOURCE:,} characters. "
                "Use fewer or shorter keys, constants and patterns."
            )

    def rule(self, hint: str, body: str) -> str:
        """The name of a rule with this body."""
        if body not in self._names:
            self._names[body] = body if body in self._rules else self.define(self.reserve(hint), body)
        return self._names[body]

    def rule_if_long(self, hint: str, body: str) -> str:
        """The body, or a rule for it: llama.cpp won't repeat a group that it expands to 2,000 rules."""
        return self.rule(hint, body) if len(body) > _LONG_GROUP else body

    def repeat(self, item: str, least: int, most: int | None, hint: str = "part") -> str:
        """GBNF for `least` to `most` copies of an item. None is no upper bound."""
        if least > MAX_COUNT:
            raise Unenforceable(f"it asks for more than {MAX_COUNT:,} repetitions")
        if most == 0 or item == EMPTY:
            return EMPTY
        if sign := {(0, 1): "?", (0, None): "*", (1, None): "+"}.get((least, most)):
            has_counts = "{" in _QUOTED.sub("", item)
            return _grouped(self.rule(hint, item) if has_counts else self.rule_if_long(hint, item)) + sign
        if (least, most) == (1, 1):
            return item
        # llama.cpp multiplies the counts of nested groups, but not through a rule.
        item = item if _grouped(item) == item else self.rule(hint, item)
        if (most or least) <= _BLOCK:
            text = item + (f"{{{least}}}" if least == most else f"{{{least},{most or ''}}}")
        else:
            text = self._in_blocks(item, least, None if most is None else min(most, MAX_COUNT) - least)
        return self.rule(f"{item}-run", text) if (most or least) > _SHARED_COUNT else text

    def _in_blocks(self, item: str, least: int, spare: int | None) -> str:
        """A count too large for llama.cpp, in blocks of 1,000: `least` copies, then up to `spare` more."""
        block = self.rule("thousand", f"{item}{{{_BLOCK}}}")
        blocks, rest = divmod(least, _BLOCK)
        needed = sequence(self.repeat(block, blocks, blocks), self.repeat(item, rest, rest))
        if spare is None or spare <= _BLOCK:
            return sequence(needed, self.repeat(item, 0, spare))
        blocks, rest = divmod(spare, _BLOCK)
        fewer = sequence(self.repeat(block, 0, blocks - 1), self.repeat(item, 0, _BLOCK - 1))
        return sequence(
            needed, choice(fewer, sequence(self.repeat(block, blocks, blocks), self.repeat(item, 0, rest)))
        )

    def text(self, root: str, comments: str = "") -> str:
        """The finished grammar: the rules that the root needs, each before the ones that it uses."""
        self.define("root", root)
        self._grow(len(comments))
        needed, waiting = {}, ["root"]
        while waiting:
            if (name := waiting.pop()) not in needed:
                needed[name] = body = self._rules[name] or character_class(())
                waiting += reversed(_names_in(body))
        counts = _COUNT.findall(_QUOTED.sub("", " ".join(needed.values())))
        if sum(int(count or 1) for count in counts) > MAX_COPIES:
            raise GrammarError(
                f"Its lengths and counts together need over {MAX_COPIES:,} repetitions. Lower or remove "
                "some, such as maxItems, maxLength or a pattern's {m,n}."
            )
        rules = "".join(f"{name} ::= {_NEIGHBOURS.sub(_joined, body)}\n" for name, body in needed.items())
        return rules + comments
