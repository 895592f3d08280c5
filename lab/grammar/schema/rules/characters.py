"""GBNF for the characters between the quotes of a JSON string."""

from collections.abc import Sequence
from functools import cache

from lab.grammar.gbnf.ranges import EVERYTHING, Ranges, contains, minus, ranges_of
from lab.grammar.gbnf.writer import (
    TooLarge,
    Writer,
    character_class,
    choice,
    literal,
    optional,
    sequence,
)
from lab.grammar.schema.values import as_json

MAX_KEY_CHARACTERS = 20_000
_ESCAPED = '"\\' + "".join(map(chr, range(0x20)))
_SHORT_ESCAPES = {'"': '"', "\\": "\\", "\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t"}
QUOTE = literal('"')


def spelled(text: str) -> str:
    """The GBNF literal for a text as it is written inside a JSON string."""
    return literal(as_json(text)[1:-1])


class Characters:
    """Writes the rules for the characters in one grammar's strings."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._other_keys: dict[tuple[str, ...], str] = {}
        self._key_characters = 0
        self.one_of = cache(self._one_of)

    def any_character(self) -> str:
        """The rule for one character, plain or escaped. An escaped surrogate must be one of a pair."""
        digit = self._writer.rule("hex", "[0-9a-fA-F]")
        pair = rf'[dD] [89abAB] {digit}{{2}} "\\u" [dD] [c-fC-F] {digit}{{2}}'
        code = self._writer.rule("code", f"[0-9a-cA-CefEF] {digit}{{3}} | [dD] [0-7] {digit}{{2}} | {pair}")
        return self._writer.rule("char", rf'[^"\\\x00-\x1F] | "\\" (["\\/bfnrt] | "u" {code})')

    def _one_of(self, ranges: Ranges) -> str:
        """GBNF for one of these characters. Each has one spelling, so equal strings have equal text."""
        plain = minus(ranges, ranges_of(_ESCAPED))
        escaped = [one for one in _ESCAPED if contains(ranges, ord(one))]
        if not escaped:
            return character_class(plain)
        options = [character_class(plain)] if plain else []
        if letters := [_SHORT_ESCAPES[one] for one in escaped if one in _SHORT_ESCAPES]:
            options.append(sequence(literal("\\"), character_class(ranges_of(letters))))
        if not plain:  # other control characters are offered only by a class that has nothing plain
            options += [spelled(one) for one in escaped if one not in _SHORT_ESCAPES]
        return self._writer.rule("letter", choice(*options))

    def none_of(self, names: Sequence[str]) -> str:
        """The rule for any text but these."""
        if (key := tuple(names)) not in self._other_keys:
            self._other_keys[key] = self._rules_avoiding(*self._trie(names))
        return self._other_keys[key]

    def _trie(self, names: Sequence[str]) -> tuple[list[dict[str, int]], set[int]]:
        """Each node's children by character, parents first; and the nodes at which a name ends."""
        nodes: list[dict[str, int]] = [{}]
        ends = set()
        for name in names:
            at = 0
            for character in name:
                if character not in nodes[at]:
                    nodes[at][character] = len(nodes)
                    nodes.append({})
                    self._key_characters += 1
                at = nodes[at][character]
                if self._key_characters > MAX_KEY_CHARACTERS:
                    raise TooLarge(f"Other keys must differ from over {MAX_KEY_CHARACTERS:,} characters.")
            ends.add(at)
        return nodes, ends

    def _rules_avoiding(self, nodes: list[dict[str, int]], ends: set[int]) -> str:
        """A rule for each node of the trie: leave it, go on to a child, or stop where no name ends."""
        anything = self._writer.repeat(self.one_of(EVERYTHING), 0, None)
        hints, rules = {0: "not-"}, dict[int, str]()
        for at, children in enumerate(nodes):
            hints |= {child: (hints[at] + one)[:40] for one, child in children.items()}
        for at, children in reversed(list(enumerate(nodes))):
            leaving = sequence(self.one_of(minus(EVERYTHING, ranges_of(children))), anything)
            body = choice(leaving, *(sequence(spelled(one), rules[child]) for one, child in children.items()))
            rules[at] = self._writer.rule(hints[at], body) if at in ends else self._optional(hints[at], body)
        return rules[0]

    def _optional(self, hint: str, body: str) -> str:
        return self._writer.rule(hint, optional(self._writer.rule_if_long(hint, body)))
