"""A measure against a parameter, with a line and its band for each family."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from lab.errors import ParameterError
from lab.evaluation.figures.curves import Curve
from lab.evaluation.figures.parameters import Value
from lab.plots.charts import Chart, plain
from lab.plots.comparison import Names
from lab.plots.results import marks
from lab.plots.results.styles import Style, Styles

if TYPE_CHECKING:
    from lab.evaluation.result import Result

_LOG_SCALE_RATIO = 100
_MOST_TICKS = 10


def sweep(result: "Result", names: Names = None, x: str | None = None) -> Chart:
    """A chain that lacks the parameter is a level line across the chart, and so is the human text."""
    chosen = result.checked_measures(names, ["accuracy" if "accuracy" in result.measures else "perplexity"])
    if len(chosen) > 1:
        raise ParameterError(f"This chart shows one measure; got {', '.join(chosen)}.")
    measure, x = result.measure(chosen[0]), _usual_axis(result) if x is None else x
    curves = [*result.curves(x), *(Curve(human, {human: None}, None) for human in result.humans)]
    styles = Styles(result).of_lines((curve.name, list(curve.points)) for curve in curves)
    places, xaxis = _scale([value for curve in curves if curve.along for value in curve.points.values()], x)
    found = {
        chain: point for chain, point in marks.points(result, measure).items() if not math.isnan(point.value)
    }
    bands, lines = [], []
    for curve, style in zip(curves, styles, strict=True):
        chains = [chain for chain in curve.points if chain in found]
        if not chains:
            continue
        if curve.along:
            chains.sort(key=lambda chain: places[curve.points[chain]])
            at = [places[curve.points[chain]] for chain in chains]
        else:
            chains, at = chains * 2, [min(places.values()), max(places.values())]
        shown = [found[chain] for chain in chains]
        band = marks.band(at, [one.low for one in shown], [one.high for one in shown], style)
        bands.append(band if curve.along else band | {"opacity": 0.07})  # a level band covers much more
        hover = marks.hover(f"{chain}: {found[chain].text}" for chain in chains)
        lines.append(_line(at, shown, style, is_level=not curve.along) | hover)
    axis_title = _axis_title(curves, x)
    yaxis = marks.titled_axis(measure)
    values = [point.value for point in found.values()]
    if measure.scale == "exponent" and values and max(values) > _LOG_SCALE_RATIO * min(values):
        yaxis |= {"type": "log", "dtick": 1}
    elif measure.format.endswith("%"):
        yaxis["rangemode"] = "tozero"
    return {
        "data": [*bands, *lines],
        "layout": marks.frame(
            f"{measure.title} against {axis_title}",
            marks.bound_note(found.values()),
            xaxis=xaxis | {"title": {"text": plain(axis_title)}, "ticklabelstandoff": 6},
            yaxis=yaxis,
        ),
    }


def _line(at: Sequence[float], shown: Sequence[marks.Point], style: Style, is_level: bool) -> marks.Trace:
    values, is_open = [one.value for one in shown], [bool(one.bound) for one in shown]
    if is_level and at[0] != at[-1]:
        level = marks.line(at, values, replace(style, dash="dash"), is_open)
        return level if any(is_open) else level | {"mode": "lines"}
    line = marks.line(at, values, style, is_open)
    if at[0] == at[-1]:  # a band would have no width
        line["error_y"] = marks.whiskers(shown, color=style.colour, thickness=1.2, width=3)
    return line


def _usual_axis(result: "Result") -> str:
    """The parameter that takes the most values."""
    counts = result.parameters.nunique()
    if counts.empty:
        raise ParameterError("No parameter varies between these chains. Make them with lab.sweep.")
    return str(counts.idxmax())


def _scale(values: Sequence[Value], x: str) -> tuple[Mapping[Value, float], dict[str, Any]]:
    """Each value's place on the axis, and the axis. Values that aren't all numbers are evenly spaced."""
    distinct = list(dict.fromkeys(values))
    if any(isinstance(value, tuple) for value in distinct):
        raise ParameterError(f"The values of {x} are too long for an axis.")
    numbers = [one for one in distinct if isinstance(one, int | float) and not isinstance(one, bool)]
    if len(numbers) < len(distinct) or not all(map(math.isfinite, numbers)):
        in_order = sorted(numbers) if len(numbers) == len(distinct) else distinct
        ticks = {"tickvals": list(range(len(distinct))), "ticktext": [plain(str(one)) for one in in_order]}
        return {value: place for place, value in enumerate(in_order)}, ticks
    axis: dict[str, Any] = {"zeroline": False}
    low, high = min(numbers), max(numbers)
    is_log = low > 0 and high >= _LOG_SCALE_RATIO * low
    if is_log:
        axis["type"] = "log"
    spots = sorted(map(math.log, numbers) if is_log else numbers)
    gaps = [after - before for before, after in pairwise(spots)]
    if all(
        gap * _MOST_TICKS * 1.5 >= spots[-1] - spots[0] for gap in gaps
    ):  # a tick at each, if there is room
        axis |= {"tickvals": sorted(numbers), "ticktext": [f"{one:.12g}" for one in sorted(numbers)]}
    return {value: value for value in numbers}, axis


def _axis_title(curves: Sequence[Curve], x: str) -> str:
    """Such as "MinP's p". Where several stages have the parameter, it is just its name."""
    keys = {(curve.along.owner, curve.along.name) for curve in curves if curve.along}
    if len(keys) > 1:
        return x
    ((owner, name),) = keys
    return owner if (owner, name) == ("Temperature", "t") else f"{owner}'s {name}"
