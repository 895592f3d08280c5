"""The GBNF around the arguments of tool calls."""

from collections.abc import Mapping
from typing import Any

from lab.errors import GrammarError, shorten
from lab.grammar.gbnf.writer import EMPTY, Writer, choice, literal, optional, sequence
from lab.grammar.schema.strings import as_json
from lab.grammar.tool_calls.formats import PLACEHOLDERS, CallFormat, Layout
from lab.grammar.tool_calls.templates import layout_of
from lab.sampling.declaration.parameters import Parameter

_FIXED = {"NINE_CHARACTERS": "[a-zA-Z0-9]{9}", "CALL_NUMBER": "[0-9]{1,3}"}


def call_format(given: Any, parallel: bool) -> CallFormat | None:
    """For `Grammar`'s arguments. None is one call as a bare JSON object."""
    parallel = Parameter("parallel", "bool").check(parallel, "Grammar")
    if given is None or isinstance(given, str):
        found = CallFormat.named("json" if given is None else given, parallel)
    elif hasattr(given, "token_bytes"):
        found = CallFormat(layout_of(given), parallel)
    else:
        raise GrammarError(f'format must be a name, such as "hermes", or a model; got {shorten(repr(given))}.')
    if parallel and all(layout.separator is None for layout in found.layouts):
        raise GrammarError(
            f"{given if isinstance(given, str) else given.name} has no way to write several calls: its chat "
            "template takes one at a time. Leave out parallel=True."
        )
    return None if found == ("json", False) else found


def calls_expression(form: CallFormat, writer: Writer, arguments: Mapping[str, str]) -> str:
    """The body of root, given the rule for each tool's arguments."""
    return choice(*(_in_layout(layout, form.parallel, writer, arguments) for layout in form.layouts))


def _in_layout(layout: Layout, parallel: bool, writer: Writer, arguments: Mapping[str, str]) -> str:
    calls = []
    for name, rule in arguments.items():
        spelled = as_json(name)[1:-1] if '"NAME"' in layout.call else name
        body = _expression(layout.call, {"NAME": literal(spelled), "ARGUMENTS": rule})
        calls.append(writer.rule(f"call-{name}", body))
    call, more = writer.rule("call", choice(*calls)), EMPTY
    if parallel and layout.separator is not None:
        more = writer.repeat(sequence(_expression(layout.separator, {}), call), 0, None)
    return sequence(_expression(layout.opening, {}), call, more, _expression(layout.closing, {}))


def _expression(text: str, meanings: Mapping[str, str]) -> str:
    parts = []
    for part in PLACEHOLDERS.split(text):
        if part.startswith("«"):
            parts.append(optional(_expression(part[1:-1], meanings)))
        else:
            parts.append(meanings.get(part) or _FIXED.get(part) or literal(part))
    return sequence(*parts)
