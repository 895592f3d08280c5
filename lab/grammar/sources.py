"""The GBNF text of a grammar, from whatever `Grammar` is given: rules, a file, a schema, a regex or tools."""

import os
import re
import warnings
from functools import cache
from pathlib import Path
from typing import Any

from lab import files
from lab.errors import GrammarError, shorten
from lab.grammar.gbnf.source import MAX_SOURCE
from lab.grammar.regexes.converter import regex_grammar
from lab.grammar.schema.documents import read_json
from lab.grammar.schema.options import JsonOptions
from lab.grammar.schema.wrappers import is_tools


@cache
def bundled_grammars() -> dict[str, str]:
    """The source of each bundled grammar, by name."""
    return {name: _read(path) for name, path in files.bundled("grammars", ".gbnf").items()}


def gbnf_source(
    source: Any,
    file: Any,
    schema: Any,
    regex: Any,
    tools: Any,
    options: JsonOptions,
    call_format: Any = None,
    parallel: bool = False,
) -> Any:
    """The GBNF for the one argument that is not None."""
    given = [value for value in (source, file, schema, regex, tools) if value is not None]
    if len(given) != 1 or not isinstance(file, str | os.PathLike | None):
        raise GrammarError(
            "Give a grammar either its rules, Grammar('root ::= \"a\"'), or one of file=, schema=, regex= "
            "and tools=."
        )
    if options.changed and schema is None and tools is None:
        raise GrammarError(f"{options.changed[0]} is for schema= and tools=.")
    if tools is None and (call_format is not None or parallel):
        raise GrammarError("format and parallel are for tools=.")
    if file is not None:
        return _read(files.find(file, files.bundled("grammars", ".gbnf"), GrammarError))
    if regex is not None:
        return regex_grammar(regex)
    if source is None:
        from lab.grammar.schema import converter  # it loads referencing and regex
        from lab.grammar.tool_calls.writing import tools_grammar

        if schema is not None and not _is_tools(schema):
            return converter.schema_grammar(schema, options)
        return tools_grammar(schema if tools is None else tools, options, call_format, parallel)
    if str(source).lower() in bundled_grammars() or re.fullmatch(r"(?i)[^=]*\.gbnf", str(source)):
        raise GrammarError(f"That is a name, not rules. Write Grammar(file={shorten(str(source))!r}).")
    if isinstance(source, dict | type) or str(source).lstrip().startswith("{"):
        raise GrammarError("That looks like a JSON Schema, not rules. Write Grammar(schema=...).")
    return source


def json_argument(given: Any) -> dict[str, Any]:
    """The argument of `Grammar` for a JSON text or file that may hold either a schema or tools."""
    return {"tools" if is_tools(read_json(given, "schema")) else "schema": given}


def _is_tools(schema: Any) -> bool:
    """Whether what was given as a schema is tools. If so, it warns."""
    if found := "tools" in json_argument(schema):
        warnings.warn(
            "That defines tools, so the grammar is for a call, as with tools=. For the arguments alone, give "
            "their schema.",
            stacklevel=5,
        )
    return found


def _read(path: Path) -> str:
    if path.suffix.lower() == ".json":
        raise GrammarError(f"{path.name} looks like a JSON Schema. Write Grammar(schema={str(path)!r}).")
    return files.read_text(path, MAX_SOURCE, GrammarError)
