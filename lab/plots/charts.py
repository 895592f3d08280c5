"""Charts of a step and of a run, as Plotly's JSON.

They are plain dicts because validating a `Figure` is too slow to follow a slider.
"""

import html
import math
from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby
from typing import Any

from lab.errors import shorten
from lab.sampling.explanation.table import leading_tokens, values_of
from lab.sampling.step import Step
from lab.sampling.trace import Trace
from lab.sampling.vocabulary import token_label

Chart = dict[str, Any]

# After Okabe and Ito's palette: distinguishable with colour blindness, on light and dark backgrounds.
GREY, BLUE, ORANGE, RED, GREEN = "#9aa3ad", "#2b83c6", "#e69f00", "#d55e00", "#009e73"
_BARS, _MOST_DOTS = 12, 300


def as_figure(chart: Chart) -> Any:
    from plotly.graph_objects import Figure

    return Figure(chart).update_layout(template="plotly_white")


def plain(text: str) -> str:
    """Escape a text, so that Plotly reads it as neither HTML nor LaTeX."""
    return html.escape(text, quote=False).replace("$", "&#36;")


def layout(title: str, **parts: Any) -> dict[str, Any]:
    return {
        "title": {
            "text": f"<b>{plain(title)}</b>",
            "font": {"size": 14},
            "x": 0.01,
            "y": 1,
            "yanchor": "top",
            "pad": {"t": 8},
        },
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "font": {"size": 13}},
        "margin": {"l": 44, "r": 8, "t": 52, "b": 36},
        "height": 320,
        **parts,
    }


def token_axis(labels: Sequence[str], first: int = 0) -> dict[str, Any]:
    """An axis with a tick for each token. It goes by rank, as Plotly would merge equal or numeric labels."""
    return {
        "tickvals": list(range(first, first + len(labels))),
        "ticktext": [plain(shorten(label, 12)) for label in labels],
        "tickangle": -45 if len(labels) <= _BARS else -90,
        "tickfont": {"size": 14 if len(labels) <= 2 * _BARS else 12},
        **{"automargin": True, "showgrid": False, "zeroline": False},
    }


def before_after(step: Step, trace: Trace, stage: int | None, scale: str = "probability") -> Chart:
    """Bars for the leading tokens before and after one stage, or the whole chain if `stage` is None."""
    stage_pass = None if stage is None else trace.passes[stage]
    before, after = (stage_pass.before, stage_pass.after) if stage_pass else (trace.raw, trace.final)
    tokens = leading_tokens(before, after, _BARS)
    labels = [token_label(step.situation.vocabulary, token) for token in tokens.tolist()]
    ranks = list(range(len(tokens)))
    values_after = values_of(after, tokens, scale)
    number_format = ".3~%" if scale == "probability" else ".3~f"
    removed = [rank for rank in ranks if values_after[rank] is None]

    def bars(name: str, probs: list[float | None], colour: str) -> dict[str, Any]:
        return {
            "type": "bar",
            "name": name,
            "x": ranks,
            "y": probs,
            "customdata": [plain(label) for label in labels],
            "hovertemplate": f"%{{customdata}}: %{{y:{number_format}}}",
            "marker": {"color": colour},
        }

    crosses = {
        "type": "scatter",
        "mode": "markers",
        "name": "removed",
        "x": [rank + 0.22 for rank in removed],
        "y": [0] * len(removed),
        "marker": {"symbol": "x-thin", "size": 6, "line": {"color": RED, "width": 1.6}},
        "hoverinfo": "skip",
        "cliponaxis": False,
    }
    yaxis: dict[str, Any] = {"tickformat": number_format, "automargin": True}
    if scale == "probability":
        yaxis["rangemode"] = "nonnegative"
    else:
        yaxis["title"] = {"text": scale}
    return {
        "data": [
            bars("before", values_of(before, tokens, scale), GREY),
            bars("after", values_after, BLUE),
            crosses,
        ],
        "layout": layout(
            f"Before and after {stage_pass.stage.label if stage_pass else 'the whole chain'}",
            barmode="group",
            xaxis=token_axis(labels),
            yaxis=yaxis,
        ),
    }


def surprise_trace(steps: Sequence[Step]) -> Chart:
    """Each token's surprise, and the running mean.

    Where Mirostat ran, it adds tau, mu, the surprise after truncation and the number of tokens kept.
    """

    def line(name: str, values: Iterable[float | None], colour: str, dash: str = "solid") -> dict[str, Any]:
        return {
            "type": "scatter",
            "mode": "lines" if len(steps) > 1 else "markers",
            "name": name,
            "x": positions,
            "y": [
                round(value, 4) if value is not None and math.isfinite(value) else None for value in values
            ],
            "line": {"color": colour, "dash": dash, "width": 2},
            "hovertemplate": "%{y:.2f}",
        }

    def dots(name: str, values: Iterable[float | None], colour: str, symbol: str) -> dict[str, Any]:
        if len(steps) > _MOST_DOTS:  # so many markers are slow to draw, so use a thin line
            return line(name, values, colour) | {"line": {"color": colour, "width": 0.5}, "opacity": 0.5}
        marker = {"color": colour, "size": 7, "symbol": symbol}
        return line(name, values, colour) | {"mode": "markers", "marker": marker}

    positions, surprises = list(range(1, len(steps) + 1)), [step.surprise for step in steps]
    data = [dots("surprise", surprises, ORANGE, "circle"), line("mean", _running_mean(surprises), RED)]
    bits: dict[str, Any] = {"title": {"text": "bits", "standoff": 4}, "rangemode": "tozero"}
    if not steps:
        bits["range"] = [0, 8]
    axes: dict[str, Any] = {"yaxis": bits}
    figures = [step.figures for step in steps]
    if any("mu" in reported for reported in figures):
        sampled, sampled_means = _under_mirostat(steps)
        data += [
            line("sampled mean", sampled_means, GREEN, "dot"),
            line("tau", (reported.get("tau") for reported in figures), GREY, "dash"),
            line("mu", (reported.get("mu") for reported in figures), BLUE, "dashdot"),
            dots("sampled surprise", sampled, GREEN, "diamond-open"),
            line("tokens kept", (step.kept for step in steps), GREY)
            | {"yaxis": "y2", "hovertemplate": "%{y:,}"},
        ]
        kept = {"title": {"text": "kept", "standoff": 4}, "type": "log", "dtick": 1, "tickformat": "~s"}
        axes = {"yaxis": bits | {"domain": [0.32, 1]}, "yaxis2": kept | {"domain": [0, 0.24]}}
    xaxis = {"title": {"text": "token", "standoff": 4}, "range": [0.5, max(len(steps), 8) + 0.5]}
    return {
        "data": data,
        "layout": layout(
            "Surprise, token by token" if steps else "Surprise will show here, token by token",
            hovermode="x unified",
            legend={"font": {"size": 13}},  # at the side: seven entries would wrap onto the title
            margin={"l": 44, "r": 8, "t": 36, "b": 36},
            xaxis=xaxis | {"showgrid": False, "anchor": "y2" if "yaxis2" in axes else "y"},
            **axes,
        ),
    }


def _under_mirostat(steps: Sequence[Step]) -> tuple[list[float | None], list[float | None]]:
    """The sampled surprise where Mirostat ran, and its running mean, which starts again with each tau."""
    sampled: list[float | None] = []
    means: list[float | None] = []
    for _, stretch in groupby(steps, lambda step: step.figures.get("tau")):
        values = [step.sampled_surprise if "mu" in step.figures else None for step in stretch]
        sampled += values
        means += _running_mean(values)
    return sampled, means


def _running_mean(values: Sequence[float | None]) -> list[float | None]:
    totals = accumulate(value or 0.0 for value in values)
    counts = accumulate(int(value is not None) for value in values)
    return [total / count if count else None for total, count in zip(totals, counts, strict=True)]
