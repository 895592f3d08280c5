"""The chart that the arguments of `Result.plot` ask for."""

from typing import TYPE_CHECKING

from lab.errors import ParameterError
from lab.evaluation.figures.requests import check_kind
from lab.evaluation.metrics.measures import AT_K
from lab.plots.charts import Chart
from lab.plots.comparison import Names
from lab.plots.results.families import tradeoff, tuning
from lab.plots.results.intervals import intervals
from lab.plots.results.position import by_position
from lab.plots.results.sweep import sweep

if TYPE_CHECKING:
    from lab.evaluation.result import Result


def result_chart(
    result: "Result", kind: str, names: Names = None, x: str | None = None, y: Names = None
) -> Chart:
    check_kind(kind)
    if names is not None and y is not None:
        raise ParameterError("Give measures or y, not both.")
    names = names if y is None else y
    if x is None:
        charts = {"intervals": intervals, "sweep": sweep, "tradeoff": tradeoff, "position": by_position}
        return charts.get(kind, tuning)(result, names)
    if kind in ("position", "tuning"):
        raise ParameterError(f"The chart {kind!r} has an x axis of its own. Leave out x, or the kind.")
    if x not in result.measures and not AT_K.fullmatch(str(x)):
        return sweep(result, names, x)
    quality = result.checked_measures(names, ["accuracy", "perplexity"])
    if x == quality[0]:
        raise ParameterError(f"x and y are both {x}.")
    return tradeoff(result, [quality[0], x])


def available_kinds(result: "Result") -> list[str]:
    """The charts that have something to show for this result."""
    kinds = ["intervals", "tradeoff", "position"]
    if len(result.parameters.columns):
        kinds.insert(1, "sweep")
    families = [one["family"] for one in result.descriptions.values()]
    if len(set(families)) < len(families) and ("accuracy" in result.measures or result.humans):
        kinds.append("tuning")
    return kinds
