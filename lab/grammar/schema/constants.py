"""Which values of an `enum` or `const` satisfy the other keywords of their schema."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from lab.grammar.gbnf.writer import Unenforceable
from lab.grammar.regexes.search import PatternSearch
from lab.grammar.schema.expansion import Expander
from lab.grammar.schema.keywords import FORMATS
from lab.grammar.schema.shapes import Shape
from lab.grammar.schema.subschema import Subschema
from lab.grammar.schema.values import equality_key, type_of

_CHECKED_BY_JSONSCHEMA = (
    *("required", "minItems", "maxItems", "minLength", "maxLength"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
)


class ConstantChecker:
    """Validates constants against a shape.

    `jsonschema` checks a value's bounds, size and required keys. It is not given patterns, which it
    searches for with no time limit, or subschemas, which must be expanded as they are for the grammar.
    """

    def __init__(self, expander: Expander) -> None:
        self._expander = expander
        self._search = PatternSearch()
        self._validator = cache(_validator)
        self._warn_of_format_once = cache(Subschema.warn_of_format)

    def valid_constants(self, shape: Shape) -> list[Any]:
        return [value for value in self._expander.constants(shape).values() if self._fits(value, shape)]

    def _fits(self, value: Any, shape: Shape) -> bool:
        """Whether a value satisfies every keyword of a shape but `enum` and `const`."""
        if shape.parts:
            self._expander.spend(1 + len(shape.parts) // 4, shape.parts[0])
        if not shape.allows_type(type_of(value)):
            return False
        if not all(self._validator(part)(value) for part in shape.parts):
            return False
        match value:
            case str():
                return all(
                    self._matches(value, part, keyword)
                    for keyword in ("pattern", "format")
                    for part in shape.having(keyword)
                )
            case list():
                return all(self._satisfies(item, shape.of_item(at)) for at, item in enumerate(value))
            case dict():
                return all(self._satisfies(item, shape.of_property(name)) for name, item in value.items())
        return True

    def _satisfies(self, value: Any, parts: Iterable[Subschema]) -> bool:
        """Whether an item or a property of a constant satisfies all these subschemas."""
        for shape in self._expander.shapes(list(parts)):
            shape.check_enforceable()
            is_listed = not shape.enums or equality_key(value) in self._expander.constants(shape)
            if is_listed and self._fits(value, shape):
                return True
        return False

    def _matches(self, text: str, part: Subschema, keyword: str) -> bool:
        """Whether a text satisfies the `pattern` or the `format` of a subschema."""
        pattern = part.schema["pattern"] if keyword == "pattern" else FORMATS.get(part.schema["format"])
        if pattern is None:
            self._warn_of_format_once(part)
            return True
        try:
            return self._search.finds(pattern, text)
        except Unenforceable as error:
            raise part.refusal(keyword, str(error)) from None


def _validator(part: Subschema) -> Callable[[Any], bool]:
    """`jsonschema` is given no `$ref`, so it has nothing to fetch."""
    keywords = {key: part.schema[key] for key in _CHECKED_BY_JSONSCHEMA if key in part.schema}
    if not keywords:
        return lambda _: True
    # With the format checkers that JupyterLab installs, this import takes seconds. Most enums need none.
    from jsonschema import Draft202012Validator

    validator = Draft202012Validator(keywords)
    return lambda value: bool(validator.is_valid(value))
