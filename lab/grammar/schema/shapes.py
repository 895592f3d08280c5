"""A shape: subschemas that must all hold, read together as one schema with no alternatives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from lab.grammar.schema.keywords import ALL_TYPES, HARMLESS, REFUSED
from lab.grammar.schema.numbers import Bound
from lab.grammar.schema.subschema import Subschema


@dataclass(frozen=True)
class Shape:
    """The `$ref`, `allOf`, `anyOf` and `oneOf` of its parts are already expanded, and so are ignored."""

    parts: tuple[Subschema, ...]

    def having(self, keyword: str) -> list[Subschema]:
        return [part for part in self.parts if keyword in part.schema]

    def values(self, keyword: str) -> list[Any]:
        return [part.schema[keyword] for part in self.having(keyword)]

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

    def size(self, of: Literal["Items", "Length"]) -> tuple[int, int | None]:
        """The least and the most items of an array, or characters of a string."""
        least = max(self.values(f"min{of}"), default=0)
        most = min(self.values(f"max{of}"), default=None)
        return int(least), None if most is None else int(most)

    def bounds(self, end: Literal["minimum", "maximum"]) -> list[Bound]:
        """Every bound on a number at that end, inclusive or exclusive."""
        inclusive = [(value, False) for value in self.values(end)]
        exclusive = [(value, True) for value in self.values(f"exclusive{end.title()}")]
        return inclusive + exclusive

    @cached_property
    def required(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.values("required") for name in names))

    @cached_property
    def names(self) -> list[str]:
        """The keys of an object that are declared or required, in order."""
        declared = (name for names in self.values("properties") for name in names)
        return list(dict.fromkeys([*declared, *self.required]))

    def of_property(self, name: str | None) -> Iterator[Subschema]:
        """The subschemas for the value of a key. None stands for any key that is not declared."""
        for part in self.parts:
            if name is not None and name in part.schema.get("properties", ()):
                yield part.child("properties", name)
            elif "additionalProperties" in part.schema:
                yield part.child("additionalProperties")

    def of_item(self, index: int) -> Iterator[Subschema]:
        """The subschemas for an item of an array."""
        for part in self.parts:
            if index < len(part.schema.get("prefixItems", ())):
                yield part.child("prefixItems", index)
            elif "items" in part.schema:
                yield part.child("items")

    def check_enforceable(self) -> None:
        """Refuse a keyword that the grammar can't enforce, unless it constrains nothing here."""
        kinds = [kind.replace("integer", "number") for kind in self.types]
        for part in self.parts:
            for keyword, constrained_type in REFUSED.items():
                if keyword in part.schema and constrained_type in (None, *kinds):
                    harmless = keyword in HARMLESS and part.schema[keyword] == HARMLESS[keyword]
                    if not harmless:
                        raise part.refusal(keyword)


ANY_VALUE = Shape(())


def _is_among(kind: str, kinds: Sequence[str]) -> bool:
    return kind in kinds or (kind == "integer" and "number" in kinds)
