"""The GBNF for calls to tools.

The text is part of a grammar's digest, so any change to it makes a stored study start again.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from lab.errors import GrammarError, shorten
from lab.grammar.gbnf.writer import EMPTY, choice, literal, optional, sequence
from lab.grammar.schema.converter import Converter
from lab.grammar.schema.options import JsonOptions
from lab.grammar.schema.tools import Tool, read_tools
from lab.grammar.schema.values import as_json
from lab.grammar.tool_calls.formats import PLACEHOLDERS, CallFormat, Layout
from lab.grammar.tool_calls.tagged import tagged_values, text_arguments
from lab.grammar.tool_calls.templates import layout_of
from lab.sampling.declaration.parameters import Parameter

_FIXED = {"NINE_CHARACTERS": "[a-zA-Z0-9]{9}", "CALL_NUMBER": "[0-9]{1,3}"}


def tools_grammar(given: Any, options: JsonOptions, name_or_model: Any, parallel: bool) -> str:
    form = _call_format(name_or_model, Parameter("parallel", "bool").check(parallel, "Grammar"))
    converter, tools = Converter(options), read_tools(given)
    if form.name_or_layout == "json" and not form.parallel:
        return converter.text(choice(*(_json_call(converter, tool) for tool in tools)))
    if any(layout.argument for layout in form.layouts):
        form = form._replace(texts={tool.name: text_arguments(tool.parameters) for tool in tools})
    root = choice(*(_calls(converter, tools, layout, form.parallel) for layout in form.layouts))
    return form.header + converter.text(root)


def _call_format(given: Any, parallel: bool) -> CallFormat:
    if given is None or isinstance(given, str):
        form = CallFormat.named("json" if given is None else given, parallel)
    elif hasattr(given, "token_bytes"):
        form = CallFormat(layout_of(given), parallel)
    else:
        raise GrammarError(
            f'format must be a name, such as "hermes", or a model; got {shorten(repr(given))}.'
        )
    if parallel and all(layout.separator is None for layout in form.layouts):
        raise GrammarError(
            f"{given if isinstance(given, str) else given.name} has no way to write several calls: its chat "
            "template takes one at a time. Leave out parallel=True."
        )
    return form


def _json_call(converter: Converter, tool: Tool) -> str:
    members = sequence(
        converter.pair(literal('"name"'), literal(as_json(tool.name))),
        converter.comma,
        converter.pair(literal('"arguments"'), converter.arguments_rule(tool)),
    )
    return converter.writer.rule(f"call-{tool.name}", converter.braced(members))


def _calls(converter: Converter, tools: Sequence[Tool], layout: Layout, parallel: bool) -> str:
    writer, more = converter.writer, EMPTY
    call = writer.rule("call", choice(*(_call(converter, tool, layout) for tool in tools)))
    if parallel and layout.separator is not None:
        more = writer.repeat(sequence(_expression(layout.separator), call), 0, None)
    return sequence(_expression(layout.opening), call, more, _expression(layout.closing))


def _call(converter: Converter, tool: Tool, layout: Layout) -> str:
    name = as_json(tool.name)[1:-1] if '"NAME"' in layout.call else tool.name
    if layout.argument:
        parts = []
        for key, value, is_required in tagged_values(converter, tool, layout):
            argument = _expression(layout.argument, {"KEY": literal(key), "VALUE": value})
            parts.append(argument if is_required else optional(argument))
        arguments = sequence(*parts)
    else:
        arguments = converter.arguments_rule(tool)
    body = _expression(layout.call, {"NAME": literal(name), "ARGUMENTS": arguments})
    return converter.writer.rule(f"call-{tool.name}", body)


def _expression(text: str, meanings: Mapping[str, str] = {}) -> str:
    parts = []
    for part in PLACEHOLDERS.split(text):
        if part.startswith("«"):
            parts.append(optional(_expression(part[1:-1], meanings)))
        else:
            parts.append(meanings.get(part) or _FIXED.get(part) or literal(part))
    return sequence(*parts)
