"""What the charts of a result share: estimates as points, whiskers and bands."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lab.evaluation.metrics.measures import Measure
from lab.plots.charts import layout, plain
from lab.plots.comparison import bound_text, cell
from lab.plots.results.styles import Style

if TYPE_CHECKING:
    from lab.evaluation.result import Result

Trace = dict[str, Any]


@dataclass(frozen=True)
class Point:
    """One chain's estimate of one measure."""

    value: float
    low: float
    high: float
    """For a bound, both ends are the value, so that nothing is drawn for it."""
    bound: str
    """Such as "≤ 30.8%", if the interval is only a bound."""
    text: str


def points(result: "Result", measure: Measure) -> dict[str, Point]:
    """By chain."""
    if result.samples.empty:
        return {}
    found = {}
    for (chain, _), value, low, high in result.intervals_of(measure.name).itertuples():
        text = str(cell(measure, value, low, high))
        if bound := bound_text(measure, value, low, high):
            low = high = value
        found[chain] = Point(value, low, high, bound, text)
    return found


def bound_note(shown: Iterable[Point]) -> str:
    """Explains the open markers, if there are any."""
    if not (bounds := sorted({point.bound for point in shown} - {""})):
        return ""
    figures = f": {' or '.join(bounds)}" if len(bounds) <= 2 else ""
    return f"An open marker is exactly 0% or 100%. Its interval is only a bound{figures}."


def finite(values: Iterable[float]) -> list[float | None]:
    return [float(value) if math.isfinite(value) else None for value in values]


def whiskers(shown: Sequence[Point], **look: Any) -> dict[str, Any]:
    """Plotly's error bars."""
    return {
        "array": [None if one.bound else finite([one.high - one.value])[0] for one in shown],
        "arrayminus": [None if one.bound else finite([one.value - one.low])[0] for one in shown],
        **look,
    }


def band(x: Sequence[float], lows: Sequence[float], highs: Sequence[float], style: Style) -> Trace:
    known = [at for at, (low, high) in enumerate(zip(lows, highs, strict=True)) if math.isfinite(high - low)]
    return {
        "type": "scatter",
        "mode": "none",
        "x": [x[at] for at in [*known, *reversed(known)]],
        "y": [*(lows[at] for at in known), *(highs[at] for at in reversed(known))],
        "fill": "toself",
        "fillcolor": style.colour,
        "opacity": 0.16,
        "hoverinfo": "skip",
        "legendgroup": style.name,
        "showlegend": False,
    }


def line(x: Sequence[Any], y: Iterable[float], style: Style, is_open: Sequence[bool] = ()) -> Trace:
    symbols = [f"{style.symbol}-open" if one else style.symbol for one in is_open]
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": style.name,
        "legendgroup": style.name,
        "x": list(x),
        "y": finite(y),
        "line": {"color": style.colour, "dash": style.dash, "width": 2},
        "marker": {
            "color": style.colour,
            "symbol": symbols if any(is_open) else style.symbol,
            "size": 12 if style.symbol == "star" else 8,
        },
        "cliponaxis": False,
    }


def hover(texts: Iterable[str]) -> Trace:
    return {"customdata": [plain(text) for text in texts], "hovertemplate": "%{customdata}<extra></extra>"}


def axis(measure: Measure, **parts: Any) -> dict[str, Any]:
    return {"tickformat": ".3~%" if measure.format.endswith("%") else "", **parts}


def titled_axis(measure: Measure, **parts: Any) -> dict[str, Any]:
    return axis(measure, title={"text": plain(measure.title)}, automargin=True, **parts)


def frame(title: str, note: str = "", **parts: Any) -> dict[str, Any]:
    """A layout with the legend at the side, and room for a note under the title."""
    place = {"x": 0, "y": 1, "xref": "paper", "yref": "paper", "xanchor": "left", "yanchor": "bottom"}
    notes = [{"text": note, "showarrow": False, "font": {"size": 11}, "yshift": 4, **place}] if note else []
    return layout(
        title,
        showlegend=True,
        legend={"font": {"size": 12}, "tracegroupgap": 0},
        margin={"l": 64, "r": 8, "t": 56 if note else 36, "b": 48},
        height=400,
        annotations=notes,
        **parts,
    )
