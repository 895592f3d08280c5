"""Reading a CSV or TSV file, whatever its separator."""

import csv
import io
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import pandas as pd

from lab.errors import PromptError
from lab.evaluation.prompts import grids
from lab.evaluation.prompts.grids import HEADER_WITHIN, Row, width
from lab.evaluation.prompts.records import MAX_FILE_BYTES


def read_delimited(text: str, path: Path, separators: str, headings: Sequence[str]) -> pd.DataFrame:
    """Of the `separators`, the one that gives the widest header is used, and among equals the first."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FILE_BYTES))
    tops = {one: list(islice(_rows(text, path, one, 1, False), 2 * HEADER_WITHIN)) for one in separators}
    found = {one: at for one, top in tops.items() if (at := grids.find_header(top, headings)) is not None}
    likeliest = max(separators, key=lambda one: _rows_split(tops[one]))
    for one, at in list(found.items()):
        # Below other rows, a separator that few rows have may just be splitting a cell.
        is_rare = 2 * _rows_split(tops[one]) <= _rows_split(tops[likeliest])
        if is_rare and any(width(cells) > 1 for _, cells in tops[likeliest][:at]):
            del found[one]
    if not found:
        raise grids.no_header(tops[likeliest], headings, path)
    separator = max(found, key=lambda one: width(tops[one][found[one]][1]))
    grids.check_header(tops[separator], found[separator], headings, path)
    line = int(tops[separator][found[separator]][0].removeprefix("line "))
    rows = _rows(text.split("\n", line - 1)[-1], path, separator, line, True)
    _, header = next(rows)
    table = grids.table_below(header, _fitting(rows, len(header), path, separator), headings, path)
    table.attrs["separator"] = separator
    return table


def _rows_split(rows: Sequence[Row]) -> int:
    return sum(len(cells) > 1 for _, cells in rows)


def _rows(text: str, path: Path, separator: str, first_line: int, strict: bool) -> Iterator[Row]:
    """Each row with the number of its first line. An unclosed quote is reported at that line."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    line = first_line
    try:
        for cells in reader:
            yield f"line {line}", [cell.strip() for cell in cells]
            line = first_line + reader.line_num
    except csv.Error as error:
        raise PromptError(
            f"The quotes on line {line} of {path} don't pair up ({error}). Inside a quoted cell, write a "
            "quote twice."
        ) from None


def _fitting(rows: Iterator[Row], columns: int, path: Path, separator: str) -> Iterator[Row]:
    for place, cells in rows:
        if any(cells[columns:]):
            raise PromptError(
                f"{place.capitalize()} of {path} has more cells than its header. Put a text that holds "
                f"{separator!r} in double quotes."
            )
        yield place, cells
