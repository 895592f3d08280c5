"""The charts that a command or an experiment file asks for. They are checked before any text is made."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lab import files
from lab.errors import LabError, ParameterError, did_you_mean, shorten
from lab.evaluation.figures.parameters import Parameters
from lab.evaluation.metrics.measures import AT_K, MEASURES, OCCASIONAL
from lab.evaluation.study import named_chains

if TYPE_CHECKING:
    from lab.evaluation.result import Result

CHART_KEYS = ("file", "kind", "x", "y")

KINDS = ("intervals", "sweep", "tradeoff", "position", "tuning")
IMAGE_SUFFIXES = (".pdf", ".svg", ".png")
SUFFIXES = (*IMAGE_SUFFIXES, ".html", ".htm")


def check_kind(kind: str) -> None:
    if kind not in KINDS:
        raise ParameterError(
            f"There is no chart {kind!r}.{did_you_mean(str(kind), KINDS)} There are: {', '.join(KINDS)}."
        )


@dataclass(frozen=True)
class ChartRequest:
    """A file, and the arguments of `Result.plot` for it."""

    file: Path
    kind: str = "intervals"
    x: str | None = None
    y: str | None = None

    @classmethod
    def from_settings(cls, settings: Mapping[str, object]) -> "ChartRequest":
        """From a table of an experiment file."""
        for name, value in settings.items():
            if not isinstance(value, str):
                raise ParameterError(f"A chart's {name} must be one text; got {shorten(repr(value))}.")
        texts = {name: str(value) for name, value in settings.items()}
        if "file" not in texts:
            raise ParameterError('A chart needs a file, such as file = "accuracy.pdf".')
        return cls(files.expanded(texts.pop("file")).absolute(), **texts)

    def write(self, result: "Result") -> None:
        result.export(self.file, kind=self.kind, x=self.x, y=self.y)


def input_files(settings: Mapping[str, Any]) -> list[files.FileName]:
    """The files that an evaluation with these arguments reads or adds to."""
    prompts = settings.get("prompts")
    named = [
        settings.get("store"),
        settings.get("validate"),
        prompts,
        *getattr(prompts, "attrs", {}).get("files", ()),
    ]
    return [one for one in named if isinstance(one, str | os.PathLike)]


def check_charts(
    charts: Sequence[ChartRequest], settings: Mapping[str, Any], *inputs: files.FileName
) -> None:
    """Refuse a chart that can't be written, or that no evaluation with these arguments could show."""
    check_distinct(chart.file for chart in charts)
    for chart in charts:
        files.checked_output(chart.file, SUFFIXES, [*inputs, *input_files(settings)])
        check_kind(chart.kind)
        if settings.get("metrics") or settings.get("group_metrics"):  # any name may be one of those
            continue
        if chart.x is not None and not _may_be_measure(chart.x):
            Parameters.of(named_chains(settings["chains"])).check_axis(chart.x, MEASURES)
        if chart.y is not None and not _may_be_measure(chart.y):
            raise ParameterError(f"There is no measure {chart.y}.{did_you_mean(chart.y, MEASURES)}")


def check_distinct(outputs: Iterable[Path]) -> None:
    earlier: list[Path] = []
    for path in outputs:
        if any(files.is_same(path, other) for other in earlier):
            raise LabError(f"Two outputs would go to {path}. Give each its own name.")
        earlier.append(path)


def write_charts(charts: Iterable[ChartRequest], result: "Result") -> None:
    """A chart that fails is only a warning, or the result would be lost with it."""
    for chart in charts:
        try:
            chart.write(result)
        except LabError as error:
            warnings.warn(f"{chart.file.name} was not written. {error}", stacklevel=3)


def _may_be_measure(name: str) -> bool:
    return name in MEASURES or name in OCCASIONAL or bool(AT_K.fullmatch(name))
