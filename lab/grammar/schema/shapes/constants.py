"""Whether a known value, such as one of an `enum`, satisfies a shape.

`jsonschema` can't say. A pattern must mean here what it does in the grammar, and must be searched for with
a time limit, and a shape has keywords that the converter derived.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any

from lab.grammar.schema.formats import FORMATS
from lab.grammar.schema.keywords import Derived
from lab.grammar.schema.shapes.expansion import Expander
from lab.grammar.schema.shapes.shape import Shape
from lab.grammar.schema.subschema import Subschema
from lab.grammar.schema.values import equality_key, is_multiple, type_of


class ConstantChecker:
    """A value fits if it is surely valid or, `loosely`, if it may be."""

    def __init__(self, expander: Expander) -> None:
        self._expander = expander
        self._warn_of_format_once = cache(Subschema.warn_of_format)

    def valid_constants(self, shape: Shape, *, loosely: bool = False) -> list[Any]:
        return [
            value for value in self._expander.constants(shape).values() if self.fits(value, shape, loosely)
        ]

    def satisfies(self, value: Any, parts: Iterable[Subschema], loosely: bool = False) -> bool:
        return any(
            (not shape.enums or equality_key(value) in self._expander.constants(shape))
            and self.fits(value, shape, loosely)
            for shape in self._expander.shapes(parts, loosely=loosely)
        )

    def fits(self, value: Any, shape: Shape, loosely: bool = False) -> bool:
        """Whether a value satisfies every keyword of a shape but `enum` and `const`."""
        for part in (shape.parts + shape.pending)[:1]:
            self._expander.spend(1 + len(shape.parts) // 4, part)
        if not shape.allows_type(type_of(value)) or equality_key(value) in shape.excluded:
            return False
        match value:
            case None | bool():
                fits_its_type = True
            case str():
                fits_its_type = self._string_fits(value, shape, loosely)
            case list():
                fits_its_type = self._array_fits(value, shape, loosely)
            case dict():
                fits_its_type = self._object_fits(value, shape, loosely)
            case _:
                fits_its_type = _number_fits(value, shape)
        return fits_its_type and all(self._holds(value, pending, loosely) for pending in shape.pending)

    def _holds(self, value: Any, pending: Subschema, loosely: bool) -> bool:
        if pending.negated:
            return not self.satisfies(value, [pending.opposite(None)], not loosely)
        return self.satisfies(value, [pending], loosely)

    def _string_fits(self, text: str, shape: Shape, loosely: bool) -> bool:
        def finds(pattern: str, part: Subschema, keyword: str, wide: bool) -> bool | None:
            return self._expander.finds(pattern, text, part.keyword(keyword), wide=wide)

        def has_format(part: Subschema) -> bool:
            if known := FORMATS.get(part.schema["format"]):
                return (
                    finds(known.outline if loosely else known.patterns[0], part, "format", loosely)
                    is not False
                )
            self._warn_of_format_once(part)
            return True

        return (
            _is_within(len(text), *shape.size("Length"))
            and all(
                finds(part.schema["pattern"], part, "pattern", loosely) is not False
                for part in shape.having("pattern")
            )
            and all(map(has_format, shape.having("format")))
            and not any(
                finds(part.schema[Derived.NOT_PATTERN], part, "pattern", not loosely)
                for part in shape.having(Derived.NOT_PATTERN)
            )
        )

    def _array_fits(self, items: list[Any], shape: Shape, loosely: bool) -> bool:
        if not _is_within(len(items), *shape.size("Items")):
            return False
        if any(shape.values("uniqueItems")) and len(set(map(equality_key, items))) < len(items):
            return False
        for wanted, least, most, start, _ in shape.contains:
            if sum(self.satisfies(item, [wanted], loosely) for item in items[start:]) < least:
                return False
            if (
                most is not None
                and sum(self.satisfies(item, [wanted], not loosely) for item in items[start:]) > most
            ):
                return False
        return all(self.satisfies(item, shape.of_item(at), loosely) for at, item in enumerate(items))

    def _object_fits(self, members: dict[str, Any], shape: Shape, loosely: bool) -> bool:
        def is_present(name: str | None) -> bool:
            return name in members if name is not None else not members.keys() <= set(shape.mentioned)

        return (
            _is_within(len(members), *shape.size("Properties"))
            and all(name in members for name in shape.required)
            and all(any(is_present(name) == present for name, present in clause) for clause in shape.clauses)
            and all(
                self.satisfies(name, shape.key_rules, loosely)
                and self.satisfies(item, self._expander.of_property(shape, name, loosely=loosely), loosely)
                for name, item in members.items()
            )
        )


def _number_fits(number: int | float, shape: Shape) -> bool:
    return (
        all(number > low if excluded else number >= low for low, excluded in shape.bounds("minimum"))
        and all(number < high if excluded else number <= high for high, excluded in shape.bounds("maximum"))
        and all(is_multiple(number, step) for step in shape.values("multipleOf"))
        and not any(is_multiple(number, step) for step in shape.values(Derived.NOT_MULTIPLE_OF))
    )


def _is_within(count: int, least: int, most: int | None) -> bool:
    return least <= count and (most is None or count <= most)
