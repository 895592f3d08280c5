"""Reading a table of prompts from a TXT, CSV, TSV, Excel, JSON, JSON Lines or Parquet file."""

import gzip
import re
import zlib
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from lab import files
from lab.errors import PromptError
from lab.evaluation.prompts.cells import with_numbers
from lab.evaluation.prompts.delimited import read_delimited
from lab.evaluation.prompts.excel import read_workbook
from lab.evaluation.prompts.headings import plain_name
from lab.evaluation.prompts.json_files import read_json
from lab.evaluation.prompts.records import MAX_FILE_BYTES, distinct_names, table_of

_EXCEL = (".xlsx", ".xlsm")


def text_of_file(path: Path) -> str:
    """Unpacked, if its name ends in .gz."""
    if path.suffix.lower() == ".gz":
        text = files.decoded(_unpacked(path), path, PromptError)
    else:
        text = files.read_text(path, MAX_FILE_BYTES, PromptError)
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))


def _unpacked(path: Path) -> bytes:
    try:
        with gzip.open(path) as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise PromptError(f"Can't read {path} as a gzip file: {error}.") from None
    if len(data) > MAX_FILE_BYTES:
        raise PromptError(f"{path} unpacks to over {MAX_FILE_BYTES:,} bytes, which is the limit.")
    return data


def read_table(path: Path, headings: Sequence[str], sheet: str | None = None) -> pd.DataFrame:
    """A file as a table whose index says where each row came from, such as "line 3".

    Where a file has rows of cells, its header has one of `headings`.
    """
    suffix = path.suffix.lower()
    if sheet is not None and suffix not in _EXCEL:
        raise PromptError(f"sheet is for an Excel workbook, and {path.name} is not one.")
    if suffix in _EXCEL:
        return with_numbers(read_workbook(path, headings, sheet), headings)
    if suffix == ".parquet":
        return _read_parquet(path, headings)
    match suffix := Path(path.name.lower().removesuffix(".gz")).suffix:
        case ".txt" | "":  # spaces around a prompt are dropped: a trailing one would change its tokens
            lines = enumerate(map(str.strip, text_of_file(path).split("\n")), 1)
            return table_of({f"line {number}": {"prompt": line} for number, line in lines if line}, path)
        case ".csv" | ".tsv" | ".tab":
            separators = ",;\t|" if suffix == ".csv" else "\t,;|"
            return with_numbers(read_delimited(text_of_file(path), path, separators, headings), headings)
        case ".json" | ".jsonl" | ".ndjson":
            return read_json(text_of_file(path), path, suffix != ".json", headings)
    raise PromptError(
        f"{path} is not a TXT, CSV, TSV, XLSX, JSON, JSON Lines or Parquet file. Save it as one of those."
    )


def _read_parquet(path: Path, headings: Sequence[str]) -> pd.DataFrame:
    try:
        table = pd.read_parquet(path)
    except (OSError, ValueError) as error:
        raise PromptError(f"Can't read {path} as Parquet: {error}") from None
    if named := [name for name in table.index.names if name is not None and name not in table]:
        table = table.reset_index(named)
    table = table.set_axis(distinct_names(map(plain_name, table.columns), headings, path), axis="columns")
    return table.set_axis([f"row {number + 1}" for number in range(len(table))])
