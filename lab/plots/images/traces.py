"""Plotly's lines, areas and bars on Matplotlib's axes. Each function returns its mark for the legend."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from lab.plots.images import vocabulary
from lab.plots.images.vocabulary import POINTS_PER_PIXEL, colour
from lab.sampling.arrays import Floats

Trace = dict[str, Any]
_BARS_WIDTH = 0.8


def scatter(axes: Axes, trace: Trace, usual_colour: str) -> Artist:
    x, y = _coordinates(trace)
    mode, opacity = trace.get("mode", "lines+markers"), trace.get("opacity")
    marker = trace.get("marker", {})
    ink = marker.get(
        "color", marker.get("line", {}).get("color", trace.get("line", {}).get("color", usual_colour))
    )
    line = vocabulary.line_style(trace.get("line", {}), ink if isinstance(ink, str) else usual_colour)
    entry = Line2D([], [], **line)
    if "lines" not in mode:
        entry.set_linestyle("none")
    if trace.get("fill") == "toself":
        look = {"facecolor": colour(trace.get("fillcolor", usual_colour)), "alpha": opacity, "linewidth": 0}
        for part in np.split(np.column_stack([x, y]), np.flatnonzero(np.isnan(x + y))):
            if len(corners := part[~np.isnan(part).any(axis=1)]):
                axes.fill(*corners.T, **look)
    if "lines" in mode:
        axes.plot(x, y, alpha=opacity, **line)
    _whiskers(axes, trace, x, y, line["color"])
    if "markers" in mode:
        styles = list(zip(_each(marker.get("symbol", "circle"), len(x)), _each(ink, len(x)), strict=False))
        for symbol, shade in sorted(set(styles), key=lambda style: "open" not in style[0]):
            style = vocabulary.marker_style(symbol, marker.get("size", 6), colour(shade))
            chosen = [one == (symbol, shade) for one in styles]
            clipped = trace.get("cliponaxis", True)
            axes.plot(
                x[chosen], y[chosen], linestyle="none", alpha=opacity, clip_on=clipped, zorder=3, **style
            )
            entry.set(**style)
    if "text" in mode:
        for words, across, up in zip(_each(trace.get("text", ""), len(x)), x, y, strict=False):
            place: dict[str, Any] = {"xytext": (0, 5), "textcoords": "offset points", "ha": "center"}
            axes.annotate(vocabulary.text(words), (across, up), **place, **vocabulary.font(words, {}))
    return entry


def bar(axes: Axes, trace: Trace, usual_colour: str, place: int, count: int) -> Artist:
    """`place` is this trace's among the `count` whose bars stand side by side."""
    x, y = _coordinates(trace)
    marker, width = trace.get("marker", {}), _BARS_WIDTH / count
    shift = (place - (count - 1) / 2) * width
    colours = [colour(one) for one in _each(marker.get("color", usual_colour), len(x))]
    if trace.get("orientation") == "h":
        y = y + shift
        axes.barh(y, np.nan_to_num(x), width, color=colours, alpha=marker.get("opacity"))
    else:
        x = x + shift
        axes.bar(x, np.nan_to_num(y), width, color=colours, alpha=marker.get("opacity"))
    _whiskers(axes, trace, x, y, vocabulary.INK)
    return Patch(color=colours[0] if colours else usual_colour)


def _whiskers(axes: Axes, trace: Trace, x: Floats, y: Floats, usual_colour: Any) -> None:
    for direction in "xy":
        if errors := trace.get(f"error_{direction}"):
            above = _numbers(errors["array"])
            below = _numbers(errors.get("arrayminus", above))
            known = np.isfinite(x + y + above + below)
            lengths: dict[str, Any] = {f"{direction}err": np.maximum([below[known], above[known]], 0)}
            axes.errorbar(
                x[known],
                y[known],
                fmt="none",
                ecolor=colour(errors["color"]) if "color" in errors else usual_colour,
                elinewidth=errors.get("thickness", 2) * POINTS_PER_PIXEL,
                capsize=errors.get("width", 4) * POINTS_PER_PIXEL,
                **lengths,
            )


def _coordinates(trace: Trace) -> tuple[Floats, Floats]:
    y = _numbers(trace.get("y", ()))
    return _numbers(trace.get("x", range(len(y)))), y


def _numbers(values: Any) -> Floats:
    """NaN for None."""
    return np.array(values, dtype=float)


def _each(value: Any, count: int) -> list[Any]:
    """Plotly takes one value for all points, or one for each."""
    return [value] * count if isinstance(value, str) else list(value)
