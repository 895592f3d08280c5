"""JSON values as JSON Schema sees them, where 1 equals 1.0 but not true."""

import json
from collections.abc import Hashable
from fractions import Fraction
from typing import Any

_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", type(None): "null"}


def type_of(value: Any) -> str:
    """The name of a value's type. A whole number is an "integer", even as 1.0."""
    if type(value) in _TYPES:
        return _TYPES[type(value)]
    return "number" if value % 1 else "integer"


def equality_key(value: Any) -> Hashable:
    """A key that only equal values share, so that long enums can be compared as sets.

    `jsonschema` compares values pair by pair, which takes quadratic time.
    """
    match kind := type_of(value):
        case "object":
            return kind, frozenset((name, equality_key(item)) for name, item in value.items())
        case "array":
            return kind, tuple(map(equality_key, value))
    # As text, since many integers can share a hash.
    return kind, str(int(value) if kind == "integer" else value)


def as_json(value: object) -> str:
    """JSON text, with non-ASCII characters as they are. A lone surrogate has no UTF-8, so it is escaped."""
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()


def as_decimal(number: int | float) -> Fraction:
    """The number as it was written: 0.1 is a tenth, though the float is not."""
    return Fraction(repr(number))


def is_multiple(number: int | float, of: int | float) -> bool:
    return as_decimal(number) % as_decimal(of) == 0
