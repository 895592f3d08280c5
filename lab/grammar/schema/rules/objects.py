"""GBNF for the objects of a shape: its named keys in order, and any others that it allows."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from lab.grammar.gbnf.writer import EMPTY, Unenforceable, choice, literal, sequence
from lab.grammar.regexes.dfa import ANY_TEXT, Dfa
from lab.grammar.schema.keywords import Derived
from lab.grammar.schema.rules.characters import QUOTE
from lab.grammar.schema.rules.members import Member, Members
from lab.grammar.schema.rules.strings import Texts
from lab.grammar.schema.shapes.shape import ANY_VALUE, Shape
from lab.grammar.schema.subschema import Subschema
from lab.grammar.schema.values import as_json

if TYPE_CHECKING:
    from lab.grammar.schema.rules.values import Values

MAX_KINDS_OF_KEY = 64
"""How many sets of an object's patterns the other keys can match."""

_STRING = Subschema("a key", {"type": "string"})
_ABOUT_PRESENCE = ("dependentRequired", "dependencies", Derived.PRESENCE, "minProperties", "maxProperties")


class ObjectWriter:
    """For one shape. `name` is that of its rule."""

    def __init__(self, values: "Values", shape: Shape, name: str) -> None:
        self._values, self._shape, self._name = values, shape, name
        self._is_open = values.options.extra_keys or not shape.lists_its_keys
        self._names = self._named_keys()

    def expression(self) -> str | None:
        """None if the shape has no object."""
        values, shape = self._values, self._shape
        required, members = set(shape.required), []
        for key in self._names:
            is_allowed = not shape.key_rules or values.constants.satisfies(key, shape.key_rules)
            if is_allowed and (value := values.rule(values.expander.of_property(shape, key), key)):
                members.append(Member(key, values.marks.pair(literal(as_json(key)), value), key in required))
            elif key in required:
                return None
        other = self._other_pair()
        least, most = shape.size("Properties")
        if other and most is None and (values.options.extra_keys or shape.key_patterns):
            before = values.writer.repeat(sequence(other, values.marks.comma), 0, None)
            if members:
                before = values.writer.rule("others", before)
            members = [member._replace(text=sequence(before, member.text)) for member in members]
        if other and least > len(members) + 1:
            reason = "no grammar can keep undeclared keys from repeating"
            values.unenforced.add(shape.first("minProperties"), reason)
            least = 1
        layout = Members(members, other, values.writer, values.marks, self._name)
        with values.unenforced.trying(shape.first(*_ABOUT_PRESENCE)):
            return layout.braced("{}", least, most, shape.clauses)
        return layout.braced()

    def _named_keys(self) -> list[str]:
        """The keys that have a place of their own. An undeclared one is written only if it is needed."""
        shape = self._shape
        needed = {name for clause in shape.clauses for name, present in clause if present}
        names = shape.mentioned
        if not self._is_open and not shape.key_patterns:
            names = [*shape.names, *(name for name in names[len(shape.names) :] if name in needed)]
        if self._is_open and shape.key_rules and shape.size("Properties")[0] > 1:  # they must not repeat
            listed = self._values.listed([*shape.key_rules, _STRING]) or []
            names = list(dict.fromkeys([*names, *listed]))
        return names

    def _other_pair(self) -> str | None:
        """The rule for a key that is not named, and its value."""
        values, pairs = self._values, []
        kinds: list[tuple[Dfa, list[Subschema]]] = [(ANY_TEXT, [])]
        with values.unenforced.trying(self._shape.first("patternProperties")):
            kinds = [(keys, list(self._of_other_key(matched))) for keys, matched in self._kinds_of_key()]
        for keys, parts in kinds:
            value = values.rule(parts, f"{self._name}-extra")
            if value and (key := self._key(keys)):
                pairs.append(values.marks.pair(key, value))
        return values.writer.rule(f"{self._name}-pair", choice(*pairs)) if pairs else None

    def _kinds_of_key(self) -> list[tuple[Dfa, tuple[str, ...]]]:
        """The keys that match each set of the patterns. One on which validators disagree is in none."""
        automata, strings = self._values.automata, self._values.strings
        kinds: list[tuple[Dfa, tuple[str, ...]]] = [(ANY_TEXT, ())]
        for pattern in self._shape.key_patterns:
            surely, perhaps = strings.matching(pattern), strings.matching(pattern, wide=True)
            split = [(automata.both(keys, surely), (*matched, pattern)) for keys, matched in kinds]
            split += [(automata.without(keys, perhaps), matched) for keys, matched in kinds]
            kinds = [(keys, matched) for keys, matched in split if keys]
            if len(kinds) > MAX_KINDS_OF_KEY:
                raise Unenforceable(f"its patterns overlap in over {MAX_KINDS_OF_KEY} ways")
        return [(keys, matched) for keys, matched in kinds if matched or self._is_open]

    def _of_other_key(self, matched: tuple[str, ...]) -> Iterator[Subschema]:
        for part in self._shape.parts:
            own = [pattern for pattern in part.schema.get("patternProperties", ()) if pattern in matched]
            yield from (part.child("patternProperties", pattern) for pattern in own)
            if not own and "additionalProperties" in part.schema:
                yield part.child("additionalProperties")

    def _key(self, keys: Dfa) -> str | None:
        """GBNF for those of these keys that are allowed, and are not named."""
        values, shape, strings = self._values, self._shape, self._values.strings
        if keys == ANY_TEXT and not self._names:
            return (
                values.rule([*shape.key_rules, _STRING], f"{self._name}-key")
                if shape.key_rules
                else strings.of(ANY_VALUE)
            )
        if keys == ANY_TEXT and not shape.key_rules and not values.is_compact:
            return sequence(QUOTE, strings.characters.none_of(self._names), QUOTE)
        with values.unenforced.trying(
            shape.first("propertyNames", "patternProperties", "additionalProperties", "properties")
        ):
            keys = values.automata.without(keys, values.automata.words(self._names))
            options = [
                strings.written(texts._replace(automaton=values.automata.both(keys, texts.automaton)), "key")
                for texts in self._allowed_keys()
            ]
            return choice(*filter(None, options))
        return strings.of(ANY_VALUE) or EMPTY

    def _allowed_keys(self) -> Iterator[Texts]:
        values = self._values
        for shape in values.resolver.shapes([*self._shape.key_rules, _STRING]):
            if shape.enums:
                yield Texts(values.automata.words(values.constants.valid_constants(shape)))
            else:
                yield values.strings.texts(shape)
