"""Rows by name as a table, within limits."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import pandas as pd

from lab.errors import PromptError
from lab.evaluation.prompts.headings import KNOWN

MAX_FILE_BYTES = 64 * 2**20
MAX_COLUMNS, MAX_CELLS = 1000, 20_000_000


def distinct_names(names: Iterable[str], headings: Collection[str], where: object) -> list[str]:
    """A name that comes again is numbered. With a role, it is an error: either column might be meant."""
    counts: Counter[str] = Counter()
    found: dict[str, None] = {}
    for name in names:
        if name in found and (name in KNOWN or name in headings):
            raise PromptError(f"{where} has two columns named {name}. Rename one.")
        numbered = name
        while numbered in found:
            counts[name] += 1
            numbered = f"{name} {counts[name] + 1}"
        found[numbered] = None
    return list(found)


def check_size(rows: int, columns: int, where: object) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise PromptError(
            f"{where} has {columns:,} different columns or keys in {rows:,} rows; the limits are "
            f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. Give every row the same keys, and only those "
            "that you need."
        )


def table_of(rows: Mapping[Any, Mapping[Any, Any]], where: object) -> pd.DataFrame:
    """The rows' keys are its index, and say where each came from, such as "line 3"."""
    check_size(len(rows), len({name for row in rows.values() for name in row}), where)
    return pd.DataFrame(list(rows.values()), index=list(rows), dtype=object)
