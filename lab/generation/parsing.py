"""The object that an answer spells, and whether it is valid."""

import json
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from lab.errors import GrammarError, LabError, shorten
from lab.grammar.schema.strict_json import refuse_constant
from lab.grammar.schema.tools import read_tools
from lab.grammar.stage import Grammar
from lab.grammar.tool_calls.formats import FORMATS, CallFormat
from lab.grammar.tool_calls.reading import Call, read_calls
from lab.grammar.tool_calls.tagged import text_arguments
from lab.grammar.tool_calls.templates import layout_of
from lab.model.chat import Chat

if TYPE_CHECKING:
    from lab.generation.run import Run

_CUT_SHORT = {
    "max_tokens": " The run reached its token limit: extend it.",
    "context": " The context is full: load the model with a larger one.",
    "stop": " The run met a stop string.",
}


def parsed(run: "Run") -> Any:
    chain = run.steps[-1].chain if run.steps else run.chain
    grammar = next((stage for stage in chain if isinstance(stage, Grammar) and stage.enabled), None)
    try:
        if grammar:
            return _under_a_grammar(run, grammar)
        if isinstance(run.prompt, Chat) and run.prompt.tools:
            return _calls_made_freely(run, run.prompt)
        return json.loads(run.answer, parse_constant=refuse_constant)
    except (ValueError, RecursionError) as error:
        cause = f"{shorten(str(error), 300)}, in {shorten(run.answer, 100)!r}"
        if not run.answer.strip():
            cause = "the text has only reasoning" if run.reasoning else "it is empty"
        raise LabError(
            f"The answer can't be parsed: {cause}.{_CUT_SHORT.get(run.stop_reason or '', '')}"
        ) from None


def violations(run: "Run") -> list[str]:
    """How a finished text breaks the keywords that its grammars leave unenforced."""
    found = []
    for stage in run.head.step.chain if run.head else ():
        if not (isinstance(stage, Grammar) and stage.enabled and stage.unenforced):
            continue
        if violation := stage.violation(run.text):
            # A text that was cut off just where it is complete counts as finished too.
            is_finished = run.stop_reason == "end" or stage.check(run.text).reason == violation
            found += [violation] if is_finished else []
    return found


def _under_a_grammar(run: "Run", grammar: Grammar) -> Any:
    is_lazy = grammar.triggers or grammar.trigger_patterns
    if grammar.after and grammar.after in run.text:
        text = run.text.partition(grammar.after)[2]
    elif grammar.after or is_lazy:
        text = run.answer
    else:  # it holds the text from the first token, even in a block of reasoning that the prompt opened
        text = run.answer or run.text
    if form := CallFormat.of_source(grammar.source):
        calls = read_calls(text, form.layouts, form.texts)
        if run.stop_reason != "end" and not (calls if is_lazy else grammar.matches(text.lstrip("\n"))):
            raise ValueError("the call is not complete")
        return calls if form.parallel else next(iter(calls), None)
    value = json.loads(text, parse_constant=refuse_constant)
    given = grammar._given_schema  # a Pydantic class or a TypeAdapter makes its own object
    validate = getattr(given, "model_validate_json", None) or getattr(given, "validate_json", None)
    return validate(text) if validate else value


def _calls_made_freely(run: "Run", chat: Chat) -> list[Call]:
    """With no grammar the model may make any number of calls, in its template's format or a known one."""
    layouts = [layout for known in reversed(FORMATS.values()) for layout in known]
    with suppress(GrammarError):
        layouts.insert(0, layout_of(run.model))
    texts = {tool.name: text_arguments(tool.parameters) for tool in read_tools(chat.tools)}
    if not (calls := read_calls(run.answer, layouts, texts)) and run.stop_reason != "end":
        raise ValueError("it has no call yet")
    return calls
