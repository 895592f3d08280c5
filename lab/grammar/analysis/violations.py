"""Checking a finished text for the keywords that its grammar doesn't enforce."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from lab.errors import shorten
from lab.grammar.schema.unenforced import Recorded
from lab.grammar.tool_calls.formats import CallFormat
from lab.grammar.tool_calls.reading import read_calls

_MOST_STARTS = 1000
_DECODER = json.JSONDecoder()


def first_violation(text: str, source: str, recorded: Recorded) -> str | None:
    """A sentence on how the JSON or the calls that end a text break their schema; None if they don't."""
    from lab.grammar.schema.validation import violation  # it loads jsonschema

    for subject, value, schema in _to_check(text, source, recorded):
        if found := violation(value, schema):
            return f"{subject} fits the grammar, but {found}."
    return None


def _to_check(text: str, source: str, recorded: Recorded) -> Iterator[tuple[str, Any, Any]]:
    if not recorded.tools:
        yield from (("The text", value, recorded.schema) for value in _last_json(text))
        return
    calls = _last_json(text)
    if form := CallFormat.of_source(source):
        with suppress(ValueError):  # a call that is not finished
            calls = read_calls(text, form.layouts, form.texts)
    for call in calls:
        match call:
            case {"name": str(name), "arguments": arguments} if name in recorded.tools:
                yield f"The call to {shorten(name)}", arguments, recorded.tools[name]


def _last_json(text: str) -> list[Any]:
    """The value with which a text ends, if there is one. A lazy grammar lets anything come before it."""
    text = text.strip()
    for start in islice(re.finditer(r'^|[\[{"]', text), _MOST_STARTS):
        with suppress(ValueError, RecursionError):
            value, end = _DECODER.raw_decode(text, start.start())
            if end == len(text):
                return [value]
    return []
