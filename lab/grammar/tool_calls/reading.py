"""The tool calls in a text. A model that no grammar holds may space them as it likes."""

import json
import re
from collections.abc import Iterable
from typing import Any

from lab.grammar.schema.strict_json import refuse_constant
from lab.grammar.tool_calls.formats import PLACEHOLDERS, Layout

Call = dict[str, Any]
_PATTERNS = {"NAME": r"(?P<name>[^\n]{1,200}?)", "NINE_CHARACTERS": r"\w{1,64}", "CALL_NUMBER": r"\d{1,9}"}
_WHOLE_CALL = re.compile(r'\{"name": ?"NAME", ?"\w+": ?ARGUMENTS[^{}]*\}')
_MARKER = re.compile(r"<[^<>]+>|\[[A-Z_]+\]")
_DECODER = json.JSONDecoder(parse_constant=refuse_constant)


def read_calls(text: str, layouts: Iterable[Layout]) -> list[Call] | None:
    """Each call's name and arguments; None if no call has begun. A broken one is a `ValueError`."""
    failure = None
    for layout in layouts:
        try:
            if calls := _in_layout(text, layout):
                return calls
        except ValueError as error:
            failure = failure or error
    if failure:
        raise failure
    return None


def _in_layout(text: str, layout: Layout) -> list[Call]:
    # Where one JSON object holds the name too, it is read whole, with its keys in any order.
    before, _, after = _WHOLE_CALL.sub("ARGUMENTS", layout.call).partition("ARGUMENTS")
    first, closing = _pattern(layout.opening + before), _pattern(layout.closing)
    further = _pattern((layout.separator or "") + before)
    is_bare = not re.sub(r"«.*?»|[\s\[]", "", layout.opening + before)  # nothing marks it as a call
    if is_bare and not re.match(rf'{first.pattern}\{{\s*"(name|type)"', text.lstrip()):
        return []
    calls, read, head = [], 0, first.search(text)
    while head:
        value, end = _DECODER.raw_decode(text, head.end())
        if not (tail := _pattern(after).match(text, end)):
            raise ValueError(f"the call stops short at character {end + 1}")
        calls.append(_call(value, head.groupdict().get("name") or tail.groupdict().get("name")))
        read, head = tail.end(), further.match(text, tail.end())
        if not (head and head[0].strip()):
            if not closing.match(text, read):
                raise ValueError(f"the list of calls stops short at character {read + 1}")
            head = None if is_bare else first.search(text, read)
    if (marker := _MARKER.match(layout.opening + before)) and marker[0] in text[read:]:
        raise ValueError(f"no whole call follows {marker[0]}")
    return calls


def _call(value: Any, name: str | None) -> Call:
    match name, value:
        case str(), dict():
            return {"name": name, "arguments": value}
        case None, {"name": str(named), "arguments": dict(given)} | {"name": str(named), "parameters": dict(given)}:
            return {"name": named, "arguments": given}
    raise ValueError("a call lacks its name, or an object of arguments")


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(_pattern_source(text) + r"\s*+")


def _pattern_source(text: str) -> str:
    source = ""
    for part in PLACEHOLDERS.split(text):
        if part.startswith("«"):
            source += f"(?:{_pattern_source(part[1:-1])})?"
        elif part == "NAME" and "?P<name>" in source:
            source += "(?P=name)"
        else:
            source += _PATTERNS.get(part) or r"\s{0,40}".join(map(re.escape, re.split(r"\s+", part)))
    return source
