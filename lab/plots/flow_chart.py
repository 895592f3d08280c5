"""The flow as Plotly's JSON. Column i stands at x = i, and y is probability, counted from the top."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from lab.errors import shorten
from lab.plots.charts import RED, Chart, layout, plain
from lab.plots.flow import Flow, Ribbon, column_count, column_note, last_label
from lab.plots.markup import percent
from lab.sampling.arrays import Floats

_ALONG = np.linspace(0, 1, 17)
# A stage first cuts, and then what is left spreads out to fill the column.
_SPREAD = (1 - np.cos(np.pi * np.clip((_ALONG - 0.25) / 0.75, 0, 1))) / 2
_GOLD = "#f5c032"
_FLOOR = 1.16
_LABEL_HEIGHT = 0.055


def flow_chart(shown: Flow, token: int, verdict: str) -> Chart:
    """`verdict` says how the token was chosen, as "drawn" does."""
    tops = np.cumsum([[0.0] * len(shown.columns), *map(_widths, shown.ribbons)], axis=0)
    ribbons = [
        _ribbon(ribbon, top, ribbon.token == token) for ribbon, top in zip(shown.ribbons, tops, strict=False)
    ]
    last = len(shown.columns) - 1
    notes = [
        {
            "x": index,
            "y": _FLOOR,
            "yanchor": "top",
            "showarrow": False,
            "text": f"<b>{plain(column_note(column))}</b><br>{column_count(column)}",
        }
        for index, column in enumerate(shown.columns)
    ]
    xaxis = {
        "tickvals": list(range(last + 1)),
        "ticktext": [plain(column.title).replace("(", "<br>(", 1) for column in shown.columns],
        "range": [0, last],
        "side": "top",
        "zeroline": False,
        "gridcolor": "rgba(128,140,160,0.5)",
    }
    return {
        "data": [*_falls(shown, tops), *ribbons],
        "layout": layout(
            "From the raw model to the draw",
            xaxis=xaxis,
            yaxis={"range": [_FLOOR, 0], "visible": False},
            annotations=[*notes, *_labels(shown, tops, token, verdict)],
            showlegend=False,
            font={"size": 14},
            margin={"l": 180, "r": 220, "t": 80, "b": 50},
            height=520,
        ),
    }


def _widths(ribbon: Ribbon) -> Floats:
    return np.array([width or 0.0 for width in ribbon.widths])


def _outline(x: Floats, top: Floats, width: Floats | float) -> list[tuple[float | None, float | None]]:
    """Along the top and back along the bottom. A gap ends the shape."""
    points = zip([*x, *x[::-1]], [*top, *(top + width)[::-1]], strict=True)
    return [*((float(x), float(y)) for x, y in points), (None, None)]


def _filled(name: str, outline: list[tuple[float | None, float | None]], colour: str) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "none",
        "name": plain(name),
        "x": [x for x, _ in outline],
        "y": [y for _, y in outline],
        "fill": "toself",
        "fillcolor": colour,
        "hoveron": "fills",
        "hoverinfo": "text",
        "text": plain(name),
    }


def _ribbon(ribbon: Ribbon, tops: Floats, chosen: bool) -> dict[str, Any]:
    widths, outline = _widths(ribbon), []
    for index in range(1, len(widths)):
        kept = widths[index - 1] - ribbon.losses[index]
        if kept or widths[index]:
            top = tops[index - 1] + (tops[index] - tops[index - 1]) * _SPREAD
            outline += _outline(index - 1 + _ALONG, top, kept + (widths[index] - kept) * _SPREAD)
    if chosen:
        return _filled(ribbon.label, outline, _GOLD)
    return _filled(ribbon.label, outline, ribbon.colour) | {"opacity": 0.7}


def _falls(shown: Flow, tops: Floats) -> Iterator[dict[str, Any]]:
    """What a stage removes keeps its width, and drops out of the picture."""
    for index, column in enumerate(shown.columns):
        cuts = [
            (ribbon.label, loss, bottom[index - 1] - loss)
            for ribbon, bottom in zip(shown.ribbons, tops[1:], strict=True)
            if (loss := ribbon.losses[index])
        ]
        for label, loss, top in cuts:
            drop = (_FLOOR - cuts[0][2]) * _ALONG**2  # the same for all, so that they don't cross
            name = f"{label}: {percent(loss)} removed by {column.title}"
            yield _filled(name, _outline(index - 1 + 0.9 * _ALONG, top + drop, loss), RED) | {"opacity": 0.45}


def _labels(shown: Flow, tops: Floats, token: int, verdict: str) -> Iterator[dict[str, Any]]:
    """Each ribbon's token and probability at both ends, with a line to it."""
    for index, side in ((0, -1), (len(shown.columns) - 1, 1)):
        ends = [
            (ribbon, width, top[index] + width / 2)
            for ribbon, top in zip(shown.ribbons, tops, strict=False)
            if (width := ribbon.widths[index]) is not None
        ]
        places = _spread_out([middle for _, _, middle in ends])
        for (ribbon, width, middle), place in zip(ends, places, strict=True):
            label = last_label(shown, ribbon) if index else ribbon.label
            text = f"{plain(shorten(label, 14))} {percent(width)}"
            if ribbon.token == token:
                text = f"<b>{text}{f' ◀ {verdict}' if index else ''}</b>"
            yield {
                **{"text": text, "x": index, "y": middle, "xanchor": "left" if index else "right"},
                **{"ax": 18 * side, "ay": place, "ayref": "y", "arrowcolor": ribbon.colour, "arrowwidth": 1},
            }


def _spread_out(wanted: Sequence[float]) -> list[float]:
    """Places near those wanted, a label's height apart, that end above the floor."""
    down = list(accumulate(wanted, lambda above, place: max(place, above + _LABEL_HEIGHT)))
    up = accumulate(reversed(down), lambda below, place: min(place, below - _LABEL_HEIGHT), initial=_FLOOR)
    return list(up)[:0:-1]
