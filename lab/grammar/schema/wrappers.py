"""Telling a schema from what holds one: a request, a response format, or the definition of a tool.

The standard ignores keys that it doesn't know, so any of those, read as a schema, would allow any JSON.
"""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from lab.errors import GrammarError, did_you_mean, shorten
from lab.grammar.schema.documents import is_json_text, read_json
from lab.grammar.schema.gemini import from_gemini, has_gemini_type
from lab.grammar.schema.keywords import ALL_TYPES, CONSTRAINING

ARGUMENT_KEYS = (
    "parameters",
    "input_schema",
    "inputSchema",
    "parametersJsonSchema",
    "parameters_json_schema",
)
"""Where a tool has the schema of its arguments."""

_STRUCTURE = {"$schema", "$ref", "properties", "items", "enum", "const", "allOf", "anyOf", "oneOf"}
_GEMINI_SCHEMAS = ("responseSchema", "response_schema")
_SCHEMAS = (
    *("response_format", "text_format", "output_format", "json_schema", "guided_json", "json", "format"),
    *("schema", "responseJsonSchema", "response_json_schema", *_GEMINI_SCHEMAS),
)
"""Keys that hold a schema, or a further wrapper."""

_SECTIONS = (
    *("text", "output_config", "generationConfig", "generation_config", "config", "structured_outputs"),
    *("guided_decoding", "extra_body", "body", "toolConfig", "result"),
)
"""Keys that hold more of a request."""

_TOOL_LISTS = ("tools", "functions", "functionDeclarations", "function_declarations")
_ONE_TOOL = ("function", "toolSpec")
_PROMPTS = {"messages", "prompt", "contents", "input", "model"}
_BESIDE_A_SCHEMA = (
    "$defs",
    "definitions",
    "default",
    "examples",
    "contentSchema",
    "then",
    "else",
    "additionalItems",
)
_JSON_MODE: dict[str, Any] = {}
"""What a request asks for when it wants JSON and gives no schema: any object."""


def is_schema(document: Any) -> bool:
    """Whether it has a keyword that only a schema would have at its top."""
    if not isinstance(document, Mapping):
        return isinstance(document, bool)
    kind = document.get("type")
    names_a_type = isinstance(kind, list) or (isinstance(kind, str) and kind.lower() in ALL_TYPES)
    return names_a_type or not _STRUCTURE.isdisjoint(document)


def requested_schema(request: Mapping[str, Any]) -> Any:
    """The schema that a request or a response format asks for; None if it asks for none."""
    found = [_schema_under(key, request[key]) for key in _SCHEMAS if request.get(key) is not None]
    found += map(requested_schema, _sections(request))
    mime_type = request.get("responseMimeType", request.get("response_mime_type"))
    if request.get("type") == "json_object" or mime_type == "application/json":
        found.append(_JSON_MODE)
    # JSON mode gives way to a schema beside it.
    return max((schema for schema in found if schema is not None), key=bool, default=None)


def _schema_under(key: str, value: Any) -> Any:
    if key == "format" and isinstance(value, str):
        return _JSON_MODE if value == "json" else None
    if not isinstance(value, Mapping) or is_schema(value):
        return from_gemini(value) if key in _GEMINI_SCHEMAS else value
    if value.get("type") == "text":
        return None
    inner = requested_schema(value)
    return value if inner is None else inner


def _sections(request: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    return [request[key] for key in _SECTIONS if isinstance(request.get(key), Mapping)]


def listed_tools(request: Mapping[str, Any]) -> Any:
    """What a request, an MCP server's reply or one of Gemini's tools lists; None if it has no such list."""
    found = [request.get(key) for key in _TOOL_LISTS] + list(map(listed_tools, _sections(request)))
    return max((tools for tools in found if tools is not None), key=bool, default=None)


def function_of(tool: Mapping[str, Any]) -> Any:
    """The part of a tool's definition that has its name."""
    return next((tool[key] for key in _ONE_TOOL if key in tool), tool)


def is_tools(document: Any) -> bool:
    """Whether it is a tool, a list of tools, or a request that has tools and asks for no schema."""
    if not isinstance(document, Mapping):
        return isinstance(document, list)
    if is_schema(document):
        return False
    if document.get("type") == "function":
        return True
    function = function_of(document)
    is_named = isinstance(function, Mapping) and isinstance(function.get("name"), str)
    if is_named and any(key in function for key in ARGUMENT_KEYS):
        return True
    if requested_schema(document) is not None:
        return False
    return listed_tools(document) is not None or (is_named and CONSTRAINING.isdisjoint(function))


def unwrapped(document: Any) -> Any:
    """The schema that a document is, or holds. It must not be tools."""
    schema = _held_by(document) if isinstance(document, Mapping) and not is_schema(document) else document
    return from_gemini(schema) if has_gemini_type(schema) else schema


def _held_by(document: Mapping[str, Any]) -> Any:
    schema = requested_schema(document)
    if schema is not None and listed_tools(document):
        warnings.warn("The request has tools too. For a call to one, give it as tools=.", stacklevel=2)
    if schema is _JSON_MODE:
        return {"type": "object"}
    if isinstance(schema, str) and is_json_text(schema):  # vLLM takes a schema as text too
        schema = read_json(schema, "schema")
    inner = document if schema is None else schema
    if isinstance(inner, Mapping) and not is_schema(inner):
        _refuse_empty_wrapper(inner)
    return inner


def _refuse_empty_wrapper(wrapper: Mapping[str, Any]) -> None:
    has_no_keyword = CONSTRAINING.isdisjoint(wrapper)
    if wrapper.get("type") == "json_schema" or (has_no_keyword and "name" in wrapper):
        meant = any(did_you_mean(key[:30], ["schema"]) for key in wrapper)
        raise GrammarError(
            f"This response format holds no schema: it has {shorten(', '.join(wrapper), 100)}."
            f"{' Did you mean schema?' if meant else ' Put one under the key schema.'}"
        )
    if has_no_keyword and not _PROMPTS.isdisjoint(wrapper):
        raise GrammarError(
            "This is a request that asks for no schema and has no tools. Give the schema itself, or a "
            "request with response_format or tools."
        )
    if has_no_keyword and (path := next(_schemas_within(wrapper, "#"), None)):
        raise GrammarError(
            f"This is not a schema, and would allow any JSON. It holds one at {shorten(path, 100)}: give "
            "that one, or list an object's keys under properties."
        )


def _schemas_within(document: Any, path: str) -> Iterator[str]:
    """The paths of the schemas that a document holds under keys that the standard doesn't know."""
    for key, value in document.items() if isinstance(document, Mapping) else enumerate(document):
        if isinstance(value, Mapping | list) and key not in _BESIDE_A_SCHEMA:
            yield from [f"{path}/{key}"] if is_schema(value) else _schemas_within(value, f"{path}/{key}")
