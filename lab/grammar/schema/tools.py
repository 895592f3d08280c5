"""Tool definitions, as OpenAI, Anthropic, Google and MCP write them."""

from typing import Any

from lab.errors import GrammarError, did_you_mean, shorten
from lab.grammar.schema.documents import read_json

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema")
_OTHER_OBJECTS = ("function", "annotations", "cache_control", "execution", "_meta")
_RESULTS = ("outputSchema", "output_schema", "response", "responseJsonSchema")


def read_tools(given: Any) -> dict[str, Any]:
    """The schema of each tool's arguments, by its name."""
    tools = read_json(given, "list of tools")
    tools = tools.get("tools", [tools]) if isinstance(tools, dict) else tools
    if not isinstance(tools, list) or not tools:
        raise GrammarError(f"Give a list of one or more tools; got {shorten(repr(tools))}.")
    schemas = {}
    for tool in tools:
        function = tool.get("function", tool) if isinstance(tool, dict) else None
        if not isinstance(function, dict) or not isinstance(name := function.get("name"), str):
            raise GrammarError(f"A tool is a function with a name and parameters; got {shorten(repr(tool))}.")
        if name in schemas:
            raise GrammarError(f"Two tools are named {name}.")
        schemas[name] = _arguments(name, tool | function)
    return schemas


def _arguments(name: str, tool: dict[str, Any]) -> Any:
    """The schema of one tool's arguments."""
    for key in _SCHEMA_KEYS:
        if tool.get(key) not in (None, {}, []):
            return tool[key]
    # It takes no arguments, unless their schema is under a key that we don't read.
    for key, value in tool.items():
        if key not in (*_SCHEMA_KEYS, *_OTHER_OBJECTS, *_RESULTS):
            meant = did_you_mean(key, _SCHEMA_KEYS, cutoff=0.8) if len(key) < 30 else ""
            if meant or isinstance(value, dict):
                raise GrammarError(
                    f"The tool {shorten(name)} has {shorten(key)}, which is not read.{meant} Put the "
                    "schema of its arguments under parameters, input_schema or inputSchema."
                )
    return {"properties": {}}
