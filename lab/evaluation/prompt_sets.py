"""The prompts of an evaluation, from a bundled set, a file, a list or a DataFrame."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from lab import files
from lab.errors import PromptError, shorten
from lab.model.chat import Chat
from lab.model.prompts import Prompt

MAX_FILE_BYTES = 64 * 2**20
PromptSet = str | os.PathLike[str] | Iterable[Prompt] | pd.DataFrame


def read_prompts(prompts: PromptSet) -> list[Prompt]:
    found: list[Prompt]
    if isinstance(prompts, str | os.PathLike):
        found = [*_read_lines(files.find(prompts, files.bundled("datasets", ".txt"), PromptError))]
    elif isinstance(prompts, pd.DataFrame):
        found = list(_prompt_column(prompts))
    elif isinstance(prompts, Chat):
        found = [prompts]
    elif isinstance(prompts, Iterable) and not isinstance(prompts, Mapping):
        found = list(prompts)
    else:
        raise PromptError(
            f"prompts must be a bundled name, a path, a list or a DataFrame; got {shorten(repr(prompts))}."
        )
    if not found:
        raise PromptError("There are no prompts. Give at least one.")
    return found


def _read_lines(path: Path) -> list[str]:
    """One prompt a line. Spaces around one are dropped: a trailing space would change its tokens."""
    if path.suffix.lower() not in (".txt", ""):
        raise PromptError(
            f"{path} is not a .txt file with one prompt a line. "
            "Read a table with pandas, and pass the DataFrame or its column."
        )
    text = files.read_text(path, MAX_FILE_BYTES, PromptError).removeprefix("\ufeff")
    return [prompt for line in re.split(r"[\r\n]", text) if (prompt := line.strip())]


def _prompt_column(frame: pd.DataFrame) -> "pd.Series[str]":
    named = [index for index, column in enumerate(frame.columns) if str(column).strip().lower() == "prompt"]
    if len(named) != 1 and len(frame.columns) != 1:
        columns = ", ".join(map(str, frame.columns))
        raise PromptError(f"The DataFrame needs one column named prompt; it has: {columns or 'none'}.")
    return frame.iloc[:, named[0] if named else 0]
