"""Writing an evaluation's result to a file: a table, or an HTML report."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from lab import files
from lab.errors import LabError, ParameterError
from lab.plots.charts import as_figure
from lab.plots.comparison import comparison_table
from lab.plots.markup import STYLESHEET, template
from lab.plots.result_charts import result_chart

if TYPE_CHECKING:
    from lab.evaluation.result import Result

SUFFIXES = (".csv", ".parquet", ".md", ".tex", ".html")
_PROMPTS_SHOWN = 20


def checked_target(path: str | os.PathLike[str], samples: bool = False) -> Path:
    """The path to export to, after checking its suffix and that its folder exists."""
    target = files.expanded(path)
    suffixes = SUFFIXES[:2] if samples else SUFFIXES
    if target.suffix.lower() not in suffixes:
        raise ParameterError(f"{target.name} must end in {', '.join(suffixes)}.")
    if not target.absolute().parent.is_dir():
        raise LabError(f"There is no folder {target.parent}.")
    return target


def export(result: "Result", path: str | os.PathLike[str], samples: bool) -> None:
    target = checked_target(path, samples)
    match target.suffix.lower():
        case ".parquet":
            data = (result.samples if samples else _summary_with_intervals(result)).to_parquet(index=False)
        case ".csv":  # with a byte order mark, Excel reads it as UTF-8
            table = result.samples if samples else _summary_with_intervals(result)
            table = table.map(_escape_formula).rename(columns=_escape_formula)
            if "seed" in table:
                table = table.astype({"seed": "Int64"})
            data = table.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig", errors="replace")
        case suffix:
            writers = {".md": result.to_markdown, ".tex": result.to_latex, ".html": lambda: report(result)}
            data = writers[suffix]().encode(errors="replace")
    files.write_whole(target, data)


def _summary_with_intervals(result: "Result") -> pd.DataFrame:
    columns = {name: result.summary[name] for name in ("texts", "failed")}
    for name in result.measures if len(result.samples) else ():
        figures = result.intervals.xs(name, level="measure")
        columns |= {name: figures["value"], f"{name}_low": figures["low"], f"{name}_high": figures["high"]}
    return pd.DataFrame(columns).reset_index()


def _escape_formula(cell: object) -> object:
    """Put an apostrophe before a text that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell) else cell


def report(result: "Result") -> str:
    """A result as one HTML page that needs no network."""
    charts: list[str] = []
    for kind in ("intervals", "tradeoff", "position", "tuning"):
        with suppress(ParameterError):  # a tuning curve needs answers or human text
            chart = result_chart(result, kind)
            if kind != "tuning" or any(len(curve["x"]) > 1 for curve in chart["data"]):
                figure = as_figure(chart)
                charts.append(
                    figure.to_html(
                        full_html=False, include_plotlyjs=not charts, config={"displaylogo": False}
                    )
                )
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
    return template("texts").render(
        prompt=texts["prompt"].iloc[0], texts=list(texts.iterrows()), openable=openable
    )
