"""Charts of how a stage decides which tokens to keep, and of the whole distribution, as Plotly's JSON."""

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
_SMALLEST = 1e-300  # stands for 0 on a logarithmic axis
_LOG_RANKS = {"type": "log", "title": {"text": "rank", "standoff": 4}, "dtick": 1, "tickformat": ",d"}
_LOG_SHARES = {"type": "log", "exponentformat": "power", "automargin": True}


def decision(step: Step, trace: Trace, stage: int | None, scale: str = "probability") -> Chart:
    """The quantity by which a stage judges tokens, by rank, with its threshold and the removed ranks shaded.

    A stage that has no such quantity gets the `before_after` chart.
    """
    if stage is None:
        return before_after(step, trace, stage, scale)
    stage_pass = trace.passes[stage]
    curve = working(stage_pass).curve
    if curve is None:
        return before_after(step, trace, stage, scale)

    order = np.argsort(-stage_pass.before.logits, kind="stable")
    kept = stage_pass.before.among(stage_pass.after)[order]
    edges = np.flatnonzero(np.diff(kept)) + 1  # where kept tokens meet removed ones
    bar_count = _bar_count(edges, len(kept))
    yaxis: dict[str, Any] = {"title": {"text": curve.title, "standoff": 4}, "automargin": True}
    linear_scale = {"tickformat": ".3~%" if curve.is_share else ""}
    if bar_count is None or curve.zipf_exponent is not None:
        shown, data = len(kept), _lines(curve, edges)
        xaxis: dict[str, Any] = _LOG_RANKS | {"range": [0, math.log10(max(shown, 2))]}
        yaxis |= _LOG_SHARES if curve.is_share and not curve.summed else linear_scale
    else:
        tokens = stage_pass.before.ids[order[:bar_count]].tolist()
        labels = [token_label(step.situation.vocabulary, token) for token in tokens]
        shown, data = len(labels), _bars(curve, labels, kept)
        xaxis = token_axis(labels, first=1) | {"range": [0.5, shown + 0.5]}
        yaxis |= linear_scale

    if curve.line and math.isfinite(curve.line[1]):
        name, level = curve.line
        name += f" = {level * 100:.3g}%" if curve.is_share else f" = {level:.2f}"
        data.append(_line(name, [0.5, shown + 0.5], [level, level], RED, "dash") | {"hoverinfo": "skip"})
    shapes = _shading(kept[:shown])
    return {
        "data": data,
        "layout": layout(stage_pass.stage.label, shapes=shapes, showlegend=True, xaxis=xaxis, yaxis=yaxis),
    }


def _bar_count(edges: Ids, candidates: int) -> int | None:
    """How many bars to draw so that the cut is in view, or None if that would take too many."""
    if 0 < len(edges) <= 2:
        needed = int(edges[-1]) + 3
    elif candidates <= _BAR_COUNTS[-1]:
        needed = candidates
    else:
        return _BAR_COUNTS[0]  # there is no single cut to show
    return next((count for count in _BAR_COUNTS if count >= needed), None)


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
    if not curve.summed:
        return [bars | hover]
    total = _line("running sum", ranks, np.cumsum(values).tolist(), ORANGE) | {"mode": "lines+markers"}
    return [bars | hover, total | hover]


def _lines(curve: Curve, edges: Ids) -> list[dict[str, Any]]:
    values = curve.values
    if curve.summed:
        values = np.cumsum(values)
    elif curve.is_share:
        values = np.maximum(values, _SMALLEST)
    ranks = _log_spaced_ranks(len(values), edges[:4])
    lines = [_line(curve.title, ranks.tolist(), values[ranks - 1].tolist(), BLUE)]
    if (exponent := curve.zipf_exponent) is not None:
        ends = np.array([1, len(values)])  # the fit gives only a slope, so the line starts at rank 1
        heights = np.maximum(values[0] * np.exp(-exponent * np.log(ends)), _SMALLEST)
        lines.append(_line(f"Zipf fit, s = {exponent:.2f}", ends.tolist(), heights.tolist(), ORANGE, "dash"))
    return lines


def _log_spaced_ranks(count: int, edges: Ids | Sequence[int] = ()) -> Ids:
    """Ranks that lie evenly on a logarithmic axis, and those on both sides of each edge."""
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
    """A shaded rectangle behind each run of removed tokens."""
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
    """Probability by rank over the whole vocabulary, on log axes: raw, after `stage`, and final."""

    def curve(name: str, candidates: Candidates, colour: str, dash: str) -> dict[str, Any]:
        ranks = _log_spaced_ranks(len(candidates))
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
