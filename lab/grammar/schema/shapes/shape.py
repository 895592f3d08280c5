"""A shape: subschemas that must all hold, read together as one schema with no alternatives."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from lab.grammar.schema.keywords import ALL_TYPES, Derived
from lab.grammar.schema.subschema import Keyword, Subschema
from lab.grammar.schema.values import equality_key

Bound = tuple[int | float, bool]
"""A number, and whether it is excluded."""

Clause = tuple[tuple[str | None, bool], ...]
"""Keys, each with whether it is present. At least one must be so. None stands for any other key."""


class Contains(NamedTuple):
    """How many items of an array, from some index on, must satisfy a subschema."""

    wanted: Subschema
    least: int
    most: int | None
    start: int
    keyword: Keyword


@dataclass(frozen=True)
class Shape:
    """The `$ref`, `allOf`, `anyOf` and `oneOf` of its parts are already expanded, and so are ignored."""

    parts: tuple[Subschema, ...]
    pending: tuple[Subschema, ...] = ()
    """Negations and conditionals that must hold too. They are cheapest to work out when all else is known."""

    def __and__(self, other: "Shape") -> "Shape":
        return Shape(
            tuple(dict.fromkeys(self.parts + other.parts)), tuple(dict.fromkeys(self.pending + other.pending))
        )

    @cached_property
    def as_written(self) -> "Shape":
        """Only the parts that the user wrote. It allows at least what this shape does."""
        return Shape(tuple(part for part in self.parts if not part.derivation))

    def having(self, keyword: str | Derived) -> list[Subschema]:
        return [part for part in self.parts if keyword in part.schema]

    def values(self, keyword: str | Derived) -> list[Any]:
        return [part.schema[keyword] for part in self.having(keyword)]

    def first(self, *keywords: str | Derived) -> Keyword:
        """The first of these keywords that it has, for a message."""
        found = (part.keyword(str(keyword)) for keyword in keywords for part in self.having(keyword))
        return next(found, Keyword(str(keywords[0]), self.parts[0].path if self.parts else "#"))

    @cached_property
    def types(self) -> list[str]:
        """The types that every part allows. "integer" is left out if "number" is there."""
        kinds = list(ALL_TYPES)
        for given in self.values("type"):
            allowed = [given] if isinstance(given, str) else given
            kinds = [kind for kind in kinds if _is_among(kind, allowed)]
        return [kind for kind in kinds if kind != "integer" or "number" not in kinds]

    def allows_type(self, kind: str) -> bool:
        return _is_among(kind, self.types)

    @cached_property
    def enums(self) -> list[list[Any]]:
        """The lists that a value must be in: each `enum`, and each `const` as a list of one."""
        return self.values("enum") + [[value] for value in self.values("const")]

    @cached_property
    def excluded(self) -> dict[Hashable, Any]:
        """The scalars that a value must not be, by `equality_key`."""
        return {equality_key(value): value for values in self.values(Derived.NOT_IN) for value in values}

    def size(self, of: Literal["Items", "Length", "Properties"]) -> tuple[int, int | None]:
        """The least and the most items of an array, characters of a string or keys of an object."""
        least = max(self.values(f"min{of}"), default=0)
        most = min(self.values(f"max{of}"), default=None)
        return int(least), None if most is None else int(most)

    def bounds(self, end: Literal["minimum", "maximum"]) -> list[Bound]:
        """Every bound on a number at that end. In draft 4, the exclusive keyword is true or false."""
        exclusive = f"exclusive{end.title()}"
        found = [(part.schema[end], part.schema.get(exclusive) is True) for part in self.having(end)]
        return found + [(value, True) for value in self.values(exclusive) if not isinstance(value, bool)]

    @cached_property
    def required(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.values("required") for name in names))

    @cached_property
    def names(self) -> list[str]:
        """The keys of an object that are declared or required, in order."""
        declared = (name for names in self.as_written.values("properties") for name in names)
        derived = (name for names in self.values("properties") for name in names)
        return list(dict.fromkeys([*declared, *self.required, *derived]))

    @cached_property
    def mentioned(self) -> list[str]:
        """Its `names`, and then the keys of which a clause speaks. Any key but these is an other key."""
        in_clauses = [name for clause in self.clauses for name, _ in clause if name is not None]
        listed = [name for names in self.values(Derived.MENTIONED) for name in names]
        return list(dict.fromkeys([*self.names, *in_clauses, *listed]))

    @cached_property
    def key_patterns(self) -> list[str]:
        return list(dict.fromkeys(key for patterns in self.values("patternProperties") for key in patterns))

    @cached_property
    def lists_its_keys(self) -> bool:
        """Whether it declares keys and says nothing of others. By default no others are then written."""
        declares = self.as_written.having("properties") or self.as_written.key_patterns
        return bool(declares) and not self.having("additionalProperties")

    @cached_property
    def key_rules(self) -> list[Subschema]:
        """The subschemas that every key must satisfy."""
        found = (part.child("propertyNames") for part in self.having("propertyNames"))
        return [rule for rule in found if rule.negated or rule.schema is not True]

    @cached_property
    def clauses(self) -> list[Clause]:
        """What must be true of which keys an object has, besides `required`."""
        found: list[Clause] = self.values(Derived.PRESENCE)
        for dependencies in self.values("dependentRequired") + self.values("dependencies"):
            for name, needed in dependencies.items():
                if isinstance(needed, list):
                    found += [((name, False), (other, True)) for other in needed if other != name]
        return found

    @cached_property
    def prefix_length(self) -> int:
        """How many items of an array have subschemas of their own."""
        return max((len(part.schema.get(item_keywords(part)[0], ())) for part in self.parts), default=0)

    def of_item(self, index: int) -> Iterator[Subschema]:
        """The subschemas for an item of an array."""
        for part in self.parts:
            prefix, rest = item_keywords(part)
            if index < len(part.schema.get(prefix, ())):
                yield part.child(prefix, index)
            elif rest in part.schema:
                yield part.child(rest)

    @cached_property
    def contains(self) -> list[Contains]:
        return [
            Contains(
                part.child("contains"),
                int(part.schema.get("minContains", 1)),
                int(part.schema["maxContains"]) if "maxContains" in part.schema else None,
                part.schema.get(Derived.CONTAINS_FROM, 0),
                part.keyword("contains"),
            )
            for part in self.having("contains")
        ]


ANY_VALUE = Shape(())


def item_keywords(part: Subschema) -> tuple[str, str]:
    """The keywords for an array's first items and for the rest. Older drafts have other names for them."""
    if isinstance(part.schema.get("items"), list):
        if "prefixItems" in part.schema:
            raise part.refusal("items", "beside prefixItems it must be one schema, not a list")
        return "items", "additionalItems"
    return "prefixItems", "items"


def _is_among(kind: str, kinds: Sequence[str]) -> bool:
    return kind in kinds or (kind == "integer" and "number" in kinds)
