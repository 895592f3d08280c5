"""Reading a table of prompts from a TXT, CSV, TSV, JSON, JSON Lines or Parquet file."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from lab import files
from lab.errors import PromptError, shorten

MAX_FILE_BYTES = 64 * 2**20
_HEADER_WITHIN = 30  # rows


def plain_name(name: object) -> str:
    """A column's name in lower case, with its whitespace normalised."""
    return " ".join(str(name).split()).lower()


def text_of_file(path: Path) -> str:
    return re.sub(r"\r\n?", "\n", files.read_text(path, MAX_FILE_BYTES, PromptError).removeprefix("\ufeff"))


def read_table(path: Path, headings: Collection[str]) -> pd.DataFrame:
    """A file as a table whose index says where each row came from, such as "line 3".

    In a delimited file, the header is the first line that has one of `headings`.
    """
    match path.suffix.lower():
        case ".txt" | "":  # spaces around a prompt are dropped: a trailing one would change its tokens
            lines = enumerate(text_of_file(path).split("\n"), 1)
            return _table({f"line {number}": line.strip() for number, line in lines if line.strip()})
        case ".csv" | ".tsv" | ".tab":
            return _from_delimited(text_of_file(path), path, headings)
        case ".json" | ".jsonl" | ".ndjson":
            return _from_json(text_of_file(path), path, headings)
        case ".parquet":
            try:
                table = pd.read_parquet(path)
            except (OSError, ValueError) as error:
                raise PromptError(f"Can't read {path} as Parquet: {error}") from None
            return table.set_axis([f"row {number + 1}" for number in range(len(table))])
    raise PromptError(
        f"{path} is not a TXT, CSV, TSV, JSON, JSON Lines or Parquet file. Save it as one of those."
    )


def _record(item: Any) -> dict[str, Any]:
    return item if isinstance(item, dict) else {"prompt": item}


def _table(items: dict[str, Any]) -> pd.DataFrame:
    rows = map(_record, items.values())
    return pd.DataFrame(
        [{plain_name(key): value for key, value in row.items()} for row in rows],
        index=list(items),
        dtype=object,
    )


def _from_delimited(text: str, path: Path, headings: Collection[str]) -> pd.DataFrame:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FILE_BYTES))
    separator, start = _find_header(text, path, headings)
    reader = csv.reader(
        io.StringIO(text.split("\n", start)[-1]), delimiter=separator, skipinitialspace=True, strict=True
    )
    names, records = [plain_name(cell) for cell in next(reader)], {}
    if twice := [name for name in headings if names.count(name) > 1]:
        raise PromptError(f"{path} has two columns named {twice[0]}. Rename one.")
    for line, row in _numbered_rows(reader, path, start):
        cells = [cell.strip() for cell in row]
        if any(cells[len(names) :]):
            raise PromptError(
                f"Line {line} of {path} has more cells than its header. Put a text that holds {separator!r} "
                "in double quotes."
            )
        if any(cells) and cells != ["```"] and list(map(plain_name, cells)) != names:
            records[f"line {line}"] = {
                name: cell or None for name, cell in zip(names, cells, strict=False) if name
            }
    return _table(records)


def _numbered_rows(reader: Any, path: Path, start: int) -> Iterator[tuple[int, list[str]]]:
    """Each CSV row with the number of its first line. An unclosed quote is reported at that line."""
    line = start + reader.line_num + 1
    try:
        for row in reader:
            yield line, row
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise PromptError(
            f"The quotes on line {line} of {path} don't pair up ({error}). Inside a quoted cell, write a "
            "quote twice."
        ) from None


def _find_header(text: str, path: Path, headings: Collection[str]) -> tuple[str, int]:
    """The separator, and the index of the header's line."""
    lines = text.split("\n", _HEADER_WITHIN)[:_HEADER_WITHIN]
    separators = "\t,;|" if path.suffix.lower() != ".csv" else ",;\t|"
    for index, line in enumerate(lines):
        for separator in separators:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if any(plain_name(cell) in headings for cell in cells):
                return separator, index
    first = next((line for line in lines if line.strip()), "")
    raise PromptError(
        f"{path} needs a header with a column named {next(iter(headings))}; it starts {shorten(first)!r}. "
        "Add one, or name the column: lab.load_prompts(path, prompt=...)."
    )


def _from_json(text: str, path: Path, headings: Collection[str]) -> pd.DataFrame:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        if path.suffix.lower() == ".json" and "Extra data" not in str(error):
            raise PromptError(f"{path} is not JSON: {error}.") from None
        return _table(dict(_json_lines(text, path)))
    items = _rows_of_object(document, set(headings)) if isinstance(document, dict) else document
    if not isinstance(items, list | str):
        raise PromptError(f"{path} must hold a list of prompts, or of objects that each have one.")
    listed = [items] if isinstance(items, str) else items
    return _table({f"item {number}": item for number, item in enumerate(listed, 1)})


def _rows_of_object(document: dict[str, Any], headings: set[str]) -> list[Any] | None:
    """The rows of a file that is one JSON object."""
    names = set(map(plain_name, document))
    if names & headings and all(isinstance(column, dict) for column in document.values()):
        rows = dict.fromkeys(row for column in document.values() for row in column)  # as pandas saves a table
        return [{name: column.get(row) for name, column in document.items()} for row in rows]
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    if "messages" in names or (names & headings and not set(map(plain_name, lists)) & headings):
        return [document]
    if len(lists) == 1:  # {"prompts": [...]}
        items = next(iter(lists.values()))
    elif len(set(map(len, lists.values()))) == 1:  # a list for each column
        items = [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    else:
        return None
    shared = {
        key: value for key, value in document.items() if plain_name(key) == "system" and key not in lists
    }
    return [shared | _record(item) for item in items]


def _json_lines(text: str, path: Path) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                yield f"line {number}", json.loads(line)
        except (ValueError, RecursionError) as error:
            raise PromptError(
                f"Line {number} of {path} is not JSON: {getattr(error, 'msg', error)}."
            ) from None
