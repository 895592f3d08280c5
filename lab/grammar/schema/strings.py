"""The inside of a JSON string."""

import json
from collections.abc import Sequence
from functools import cache

from lab.grammar.gbnf.ranges import EVERYTHING, Ranges, holds, minus, ranges_of
from lab.grammar.schema.writer import (
    Unenforceable,
    Writer,
    character_class,
    choice,
    literal,
    optional,
    sequence,
)

MAX_KEY_CHARACTERS = 20_000
_ESCAPED = '"\\' + "".join(map(chr, range(0x20)))
QUOTE = literal('"')


def spelled(text: str) -> str:
    return literal(as_json(text)[1:-1])


def as_json(value: object) -> str:
    """A lone surrogate has no UTF-8, so it is escaped."""
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()


class Strings:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._other_keys: dict[tuple[str, ...], str] = {}
        self._key_characters = 0
        self.one_of = cache(self._one_of)

    def any_character(self) -> str:
        """With every escape. Two escaped surrogates are one character, and one alone is none."""
        digit = self._writer.rule("hex", "[0-9a-fA-F]")
        pair = rf'[dD] [89abAB] {digit}{{2}} "\\u" [dD] [c-fC-F] {digit}{{2}}'
        code = self._writer.rule("code", f"[0-9a-cA-CefEF] {digit}{{3}} | [dD] [0-7] {digit}{{2}} | {pair}")
        return self._writer.rule("char", rf'[^"\\\x00-\x1F] | "\\" (["\\/bfnrt] | "u" {code})')

    def _one_of(self, ranges: Ranges) -> str:
        """Each character has just one spelling here, so that two texts that differ are different strings."""
        plain = minus(ranges, ranges_of(_ESCAPED))
        escaped = [one for one in _ESCAPED if holds(ranges, ord(one))]
        common = [as_json(one)[2] for one in escaped if len(as_json(one)) == 4]
        rare = [spelled(one) for one in escaped if len(as_json(one)) > 4 and not plain]
        options = [character_class(plain)] if plain or not escaped else []
        options += [sequence(literal("\\"), character_class(ranges_of(common)))] if common else []
        text = choice(*options, *rare)
        return self._writer.rule("letter", text) if escaped else text

    def none_of(self, names: Sequence[str]) -> str:
        """Any text but these."""
        if (key := tuple(names)) not in self._other_keys:
            self._other_keys[key] = self._leaving(*self._trie(names))
        return self._other_keys[key]

    def _trie(self, names: Sequence[str]) -> tuple[list[dict[str, int]], set[int]]:
        """Each node's children by character, parents first; and the nodes at which a name ends."""
        nodes: list[dict[str, int]] = [{}]
        ends = set()
        for name in names:
            at = 0
            for character in name:
                if (at := nodes[at].setdefault(character, len(nodes))) == len(nodes):
                    nodes.append({})
                    self._key_characters += 1
                if self._key_characters > MAX_KEY_CHARACTERS:
                    raise Unenforceable(
                        f"other keys must differ from over {MAX_KEY_CHARACTERS:,} characters of named ones. "
                        "Shorten those, or set additionalProperties to false"
                    )
            ends.add(at)
        return nodes, ends

    def _leaving(self, nodes: list[dict[str, int]], ends: set[int]) -> str:
        anything = self._writer.repeat(self.one_of(EVERYTHING), 0, None)
        hints, rules = {0: "not-"}, dict[int, str]()
        for at, children in enumerate(nodes):
            hints |= {child: (hints[at] + one)[:40] for one, child in children.items()}
        for at, children in reversed(list(enumerate(nodes))):
            astray = sequence(self.one_of(minus(EVERYTHING, ranges_of(children))), anything)
            body = choice(astray, *(sequence(spelled(one), rules[child]) for one, child in children.items()))
            rules[at] = self._writer.rule(hints[at], body) if at in ends else self._optional(hints[at], body)
        return rules[0]

    def _optional(self, hint: str, body: str) -> str:
        return self._writer.rule(hint, optional(self._writer.light(hint, body)))
