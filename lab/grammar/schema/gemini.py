"""Gemini's own form of a schema, which comes from OpenAPI, as JSON Schema."""

import re
from collections.abc import Mapping
from typing import Any

from lab.grammar.schema.keywords import ALL_TYPES

_COUNTS = {f"{end}{what}" for end in ("min", "max") for what in ("Items", "Length", "Properties")}
_RENAMED = {"ref": "$ref", "defs": "$defs"}


def has_gemini_type(schema: Any) -> bool:
    """Whether its type is in capitals, such as OBJECT."""
    kind = schema.get("type") if isinstance(schema, Mapping) else None
    return isinstance(kind, str) and kind.isupper() and kind.lower() in ALL_TYPES


def from_gemini(schema: Any) -> Any:
    """With types in small letters, counts as numbers, and `nullable` as an alternative."""
    if not isinstance(schema, Mapping):
        return schema
    converted = {}
    for given, value in schema.items():
        # Google's Python library writes any_of for anyOf, and null for what is not set.
        key = _RENAMED.get(given) or re.sub(r"_([a-z])", lambda found: found[1].upper(), given)
        if value is not None or key == "const":
            converted[key] = _converted_value(key, value)
    if converted.pop("nullable", False) is True:
        definitions = {"$defs": converted.pop("$defs")} if "$defs" in converted else {}
        return {"anyOf": [converted, {"type": "null"}], **definitions}
    return converted


def _converted_value(key: str, value: Any) -> Any:
    match key, value:
        case "type", str():
            return value.lower()
        case "$ref", str():
            return value.replace("#/defs/", "#/$defs/")
        case "properties" | "$defs", Mapping():
            return {name: from_gemini(inner) for name, inner in value.items()}
        case "anyOf" | "prefixItems", list():
            return list(map(from_gemini, value))
        case "items" | "additionalProperties", _:
            return from_gemini(value)
        case _, str() if key in _COUNTS and re.fullmatch("[0-9]{1,19}", value):
            return int(value)
    return value
