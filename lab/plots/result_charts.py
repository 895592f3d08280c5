"""Charts of an evaluation, as Plotly's JSON."""

import math
from collections.abc import Iterable, Iterator
from itertools import cycle
from typing import TYPE_CHECKING, Any

from lab.errors import ParameterError
from lab.evaluation.metrics.measures import HEADLINE, Measure, named
from lab.plots.charts import BLUE, GREEN, GREY, ORANGE, RED, Chart, layout, plain
from lab.plots.comparison import Names, short_names

if TYPE_CHECKING:
    from lab.evaluation.result import Result

_COLOURS = (BLUE, ORANGE, GREEN, RED, "#cc79a7", "#56b4e9")
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "x", "triangle-down")
_HUMAN_COLOUR = "#777"
_LOG_SCALE_RATIO = 30  # beyond it, one chain's huge perplexity would flatten the other bars
_SUBTITLES = {
    "perplexity": "under the raw model",
    "repetition": "share of repeated 4-grams",
    "typicality": "bits from the entropy",
}
_SIDE_LEGEND = {
    "legend": {"font": {"size": 11}},
    "margin": {"l": 56, "r": 8, "t": 36, "b": 44},
    "height": 360,
}


def result_chart(result: "Result", kind: str, names: Names = None) -> Chart:
    charts = {"intervals": intervals, "tradeoff": tradeoff, "position": by_position, "tuning": tuning}
    if kind not in charts:
        raise ParameterError(f"There is no chart {kind!r}. There are: {', '.join(charts)}.")
    return charts[kind](result, names)


def _finite(values: Iterable[float]) -> list[float | None]:
    return [float(value) if math.isfinite(value) else None for value in values]


def _values_and_errors(
    result: "Result", measure: Measure, chains: list[str]
) -> tuple[list[float | None], dict[str, Any]]:
    """A measure's value for each chain, and Plotly's error bars for their intervals."""
    rows = result.intervals.loc[[(chain, measure.name) for chain in chains]]
    bars = {
        "array": _finite(rows["high"] - rows["value"]),
        "arrayminus": _finite(rows["value"] - rows["low"]),
    }
    return _finite(rows["value"]), bars | {"thickness": 1.2, "width": 3}


def _axis(measure: Measure, **parts: Any) -> dict[str, Any]:
    return {"tickformat": ".3~%" if measure.format.endswith("%") else "", **parts}


def _styles() -> Iterable[dict[str, str]]:
    """A colour and a symbol for each curve, so that colour is never the only cue."""
    return ({"color": colour, "symbol": symbol} for colour, symbol in zip(cycle(_COLOURS), cycle(_SYMBOLS)))


def _human_marks(result: "Result", measure: Measure, axis: str) -> Iterator[dict[str, Any]]:
    """A dashed line at the human text's value, over a band for its interval."""
    across = {"xref": axis, "yref": "paper", "y0": 0, "y1": 1}
    for human in result.humans:
        value, low, high = _finite(result.intervals.loc[[(human, measure.name)]].to_numpy()[0])
        if value is not None:
            line = {"color": _HUMAN_COLOUR, "dash": "dash", "width": 1.5}
            yield {"type": "line", "x0": value, "x1": value, "line": line, **across}
        if low is not None:
            look = {"fillcolor": GREY, "opacity": 0.2, "line": {"width": 0}}
            yield {"type": "rect", "x0": low, "x1": high, **look, **across}


def intervals(result: "Result", names: Names = None) -> Chart:
    """A panel for each measure, with a bar and its interval for each chain."""
    measures = [named(name) for name in result.checked_measures(names, HEADLINE)]
    chains = list(result.summary.index)
    rows, labels = list(range(len(chains))), [plain(name) for name in short_names(chains).values()]
    data, notes, axes = [], [], {}
    shapes: list[dict[str, Any]] = []
    for panel, (measure, colour) in enumerate(zip(measures, cycle(_COLOURS))):
        axis = str(panel + 1) if panel else ""  # Plotly's axes are x, x2, x3 and so on
        left = panel / len(measures)
        values, bars = _values_and_errors(result, measure, chains)
        data.append(
            {
                "type": "bar",
                "orientation": "h",
                "name": plain(measure.title),
                "xaxis": f"x{axis}",
                "x": values,
                "y": rows,
                "error_x": bars | {"color": _HUMAN_COLOUR},
                "customdata": [
                    f"{label}: {measure.show(value)}"
                    for label, value in zip(labels, result.summary[measure.name], strict=True)
                ],
                "hovertemplate": "%{customdata}<extra></extra>",
                "marker": {"color": [GREY if chain in result.humans else colour for chain in chains]},
            }
        )
        axes[f"xaxis{axis}"] = _axis(
            measure,
            domain=[left, left + 0.88 / len(measures)],
            rangemode="tozero",
            gridcolor="rgba(128,140,160,0.2)",
        )
        known = [value for value in values if value]
        if measure.name == "perplexity" and known and max(known) > _LOG_SCALE_RATIO * min(known):
            axes[f"xaxis{axis}"] |= {"type": "log", "dtick": 1, "range": [0, math.log10(2 * max(known))]}
        heading = f"<b>{plain(measure.title)}</b><br>{_SUBTITLES.get(measure.name, ' ')}"
        place = {"x": left, "y": 1, "xref": "paper", "yref": "paper", "xanchor": "left", "yanchor": "bottom"}
        notes.append({"text": heading, "align": "left", "showarrow": False, **place})
        shapes += _human_marks(result, measure, f"x{axis}")
    names_axis = {
        "tickvals": rows,
        "ticktext": labels,
        "autorange": "reversed",
        "automargin": True,
        "zeroline": False,
        "showgrid": False,
    }
    frame = {
        "showlegend": False,
        "height": 110 + 30 * len(rows),
        "margin": {"l": 8, "r": 8, "t": 56, "b": 32},
    }
    return {
        "data": data,
        "layout": {
            "yaxis": names_axis | {"ticklabelstandoff": 6},
            "annotations": notes,
            "shapes": shapes,
            **axes,
            **frame,
        },
    }


def tradeoff(result: "Result", names: Names = None) -> Chart:
    """Quality against diversity, with a curve for each family. `names` gives those two measures in order."""
    if "accuracy" in result.measures:
        default_quality = "accuracy"
    elif "judge_perplexity" in result.measures:
        default_quality = "judge_perplexity"
    else:
        default_quality = "cross_entropy"
    chosen = result.checked_measures(names, [default_quality])
    quality = named(chosen[0])
    diversity = named(chosen[1] if len(chosen) > 1 else "self_bleu")
    families: dict[str, list[str]] = {}
    for chain in result.summary.sort_values(diversity.name).index:
        families.setdefault(result.descriptions.get(chain, {}).get("family", chain), []).append(chain)
    data, labels = [], short_names(families)
    for (family, chains), style in zip(sorted(families.items()), _styles(), strict=False):
        x, x_errors = _values_and_errors(result, diversity, chains)
        y, y_errors = _values_and_errors(result, quality, chains)
        marker = style | {"size": 8}
        if family in result.humans:
            marker = {"color": _HUMAN_COLOUR, "symbol": "star", "size": 15}
        data.append(
            {
                "type": "scatter",
                "mode": "lines+markers",
                "name": plain(labels[family]),
                "x": x,
                "y": y,
                "error_x": x_errors | {"thickness": 0.7, "width": 0},
                "error_y": y_errors | {"thickness": 0.7, "width": 0},
                "marker": marker,
                "line": {"color": marker["color"]},
                "customdata": [plain(chain) for chain in chains],
                "hovertemplate": "%{customdata}<extra></extra>",
            }
        )
    inverted = diversity.name == "self_bleu"
    title = {"text": plain(diversity.title)}
    if inverted:
        title["text"] += " (more diverse →)"
    return {
        "data": data,
        "layout": layout(
            "Quality against diversity",
            xaxis=_axis(diversity, title=title, autorange="reversed" if inverted else True),
            yaxis=_axis(quality, title={"text": plain(quality.title)}),
            showlegend=True,
            **_SIDE_LEGEND,
        ),
    }


def by_position(result: "Result", _: Names = None) -> Chart:
    """Each chain's cross-entropy along its texts, with a band for the interval."""
    data: list[dict[str, Any]] = []
    labels = short_names(result.summary.index)
    for (chain, rows), style in zip(
        result.by_position().groupby("chain", sort=False), _styles(), strict=False
    ):
        if chain in result.humans:
            style = {"color": _HUMAN_COLOUR, "symbol": "star"}
        banded, shared = rows.dropna(), {"type": "scatter", "legendgroup": str(len(data))}
        band = {
            "x": [*banded["position"], *banded["position"][::-1]],
            "y": [*banded["low"], *banded["high"][::-1]],
        }
        look = {
            "fill": "toself",
            "fillcolor": style["color"],
            "opacity": 0.15,
            "mode": "none",
            "hoverinfo": "skip",
        }
        line = {"x": rows["position"].tolist(), "y": _finite(rows["cross_entropy"]), "mode": "lines+markers"}
        data.append(shared | band | look | {"showlegend": False})
        data.append(
            shared
            | line
            | {
                "name": plain(labels[str(chain)]),
                "marker": style | {"size": 6},
                "line": {"color": style["color"]},
            }
        )
    axes = {
        "xaxis": {"title": {"text": "position"}},
        "yaxis": {"title": {"text": "bits"}, "rangemode": "tozero"},
    }
    return {"data": data, "layout": layout("Cross-entropy by position", **axes, **_SIDE_LEGEND)}


def tuning(result: "Result", names: Names = None) -> Chart:
    """For each family, the expected best score against the number of settings tried."""
    name = next(iter(result.checked_measures(names, ["accuracy"])), None)
    table = result.best_of_n(name)
    curves, labels = table.groupby("family", sort=False), short_names(table["family"])
    data = [
        {"type": "scatter", "mode": "lines+markers", "name": plain(labels[str(family)]), "marker": style}
        | {"x": rows["n"].tolist(), "y": _finite(rows["best"]), "line": {"color": style["color"]}}
        for (family, rows), style in zip(curves, _styles(), strict=False)
    ]
    measure = named(name) if name else Measure("", "Bits from the human cross-entropy")
    axes = {
        "xaxis": {"title": {"text": "settings tried"}, "tickformat": ",d"},
        "yaxis": _axis(measure, title={"text": plain(measure.title)}),
    }
    return {
        "data": data,
        "layout": layout("The best to expect from N settings", showlegend=True, **axes, **_SIDE_LEGEND),
    }
