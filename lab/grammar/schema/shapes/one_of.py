"""Enforcing `oneOf`. A grammar can only offer alternatives, so no value may satisfy two of the branches."""

from collections.abc import Iterator
from itertools import combinations, product
from typing import TYPE_CHECKING

from lab.grammar.schema.keywords import ALL_TYPES
from lab.grammar.schema.shapes.shape import Shape
from lab.grammar.schema.subschema import Subschema
from lab.grammar.schema.values import type_of

if TYPE_CHECKING:
    from lab.grammar.schema.shapes.expansion import Expander

_InBranch = tuple[int, Shape]


class OneOfSeparator:
    """Keeps branches apart. Most differ in type, in their constants, or in the constants of one key."""

    def __init__(self, expander: "Expander") -> None:
        self._expander = expander
        self._property_shapes: dict[tuple[Shape, str], list[Shape]] = {}

    def separate(self, branches: list[list[Shape]], part: Subschema) -> list[list[Shape]]:
        """The branches, narrowed so that no two share a value."""
        self._expander.spend(sum(map(len, branches)) ** 2 // 2, part)
        overlaps = list(self._overlaps(branches, part))
        added = self._keys_to_require(overlaps, part)
        if added is None:
            added = _exclusions(overlaps, part)
        return [
            [shape & added.get((at, shape), Shape(())) for shape in branch]
            for at, branch in enumerate(branches)
        ]

    def _overlaps(
        self, branches: list[list[Shape]], part: Subschema
    ) -> Iterator[tuple[_InBranch, _InBranch]]:
        """The pairs that neither their types, their constants nor a required key tell apart."""
        for (at, ones), (other_at, others) in combinations(enumerate(branches), 2):
            for one, other in product(ones, others):
                ours, theirs = one.as_written, other.as_written
                if not self._are_disjoint(ours, theirs, part) and not self._differ_in_a_key(
                    ours, theirs, part
                ):
                    yield (at, one), (other_at, other)

    def _keys_to_require(
        self, overlaps: list[tuple[_InBranch, _InBranch]], part: Subschema
    ) -> dict[_InBranch, Shape] | None:
        """For each shape, the optional keys whose constants tell it from the others; None if none do."""
        added: dict[_InBranch, Shape] = {}
        for pair in overlaps:
            one, other = (shape.as_written for _, shape in pair)
            names = one.names if _shared_types(one, other) == {"object"} else []
            name = next(
                (name for name in names if self._differ_at(name, one, other, part, by_constant=True)), None
            )
            if name is None:
                return None
            requirement = part.derived(("oneOf", name), {"required": [name]}, part.keyword("oneOf"))
            for member in pair:
                added[member] = added.get(member, Shape(())) & Shape((requirement,))
        return added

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

    def _differ_in_a_key(self, one: Shape, other: Shape, part: Subschema) -> bool:
        if _shared_types(one, other) != {"object"}:
            return False
        self._expander.spend((len(one.names) + len(other.names)) // 10, part)
        required = (one & other).required
        return any(self._differ_at(name, one, other, part, by_constant=False) for name in required)

    def _differ_at(self, name: str, one: Shape, other: Shape, part: Subschema, *, by_constant: bool) -> bool:
        """Whether no value of this key suits both objects. With `by_constant`, both must list its values."""
        ours, theirs = self._shapes_of_property(one, name), self._shapes_of_property(other, name)
        self._expander.spend(len(ours) * len(theirs) // 2, part)
        if by_constant and not (ours and theirs and all(shape.enums for shape in ours + theirs)):
            return False
        return all(self._are_disjoint(*pair, part) for pair in product(ours, theirs))

    def _shapes_of_property(self, shape: Shape, name: str) -> list[Shape]:
        if (shape, name) not in self._property_shapes:
            parts = self._expander.of_property(shape, name, loosely=True)
            self._property_shapes[shape, name] = self._expander.shapes(parts, loosely=True)
        return self._property_shapes[shape, name]


def _exclusions(overlaps: list[tuple[_InBranch, _InBranch]], part: Subschema) -> dict[_InBranch, Shape]:
    """For each shape, the opposites of the branches that it overlaps."""
    opposites = [branch.opposite(part.keyword("oneOf")) for branch in part.children("oneOf")]
    excluded: dict[_InBranch, dict[Subschema, None]] = {}
    for one, other in overlaps:
        excluded.setdefault(one, {})[opposites[other[0]]] = None
        excluded.setdefault(other, {})[opposites[one[0]]] = None
    return {member: Shape((), tuple(others)) for member, others in excluded.items()}


def _shared_types(one: Shape, other: Shape) -> set[str]:
    return {kind for kind in ALL_TYPES if one.allows_type(kind) and other.allows_type(kind)}
