"""A stage's decision in its own terms, and the whole tail, as Plotly's JSON."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from lab.errors import shorten
from lab.plots.charts import BLUE, GREY, ORANGE, RED, Chart, before_after, layout, plain, token_axis
from lab.sampling.arrays import Floats, Ids, Mask
from lab.sampling.candidates import Candidates
from lab.sampling.explanation.sentences import working
from lab.sampling.explanation.working import Curve
from lab.sampling.step import Step
from lab.sampling.trace import Trace
from lab.sampling.vocabulary import token_label

_BAR_COUNTS = (12, 24, 44)  # a few sizes, so that the axis holds still under a slider
_POINTS = 120
_SMALLEST = 1e-300
_LOG_RANKS = {"type": "log", "title": {"text": "rank", "standoff": 4}, "dtick": 1, "tickformat": ",d"}
_LOG_SHARES = {"type": "log", "exponentformat": "power", "automargin": True}


def decision(step: Step, trace: Trace, stage: int | None, scale: str = "probability") -> Chart:
    """A stage that measures tokens by nothing of its own gets its before and after."""
    if stage is None or (curve := working(done := trace.passes[stage]).curve) is None:
        return before_after(step, trace, stage, scale)
    order = np.argsort(-done.before.logits, kind="stable")
    kept = done.before.among(done.after)[order]
    edges = np.flatnonzero(np.diff(kept)) + 1
    reach = int(edges[-1]) + 3 if 0 < len(edges) <= 2 else len(kept) if len(kept) <= _BAR_COUNTS[-1] else 0
    count = next((count for count in _BAR_COUNTS if count >= reach), None)
    title = {"title": {"text": curve.title, "standoff": 4}, "automargin": True}
    if count is None or curve.zipf_exponent is not None:
        shown, data = len(kept), _lines(curve, edges)
        axes: dict[str, Any] = {"xaxis": _LOG_RANKS | {"range": [0, math.log10(max(shown, 2))]}}
    else:
        tokens = done.before.ids[order[:count]].tolist()
        labels = [token_label(step.situation.vocabulary, token) for token in tokens]
        shown, data = len(labels), _bars(curve, labels, kept)
        axes = {"xaxis": token_axis(labels, first=1) | {"range": [0.5, shown + 0.5]}}
    logarithmic = "type" in axes["xaxis"] and curve.is_share and not curve.summed
    axes["yaxis"] = title | (_LOG_SHARES if logarithmic else {"tickformat": ".3~%" if curve.is_share else ""})
    if curve.line and math.isfinite(curve.line[1]):
        name, level = curve.line
        name += f" = {level * 100:.3g}%" if curve.is_share else f" = {level:.2f}"
        data.append(_line(name, [0.5, shown + 0.5], [level, level], RED, "dash") | {"hoverinfo": "skip"})
    return {
        "data": data,
        "layout": layout(done.stage.label, shapes=_shading(kept[:shown]), showlegend=True, **axes),
    }


def _bars(curve: Curve, labels: list[str], kept: Mask) -> list[dict[str, Any]]:
    values = curve.values[: len(labels)]
    ranks = list(range(1, len(values) + 1))
    hover = {
        "customdata": [plain(label) for label in labels],
        "hovertemplate": f"%{{customdata}}: %{{y:{'.3~%' if curve.is_share else '.2f'}}}<extra></extra>",
    }
    colours = [BLUE if stays else GREY for stays in kept[: len(values)]]
    bars = {
        "type": "bar",
        "x": ranks,
        "y": values.tolist(),
        "marker": {"color": colours},
        "showlegend": False,
    }
    total = _line("running sum", ranks, np.cumsum(values).tolist(), ORANGE) | {"mode": "lines+markers"}
    return [bars | hover, *([total | hover] if curve.summed else [])]


def _lines(curve: Curve, edges: Ids) -> list[dict[str, Any]]:
    values = (
        np.cumsum(curve.values)
        if curve.summed
        else np.maximum(curve.values, _SMALLEST if curve.is_share else -np.inf)
    )
    ranks = _sampled(len(values), edges[:4])
    lines = [_line(curve.title, ranks.tolist(), values[ranks - 1].tolist(), BLUE)]
    if (exponent := curve.zipf_exponent) is not None:
        ends = np.array([1, len(values)])  # the fit gives only a slope, so the line starts at the favourite
        heights = np.maximum(values[0] * np.exp(-exponent * np.log(ends)), _SMALLEST)
        lines.append(_line(f"Zipf fit, s = {exponent:.2f}", ends.tolist(), heights.tolist(), ORANGE, "dash"))
    return lines


def _sampled(count: int, edges: Ids | Sequence[int] = ()) -> Ids:
    """Ranks that lie evenly on a logarithmic axis."""
    ranks = np.concatenate([np.geomspace(1, count, _POINTS).round(), edges, np.add(edges, 1)])
    return np.unique(ranks[ranks <= count].astype(np.int64))


def _line(
    name: str, x: Sequence[float], y: Sequence[float], colour: str, dash: str = "solid"
) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "lines" if len(x) > 1 else "markers",
        "name": plain(name),
        "x": x,
        "y": y,
        "line": {"color": colour, "dash": dash, "width": 2},
        "hovertemplate": "rank %{x:,}: %{y:.3g}",
    }


def _shading(kept: Mask) -> list[dict[str, Any]]:
    bounds = np.flatnonzero(np.diff(np.concatenate([[True], kept, [True]]))).reshape(-1, 2)
    return [
        {
            **{"type": "rect", "layer": "below", "fillcolor": "rgba(213,94,0,0.14)", "line": {"width": 0}},
            **{"x0": start + 0.5, "x1": end + 0.5, "yref": "paper", "y0": 0, "y1": 1},
            **{"name": "removed", "showlegend": not index},
        }
        for index, (start, end) in enumerate(bounds[: _BAR_COUNTS[-1]].tolist())
    ]


def whole_tail(step: Step, trace: Trace, stage: int | None = None, pinned: Sequence[int] = ()) -> Chart:
    def curve(name: str, candidates: Candidates, colour: str, dash: str) -> dict[str, Any]:
        ranks = _sampled(len(candidates))
        probs: Floats = np.maximum(candidates.ranked_probs[ranks - 1], _SMALLEST)
        return _line(name, ranks.tolist(), probs.tolist(), colour, dash)

    data = [curve("raw", trace.raw, GREY, "dot")]
    if stage is not None:
        data.append(
            curve(f"after {trace.passes[stage].stage.label}", trace.passes[stage].after, ORANGE, "dash")
        )
    data.append(curve("final", trace.final, BLUE, "solid"))
    if marked := [token for token in pinned if token in trace.raw]:
        ranks = [int(trace.raw.ahead_of(token).sum()) + 1 for token in marked]
        labels = [plain(shorten(token_label(step.situation.vocabulary, token), 16)) for token in marked]
        points = _line("pinned", ranks, [max(trace.raw.prob(token), _SMALLEST) for token in marked], RED)
        data.append(points | {"mode": "markers+text", "text": labels, "textposition": "top center"})
    axis = {"title": {"text": "probability", "standoff": 4}} | _LOG_SHARES
    return {"data": data, "layout": layout("The whole tail", xaxis=_LOG_RANKS, yaxis=axis)}
