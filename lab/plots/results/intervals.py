"""A panel for each measure, with a bar and its interval for each chain."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from lab.evaluation.metrics.measures import HEADLINE
from lab.plots.charts import GREY, Chart, plain
from lab.plots.comparison import Names
from lab.plots.results import marks
from lab.plots.results.styles import NEUTRAL, Styles

if TYPE_CHECKING:
    from lab.evaluation.result import Result

_LOG_SCALE_RATIO = 30  # beyond it, one chain's huge perplexity would flatten the other bars
_SUBTITLES = {
    "perplexity": "under the raw model",
    "repetition": "share of repeated 4-grams",
    "typicality": "bits from the entropy",
}


def intervals(result: "Result", names: Names = None) -> Chart:
    usual = ("accuracy", "valid", *HEADLINE)
    measures = [result.measure(name) for name in result.checked_measures(names, usual)]
    chains, styles = list(result.summary.index), Styles(result).of
    rows = list(range(len(chains)))
    data, axes = [], {}
    notes: list[dict[str, Any]] = []
    shapes: list[dict[str, Any]] = []
    for panel, measure in enumerate(measures):
        axis = str(panel + 1) if panel else ""  # Plotly's axes are x, x2, x3 and so on
        left, found = panel / len(measures), marks.points(result, measure)
        shown = [found[chain] for chain in chains]
        values = marks.finite(point.value for point in shown)
        data.append(
            {
                "type": "bar",
                "orientation": "h",
                "name": plain(measure.title),
                "xaxis": f"x{axis}",
                "x": values,
                "y": rows,
                "error_x": marks.whiskers(shown, color="#555", thickness=1.2, width=3),
                "marker": {"color": [styles[chain].colour for chain in chains], "opacity": 0.85},
                **marks.hover(f"{chain}: {found[chain].text}" for chain in chains),
            }
        )
        scale = marks.axis(
            measure,
            domain=[left, left + 0.88 / len(measures)],
            rangemode="tozero",
            gridcolor="rgba(128,140,160,0.2)",
        )
        known = [value for value in values if value]
        if measure.name == "perplexity" and known and max(known) > _LOG_SCALE_RATIO * min(known):
            scale |= {"type": "log", "dtick": 1, "range": [0, math.log10(2 * max(known))]}
        elif not known:  # Plotly would make up a range from -1 to 1
            scale |= {"range": [0, 1], "tickvals": [0]}
        axes[f"xaxis{axis}"] = scale
        heading = f"<b>{plain(measure.title)}</b><br>{_SUBTITLES.get(measure.name, ' ')}"
        place = {"x": left, "y": 1, "xref": "paper", "yref": "paper", "xanchor": "left", "yanchor": "bottom"}
        notes.append({"text": heading, "align": "left", "showarrow": False, **place})
        notes += [_bound_note(point, row, left) for row, point in enumerate(shown) if point.bound]
        for human in result.humans:
            shapes += _human_marks(found[human], f"x{axis}")
    names_axis = {
        "tickvals": rows,
        "ticktext": [styles[chain].name for chain in chains],
        "range": [len(rows) - 0.5, -0.5],
        "automargin": True,
        "zeroline": False,
        "showgrid": False,
        "ticklabelstandoff": 6,
    }
    frame = {
        "showlegend": False,
        "height": 110 + 30 * len(rows),
        "margin": {"l": 8, "r": 8, "t": 56, "b": 32},
    }
    return {
        "data": data,
        "layout": {"yaxis": names_axis, "annotations": notes, "shapes": shapes, **axes, **frame},
    }


def _bound_note(point: marks.Point, row: int, left: float) -> dict[str, Any]:
    """Words in place of a whisker, which would pass for a measured spread and stretch the axis."""
    return {
        "text": f"{point.value:.0%} (bound: {point.bound})",
        **{"x": left, "xref": "paper", "xanchor": "left", "xshift": 4, "y": row, "yref": "y"},
        **{"showarrow": False, "font": {"size": 11}},
    }


def _human_marks(human: marks.Point, axis: str) -> Iterator[dict[str, Any]]:
    """A dashed line at the human text's value, over a band for its interval."""
    across = {"xref": axis, "yref": "paper", "y0": 0, "y1": 1}
    if math.isfinite(human.value):
        line = {"color": NEUTRAL, "dash": "dash", "width": 1.5}
        yield {"type": "line", "x0": human.value, "x1": human.value, "line": line, **across}
    if 0 < human.high - human.low < math.inf:
        look = {"fillcolor": GREY, "opacity": 0.2, "line": {"width": 0}}
        yield {"type": "rect", "x0": human.low, "x1": human.high, **look, **across}
