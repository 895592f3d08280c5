"""Reading a sheet of an Excel workbook, with each cell as text."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from lab.errors import LabError, PromptError, did_you_mean, shorten
from lab.evaluation.prompts import grids
from lab.evaluation.prompts.grids import HEADER_WITHIN, Row
from lab.evaluation.prompts.headings import plain_name
from lab.evaluation.prompts.records import MAX_CELLS, MAX_FILE_BYTES

_MAX_UNPACKED_BYTES = 4 * MAX_FILE_BYTES  # a sheet's XML is far longer than its cells
_MAX_ROWS = 2**20  # as in Excel


def read_workbook(path: Path, headings: Sequence[str], sheet: str | None) -> pd.DataFrame:
    """The named sheet, or else the only one that has prompts."""
    try:
        with zipfile.ZipFile(path) as archive:
            if (size := sum(part.file_size for part in archive.infolist())) > _MAX_UNPACKED_BYTES:
                raise PromptError(f"{path} unpacks to {size:,} bytes; the limit is {_MAX_UNPACKED_BYTES:,}.")
        with closing(_opened(path, values=True)) as book, closing(_opened(path, values=False)) as formulas:
            name = _chosen_sheet(book, formulas, path, headings, sheet)
            where = f"{path} (sheet {name})"
            rows = list(_rows(book[name], formulas[name], where))
    except LabError:
        raise
    except Exception as error:  # openpyxl passes on whatever a damaged part raises
        raise PromptError(
            f"Can't read {path} as an Excel workbook: {shorten(str(error), 200)}. Save it again as .xlsx, "
            "without a password."
        ) from None
    top = rows[: 2 * HEADER_WITHIN]
    if (at := grids.find_header(top, headings)) is None:
        raise grids.no_header(top, headings, where)
    grids.check_header(top, at, headings, where)
    return grids.table_below(rows[at][1], rows[at + 1 :], headings, where)


def _opened(path: Path, values: bool) -> Any:
    import openpyxl

    return openpyxl.load_workbook(path, read_only=True, data_only=values, keep_links=False)


def _chosen_sheet(book: Any, formulas: Any, path: Path, headings: Sequence[str], asked: str | None) -> str:
    names: list[str] = [sheet.title for sheet in book.worksheets]
    if asked is not None:
        if matching := [name for name in names if plain_name(name) == plain_name(asked)]:
            return matching[0]
        raise PromptError(
            f"{path} has no sheet {asked}.{did_you_mean(str(asked), names)} It has: {', '.join(names)}."
        )
    tops = {name: list(islice(_rows(book[name], formulas[name], None), HEADER_WITHIN)) for name in names}
    filled = [name for name, top in tops.items() if any(any(cells) for _, cells in top)] or names[:1]
    with_prompts = [name for name in filled if grids.find_header(tops[name], headings) is not None]
    if len(with_prompts) > 1:
        raise PromptError(
            f"{path} has prompts on several sheets: {', '.join(with_prompts)}. Name one: "
            "lab.load_prompts(path, sheet=...)."
        )
    if with_prompts and len(filled) > 1:
        warnings.warn(
            f"Only the sheet {with_prompts[0]} of {path} is read: the others have no column of prompts. Give "
            "sheet= to say that it is the one.",
            stacklevel=2,
        )
    return (with_prompts or filled)[0]


def _rows(values: Any, formulas: Any, where: str | None) -> Iterator[Row]:
    """Given `where`, a cell that has no value is an error."""
    count = 0
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # some programs record a wrong size, which would hide cells
    for number, (row, sources) in enumerate(zip(values.rows, formulas.rows, strict=True), 1):
        if (count := count + len(row)) > MAX_CELLS or number > _MAX_ROWS:
            raise PromptError(
                f"The sheet {values.title} has over {MAX_CELLS:,} cells, or {_MAX_ROWS:,} rows."
            )
        for cell, source in zip(row, sources, strict=True) if where else ():
            if cell.data_type == "e":
                raise PromptError(
                    f"Cell {cell.coordinate} of {where} holds the error {cell.value}. Correct it."
                )
            if source.data_type == "f" and cell.value is None and cell.data_type != "str":
                raise PromptError(
                    f"Cell {source.coordinate} of {where} is a formula with no saved value. Open the file in "
                    "a spreadsheet, and save it."
                )
        yield f"row {number}", [_text(cell) for cell in row]


def _text(cell: Any) -> str:
    """What was typed, as far as a workbook keeps it. A number has Excel's 15 digits."""
    match cell.value:
        case None:
            return ""
        case bool(value):
            return str(value)
        case int(value) | float(value) if cell.number_format.endswith("%"):
            return f"{100 * value:.15g}%"
        case int(value) if re.fullmatch("00+", cell.number_format):
            return str(value).zfill(len(cell.number_format))
        case float(value):
            return f"{value:.15g}"
        case datetime.datetime() as value:
            return str(value).removesuffix(" 00:00:00")
    return re.sub(r"(?:_x000D_|\r)\n?", "\n", str(cell.value)).strip()
