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
            "text": f"<b>{column_note(column)}</b><br>{column_count(column)}",
        }
        for index, column in enumerate(shown.columns)
    ]
    xaxis = {
        "tickvals": list(range(last + 1)),
        "ticktext": [plain(column.title).replace("(", "<br>(", 1) for column in shown.columns],
        "range": [0, last],
        "side": "top",
        "zeroline": False,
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


def _band(name: str, x: Floats, top: Floats, width: Floats | float, colour: str) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "lines",
        "name": plain(name),
        "x": [*x.tolist(), *x[::-1].tolist()],
        "y": [*top.tolist(), *(top + width)[::-1].tolist()],
        "fill": "toself",
        "fillcolor": colour,
        "line": {"color": colour, "width": 0.5},
        "hoveron": "fills",
        "hoverinfo": "text",
        "text": plain(name),
    }


def _ribbon(ribbon: Ribbon, tops: Floats, chosen: bool) -> dict[str, Any]:
    widths = _widths(ribbon)
    spans = range(1, len(widths))
    x = np.concatenate([index - 1 + _ALONG for index in spans])
    top = np.concatenate([tops[index - 1] + (tops[index] - tops[index - 1]) * _SPREAD for index in spans])
    kept = widths[:-1] - ribbon.losses[1:]
    width = np.concatenate([kept[index - 1] + (widths[index] - kept[index - 1]) * _SPREAD for index in spans])
    band = _band(ribbon.label, x, top, width, ribbon.colour)
    if chosen:
        return band | {"line": {"color": "#212121", "width": 1.5}}
    return band | {"line": {"width": 0}, "opacity": 0.75}


def _falls(shown: Flow, tops: Floats) -> Iterator[dict[str, Any]]:
    """What a stage removes keeps its width, and drops out of the picture."""
    for index, column in enumerate(shown.columns):
        for ribbon, top in zip(shown.ribbons, tops, strict=False):
            if loss := ribbon.losses[index]:
                start = top[index - 1] + _widths(ribbon)[index - 1] - loss
                drop = (_FLOOR - start) * _ALONG**2
                name = f"{ribbon.label}: {percent(loss)} removed by {column.title}"
                yield _band(name, index - 1 + 0.9 * _ALONG, start + drop, loss, RED) | {"opacity": 0.4}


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
