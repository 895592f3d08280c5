"""Finding a model's format by having its chat template write some calls."""

import json
import re
from itertools import takewhile
from typing import Any, NamedTuple

from lab.errors import GrammarError, PromptError, shorten
from lab.grammar.tool_calls.formats import Layout

_NAMES = ("probe_one", "probe_two", "probe_three")
_IDS = ("a1b2c3d4e", "f5g6h7i8j", "k9l0m1n2o")  # Mistral wants nine characters
_ONE, _TWO = {"probe_key": "probe value"}, {"probe_key": "probe value", "probe_lock": "probe value"}
_PLACEHOLDERS = {
    "|".join(_NAMES): "NAME",
    "|".join(_IDS): "NINE_CHARACTERS",
    r'(?<=NAME:)\d\b|(?<=call_id": ")\d\b': "CALL_NUMBER",
    r'\{\s*"probe_key":\s*"probe value"\s*\}': "ARGUMENTS",
    "|".join(_TWO): "KEY",
    "probe value": "VALUE",
}
_TAG_OR_CHARACTER = re.compile(r"<[^<>]*>?|\[[A-Z_]+\]|.", re.DOTALL)


class _Repetition(NamedTuple):
    opening: str
    unit: str
    separator: str
    closing: str


def layout_of(model: Any) -> Layout:
    if getattr(model, "chat_template", None) is None:
        raise GrammarError(
            f"{model.name} has no chat template, so it has no format for tool calls. Name one."
        )
    try:
        one = _written(model, _ONE)
        if "NAME" not in one:
            raise GrammarError(
                f"The chat template of {model.name} doesn't write tool calls. Name a format, such as "
                'format="hermes", and describe it in the prompt.'
            )
        argument = "" if one.count("ARGUMENTS") == 1 else _tagged_argument(model, one)
    except PromptError as error:
        raise GrammarError(f"The chat template of {model.name} can't write a tool call. {error}") from None
    try:
        two, three = _written(model, _ONE, calls=2), _written(model, _ONE, calls=3)
    except PromptError:  # as in Llama 3's
        two = three = ""
    if argument:
        one, two, three = (text.replace(argument, "ARGUMENTS") for text in (one, two, three))
    calls = _repetition(one, two, "NAME|ARGUMENTS")
    if not calls or three != calls.opening + calls.separator.join([calls.unit] * 3) + calls.closing:
        return Layout(one, argument=argument)
    return Layout(calls.unit, calls.opening, calls.separator, calls.closing, argument)


def _tagged_argument(model: Any, one: str) -> str:
    """The markup of one argument. It must be the same for every type, with JSON for all but text."""
    arguments = _repetition(one, _written(model, _TWO), "KEY|VALUE") if "VALUE" in one else None
    others = (
        _written(model, {"probe_key": value}) == one.replace("VALUE", json.dumps(value))
        for value in (7, ["a"])
    )
    if not (arguments and not arguments.separator and all(others)):
        raise GrammarError(
            f"{model.name} writes a call's arguments neither as a JSON object nor each between tags as text "
            f"or JSON, so the lab has no grammar for its format: {shorten(one, 200)!r}."
        )
    return arguments.unit


def _repetition(one: str, two: str, placeholders: str) -> _Repetition | None:
    """Two items are the text of one with a stretch repeated: its end, a separator, and its start."""
    places = list(re.finditer(placeholders, one))
    first, last = places[0].start(), places[-1].end()
    before, middle, after = one[:first], one[first:last], one[last:]
    if len(two) < len(one + middle) or not (two.startswith(before + middle) and two.endswith(middle + after)):
        return None
    between = two[len(before + middle) : -len(middle + after)]
    split = _TAG_OR_CHARACTER.findall
    end = "".join(_common_start(split(between), split(after)))
    start = "".join(reversed(_common_start(split(between[len(end) :])[::-1], split(before)[::-1])))
    separator = between[len(end) : len(between) - len(start)]
    return _Repetition(before.removesuffix(start), start + middle + end, separator, after.removeprefix(end))


def _common_start(one: list[str], other: list[str]) -> list[str]:
    return [part for part, _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))]


def _written(model: Any, arguments: dict[str, Any], calls: int = 1) -> str:
    """The text of so many calls, with placeholders."""
    listed = [
        {"id": id_, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for name, id_ in zip(_NAMES[:calls], _IDS, strict=False)
    ]
    text: str = model.chat_template.text_of_calls(listed, model)
    for pattern, placeholder in _PLACEHOLDERS.items():
        text = re.sub(pattern, placeholder, text)
    return text
