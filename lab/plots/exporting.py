"""Writing an evaluation's result to a file: a table, a chart or an HTML report."""

import io
import json
import os
import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow
from pyarrow import parquet

from lab import files
from lab.errors import ParameterError, shorten
from lab.evaluation.figures import requests
from lab.plots.comparison import comparison_table
from lab.plots.images.saving import chart_file, embedded
from lab.plots.markup import STYLESHEET, template
from lab.plots.result_charts import available_kinds

if TYPE_CHECKING:
    from lab.evaluation.result import Result

TEXTS_SUFFIXES = (".csv", ".parquet")
SUFFIXES = (*TEXTS_SUFFIXES, ".md", ".tex", ".html", *requests.IMAGE_SUFFIXES)
_PROMPTS_SHOWN = 20
# A spreadsheet that splits at semicolons or tabs doesn't see our quotes, so a cell can also start after
# one of those, or after a line end.
_FORMULA = re.compile(r"""\A(?=[\s"]*[=+\-@]|[\t\r])|(?<=[;\t\r\n])(?=(?:"|[^\S\t\r\n])*[=+\-@])""")


def export(result: "Result", path: str | os.PathLike[str], samples: bool, chart: Any = None) -> None:
    """With a `chart`, the file gets only that."""
    if chart is not None and samples:
        raise ParameterError("A file gets the texts or a chart, not both.")
    suffixes = requests.SUFFIXES if chart is not None else TEXTS_SUFFIXES if samples else SUFFIXES
    target = files.checked_output(path, suffixes, result.input_files)
    if chart is None:
        files.write_whole(target, file_contents(result, target.suffix, samples))
    else:
        files.write_whole(target, chart_file(chart, target.suffix))


def file_contents(result: "Result", suffix: str, samples: bool) -> bytes:
    match suffix.lower():
        case ".parquet":
            table = result.samples if samples else _summary_with_intervals(result)
            objects = [name for name, kind in table.dtypes.items() if kind == np.dtype(object)]
            return table.assign(**{str(name): _of_one_type(table[name]) for name in objects}).to_parquet(
                index=False
            )
        case ".csv":  # with a byte order mark, Excel reads it as UTF-8
            table = result.samples if samples else _summary_with_intervals(result)
            table = table.map(_escape_formulas).rename(columns=_escape_formulas)
            if "seed" in table:
                table = table.astype({"seed": "Int64"})
            return table.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig", errors="replace")
        case ".md":
            return result.to_markdown().encode(errors="replace")
        case ".tex":
            return result.to_latex().encode(errors="replace")
        case ".html":
            return report(result).encode(errors="replace")
    return chart_file(result.plot(), suffix)


def _summary_with_intervals(result: "Result") -> pd.DataFrame:
    columns = {name: result.summary[name] for name in ("texts", "failed")}
    for name in result.measures if len(result.samples) else ():
        figures = result.intervals.xs(name, level="measure")
        columns |= {name: figures["value"], f"{name}_low": figures["low"], f"{name}_high": figures["high"]}
    columns |= {name: result.summary[name] for name in result.parameters.columns if name not in columns}
    return pd.DataFrame(columns).reset_index()


def _of_one_type(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """A prompt file's column may mix numbers, texts, lists and objects. Parquet then gets them as text."""
    try:
        parquet.write_table(pyarrow.table({"column": pyarrow.array(column, from_pandas=True)}), io.BytesIO())
    except (pyarrow.ArrowException, OverflowError):
        return column.map(_as_text, na_action="ignore")
    return column


def _as_text(cell: object) -> str:
    return cell if isinstance(cell, str) else json.dumps(cell, ensure_ascii=False, default=str)


def _escape_formulas(cell: object) -> object:
    """Put an apostrophe before whatever a spreadsheet could run as a formula."""
    if isinstance(cell, list | tuple | dict):
        cell = _as_text(cell)
    return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell


def report(result: "Result") -> str:
    """A result as one HTML page that needs no network."""
    charts: list[dict[str, str]] = []
    for kind in available_kinds(result):
        with suppress(ParameterError):  # a parameter may not make an axis
            charts.append(embedded(result.plot(kind), with_plotly=not charts))
    differences = result.shown_differences
    firsts = result.samples[result.samples["sample"] == 0].groupby("prompt_index")
    return template("report").render(
        style=STYLESHEET.read_text(encoding="utf-8"),
        table=comparison_table(result),
        every_figure=comparison_table(result, result.measures),
        differences=differences and differences._repr_html_(),
        charts=charts,
        texts=[side_by_side(texts) for _, texts in list(firsts)[:_PROMPTS_SHOWN]],
        result=result,
        settings={
            name: value if isinstance(value, str) else json.dumps(value)
            for name, value in result.settings.items()
            if value not in (None, [])
        },
    )


def side_by_side(texts: pd.DataFrame, openable: bool = False) -> str:
    """The texts of one prompt as HTML columns. With `openable`, each has an Open button."""
    first = texts.iloc[0]
    answer = first.get("answer")
    return template("texts").render(
        prompt=first["prompt"],
        answers=[answer] if isinstance(answer, str) else answer if isinstance(answer, list) else [],
        texts=list(texts.iterrows()),
        notes=[_notes(text) for _, text in texts.iterrows()],
        openable=openable,
    )


def _notes(text: "pd.Series[Any]") -> list[str]:
    """What stands under a text: how it was marked, its perplexity, and what went wrong."""
    outcome, extracted = text.get("outcome"), text.get("extracted")
    notes = [
        outcome.replace("_", " ") if isinstance(outcome, str) else None,
        f"read as {shorten(extracted)}"
        if isinstance(extracted, str) and extracted != text["text"].strip()
        else None,
        f"perplexity {text['perplexity']:,.1f}" if text["length"] else None,
        text.get("why_invalid"),
        text["error"],
    ]
    return [note for note in notes if isinstance(note, str)]
