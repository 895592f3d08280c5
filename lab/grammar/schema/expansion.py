"""Expanding `$ref`, `allOf`, `anyOf` and `oneOf`, so that a schema becomes a list of alternative shapes."""

from collections.abc import Hashable, Sequence
from functools import cache
from typing import Any

from lab.grammar.schema.keywords import ENFORCED, REFUSED
from lab.grammar.schema.one_of import OneOfSeparator
from lab.grammar.schema.references import References
from lab.grammar.schema.shapes import ANY_VALUE, Shape
from lab.grammar.schema.subschema import Subschema
from lab.grammar.schema.values import equality_key

MAX_WORK = 100_000
_NOT_EXPANDED = [key for key in (*ENFORCED, *REFUSED) if key not in ("$ref", "allOf", "anyOf", "oneOf")]


class Expander:
    """Expands the subschemas of one conversion. Alternatives multiply, so they share a limit of work."""

    def __init__(self) -> None:
        self._work = 0
        self._checked: set[Subschema] = set()
        self._constants: dict[Shape, dict[Hashable, Any]] = {}
        self._references_in = cache(References)
        self._one_of = OneOfSeparator(self)

    def spend(self, units: int, part: Subschema) -> None:
        """Count work towards the limit. If it is passed, the error names `part`."""
        self._work += units
        if self._work > MAX_WORK:
            raise part.refusal(
                "anyOf, oneOf, allOf or enum",
                f"together they make over {MAX_WORK:,} combinations. Use fewer alternatives",
            )

    def shapes(self, parts: Sequence[Subschema], enclosing: tuple[Subschema, ...] = ()) -> list[Shape]:
        """The alternative ways to satisfy all these subschemas. `enclosing` are being expanded already."""
        found = [ANY_VALUE]
        for part in parts:
            found = self._intersect(found, self._expand(part, enclosing), part)
        return found

    def constants(self, shape: Shape) -> dict[Hashable, Any]:
        """The values that are in all of a shape's enums, by `equality_key`. It must have an enum."""
        if shape not in self._constants:
            self.spend(len(repr(shape.enums)) // 20, shape.parts[0])
            found = {equality_key(value): value for value in shape.enums[0]}
            for values in shape.enums[1:]:
                others = set(map(equality_key, values))
                found = {key: value for key, value in found.items() if key in others}
            self._constants[shape] = found
        return self._constants[shape]

    def _intersect(self, ones: list[Shape], others: list[Shape], part: Subschema) -> list[Shape]:
        """Each of `ones` joined to each of `others`, without the pairs that share no type."""
        if ones:
            self.spend(len(ones) * len(others) * (1 + len(ones[0].parts) // 4), part)
        joined = (Shape(tuple(dict.fromkeys(one.parts + other.parts))) for one in ones for other in others)
        return [shape for shape in dict.fromkeys(joined) if shape.types]

    def _expand(self, part: Subschema, enclosing: tuple[Subschema, ...]) -> list[Shape]:
        self.spend(len(part.path) // 1000, part)  # each subschema under a long key holds a copy of it
        schema = part.schema
        if isinstance(schema, bool):
            return [ANY_VALUE] if schema else []
        if part in enclosing:
            raise enclosing[-1].refusal("$ref", "it leads back to itself before any value")
        if part not in self._checked:
            self._checked.add(part)
            part.check_keywords()
        enclosing = (*enclosing, part)

        all_of = [part.child("allOf", at) for at in range(len(schema.get("allOf", ())))]
        if "$ref" in schema:
            all_of.append(self._references_in(part.root or part).target(part))
        own = Shape((part,)) if any(keyword in schema for keyword in _NOT_EXPANDED) else ANY_VALUE
        found = self._intersect([own], self.shapes(all_of, enclosing), part)

        for keyword in ("anyOf", "oneOf"):
            if keyword in schema:
                branches = [
                    self._intersect(found, self._expand(part.child(keyword, at), enclosing), part)
                    for at in range(len(schema[keyword]))
                ]
                if keyword == "oneOf":
                    branches = self._one_of.separate(branches, part)
                found = [shape for branch in branches for shape in branch]
        return found
