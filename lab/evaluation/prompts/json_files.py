"""Reading the rows of a JSON or JSON Lines file."""

import json
import warnings
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from lab.errors import PromptError, shorten
from lab.evaluation.prompts.conversations import is_message
from lab.evaluation.prompts.headings import CONVERSATIONS, plain_name
from lab.evaluation.prompts.records import distinct_names, table_of


def read_json(text: str, path: Path, in_lines: bool, headings: Collection[str]) -> pd.DataFrame:
    """A file of either kind is read, whatever its name says."""
    rows = {}
    for place, item in _items(text, path, in_lines, headings):
        record = _record(item)
        names = distinct_names(map(plain_name, record), headings, f"{place.capitalize()} of {path}")
        rows[place] = dict(zip(names, record.values(), strict=True))
    return table_of(rows, path)


def _record(item: Any) -> dict[str, Any]:
    return item if isinstance(item, dict) else {"prompt": item}


def _loads(text: str) -> Any:
    return json.loads(text, object_pairs_hook=_object)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """`json` would keep only the last value of a key that comes twice."""
    if len(found := dict(pairs)) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"an object has the key {shorten(key)!r} twice")
    return found


def _items(text: str, path: Path, in_lines: bool, headings: Collection[str]) -> Iterator[tuple[str, Any]]:
    try:
        document = _loads(text)
    except (ValueError, RecursionError) as error:
        if not in_lines and "Extra data" not in str(error):
            raise PromptError(f"{path} is not JSON: {error}.") from None
        yield from _lines(text, path)
        return
    if isinstance(document, dict):
        items = _rows_of_object(document, set(headings), path, in_lines)
    elif isinstance(document, str) or _is_conversation(document, headings):
        items = [document]
    else:
        items = document
    if not isinstance(items, list):
        raise PromptError(f"{path} must hold a list of prompts, or of objects that each have one.")
    for number, item in enumerate(items, 1):
        yield f"item {number}", item


def _is_conversation(value: Any, headings: Collection[str]) -> bool:
    return (
        isinstance(value, list)
        and bool(value)
        and all(is_message(item) and set(map(plain_name, item)).isdisjoint(headings) for item in value)
    )


def _lines(text: str, path: Path) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                yield f"line {number}", _loads(line)
        except (ValueError, RecursionError) as error:
            raise PromptError(
                f"Line {number} of {path} is not JSON: {getattr(error, 'msg', error)}."
            ) from None


def _rows_of_object(
    document: dict[str, Any], headings: set[str], path: Path, in_lines: bool
) -> list[Any] | None:
    """The rows of a file that is one JSON object."""
    prompts = {plain_name(key): value for key, value in document.items() if plain_name(key) in headings}
    if document and all(isinstance(value, dict) for value in document.values()):
        return _transposed(document) if prompts else [{"id": key} | row for key, row in document.items()]
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    single = [_is_one_prompt(name, value, headings) for name, value in prompts.items()]
    if any(single) and (in_lines or all(single)):
        return [document]
    if len(lists) == 1:  # {"prompts": [...]}
        items = next(iter(lists.values()))
    elif len(set(map(len, lists.values()))) == 1:  # a list for each column
        items = [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    elif prompts:
        sizes = ", ".join(f"{key} has {len(value):,}" for key, value in lists.items())
        raise PromptError(f"The lists in {path} differ in length: {shorten(sizes, 200)}.")
    else:
        return None
    beside = {key: value for key, value in document.items() if key not in lists}
    shared = {key: value for key, value in beside.items() if plain_name(key) == "system"}
    if unused := [key for key in beside if key not in shared]:
        warnings.warn(
            f"In {path}, what is beside the list of prompts is not used: {shorten(', '.join(unused), 200)}.",
            stacklevel=2,
        )
    return [shared | _record(item) for item in items]


def _is_one_prompt(name: str, value: Any, headings: Collection[str]) -> bool:
    """As opposed to a column of them."""
    if not isinstance(value, list) or _is_conversation(value, headings):
        return True
    return name in CONVERSATIONS and not any(_is_conversation(turn, headings) for turn in value)


def _transposed(columns: dict[str, dict[str, Any]]) -> list[Any]:
    """An object for each column, as pandas saves a table."""
    rows: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, column in columns.items():
        for row, cell in column.items():
            rows[row][name] = cell
    return list(rows.values())
