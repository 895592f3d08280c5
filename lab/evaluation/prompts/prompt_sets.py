"""The prompts of an evaluation, with any human continuations, answers and other columns."""

import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, cast

import pandas as pd

from lab import files
from lab.errors import PromptError, counted, shorten
from lab.evaluation.prompts import conversations
from lab.evaluation.prompts.headings import HEADINGS
from lab.evaluation.prompts.human_text import SOURCES, cut_prompts
from lab.evaluation.prompts.prompt_files import read_table
from lab.evaluation.prompts.records import table_of
from lab.evaluation.prompts.roles import ROLES, Layout, Rows
from lab.evaluation.prompts.templates import Template, after_shots
from lab.model.chat import Chat
from lab.model.prompts import Prompt
from lab.sampling.declaration.validation import whole_number
from lab.sampling.rng import derive_key

PromptSet = str | os.PathLike[str] | Iterable[Prompt] | pd.DataFrame
STOP = "stop"
"""In a table's `attrs`: the stop strings that go with a bundled task's own template."""
_MAX_SHOT_CHARACTERS = 2**30  # in all the prompts together


class _Task(NamedTuple):
    template: str
    shots: int
    stop: tuple[str, ...]


_TASKS = {"quiz": _Task("Q: {question}\nA:", 4, ("\n",))}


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
    template: str | None = None,
    shots: int | None = None,
    shots_from: PromptSet | None = None,
    seed: int | None = None,
    limit: int | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """A table with `prompt`, with `continuation` and `answer` if the source has them, and its other columns.

    source: a bundled name, a file, a list or a DataFrame. The next three name its columns, if need be.
    chat: send each text through the model's chat template.
    template: makes each prompt from its row, as "Q: {question}\\nA:" does.
    shots: how many rows to put before every prompt, with their answers. Those rows are not scored.
    shots_from: another source to take the shots from, with the same columns.
    seed: draws the shots at random. By default they are the last rows.
    limit: the most prompts to keep, from the first on.
    sheet: of an Excel workbook.
    """
    if not isinstance(chat, bool):
        raise PromptError(f"chat must be true or false; got {shorten(repr(chat))}.")
    if template is not None and prompt is not None:
        raise PromptError(f"Give template or prompt, not both. In a template, that column is {{{prompt}}}.")
    task = (
        _TASKS.get(source.lower()) if isinstance(source, str) and (template, prompt) == (None, None) else None
    )
    if task:
        template, shots = task.template, task.shots if shots is None else shots
    shots = whole_number("shots", 0 if shots is None else shots, 0)
    limit = None if limit is None else whole_number("limit", limit, 1)
    seed = None if seed is None else whole_number("seed", seed)
    if not shots and (shots_from is not None or seed is not None):
        raise PromptError("The prompts' seed and shots_from choose the shots. Say how many: shots=4.")
    asked = {"prompt": prompt, "continuation": continuation, "answer": answer}
    layout = Layout(asked, None if template is None else Template(template), chat)
    rows = _rows(source, layout, sheet)
    table = rows.table
    if shots:
        pool = rows if shots_from is None else _rows(shots_from, layout, None)
        table = _with_shots(table, pool, shots, seed, limit)
        read = (*table.attrs.get("files", ()), *pool.table.attrs.get("files", ()))
        table.attrs["files"] = tuple(dict.fromkeys(read))
    if task:
        table.attrs[STOP] = task.stop
    return table if limit is None else table.head(limit).copy()


def _rows(source: PromptSet, layout: Layout, sheet: str | None) -> Rows:
    headings = layout.headings("prompt")
    if layout.template:  # a row of data may well hold the word "answer"
        columns = [name for name in layout.template.columns if name not in layout.headings("answer")]
        headings = (*columns, *HEADINGS["prompt"])
    is_file = isinstance(source, str | os.PathLike) and str(source).lower() not in SOURCES
    if sheet is not None and not is_file:
        raise PromptError("sheet is for an Excel workbook. Give its path.")
    table = _read(cast(str, source), headings, sheet) if is_file else _as_table(source)
    if not len(table):
        raise PromptError("There are no prompts. Give at least one.")
    return Rows(table, layout, is_file)


def _read(source: str | os.PathLike[str], headings: tuple[str, ...], sheet: str | None) -> pd.DataFrame:
    if os.path.isdir(source) and str(source).lower() not in _bundled():  # noqa: PTH112 - Path raises on a long text
        raise PromptError(
            f"{source} is a folder. To cut its texts into prompts, use lab.cut_prompts, or --cut."
        )
    path = files.find(source, _bundled() | dict.fromkeys(SOURCES, Path()), PromptError)
    table = read_table(path, headings, sheet)
    table.attrs["files"] = (str(path.absolute()),)
    return table


def _as_table(source: PromptSet) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    if isinstance(source, str | os.PathLike):
        return cut_prompts(source)
    if not isinstance(source, Iterable | Chat) or isinstance(source, Mapping):
        raise PromptError(
            f"prompts must be a bundled name, a path, a list or a DataFrame; got {shorten(repr(source))}."
        )
    listed = [source] if isinstance(source, Chat) else list(source)
    if listed and len(records := [item for item in listed if isinstance(item, Mapping)]) == len(listed):
        return table_of(dict(enumerate(records)), "The list").reset_index(drop=True)
    return pd.DataFrame({"prompt": pd.Series(listed, dtype=object)})


def _with_shots(
    table: pd.DataFrame, pool: Rows, count: int, seed: int | None, limit: int | None
) -> pd.DataFrame:
    """Every prompt gets the same shots, whatever the limit, so a study can be extended."""
    shots = _chosen_shots(pool, count, seed)
    asked = {repr(prompt) for prompt, _ in shots}
    scored = table[[repr(prompt) not in asked for prompt in table["prompt"]]]
    if not len(scored):
        raise PromptError(f"With {counted(count, 'shot')}, no row is left to score. Take fewer.")
    if (copies := len(table) - len(scored) - (count if table is pool.table else 0)) > 0:
        warnings.warn(
            f"Left out, as the shots give their answers away: {counted(copies, 'row')}.", stacklevel=3
        )
    scored = scored.iloc[:limit].copy()
    if len(scored) * len(repr(shots)) > _MAX_SHOT_CHARACTERS:
        raise PromptError(
            f"With their shots the prompts have over {_MAX_SHOT_CHARACTERS:,} characters. Take fewer."
        )
    # The column that the prompts came from has what they were without the shots.
    for name, role in table.attrs[ROLES].items():
        if role == "prompt" and name not in scored:
            scored[name] = [conversations.wording(prompt) for prompt in scored["prompt"]]
    prompts = [after_shots(prompt, shots) for prompt in scored["prompt"]]
    scored["prompt"] = pd.Series(prompts, dtype=object).to_numpy()
    return scored


def _chosen_shots(pool: Rows, count: int, seed: int | None) -> list[tuple[Prompt, str]]:
    """Different prompts, each with its reply."""
    order = list(range(len(pool.table)))
    if seed is not None:
        order.sort(key=lambda at: derive_key("shot", seed, at))
    shots: dict[str, tuple[Prompt, str]] = {}
    for at in reversed(order):
        if (prompt := pool.table["prompt"].iloc[at]) and (reply := pool.reply(at)):
            shots.setdefault(repr(prompt), (prompt, reply))
            if len(shots) == count:
                return list(shots.values())[::-1]
    raise PromptError(
        f"Shots are rows with an answer or a continuation. {count:,} are asked for, and there are "
        f"{len(shots):,}."
    )
