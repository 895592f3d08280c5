"""Tool definitions, as OpenAI, Anthropic, Google, Amazon and MCP write them, or as Python code."""

import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from lab.errors import GrammarError, did_you_mean, shorten
from lab.grammar.schema.documents import read_json
from lab.grammar.schema.gemini import from_gemini, has_gemini_type
from lab.grammar.schema.python_tools import definition_of
from lab.grammar.schema.wrappers import ARGUMENT_KEYS, function_of, listed_tools

_OTHER_OBJECTS = ("function", "toolSpec", "annotations", "cache_control", "execution", "_meta")
_RESULTS = ("outputSchema", "output_schema", "response", "responseJsonSchema")


class Tool(NamedTuple):
    name: str
    description: str
    parameters: Any
    """The JSON Schema of its arguments."""
    from_python: bool = False
    """Whether Pydantic made that schema, from a class or a function."""
    given: Any = None
    """Its definition, if that came in the form of OpenAI's chat API."""

    def as_openai(self) -> dict[str, Any]:
        """The form that chat templates expect."""
        if self.given:
            return dict(self.given)
        described = {"description": self.description} if self.description else {}
        parameters = {"type": "object", **self.parameters} if self.parameters is not True else {}
        return {"type": "function", "function": {"name": self.name, **described, "parameters": parameters}}


def read_tools(given: Any) -> list[Tool]:
    """The tools in a definition, a request, a file, a Pydantic class or a function, or in a list of them."""
    tools: dict[str, Tool] = {}
    for tool in _tools_in(given):
        if tools.setdefault(tool.name, tool) is not tool:
            raise GrammarError(f"Two tools are named {tool.name}.")
    if not tools:
        raise GrammarError(f"Give a list of one or more tools; got {shorten(repr(given))}.")
    return list(tools.values())


def _tools_in(given: Any) -> Iterator[Tool]:
    if isinstance(given, Mapping) and (listed := listed_tools(given)) is not None and "name" not in given:
        given = listed
    items = given if isinstance(given, list | tuple) else [given]
    if not any(callable(item) or isinstance(item, str | os.PathLike) for item in items):
        items = [items]  # read at once, they share one limit of size
    for item in items:
        if callable(item):
            yield _tool(read_json(definition_of(item), "tool"))._replace(from_python=True)
        else:
            yield from _defined_in(read_json(item, "list of tools"))


def _defined_in(document: Any) -> Iterator[Tool]:
    if isinstance(document, list):
        for item in document:
            yield from _defined_in(item)
    elif isinstance(document, dict) and (listed := listed_tools(document)) is not None:
        yield from _defined_in(listed)
    else:
        yield _tool(document)


def _tool(definition: Any) -> Tool:
    function = function_of(definition) if isinstance(definition, dict) else None
    if not isinstance(function, dict) or not isinstance(name := function.get("name"), str):
        raise GrammarError(
            f"A tool is a function with a name and parameters; got {shorten(repr(definition))}."
        )
    description = function.get("description")
    is_openai = "function" in definition and not any(key in function for key in ARGUMENT_KEYS[1:])
    return Tool(
        name,
        description if isinstance(description, str) else "",
        _arguments(name, definition | function),
        given=definition if is_openai else None,
    )


def _arguments(name: str, tool: dict[str, Any]) -> Any:
    """The schema of one tool's arguments."""
    for key in ARGUMENT_KEYS:
        match tool.get(key):
            case {"json": dict(schema), **others} if not others:  # Amazon's
                return schema
            case schema if schema in (None, {}, []):
                continue
            case dict(schema):
                return from_gemini(schema) if has_gemini_type(schema) else schema
            case True:
                return True
            case other:
                raise GrammarError(
                    f"{shorten(name)}'s {key} must be a JSON Schema; got {shorten(repr(other))}."
                )
    # It takes no arguments, unless their schema is under a key that we don't read.
    for key, value in tool.items():
        if key not in (*ARGUMENT_KEYS, *_OTHER_OBJECTS, *_RESULTS):
            meant = did_you_mean(key, ARGUMENT_KEYS, cutoff=0.8) if len(key) < 30 else ""
            if meant or isinstance(value, dict):
                raise GrammarError(
                    f"The tool {shorten(name)} has {shorten(key)}, which is not read.{meant} Put the "
                    "schema of its arguments under parameters, input_schema or inputSchema."
                )
    return {"properties": {}}
