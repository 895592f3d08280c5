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
_HUMAN = "#777"
_WIDE_RATIO = 30  # beyond it, one wild chain would flatten the others' bars
_MEANINGS = {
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


def _figures(
    result: "Result", measure: Measure, chains: list[str]
) -> tuple[list[float | None], dict[str, Any]]:
    """Values, and their error bars."""
    rows = result.intervals.loc[[(chain, measure.name) for chain in chains]]
    bars = {
        "array": _finite(rows["high"] - rows["value"]),
        "arrayminus": _finite(rows["value"] - rows["low"]),
    }
    return _finite(rows["value"]), bars | {"thickness": 1.2, "width": 3}


def _axis(measure: Measure, **parts: Any) -> dict[str, Any]:
    return {"tickformat": ".3~%" if measure.format.endswith("%") else "", **parts}


def _styles() -> Iterable[dict[str, str]]:
    """Never colour alone."""
    return ({"color": colour, "symbol": symbol} for colour, symbol in zip(cycle(_COLOURS), cycle(_SYMBOLS)))


def _human_marks(result: "Result", measure: Measure, axis: str) -> Iterator[dict[str, Any]]:
    """A line through the panel, on the band of its interval."""
    across = {"xref": axis, "yref": "paper", "y0": 0, "y1": 1}
    for human in result.humans:
        value, low, high = _finite(result.intervals.loc[[(human, measure.name)]].to_numpy()[0])
        if value is not None:
            line = {"color": _HUMAN, "dash": "dash", "width": 1.5}
            yield {"type": "line", "x0": value, "x1": value, "line": line, **across}
        if low is not None:
            look = {"fillcolor": GREY, "opacity": 0.2, "line": {"width": 0}}
            yield {"type": "rect", "x0": low, "x1": high, **look, **across}


def intervals(result: "Result", names: Names = None) -> Chart:
    """A panel for each measure."""
    measures = [named(name) for name in result.checked_measures(names, HEADLINE)]
    chains = list(result.summary.index)
    rows, labels = list(range(len(chains))), [plain(name) for name in short_names(chains).values()]
    data, notes, axes = [], [], {}
    shapes: list[dict[str, Any]] = []
    for panel, (measure, colour) in enumerate(zip(measures, cycle(_COLOURS))):
        axis, left = str(panel + 1) if panel else "", panel / len(measures)
        values, bars = _figures(result, measure, chains)
        data.append(
            {
                "type": "bar",
                "orientation": "h",
                "name": plain(measure.title),
                "xaxis": f"x{axis}",
                "x": values,
                "y": rows,
                "error_x": bars | {"color": _HUMAN},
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
        if measure.name == "perplexity" and known and max(known) > _WIDE_RATIO * min(known):
            axes[f"xaxis{axis}"] |= {"type": "log", "dtick": 1, "range": [0, math.log10(2 * max(known))]}
        heading = f"<b>{plain(measure.title)}</b><br>{_MEANINGS.get(measure.name, ' ')}"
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
    """A curve for each family of chains. `names` is the measure of quality, and then that of diversity."""
    chosen = result.checked_measures(
        names,
        [name for name in ("accuracy", "judge_perplexity") if name in result.measures][:1]
        or ["cross_entropy"],
    )
    quality, diversity = named(chosen[0]), named([*chosen, "self_bleu"][1])
    families: dict[str, list[str]] = {}
    for chain in result.summary.sort_values(diversity.name).index:
        families.setdefault(result.descriptions.get(chain, {}).get("family", chain), []).append(chain)
    data, labels = [], short_names(families)
    for (family, chains), style in zip(sorted(families.items()), _styles(), strict=False):
        (x, across), (y, upward) = _figures(result, diversity, chains), _figures(result, quality, chains)
        marker = (
            {"color": _HUMAN, "symbol": "star", "size": 15}
            if family in result.humans
            else style | {"size": 8}
        )
        data.append(
            {
                "type": "scatter",
                "mode": "lines+markers",
                "name": plain(labels[family]),
                "x": x,
                "y": y,
                "error_x": across | {"thickness": 0.7, "width": 0},
                "error_y": upward | {"thickness": 0.7, "width": 0},
                "marker": marker,
                "line": {"color": marker["color"]},
                "customdata": [plain(chain) for chain in chains],
                "hovertemplate": "%{customdata}<extra></extra>",
            }
        )
    inverted = diversity.name == "self_bleu"
    title = {"text": plain(diversity.title) + " (more diverse →)" * inverted}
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
    data: list[dict[str, Any]] = []
    labels = short_names(result.summary.index)
    for (chain, rows), style in zip(
        result.by_position().groupby("chain", sort=False), _styles(), strict=False
    ):
        style = {"color": _HUMAN, "symbol": "star"} if chain in result.humans else style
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
