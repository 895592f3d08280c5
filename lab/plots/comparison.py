"""Chains side by side: as a table, as a Plotly chart and as bars in a terminal."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

from lab.errors import counted, shorten
from lab.plots.charts import BLUE, GREEN, ORANGE, Chart, plain
from lab.plots.markup import template

if TYPE_CHECKING:
    from lab.evaluation.result import Result


class Measure(NamedTuple):
    column: str
    title: str
    format: str
    meaning: str = ""
    colour: str = ""

    def show(self, value: float) -> str:
        return "–" if math.isnan(value) else format(value, self.format)


HEADLINE = (
    Measure("perplexity", "Perplexity", ",.2f", "under the raw model", BLUE),
    Measure("repetition", "Repetition", ".1%", "share of repeated 4-grams", ORANGE),
    Measure("typicality", "Typicality", ".2f", "bits from the entropy; lower is more typical", GREEN),
)
_DETAILS = (Measure("kept", "Tokens kept", ",.1f"), Measure("length", "Length", ",.1f"))
_FAILED = Measure("failed", "Failed texts", ",.0f")
_CAUTION = "Read the three together: a text that loops has the lowest perplexity, and can look typical."
_BAR_WIDTH = 14


def _measures(result: "Result") -> tuple[Measure, ...]:
    return (*HEADLINE, *_DETAILS, *([_FAILED] if result.summary["failed"].any() else []))


def _method(result: "Result") -> str:
    settings = result.settings
    return (
        f"{settings['model']} on {settings['device']}. For each chain, "
        f"{counted(settings['prompts'], 'prompt')} × {counted(settings['samples'], 'sample')} "
        f"of up to {counted(settings['max_tokens'], 'token')}; seed {settings['seed']}."
    )


def comparison_table(result: "Result") -> str:
    return template("comparison").render(
        result=result, measures=_measures(result), method=_method(result), caution=_CAUTION
    )


def comparison_text(result: "Result") -> str:
    """The table for a terminal, with a bar beside each headline figure."""
    summary = result.summary
    columns = [["Chain", *(shorten(str(name), 40) for name in summary.index)]]
    for measure in _measures(result):
        values = summary[measure.column]
        cells = [measure.show(value) for value in values]
        cells = [cell.rjust(max(map(len, cells))) for cell in cells]
        if measure in HEADLINE:
            shares = (values / values.max()).fillna(0)
            cells = [
                f"{cell} {'■' * round(share * _BAR_WIDTH)}" for cell, share in zip(cells, shares, strict=True)
            ]
        columns.append([measure.title, *cells])
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    rows = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
    return "\n".join([*rows, "", _method(result), _CAUTION])


def comparison_chart(result: "Result") -> Chart:
    summary = result.summary
    rows = list(range(len(summary)))
    names = [plain(shorten(str(name), 40)) for name in summary.index]
    data = []
    layout: dict[str, Any] = {
        "yaxis": {
            "tickvals": rows,
            "ticktext": names,
            "autorange": "reversed",
            "automargin": True,
            "ticklabelstandoff": 6,
            "zeroline": False,
        },
        "annotations": [],
        "showlegend": False,
        "height": 110 + 36 * len(rows),
        "margin": {"l": 8, "r": 8, "t": 56, "b": 32},
    }
    for panel, measure in enumerate(HEADLINE):
        axis, left = str(panel + 1) if panel else "", panel / len(HEADLINE)
        values = [value if math.isfinite(value) else None for value in summary[measure.column].tolist()]
        data.append(
            {
                "type": "bar",
                "orientation": "h",
                "name": measure.title,
                "xaxis": f"x{axis}",
                "x": values,
                "y": rows,
                "text": [measure.show(value) for value in summary[measure.column]],
                "textposition": "outside",
                "cliponaxis": False,
                "customdata": names,
                "hovertemplate": "%{customdata}: %{text}",
                "marker": {"color": measure.colour},
            }
        )
        longest = max(filter(None, values), default=1.0)
        layout[f"xaxis{axis}"] = {
            "domain": [left, left + 0.3],
            "range": [0, 1.25 * longest],
            "tickformat": ".3~%" if measure.format.endswith("%") else "",
        }
        layout["annotations"].append(
            {
                "text": f"<b>{measure.title}</b><br>{measure.meaning}",
                "x": left,
                "y": 1,
                "xref": "paper",
                "yref": "paper",
                "xanchor": "left",
                "yanchor": "bottom",
                "align": "left",
                "showarrow": False,
            }
        )
    return {"data": data, "layout": layout}
