"""Arguments that each stand between tags: text as it is, with no quotes or escapes, and the rest as JSON."""

import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from lab.errors import GrammarError, shorten
from lab.grammar.gbnf.ranges import EVERYTHING, minus
from lab.grammar.gbnf.writer import character_class, choice, literal, optional, sequence
from lab.grammar.schema.keywords import CONSTRAINING
from lab.grammar.schema.subschema import Subschema
from lab.grammar.schema.tools import Tool
from lab.grammar.tool_calls.formats import Layout

if TYPE_CHECKING:
    from lab.grammar.schema.converter import Converter

_DEFINITIONS = ("$defs", "definitions")
_PYTHON_WORDS = {"boolean": ("True", "False"), "null": ("None",)}  # some templates print them so


def text_arguments(parameters: Any) -> list[str]:
    properties = parameters.get("properties") if isinstance(parameters, Mapping) else None
    pairs = properties.items() if isinstance(properties, Mapping) else ()
    return [key for key, schema in pairs if any(map(_is_text, _alternatives(schema, parameters)))]


def tagged_values(converter: "Converter", tool: Tool, layout: Layout) -> Iterator[tuple[str, str, bool]]:
    """Each argument's name, the rule for its value, and whether it is required."""
    root = tool.parameters if isinstance(tool.parameters, Mapping) else {}
    converter.arguments_rule(tool)  # for its checks of the schema
    properties, required = root.get("properties", {}), root.get("required", ())
    _refuse_others(root, {"type", "properties", "required", "additionalProperties"}, tool.name)
    if undeclared := [key for key in required if key not in properties]:
        raise GrammarError(f"{tool.name} requires {shorten(undeclared[0])}, which it doesn't declare.")
    for key, schema in properties.items():
        values = []
        for one in _alternatives(schema, root):
            if _is_text(one):
                values.append(_text(converter, one, layout, f"{tool.name}'s {key}"))
                continue
            # Its references lead into the tool's definitions.
            document = {**{name: root[name] for name in _DEFINITIONS if name in root}, **one}
            values.append(converter.document_rule([Subschema(f"{tool.name}.{key}#", document)], key))
            if CONSTRAINING.intersection(one) == {"type"}:
                values += map(literal, _PYTHON_WORDS.get(str(one["type"]), ()))
        yield key, converter.writer.rule(key, choice(*values)), key in required


def _alternatives(schema: Any, root: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """A schema taken apart far enough to tell text from the rest, as in Pydantic's `str | None` and enums."""
    schema = schema if isinstance(schema, Mapping) else {} if schema else {"not": {}}
    keywords = CONSTRAINING.intersection(schema)
    if keywords == {"anyOf"} and isinstance(schema["anyOf"], list):
        for one in schema["anyOf"]:
            yield from _alternatives(one, root)
    elif keywords == {"$ref"} and _is_text(target := _definition(str(schema["$ref"]), root)):
        yield target
    elif isinstance(schema.get("type"), list) and "enum" not in schema:
        yield from ({**schema, "type": kind} for kind in schema["type"])
    else:
        yield schema if keywords else {"type": "string"}


def _definition(reference: str, root: Mapping[str, Any]) -> Any:
    section, _, name = reference.removeprefix("#/").partition("/")
    return (
        root[section].get(name)
        if section in _DEFINITIONS and isinstance(root.get(section), Mapping)
        else None
    )


def _is_text(schema: Any) -> bool:
    if not isinstance(schema, Mapping):
        return False
    constants = _constants(schema)
    return any(isinstance(one, str) for one in constants) if constants else schema.get("type") == "string"


def _constants(schema: Mapping[str, Any]) -> list[Any]:
    listed = [schema["const"]] if "const" in schema else schema.get("enum")
    return listed if isinstance(listed, list) else []


def _text(converter: "Converter", schema: Mapping[str, Any], layout: Layout, owner: str) -> str:
    _refuse_others(schema, {"type", "enum", "const"}, owner)
    if constants := _constants(schema):
        return choice(*(literal(one) for one in constants if isinstance(one, str)))
    if not (tag := re.search(r"<[^<]+?>", layout.argument.partition("VALUE")[2])):
        raise GrammarError(f"No tag ends an argument in this format: {shorten(layout.argument)!r}.")
    return converter.writer.rule("text", _without_tag(tag[0]))


def _without_tag(tag: str) -> str:
    """Any text that doesn't hold the tag: after each "<" comes something that parts from it in time."""

    def other_than(*characters: str) -> str:
        return character_class(
            minus(EVERYTHING, tuple((code, code) for code in sorted({*map(ord, characters)})))
        )

    run = f"{other_than('<')}*"
    parting = optional(sequence(other_than("<", tag[-1]), run))
    for character in reversed(tag[1:-1]):
        parting = optional(
            choice(sequence(other_than("<", character), run), sequence(literal(character), parting))
        )
    return f'{run} ("<" {parting})*'


def _refuse_others(schema: Mapping[str, Any], enforced: set[str], owner: str) -> None:
    if others := sorted(CONSTRAINING.intersection(schema) - enforced - set(_DEFINITIONS)):
        raise GrammarError(
            f"The grammar can't enforce {others[0]} on {shorten(owner)}, in a format that writes each "
            "argument between tags. Remove it, or use a format whose arguments are JSON."
        )
