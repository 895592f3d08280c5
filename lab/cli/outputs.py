"""The files that `eval` and `report` write. Every path is checked before any work starts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from lab import files
from lab.cli.options import together

if TYPE_CHECKING:
    from lab.evaluation.figures.requests import ChartRequest
    from lab.evaluation.result import Result

FILE = click.Path(dir_okay=False, writable=True, path_type=Path)
OUTPUT_FLAGS = ("exports", "export_texts", "chart", "kind", "x", "y")
output_options = together(
    click.option(
        "--export",
        "exports",
        type=FILE,
        multiple=True,
        help="Also write a .csv, .parquet, .md, .tex or .html file; repeat for several.",
    ),
    click.option("--export-texts", type=FILE, help="Also write every text, to a .csv or .parquet file."),
    click.option("--chart", type=FILE, help="Also write a chart, to a .pdf, .svg, .png or .html file."),
    click.option("--kind", help="Which chart: intervals, sweep, tradeoff, position or tuning."),
    click.option("--x", metavar="PARAMETER", help="Draw the chart against this parameter, or measure."),
    click.option("--y", metavar="MEASURE", help="The measure that the chart shows."),
)


class Outputs:
    def __init__(self, flags: Mapping[str, Any], charts: Sequence["ChartRequest"] = ()) -> None:
        """`charts` are an experiment file's. The flags override them."""
        from lab.evaluation.figures.requests import ChartRequest

        self._tables: list[tuple[Path, bool]] = [(path, False) for path in flags["exports"]]
        """Each file, and whether it gets the texts."""
        if flags["export_texts"]:
            self._tables.append((flags["export_texts"], True))
        choice = {name: flags[name] for name in ("kind", "x", "y") if flags[name] is not None}
        if flags["chart"]:
            charts = [
                replace(charts[0], file=flags["chart"]) if len(charts) == 1 else ChartRequest(flags["chart"])
            ]
        if choice and len(charts) != 1:
            raise click.UsageError(f"--{next(iter(choice))} needs --chart FILE.")
        self._charts = [replace(chart, **choice) for chart in charts]

    def check(self, inputs: Iterable[files.FileName]) -> None:
        if not self._tables and not self._charts:
            return
        from lab.evaluation.figures import requests
        from lab.plots import exporting

        inputs = list(inputs)
        for path, samples in self._tables:
            files.checked_output(path, exporting.TEXTS_SUFFIXES if samples else exporting.SUFFIXES, inputs)
        for chart in self._charts:
            files.checked_output(chart.file, requests.SUFFIXES, inputs)
        requests.check_distinct([*(path for path, _ in self._tables), *(one.file for one in self._charts)])

    def check_for_evaluation(self, settings: Mapping[str, Any], experiment: str | None) -> None:
        """`settings` are the arguments of `evaluate`."""
        from lab.evaluation.figures import requests

        self.check([*requests.input_files(settings), *([experiment] if experiment else [])])
        requests.check_charts(self._charts, settings)

    def write(self, result: "Result") -> None:
        for path, samples in self._tables:
            result.export(path, samples=samples)
        for chart in self._charts:
            chart.write(result)
