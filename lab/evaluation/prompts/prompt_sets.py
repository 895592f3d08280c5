"""The prompts of an evaluation, with any human continuations and answers."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lab import files
from lab.errors import LabError, PromptError, shorten
from lab.evaluation.prompts.human_text import SOURCES, cut_prompts
from lab.evaluation.prompts.prompt_files import plain_name, read_table
from lab.model.chat import Chat
from lab.model.prompts import Prompt, as_prompt

PromptSet = str | os.PathLike[str] | Iterable[Prompt] | pd.DataFrame

_HEADINGS = {
    "prompt": ("prompt", "prompts", "messages", "question", "instruction", "input", "text"),
    "continuation": ("continuation", "completion", "human"),
    "answer": ("answer",),
    "system": ("system",),
}


def bundled_sets() -> list[str]:
    return [*_bundled(), *SOURCES]


def _bundled() -> dict[str, Path]:
    return files.bundled("datasets", ".txt") | files.bundled("datasets", ".jsonl")


def load_prompts(
    source: PromptSet,
    *,
    prompt: str | None = None,
    continuation: str | None = None,
    answer: str | None = None,
    chat: bool = False,
) -> pd.DataFrame:
    """A table with the column `prompt`, and `continuation` and `answer` if the source has them.

    source: a bundled name, a file, a list or a DataFrame. The keywords name its columns, if need be.
    chat: send each text through the model's chat template.
    """
    asked = {"prompt": prompt, "continuation": continuation, "answer": answer, "system": None}
    headings = {
        role: _HEADINGS[role] if name is None else (plain_name(name),) for role, name in asked.items()
    }
    if not isinstance(chat, bool):
        raise PromptError(f"chat must be true or false; got {shorten(repr(chat))}.")
    table = _as_table(source, headings["prompt"])
    if not len(table):
        raise PromptError("There are no prompts. Give at least one.")
    columns = {role: _column(table, names, role, asked[role] is not None) for role, names in headings.items()}
    systems = columns.pop("system") or [None] * len(table)
    rows = enumerate(zip(columns["prompt"] or (), systems, strict=True), 1)
    found = {"prompt": [_prompt(given, system, chat, number) for number, (given, system) in rows]}
    for role in ("continuation", "answer"):
        if cells := columns[role]:
            found[role] = [_one_text(cell, role, number) for number, cell in enumerate(cells, 1)]
    return pd.DataFrame({role: pd.Series(cells, dtype=object) for role, cells in found.items()}).set_axis(
        table.index
    )


def _as_table(source: PromptSet, headings: tuple[str, ...]) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    if isinstance(source, str) and source.lower() in SOURCES:
        return cut_prompts(source)
    if isinstance(source, str | os.PathLike):
        if os.path.isdir(source) and str(source).lower() not in _bundled():  # noqa: PTH112 - Path raises on a long text
            raise PromptError(
                f"{source} is a folder. To cut its texts into prompts, use lab.cut_prompts, or --cut."
            )
        return read_table(
            files.find(source, _bundled() | dict.fromkeys(SOURCES, Path()), PromptError), headings
        )
    if not isinstance(source, Iterable | Chat) or isinstance(source, Mapping):
        raise PromptError(
            f"prompts must be a bundled name, a path, a list or a DataFrame; got {shorten(repr(source))}."
        )
    listed = [source] if isinstance(source, Chat) else list(source)
    if listed and all(isinstance(item, Mapping) for item in listed):
        return pd.DataFrame(listed, dtype=object)
    return pd.DataFrame({"prompt": pd.Series(listed, dtype=object)})


def _column(table: pd.DataFrame, headings: tuple[str, ...], role: str, asked: bool) -> list[Any] | None:
    """The cells of the column that has this role, or None if it is optional and missing.

    `asked` says that the user named the column, which makes it required.
    """
    names = [plain_name(column) for column in table.columns]
    heading = next((heading for heading in headings if heading in names), None)
    if heading and names.count(heading) == 1:
        cells = table.iloc[:, names.index(heading)].tolist()
    elif role == "prompt" and len(names) == 1 and not asked:
        cells = table.iloc[:, 0].tolist()
    elif role == "prompt" or asked or heading:
        raise PromptError(
            f"The table needs one column named {heading or headings[0]}; it has: "
            f"{', '.join(map(str, table.columns)) or 'none'}. "
            f"To use another, name it: lab.load_prompts(source, {role}=...)."
        )
    else:
        return None
    if role == "prompt" and heading == "instruction" and "input" in names:  # as in Alpaca's format
        inputs = table.iloc[:, names.index("input")]
        return [
            f"{cell}\n\n{more}" if _text(more) else cell for cell, more in zip(cells, inputs, strict=True)
        ]
    return cells


def _text(cell: Any) -> str | None:
    """A cell as text, or None if it is missing or empty."""
    if np.ndim(cell) == 0 and pd.isna(cell):
        return None
    return str(cell) or None


def _one_text(cell: Any, role: str, number: int) -> str | None:
    """A cell as text. A list is refused: turned into a string, it would match no generated answer."""
    if isinstance(cell, list | tuple | np.ndarray | Mapping):
        raise PromptError(f"Prompt {number}: its {role} must be one text; got {shorten(repr(cell))}.")
    return _text(cell)


def _prompt(given: Any, system: Any, chat: bool, number: int) -> Any:
    try:
        if isinstance(given, str) and given and (chat or _text(system)):
            return Chat(given, system=_text(system))
        if given is None or (isinstance(given, float) and np.isnan(given)):
            return ""
        return as_prompt(given.tolist() if isinstance(given, np.ndarray) else given)
    except LabError as error:
        raise PromptError(f"Prompt {number}: {error}") from None
