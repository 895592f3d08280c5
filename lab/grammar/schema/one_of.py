"""Enforcing `oneOf`. A grammar can only offer alternatives, so no value may satisfy two of the branches."""

from itertools import combinations, product
from typing import TYPE_CHECKING

from lab.grammar.schema.keywords import ALL_TYPES
from lab.grammar.schema.shapes import Shape
from lab.grammar.schema.subschema import Subschema
from lab.grammar.schema.values import type_of

if TYPE_CHECKING:
    from lab.grammar.schema.expansion import Expander


class OneOfSeparator:
    """Shows that branches are disjoint: by type, by constant, or by a key that discriminates objects."""

    def __init__(self, expander: "Expander") -> None:
        self._expander = expander
        self._property_shapes: dict[tuple[Shape, str], list[Shape]] = {}
        self._comparing = False

    def separate(self, branches: list[list[Shape]], part: Subschema) -> list[list[Shape]]:
        """The branches, with their discriminating keys made required. It refuses any that may overlap."""
        # During a comparison, an inner oneOf counts as an anyOf. That only adds values, so it is safe, and
        # it lets a branch refer to the oneOf that it is in.
        if self._comparing:
            return branches
        self._expander.spend(sum(map(len, branches)) ** 2 // 2, part)
        added: dict[Shape, dict[Subschema, None]] = {shape: {} for branch in branches for shape in branch}
        self._comparing = True
        for ones, others in combinations(branches, 2):
            for one, other in product(ones, others):
                if self._are_disjoint(one, other, part):
                    continue
                name = self._key_to_require(one, other, part)
                if name is not None:
                    requirement = Subschema(f"{part.path}/oneOf/{name}", {"required": [name]}, added=True)
                    added[one][requirement] = added[other][requirement] = None
        self._comparing = False
        return [[Shape((*shape.parts, *added[shape])) for shape in branch] for branch in branches]

    def _are_disjoint(self, one: Shape, other: Shape, part: Subschema) -> bool:
        """Whether their types and constants alone show that no value satisfies both."""
        shared = _shared_types(one, other)
        if not shared:
            return True
        enums = sorted((self._expander.constants(shape) for shape in (one, other) if shape.enums), key=len)
        if not enums:
            return False
        smaller, larger = enums[0], enums[-1]  # the same, if only one of the shapes has an enum
        self._expander.spend(len(smaller) // 10, part)
        return not any(key in larger and type_of(value) in shared for key, value in smaller.items())

    def _key_to_require(self, one: Shape, other: Shape, part: Subschema) -> str | None:
        """The optional key that tells two objects apart; None if a required one already does."""
        if _shared_types(one, other) == {"object"}:
            self._expander.spend((len(one.names) + len(other.names)) // 10, part)
            as_written = Shape(tuple(own for own in one.parts + other.parts if not own.added))
            for name in as_written.required:
                if self._differ_at(name, one, other, part, by_constant=False):
                    return None
            for name in one.names:
                if self._differ_at(name, one, other, part, by_constant=True):
                    return name
        raise part.refusal("oneOf", "its branches may overlap. Use anyOf, or tell them apart with a const")

    def _differ_at(self, name: str, one: Shape, other: Shape, part: Subschema, *, by_constant: bool) -> bool:
        """Whether no value of this key suits both objects. With `by_constant`, both must list its values."""
        ours, theirs = self._shapes_of_property(one, name), self._shapes_of_property(other, name)
        self._expander.spend(len(ours) * len(theirs) // 2, part)
        if by_constant and not (ours and theirs and all(shape.enums for shape in ours + theirs)):
            return False
        return all(self._are_disjoint(*pair, part) for pair in product(ours, theirs))

    def _shapes_of_property(self, shape: Shape, name: str) -> list[Shape]:
        if (shape, name) not in self._property_shapes:
            self._property_shapes[shape, name] = self._expander.shapes(list(shape.of_property(name)))
        return self._property_shapes[shape, name]


def _shared_types(one: Shape, other: Shape) -> set[str]:
    return {kind for kind in ALL_TYPES if one.allows_type(kind) and other.allows_type(kind)}
