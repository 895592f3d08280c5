"""JSON Schema's keywords: which constrain a value, and what their own values must look like."""

import enum
import sys
from typing import Any

from lab.errors import did_you_mean
from lab.grammar.schema.formats import FORMATS

ALL_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_SCHEMA, _NUMBER = (dict, bool), (int, float)

_FOR_ANY_TYPE: dict[str, tuple[type, ...] | None] = {
    "type": (str, list),
    "enum": (list,),
    "const": None,
    **dict.fromkeys(["$ref", "$dynamicRef", "$recursiveRef"], (str,)),
    **dict.fromkeys(["allOf", "anyOf", "oneOf"], (list,)),
    **dict.fromkeys(["not", "if"], _SCHEMA),
}
_BY_TYPE: dict[str, dict[str, tuple[type, ...]]] = {
    "object": {
        "required": (list,),
        **dict.fromkeys(["properties", "patternProperties"], (dict,)),
        **dict.fromkeys(["dependentRequired", "dependentSchemas", "dependencies"], (dict,)),
        **dict.fromkeys(["additionalProperties", "unevaluatedProperties", "propertyNames"], _SCHEMA),
        **dict.fromkeys(["minProperties", "maxProperties"], _NUMBER),
    },
    "array": {
        "prefixItems": (list,),
        "items": (*_SCHEMA, list),
        **dict.fromkeys(["contains", "unevaluatedItems"], _SCHEMA),
        **dict.fromkeys(["minItems", "maxItems"], _NUMBER),
        "uniqueItems": (bool,),
    },
    "string": {"pattern": (str,), "format": (str,), "minLength": _NUMBER, "maxLength": _NUMBER},
    "number": {
        **dict.fromkeys(["minimum", "maximum", "multipleOf"], _NUMBER),
        **dict.fromkeys(["exclusiveMinimum", "exclusiveMaximum"], (*_NUMBER, bool)),
    },
}
_BESIDE_ANOTHER = {
    **dict.fromkeys(["then", "else", "additionalItems"], _SCHEMA),
    **dict.fromkeys(["minContains", "maxContains"], _NUMBER),
}
"""These mean something only beside `if`, `contains` or a list of `items`."""

TYPE_OF_KEYWORD = {keyword: kind for kind, keywords in _BY_TYPE.items() for keyword in keywords}
CONSTRAINING = frozenset([*_FOR_ANY_TYPE, *TYPE_OF_KEYWORD])
COMBINING = frozenset(["$ref", "allOf", "anyOf", "oneOf"])

_IDLE: dict[str, list[Any]] = {
    **{
        key: [True, {}] for key in ("additionalProperties", "unevaluatedProperties", "propertyNames", "items")
    },
    **{key: [{}] for key in ("properties", "patternProperties")},
    **{key: [0] for key in ("minLength", "minItems", "minProperties", "uniqueItems")},
    "required": [[]],
}
_VALUE_TYPES = (
    _FOR_ANY_TYPE | _BESIDE_ANOTHER | {key: _BY_TYPE[kind][key] for key, kind in TYPE_OF_KEYWORD.items()}
)
_ANNOTATIONS = {
    *("title", "default", "examples", "description", "$defs", "$id", "$anchor", "$dynamicAnchor"),
    *("propertyOrdering", "$recursiveAnchor", "content"),
}
"""Keys that must not be taken for misspellings of the others."""

_OTHER_NAMES = {"min": "minimum", "max": "maximum", "regex": "pattern", "choices": "enum"}
_BY_LETTERS = {"".join(sorted(keyword.lower())): keyword for keyword in _VALUE_TYPES if len(keyword) > 3}


class Derived(enum.Enum):
    """Keywords of the schemas that the converter derives, such as the opposite of a user's."""

    NOT_IN = "A list of scalars that the value is none of."
    NOT_PATTERN = "A pattern that the string doesn't match."
    NOT_MULTIPLE_OF = "A number of which the value is no multiple."
    CONTAINS_FROM = "The index from which `contains` counts."
    PRESENCE = "A clause about which keys the object has."
    MENTIONED = "Keys that don't count as other keys in such a clause."


def is_well_formed(keyword: str, value: Any) -> bool:
    """Whether a key's value is one that the standard allows. A key that is no keyword may have any."""
    if (types := _VALUE_TYPES.get(keyword)) is None:
        return True
    if type(value) not in types:
        return False
    match keyword:
        case "type":
            kinds = [value] if isinstance(value, str) else value
            return len(kinds) <= len(ALL_TYPES) and all(kind in ALL_TYPES for kind in kinds)
        case "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum":
            return bool(abs(value) <= sys.float_info.max)
        case "multipleOf":
            return bool(0 < value <= sys.float_info.max)
        case "required":
            return _are_names(value)
        case "dependentRequired":
            return all(map(_are_names, value.values()))
        case "dependencies":
            return all(isinstance(needed, _SCHEMA) or _are_names(needed) for needed in value.values())
    return types != _NUMBER or bool(value >= 0 and value % 1 == 0)


def _are_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def constrains_nothing(schema: dict[Any, Any]) -> bool:
    """Whether each keyword, but for those that combine subschemas, has a value that allows anything."""
    return all(
        key in COMBINING
        or (key in _IDLE and schema[key] in _IDLE[key])
        or (key == "format" and schema[key] not in FORMATS)
        for key in schema
        if key in CONSTRAINING or isinstance(key, Derived)
    )


def spelling_suggestion(key: str) -> str:
    """A sentence that names the keyword that a key looks like, with a leading space; or nothing."""
    if key in _VALUE_TYPES or key in _ANNOTATIONS or len(key) > 30:
        return ""
    meant = _OTHER_NAMES.get(key) or _BY_LETTERS.get("".join(sorted(key.lower())))
    return f" Did you mean {meant}?" if meant else did_you_mean(key, _VALUE_TYPES, cutoff=0.85)
