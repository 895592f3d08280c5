"""The ways in which a value can fail a subschema, each as a schema that the value then satisfies.

Every way that is listed surely fails it. A few can't be written as a grammar, such as having two equal
items, and are left out.
"""

from collections.abc import Callable, Iterator
from itertools import combinations
from typing import Any

from lab.grammar.schema.formats import FORMATS
from lab.grammar.schema.keywords import Derived
from lab.grammar.schema.shapes.conditionals import conditionals
from lab.grammar.schema.shapes.expansion import Expander
from lab.grammar.schema.shapes.shape import Shape, item_keywords
from lab.grammar.schema.subschema import Subschema
from lab.grammar.schema.values import as_json

_Way = dict[Any, Any]


class Failures:
    """For the values of one shape, and one negated subschema that allows their type.

    With `sparing`, keys that the shape doesn't name are left out of its objects where that is enough.
    `has_value` says whether any value satisfies some subschemas.
    """

    def __init__(
        self,
        shape: Shape,
        negated: Subschema,
        expander: Expander,
        has_value: Callable[[tuple[Subschema, ...]], bool],
        *,
        writes_other_keys: bool,
        sparing: bool,
    ) -> None:
        self._shape, self._expander, self._has_value = shape, expander, has_value
        self._writes_other_keys, self._sparing = writes_other_keys, sparing
        self._part, self._cause = negated.opposite(negated.cause), negated.cause
        self._own = Shape((self._part,))
        self.are_all = True
        """Whether `ways` has listed every way."""

    def ways(self) -> Iterator[Subschema]:
        if isinstance(self._part.schema, bool):
            return
        yield from self._in_subschemas()
        typed = {
            "object": self._objects,
            "array": self._arrays,
            "string": self._strings,
            "number": self._numbers,
        }
        yield from map(self._derived, self._in_type_or_constant())
        for kind, find_ways in typed.items():
            narrowest = kind.replace("number", "integer")
            if self._shape.allows_type(narrowest) and self._own.allows_type(narrowest):
                for way in find_ways():
                    yield self._derived({"type": kind, **way})

    def _derived(self, way: _Way) -> Subschema:
        return self._part.derived(("not", _label(way)), way, self._cause)

    def _opposite(self, part: Subschema) -> Subschema:
        return part.opposite(self._cause)

    def _in_subschemas(self) -> Iterator[Subschema]:
        part = self._part
        for inner in (*part.children("allOf"), *self._expander.referred_to(part), *conditionals(part)):
            yield self._opposite(inner)
        if "not" in part.schema:
            yield part.child("not")
        for keyword in ("anyOf", "oneOf"):
            if keyword in part.schema:
                yield self._derived({"allOf": list(map(self._opposite, part.children(keyword)))})
        for pair in combinations(part.children("oneOf"), 2):
            yield self._derived({"allOf": list(pair)})

    def _in_type_or_constant(self) -> Iterator[_Way]:
        if others := [
            kind for kind in self._shape.types if not self._own.allows_type(kind.replace("number", "integer"))
        ]:
            yield {"type": others}
        if "integer" in self._own.types and "number" in self._shape.types:
            yield {"type": "number", Derived.NOT_MULTIPLE_OF: 1}
        for values in self._own.enums:
            containers = [value for value in values if isinstance(value, dict | list)]
            yield {
                Derived.NOT_IN: [value for value in values if not isinstance(value, dict | list)],
                "allOf": [self._opposite(self._derived(_only(value))) for value in containers],
            }

    def _numbers(self) -> Iterator[_Way]:
        for low, excluded in self._own.bounds("minimum"):
            yield {"maximum" if excluded else "exclusiveMaximum": low}
        for high, excluded in self._own.bounds("maximum"):
            yield {"minimum" if excluded else "exclusiveMinimum": high}
        for step in self._own.values("multipleOf"):
            yield {Derived.NOT_MULTIPLE_OF: step}

    def _strings(self) -> Iterator[_Way]:
        yield from _other_sizes("Length", *self._own.size("Length"))
        for pattern in self._own.values("pattern"):
            yield {Derived.NOT_PATTERN: pattern}
        for name in self._own.values("format"):
            if name in FORMATS:
                self.are_all = False
                yield {Derived.NOT_PATTERN: FORMATS[name].outline}

    def _arrays(self) -> Iterator[_Way]:
        part, prefix_length = self._part, self._own.prefix_length
        yield from _other_sizes("Items", *self._own.size("Items"))
        for index in range(prefix_length + 1):
            for item in self._own.of_item(index):
                is_one_kind = index < prefix_length or self._shape.prefix_length <= index
                if is_one_kind and not self._has_value((*self._shape.of_item(index), self._opposite(item))):
                    continue
                if index < prefix_length:
                    yield {"minItems": index + 1, "prefixItems": [*[True] * index, self._opposite(item)]}
                elif part.schema[item_keywords(part)[1]] is False:
                    yield {"minItems": index + 1}
                else:
                    yield {
                        "minItems": index + 1,
                        "contains": self._opposite(item),
                        Derived.CONTAINS_FROM: index,
                    }
        for wanted, least, most, _, _ in self._own.contains:
            if least:
                yield {"contains": wanted, "minContains": 0, "maxContains": least - 1}
            if most is not None:
                yield {"contains": wanted, "minContains": most + 1}
        if any(self._own.values("uniqueItems")) or self._own.having("unevaluatedItems"):
            self.are_all = False

    def _objects(self) -> Iterator[_Way]:
        shape, own = self._shape, self._own
        missing = [name for name in own.required if name not in shape.required]
        if self._sparing and (unwritten := [name for name in missing if name not in shape.mentioned]):
            yield {"properties": {unwritten[0]: False}}
            return
        # The ways that are only about which keys are there make one clause, and so one shape.
        clause: list[tuple[str | None, bool]] = [(name, False) for name in missing]
        ways = list(_other_sizes("Properties", *own.size("Properties")))
        ways += [
            {"required": [name], "properties": {needed: False}} for (name, _), (needed, _) in own.clauses
        ]
        for name in shape.mentioned:
            if self._is_forbidden(name):
                clause.append((name, True))
            else:
                ways += self._with_wrong_value(name)
        unnamed = [name for name in own.names if name not in shape.mentioned]
        if self._writes_other_keys and own.values("additionalProperties") == [False] and not own.key_patterns:
            clause.append((None, True))
        elif self._writes_other_keys:
            ways += self._with_wrong_other_values()
        # A key of another branch with a value of the wrong kind is valid, but is not what anyone means.
        is_last_resort = not clause and not ways and self._cause and self._cause.name != "oneOf"
        if is_last_resort or not self._sparing:
            ways += [way for name in unnamed for way in self._with_wrong_value(name)]
        if (
            unnamed
            or own.key_patterns
            or own.key_rules
            or own.having("unevaluatedProperties")
            or not self._writes_other_keys
        ):
            self.are_all = False
        if clause:
            yield {
                Derived.PRESENCE: tuple(clause),
                Derived.MENTIONED: unnamed if (None, True) in clause else [],
            }
        yield from ways

    def _is_forbidden(self, name: str) -> bool:
        values = self._expander.of_property(self._own, name, loosely=True)
        return any(value.schema is value.negated for value in values)

    def _with_wrong_value(self, name: str) -> Iterator[_Way]:
        allowed = tuple(self._expander.of_property(self._shape, name))
        for value in self._expander.of_property(self._own, name, loosely=True):
            if self._has_value((*allowed, self._opposite(value))):
                yield {"required": [name], "properties": {name: self._opposite(value)}}
        for rule in self._own.key_rules:
            if self._has_value((self._derived({"const": name}), self._opposite(rule))):
                yield {"required": [name]}

    def _with_wrong_other_values(self) -> Iterator[_Way]:
        """There is another key, and every such key has a value that fails."""
        for part in self._own.having("additionalProperties"):
            wrong = self._opposite(part.child("additionalProperties"))
            if self._has_value((wrong,)):
                self.are_all = False
                yield {
                    "properties": dict.fromkeys(self._shape.mentioned, True),
                    "patternProperties": dict.fromkeys(self._own.key_patterns, False),
                    "additionalProperties": wrong,
                    Derived.PRESENCE: ((None, True),),
                    Derived.MENTIONED: self._own.names,
                }


def _other_sizes(of: str, least: int, most: int | None) -> Iterator[_Way]:
    if least:
        yield {f"max{of}": least - 1}
    if most is not None:
        yield {f"min{of}": most + 1}


def _only(value: dict[str, Any] | list[Any]) -> _Way:
    """A schema that allows just this object or array, and is simpler to negate than `const`."""
    if isinstance(value, list):
        items = [{"const": item} for item in value]
        return {"type": "array", "prefixItems": items, "minItems": len(value), "maxItems": len(value)}
    members = {name: {"const": item} for name, item in value.items()}
    return {"type": "object", "properties": members, "required": list(value), "additionalProperties": False}


def _label(way: Any) -> Any:
    """A hashable value that only equal ways share."""
    match way:
        case Subschema():
            return way
        case dict():
            return "dict", *((key, _label(value)) for key, value in way.items())
        case list() | tuple():
            return "list", *map(_label, way)
    return as_json(way)
