"""The GBNF text of a grammar, from whatever `Grammar` is given: rules, a file, a schema, a regex or tools."""

import os
import re
from functools import cache
from pathlib import Path
from typing import Any

from lab import files
from lab.errors import GrammarError, shorten
from lab.grammar.gbnf.source import MAX_SOURCE
from lab.grammar.regexes.converter import regex_grammar


@cache
def bundled_grammars() -> dict[str, str]:
    """The source of each bundled grammar, by name."""
    return {name: _read(path) for name, path in files.bundled("grammars", ".gbnf").items()}


def gbnf_source(source: Any, file: Any, schema: Any, regex: Any, tools: Any, fixed_spacing: bool) -> Any:
    """The GBNF for the one argument that is not None."""
    given = [value for value in (source, file, schema, regex, tools) if value is not None]
    if len(given) != 1 or not isinstance(file, str | os.PathLike | None):
        raise GrammarError(
            "Give a grammar either its rules, Grammar('root ::= \"a\"'), or one of file=, schema=, regex= "
            "and tools=."
        )
    if fixed_spacing and schema is None and tools is None:
        raise GrammarError("fixed_spacing is for schema= and tools=.")
    if file is not None:
        return _read(files.find(file, files.bundled("grammars", ".gbnf"), GrammarError))
    if regex is not None:
        return regex_grammar(regex)
    if source is None:
        from lab.grammar.schema import converter  # it loads referencing and regex

        if schema is not None:
            return converter.schema_grammar(schema, fixed_spacing)
        return converter.tools_grammar(tools, fixed_spacing)
    if str(source).lower() in bundled_grammars() or re.fullmatch(r"(?i)[^=]*\.gbnf", str(source)):
        raise GrammarError(f"That is a name, not rules. Write Grammar(file={shorten(str(source))!r}).")
    if isinstance(source, dict | type) or str(source).lstrip().startswith("{"):
        raise GrammarError("That looks like a JSON Schema, not rules. Write Grammar(schema=...).")
    return source


def _read(path: Path) -> str:
    if path.suffix.lower() == ".json":
        raise GrammarError(f"{path.name} looks like a JSON Schema. Write Grammar(schema={str(path)!r}).")
    return files.read_text(path, MAX_SOURCE, GrammarError)
