"""Showing cheaply that a shape has no value. What this can't show to be empty may still be."""

from functools import cache

from lab.grammar.schema.shapes.constants import ConstantChecker
from lab.grammar.schema.shapes.expansion import Expander
from lab.grammar.schema.shapes.shape import Shape
from lab.grammar.schema.subschema import Subschema
from lab.grammar.schema.values import type_of

_DEPTH = 3


class Emptiness:
    def __init__(self, expander: Expander, constants: ConstantChecker) -> None:
        self._expander, self._constants = expander, constants
        self._has_no_value = cache(self._find_no_value)

    def possible_types(self, shape: Shape, depth: int = _DEPTH) -> set[str]:
        """The types of which it may have a value. An integer counts as a "number"."""
        if shape.enums:
            kinds = set(map(type_of, self._constants.valid_constants(shape, loosely=True)))
        else:
            kinds = {kind for kind in shape.types if not self._lacks(kind, shape, depth)}
        return {kind.replace("integer", "number") for kind in kinds}

    def _lacks(self, kind: str, shape: Shape, depth: int) -> bool:
        match kind:
            case "object":
                return _cross(*shape.size("Properties")) or self._lacks_objects(shape, depth)
            case "array":
                least, most = shape.size("Items")
                needed = range(min(least, shape.prefix_length + 1))
                return _cross(least, most) or any(
                    self._has_no_value(tuple(shape.of_item(index)), depth) for index in needed
                )
            case "string":
                return _cross(*shape.size("Length"))
            case "number" | "integer":
                return any(
                    low > high or (low == high and (low_excluded or high_excluded))
                    for low, low_excluded in shape.bounds("minimum")
                    for high, high_excluded in shape.bounds("maximum")
                )
        return False

    def _lacks_objects(self, shape: Shape, depth: int) -> bool:
        def is_forbidden(name: str) -> bool:
            return self._has_no_value(tuple(self._expander.of_property(shape, name, loosely=True)), depth)

        def is_false(name: str | None, present: bool) -> bool:
            return name is not None and (is_forbidden(name) if present else name in shape.required)

        for part in shape.parts[:1]:
            self._expander.spend(len(shape.parts) * (len(shape.required) + len(shape.clauses)) // 16, part)
        return any(map(is_forbidden, shape.required)) or any(
            all(is_false(*literal) for literal in clause) for clause in shape.clauses
        )

    def _find_no_value(self, parts: tuple[Subschema, ...], depth: int) -> bool:
        shapes = self._expander.shapes(parts, loosely=True)
        return not any(not depth or self.possible_types(shape, depth - 1) for shape in shapes)


def _cross(least: int, most: int | None) -> bool:
    return most is not None and least > most
