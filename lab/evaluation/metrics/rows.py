"""What a user's metric is given: one text's row, or the rows of a prompt's samples."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import pandas as pd

from lab.errors import did_you_mean


class Row(SimpleNamespace):
    """A column is an attribute, in any letter case and with _ for a space, or an item: row["my column"]."""

    def __getattr__(self, name: str) -> Any:
        for column, cell in vars(self).items():
            if _as_attribute(column) == _as_attribute(name):
                return cell
        hint = " A metric is given a row, not a string: use row.text." if hasattr("", name) else ""
        raise AttributeError(f"The row has no {name}.{hint or did_you_mean(name, vars(self))}")

    def __getitem__(self, name: str) -> Any:
        if not isinstance(name, str):
            raise TypeError("A metric is given a row, not a string: use row.text")
        return vars(self)[name] if name in vars(self) else self.__getattr__(name)


def _as_attribute(name: str) -> str:
    return name.lower().replace(" ", "_").replace("-", "_")


class Group(Sequence[Row]):
    """The rows of one chain's samples for one prompt. `rows.text` or rows["text"] is a column of them."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = list(rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, at: Any) -> Any:
        return pd.Series([row[at] for row in self._rows]) if isinstance(at, str) else self._rows[at]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]
