"""A search's pictures as Plotly's JSON: a frame for each round, and a slider to step through them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from lab.generation.search.record import Search
from lab.plots.charts import BLUE, GREEN, GREY, RED, Chart, plain
from lab.plots.search.picture import Label, Line, Picture, Point, Rectangle, Size, Target, Tone
from lab.plots.search.rounds import stored_rounds, view_of

_SIZE, _CONTROLS_HEIGHT = Size(940, 420), 84
_COLOURS: dict[Tone, str] = {
    "ink": "#212121",
    "soft": "#555555",
    "kept": BLUE,
    "pruned": GREY,
    "chosen": "#e8b000",
    "greedy": "#b8479a",
    "good": GREEN,
    "bad": RED,
    "other": "#e8702a",
}
_OPACITIES = {"card": 0.18, "bar": 1, "wash": 0.4, "dashed": 0}
_POSITIONS = {"start": "middle right", "middle": "middle center", "end": "middle left"}
_ALONG = np.linspace(0, 1, 9)
_GAP = (np.nan, np.nan)

_Style = tuple[Any, ...]
"""What the marks of one trace share. Sorted, styles are in the order of drawing."""


def search_chart(search: Search) -> Chart:
    view, rounds = view_of(search, _SIZE), stored_rounds(search)
    frames = [_traces(view.picture(at)) for at in rounds]
    # A frame replaces traces by their places, so each has them all, if only empty.
    styles = sorted({style for frame in frames for style in frame})
    empty = {"type": "scatter", "x": [], "y": []}
    names = [str(at + 1) for at in rounds]
    data = [[frame.get(style, empty) for style in styles] for frame in frames]
    return {
        "data": data[-1],
        "frames": [{"name": name, "data": traces} for name, traces in zip(names, data, strict=True)],
        "layout": {
            "width": _SIZE.width + 20,
            "height": _SIZE.height + 10 + _CONTROLS_HEIGHT,
            "margin": {"l": 10, "r": 10, "t": 10, "b": _CONTROLS_HEIGHT, "autoexpand": False},
            "xaxis": {"range": [0, _SIZE.width], "visible": False, "fixedrange": True},
            "yaxis": {"range": [_SIZE.height, 0], "visible": False, "fixedrange": True},
            "showlegend": False,
            "hoverlabel": {"bgcolor": "white"},
            **_controls(names),
        },
    }


def _controls(names: Sequence[str]) -> dict[str, Any]:
    def showing(frames: Sequence[str | None], milliseconds: int = 0) -> dict[str, Any]:
        options = {"mode": "immediate", "frame": {"duration": milliseconds}, "transition": {"duration": 0}}
        return {"method": "animate", "args": [frames, options]}

    slider = {
        **{"active": len(names) - 1, "x": 0.14, "len": 0.86, "y": 0, "pad": {"t": 4}, "ticklen": 3},
        "currentvalue": {"prefix": "Round ", "font": {"size": 14}, "offset": 4},
        "steps": [{"label": name, **showing([name])} for name in names],
    }
    buttons = [{"label": "Play", **showing(names, 900)}, {"label": "Pause", **showing([None])}]
    place = {"x": 0, "xanchor": "left", "y": 0, "yanchor": "top", "pad": {"t": 20}}
    menu = {"type": "buttons", "direction": "right", "showactive": False, "buttons": buttons, **place}
    return {"sliders": [slider], "updatemenus": [menu]}


def _traces(picture: Picture) -> dict[_Style, dict[str, Any]]:
    outlines: dict[_Style, list[Point]] = defaultdict(list)
    for line in picture.lines:
        outlines[0, line.dashed, line.width, line.tone] += [*_points(line), _GAP]
    for place, tone, kind in picture.boxes:
        outlines[1, kind != "card", kind, tone] += [*_corners(place), _GAP]
    labels: dict[_Style, list[Label]] = defaultdict(list)
    for label in picture.labels:
        labels[2, label.tone, label.anchor, label.mono].append(label)

    traces = {style: _at(points) | _painted(*style) for style, points in outlines.items()}
    traces |= {style: _written(group) for style, group in labels.items()}
    return traces | {(3,): _tooltips(picture.targets)}


def _at(points: Sequence[Point]) -> dict[str, Any]:
    x, y = np.array(points, dtype=np.float32).reshape(-1, 2).T
    return {"type": "scatter", "x": x, "y": y, "hoverinfo": "skip"}


def _points(line: Line) -> Sequence[Point]:
    if not line.curved:
        return line.points
    (x0, y0), (x1, y1) = line.points
    return list(zip(x0 + (x1 - x0) * _ALONG, y0 + (y1 - y0) * (1 - np.cos(np.pi * _ALONG)) / 2, strict=True))


def _corners(place: Rectangle) -> list[Point]:
    x, y, width, height = place
    return [(x, y), (x + width, y), (x + width, y + height), (x, y + height), (x, y)]


def _painted(layer: int, is_dashed: bool, detail: Any, tone: Tone) -> dict[str, Any]:
    """`detail` is a line's width, or a box's kind."""
    colour = _COLOURS[tone]
    if layer == 0:
        return {
            "mode": "lines",
            "line": {"color": colour, "width": detail, "dash": "dot" if is_dashed else "solid"},
        }
    red, green, blue = bytes.fromhex(colour[1:])
    width = {"card": 1.2, "dashed": 2.5}.get(detail, 0)
    return {
        "mode": "lines",
        "fill": "toself",
        "fillcolor": f"rgba({red},{green},{blue},{_OPACITIES[detail]})",
        "line": {"color": colour, "width": width, "dash": "dot" if detail == "dashed" else "solid"},
    }


def _written(labels: Sequence[Label]) -> dict[str, Any]:
    first = labels[0]
    family = "monospace" if first.mono else "system-ui, sans-serif"
    return _at([(label.x, label.y) for label in labels]) | {
        "mode": "text",
        "text": [f"<b>{plain(label.text)}</b>" if label.bold else plain(label.text) for label in labels],
        "textposition": _POSITIONS[first.anchor],
        "textfont": {
            "color": _COLOURS[first.tone],
            "family": family,
            "size": [round(one.size) for one in labels],
        },
        "cliponaxis": False,
    }


def _tooltips(targets: Sequence[Target]) -> dict[str, Any]:
    middles = [(x + width / 2, y + height / 2) for (x, y, width, height), _, _ in targets]
    return _at(middles) | {
        "mode": "markers",
        "marker": {"opacity": 0, "size": 24},
        "hoverinfo": "text",
        "hovertext": [plain(target.title).replace("\n", "<br>") for target in targets],
    }
