"""Charts that compare families of settings: quality against diversity, and the best of N."""

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

from lab.evaluation.metrics.measures import Measure
from lab.plots.charts import GREY, Chart, plain
from lab.plots.comparison import Names
from lab.plots.results import marks
from lab.plots.results.styles import Styles

if TYPE_CHECKING:
    from lab.evaluation.result import Result


def tradeoff(result: "Result", names: Names = None) -> Chart:
    """Quality against diversity, with a curve for each sweep. `names` gives those two measures in order."""
    usual = next(
        name for name in ("accuracy", "judge_perplexity", "cross_entropy") if name in result.measures
    )
    chosen = result.checked_measures(names, [usual])
    quality, diversity = (
        result.measure(chosen[0]),
        result.measure(chosen[1] if len(chosen) > 1 else "self_bleu"),
    )
    xs, ys, styles = marks.points(result, diversity), marks.points(result, quality), Styles(result)

    def in_order(chains: Iterable[str]) -> list[str]:
        known = (chain for chain in chains if chain in xs and not math.isnan(xs[chain].value))
        return sorted(known, key=lambda chain: xs[chain].value)

    data = []
    for series in styles.series:
        chains = in_order(series.chains) or [chain for chain in series.chains if chain in xs]
        x, y = [xs[chain] for chain in chains], [ys[chain] for chain in chains]
        is_open = [bool(xs[chain].bound or ys[chain].bound) for chain in chains]
        look = {"color": series.style.colour, "thickness": 0.7, "width": 0}
        data.append(
            marks.line(marks.finite(one.value for one in x), [one.value for one in y], series.style, is_open)
            | {"error_x": marks.whiskers(x, **look), "error_y": marks.whiskers(y, **look)}
            | marks.hover(f"{chain}: {ys[chain].text}, at {xs[chain].text}" for chain in chains)
            | ({"mode": "markers"} if len(chains) == 1 else {})
        )
    # Settings that have colours of their own are still one curve.
    joins = [
        {
            **{"type": "scatter", "mode": "lines", "showlegend": False, "hoverinfo": "skip"},
            "x": marks.finite(xs[chain].value for chain in in_order(curve.points)),
            "y": marks.finite(ys[chain].value for chain in in_order(curve.points)),
            "line": {"color": GREY, "width": 1},
        }
        for curve in result.curves()
        if len({styles.of[chain].colour for chain in curve.points}) > 1
    ]
    xaxis = marks.titled_axis(diversity)
    if diversity.name == "self_bleu":
        xaxis |= {"autorange": "reversed", "title": {"text": f"{plain(diversity.title)} (more diverse →)"}}
    title = "Quality against diversity"
    if diversity.name != "self_bleu":
        title = f"{quality.title} against {diversity.title}"
    note = marks.bound_note([*xs.values(), *ys.values()])
    return {
        "data": [*joins, *data],
        "layout": marks.frame(title, note, xaxis=xaxis, yaxis=marks.titled_axis(quality)),
    }


def tuning(result: "Result", names: Names = None) -> Chart:
    """For each family, the expected best score against the number of settings tried."""
    name = next(iter(result.checked_measures(names, ["accuracy"])), None)
    curves = {str(family): rows for family, rows in result.tuning_curve(name).groupby("family", sort=False)}
    members: dict[str, list[str]] = {}
    for chain, description in result.descriptions.items():
        members.setdefault(description["family"], []).append(chain)
    styles = Styles(result).of_lines((family, members[family]) for family in curves)
    data = [
        marks.line(rows["n"].tolist(), rows["best"], style)
        for rows, style in zip(curves.values(), styles, strict=True)
    ]
    measure = result.measure(name) if name else Measure("", "Bits from the human cross-entropy")
    step = math.ceil(max(map(len, curves.values()), default=1) / 10)
    xaxis = {"title": {"text": "settings tried"}, "tickformat": ",d", "dtick": step}
    return {
        "data": data,
        "layout": marks.frame(
            "The best to expect from N settings", xaxis=xaxis, yaxis=marks.titled_axis(measure)
        ),
    }
