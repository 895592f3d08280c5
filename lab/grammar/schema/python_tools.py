"""A tool's definition from a Pydantic class, or from a function's signature and docstring."""

import inspect
import re
import textwrap
from collections.abc import Callable
from typing import Any, cast

from lab.errors import GrammarError, shorten
from lab.grammar.schema.documents import read_json

# Google's and NumPy's headings, and Sphinx's fields.
_SECTION = re.compile(
    r"(?m)^(?:(Args|Arguments|Parameters|Returns?|Yields|Raises|Examples?|Notes?)(?::|\n-{3,})[ \t]*$"
    r"|(?=:(?:param|returns?|raises) ?))"
)
_GOOGLE = re.compile(r"(?m)^(\w+)(?: \(.*\))?:(.*(?:\n[ \t].*)*)")
_NUMPY = re.compile(r"(?m)^(\w+)(?: :.*)?((?:\n[ \t].*)+)")
_SPHINX = re.compile(r"(?m)^:param (?:[^:\n]* )?(\w+):(.*(?:\n[ \t].*)*)")


def definition_of(code: Callable[..., Any]) -> dict[str, Any]:
    """The tool's `name`, `description` and `parameters`."""
    name = getattr(code, "__name__", "")
    if not name.replace("[", "").replace("]", "").isidentifier():
        raise GrammarError(f"A tool needs a name, and {shorten(repr(code))} has none. Define it with def.")
    if hasattr(code, "model_json_schema"):
        parameters = read_json(code, "schema")
        parameters.pop("title", None)
        return {"name": name, "description": parameters.pop("description", ""), "parameters": parameters}
    description, of_arguments = _read_docstring(inspect.getdoc(code) or "")
    parameters = _parameters(code, name)
    for argument, schema in parameters.get("properties", {}).items():
        schema.pop("title", None)
        if argument in of_arguments:
            schema.setdefault("description", of_arguments[argument])
    return {"name": name, "description": description, "parameters": parameters}


def _parameters(code: Callable[..., Any], name: str) -> dict[str, Any]:
    from pydantic import TypeAdapter

    try:
        unnamed = [
            str(parameter)
            for parameter in inspect.signature(code).parameters.values()
            if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL)
        ]
        schema: dict[str, Any] = TypeAdapter(cast(Any, code)).json_schema()  # it takes functions too
    except Exception as error:  # Pydantic's own, or whatever evaluating an annotation raises
        cause = shorten(str(error).partition("\n")[0].partition(". ")[0], 200).rstrip(".")
        raise GrammarError(
            f"The tool {name} gives no JSON Schema: {cause}. Annotate its arguments with types that JSON "
            "can hold."
        ) from error
    if unnamed:
        raise GrammarError(f"A call names its arguments, so the tool {name} can't take {unnamed[0]}.")
    first = {key: schema[key] for key in ("type", "properties", "required") if key in schema}
    return first | {key: value for key, value in schema.items() if key not in ("title", "description")}


def _read_docstring(text: str) -> tuple[str, dict[str, str]]:
    """What it says before its first section, and what it says of each argument."""
    description, *sections = _SECTION.split(text)
    found = _SPHINX.findall(text)
    for heading, body in zip(sections[::2], sections[1::2], strict=True):
        if heading in ("Args", "Arguments", "Parameters"):
            entries = textwrap.dedent(body)
            found += _GOOGLE.findall(entries) or _NUMPY.findall(entries)
    return description.strip(), {argument: " ".join(words.split()) for argument, words in found}
