"""JSON Schema's keywords: which are enforced, which are refused, and which only annotate."""

from typing import Any

ALL_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_SCHEMA, _NUMBER = (dict, bool), (int, float)

ENFORCED: dict[str, tuple[type, ...] | None] = {
    "type": (str, list),
    "enum": (list,),
    "const": None,
    "$ref": (str,),
    "allOf": (list,),
    "anyOf": (list,),
    "oneOf": (list,),
    "required": (list,),
    "prefixItems": (list,),
    "properties": (dict,),
    "additionalProperties": _SCHEMA,
    "items": _SCHEMA,
    "pattern": (str,),
    "minItems": _NUMBER,
    "maxItems": _NUMBER,
    "minLength": _NUMBER,
    "maxLength": _NUMBER,
    "minimum": _NUMBER,
    "maximum": _NUMBER,
    "exclusiveMinimum": _NUMBER,
    "exclusiveMaximum": _NUMBER,
    "format": (str,),
}
"""The keywords that the grammar enforces, each with the Python types that its value may have."""

REFUSED: dict[str, str | None] = {
    "not": None,
    "if": None,
    "$dynamicRef": None,
    "$recursiveRef": None,
    "uniqueItems": "array",
    "contains": "array",
    "unevaluatedItems": "array",
    "patternProperties": "object",
    "propertyNames": "object",
    "minProperties": "object",
    "maxProperties": "object",
    "dependentRequired": "object",
    "dependentSchemas": "object",
    "dependencies": "object",
    "unevaluatedProperties": "object",
    "multipleOf": "number",
}
"""The keywords that the grammar can't enforce, each with the type that it constrains; None for any."""

HARMLESS: dict[str, Any] = {
    "uniqueItems": False,
    "minProperties": 0,
    "unevaluatedItems": True,
    "unevaluatedProperties": True,
    "propertyNames": True,
    "patternProperties": {},
    "dependentRequired": {},
}
"""The values with which a refused keyword constrains nothing."""

NOT_MISSPELT = (
    *("title", "default", "examples", "description", "$defs", "$id", "$anchor", "$dynamicAnchor"),
    *("minContains", "maxContains", "additionalItems", "then", "else", "propertyOrdering"),
)
"""Other known keywords, which must not be taken for misspellings of the enforced ones."""

_DATE = (
    r"[1-9]\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
    r"|([1-9]\d(0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00)-02-29"
)
_TIME = r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)"
_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_LABEL = r"[A-Za-z0-9]{1,30}(-[A-Za-z0-9]{1,30})?"
_FORMATS = {
    "date": _DATE,
    "time": _TIME,
    "date-time": f"({_DATE})T{_TIME}",
    "uuid": r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
    "ipv4": rf"{_OCTET}(\.{_OCTET}){{3}}",
    "email": r"[\w+-]{1,20}(\.[\w+-]{1,20}){0,2}@(" + _LABEL + r"\.){1,3}[A-Za-z]{2,12}",
}
FORMATS = {name: f"^({pattern})$" for name, pattern in _FORMATS.items()}
"""Patterns for the formats that are enforced. The standard lets the others be mere annotations."""

CONSTRAINING = frozenset([*ENFORCED, *REFUSED])
