"""The tool calls in a text. A model that no grammar holds may space them as it likes."""

import json
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from lab.grammar.schema.strict_json import refuse_constant
from lab.grammar.tool_calls.formats import PLACEHOLDERS, Layout

Call = dict[str, Any]
_PATTERNS = {
    "NAME": r"(?P<name>[^\s<>\[\]{}]{1,200})",
    "KEY": r"(?P<key>(?!/)[^\n<>]{1,200})",
    "NINE_CHARACTERS": r"\w{1,64}",
    "CALL_NUMBER": r"\d{1,9}",
}
_WHOLE_CALL = re.compile(r'\{"name": ?"NAME", ?"(arguments|parameters)": ?ARGUMENTS[^{}]*\}')
_MARKER = re.compile(r"<[^<>]+>|\[[A-Z_]+\]")
_DECODER = json.JSONDecoder(parse_constant=refuse_constant)
_PYTHON_WORDS = {"True": True, "False": False, "None": None}


def read_calls(text: str, layouts: Iterable[Layout], texts: Mapping[str, Sequence[str]]) -> list[Call]:
    """Each call's name and arguments. A call that has begun and is broken is a `ValueError`.

    `texts` names each tool's arguments that are text.
    """
    failure = None
    for layout in layouts:
        try:
            if calls := _in_layout(text, layout, texts):
                return calls
        except ValueError as error:
            failure = failure or error
    if failure:
        raise failure
    return []


def _in_layout(text: str, layout: Layout, texts: Mapping[str, Sequence[str]]) -> list[Call]:
    # Where one JSON object holds the name too, it is read whole, with its keys in any order.
    before, _, after = _WHOLE_CALL.sub("ARGUMENTS", layout.call).partition("ARGUMENTS")
    first, further = _pattern(layout.opening + before), _pattern((layout.separator or "") + before)
    is_bare = not re.sub(r"«[^«»]*»|[\s\[]", "", layout.opening + before)  # nothing marks it as a call
    if is_bare and not re.match(rf'{first.pattern}\{{\s*"(name|type)"', text.lstrip()):
        return []
    calls, read, head = [], 0, first.search(text)
    while head:
        name = head.groupdict().get("name")
        if layout.argument:
            value, end = _tagged(text, head.end(), layout.argument, texts.get(name or "", ()))
        else:
            value, end = _DECODER.raw_decode(text, head.end())
        if not (tail := _pattern(after).match(text, end)):
            raise ValueError(f"a call stops short at character {end + 1}")
        calls.append(_call(value, name or tail.groupdict().get("name")))
        read, head = tail.end(), further.match(text, tail.end())
        if not (head and (head[0].strip() or text.startswith("{", head.end()))):
            if not _pattern(layout.closing).match(text, read) or (is_bare and text[read:].strip(" \n]")):
                raise ValueError(f"the calls are broken at character {read + 1}")
            head = None if is_bare else first.search(text, read)
    if (marker := _MARKER.match(layout.opening + before)) and marker[0] in text[read:]:
        raise ValueError(f"no whole call follows {marker[0]}")
    return calls


def _tagged(text: str, start: int, argument: str, texts: Container[str]) -> tuple[dict[str, Any], int]:
    """The arguments from `start` on, and where they end. A value keeps all its spacing but the layout's."""
    before, _, after = argument.partition("VALUE")
    opening, closing = re.compile(_pattern_source(before.strip())), after.strip()
    padding = before[len(before.rstrip()) :], after[: len(after) - len(after.lstrip())]
    arguments = {}
    while (key := opening.match(text, start)) and (end := text.find(closing, key.end())) >= 0:
        value = text[key.end() : end].removeprefix(padding[0]).removesuffix(padding[1])
        arguments[key["key"]] = value if key["key"] in texts else _not_text(value)
        start = end + len(closing)
        while text[start : start + 1].isspace():
            start += 1
    return arguments, start


def _not_text(value: str) -> Any:
    with suppress(ValueError):
        return json.loads(value, parse_constant=refuse_constant)
    return _PYTHON_WORDS.get(value, value)


def _call(value: Any, name: str | None) -> Call:
    if name is None and isinstance(value, dict):
        name, value = value.get("name"), value.get("arguments", value.get("parameters"))
    if not (isinstance(name, str) and isinstance(value, dict)):
        raise ValueError("a call lacks its name, or an object of arguments")
    return {"name": name, "arguments": value}


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(_pattern_source(text) + r"\s*+")


def _pattern_source(text: str) -> str:
    source = ""
    for part in PLACEHOLDERS.split(text):
        if part.startswith("«"):
            source += f"(?:{_pattern_source(part[1:-1])})?"
        elif part in ("NAME", "KEY") and f"?P<{part.lower()}>" in source:
            source += f"(?P={part.lower()})"
        else:
            source += _PATTERNS.get(part) or r"\s{0,40}".join(map(re.escape, re.split(r"\s+", part)))
    return source
