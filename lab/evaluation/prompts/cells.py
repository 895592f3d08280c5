"""What a table's cell holds: a text, a number, a list or nothing."""

import ast
import json
import math
import re
import warnings
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from lab.evaluation.prompts.headings import KNOWN

LISTS = (list, tuple, np.ndarray, set, frozenset)


def is_missing(cell: Any) -> bool:
    return cell is None or cell is pd.NA or cell is pd.NaT or (isinstance(cell, float) and math.isnan(cell))


def text_in(cell: Any) -> str | None:
    """A cell as text, or None if it is missing or empty."""
    return None if is_missing(cell) else str(cell) or None


def list_in(cell: Any) -> list[Any] | None:
    """The list that a cell holds, or spells in JSON or as pandas writes one to a CSV file."""
    if isinstance(cell, LISTS):
        return list(as_json(cell))
    if not (isinstance(cell, str) and cell.startswith("[") and cell.endswith("]")):
        return None
    with suppress(ValueError, RecursionError):
        return list(json.loads(cell))
    # NumPy writes no commas between texts, and Python would join those into one.
    if re.search(r"""['"]\s+['"]""", cell):
        return None
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of backslashes that escape nothing
        return list(ast.literal_eval(cell))
    return None


def as_json(cell: Any) -> Any:
    """A cell as a store can hold it. What JSON has no form for becomes text."""
    if isinstance(cell, np.ndarray | np.generic):
        cell = cell.tolist()
    if is_missing(cell):
        return None
    if isinstance(cell, Mapping):
        return {str(key): as_json(value) for key, value in cell.items()}
    if isinstance(cell, LISTS):
        return [
            as_json(item) for item in (sorted(cell, key=str) if isinstance(cell, set | frozenset) else cell)
        ]
    return cell if isinstance(cell, str | int | float) else str(cell)


def with_numbers(table: pd.DataFrame, headings: Collection[str]) -> pd.DataFrame:
    """A column of texts becomes one of numbers if that loses nothing, as it would of 007 or 1.10."""
    for name in set(table.columns) - KNOWN - set(headings):
        with suppress(ValueError):
            numbers = [None if cell is None else _number(cell) for cell in table[name]]
            table[name] = pd.Series(numbers, index=table.index, dtype=object)
    return table


def _number(text: str) -> float:
    if re.fullmatch(r"-?\d{1,15}(\.\d+)?", text):
        number = float(text) if "." in text else int(text)
        if str(number) == text:
            return number
    raise ValueError
