"""Finding a model's format by having its chat template write some calls."""

import json
import re
from os.path import commonprefix
from typing import Any

from lab.errors import GrammarError, PromptError, shorten
from lab.grammar.tool_calls.formats import Layout

_NAMES, _IDS = ("probe_one", "probe_two"), ("a1b2c3d4e", "f5g6h7i8j")  # Mistral wants ids of nine characters
_ARGUMENTS = {"probe_key": "probe value"}
_WRITTEN_ARGUMENTS = re.compile(r'\{\s*"probe_key":\s*"probe value"\s*\}')
_NUMBERED = re.compile(r"(?<=NAME:)\d\b")


def layout_of(model: Any) -> Layout:
    if getattr(model, "chat_template", None) is None:
        raise GrammarError(f"{model.name} has no chat template, so it has no format for tool calls. Name one.")
    try:
        one = _written(model, 1)
    except PromptError as error:
        raise GrammarError(f"The chat template of {model.name} can't write a tool call. {error}") from None
    if "NAME" not in one:
        raise GrammarError(
            f"The chat template of {model.name} doesn't write tool calls. Name a format, such as "
            'format="hermes", and describe it in the prompt.'
        )
    if one.count("ARGUMENTS") != 1:
        raise GrammarError(
            f"{model.name} doesn't write a call's arguments as one JSON object, which a grammar of tools "
            f"needs: {shorten(one, 200)!r}."
        )
    try:
        two = _written(model, 2)
    except PromptError:  # as Llama 3's does
        return Layout(one)
    return _with_separator(one, two)


def _with_separator(one: str, two: str) -> Layout:
    """Two calls are the text of one with a stretch repeated: its end, a separator, and its start."""
    first = min(one.index("NAME"), one.index("ARGUMENTS"))
    last = max(one.rindex("NAME") + len("NAME"), one.index("ARGUMENTS") + len("ARGUMENTS"))
    before, middle, after = one[:first], one[first:last], one[last:]
    if not (two.startswith(before + middle) and two.endswith(middle + after) and two.count("ARGUMENTS") == 2):
        return Layout(one)
    between = two[len(before + middle) : -len(middle + after)]
    end = commonprefix([between, after])
    start = commonprefix([between[len(end) :][::-1], before[::-1]])[::-1]
    separator = between[len(end) : len(between) - len(start)]
    return Layout(start + middle + end, before.removesuffix(start), separator, after.removeprefix(end))


def _written(model: Any, count: int) -> str:
    """The text of so many calls, with placeholders."""
    calls = [
        {"id": id_, "type": "function", "function": {"name": name, "arguments": json.dumps(_ARGUMENTS)}}
        for name, id_ in zip(_NAMES[:count], _IDS, strict=False)
    ]
    text = _WRITTEN_ARGUMENTS.sub("ARGUMENTS", model.chat_template.text_of_calls(calls, model))
    text = re.sub("|".join(_IDS), "NINE_CHARACTERS", re.sub("|".join(_NAMES), "NAME", text))
    return _NUMBERED.sub("CALL_NUMBER", text)
