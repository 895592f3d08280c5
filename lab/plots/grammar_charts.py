"""Charts of what a grammar does to a model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from lab.errors import shorten
from lab.plots.charts import BLUE, GREY, RED, Chart, layout, plain
from lab.sampling.step import Step
from lab.sampling.vocabulary import show_character, token_label

if TYPE_CHECKING:
    import pandas as pd

_MOST_STRINGS = 20


def masked_mass(steps: Sequence[Step]) -> Chart:
    """The probability that the grammar masked at each step. It is high where the model wanted other text."""
    bars = {
        "type": "bar",
        "x": list(range(1, len(steps) + 1)),
        "y": [round(step.figures.get("masked_mass", 0), 4) for step in steps],
        "customdata": [plain(token_label(step.situation.vocabulary, step.token)) for step in steps],
        "hovertemplate": "token %{x}, %{customdata}: %{y:.1%} masked<extra></extra>",
        "marker": {"color": RED},
    }
    return {
        "data": [bars],
        "layout": layout(
            "Probability masked, token by token",
            hovermode="x",
            margin={"l": 44, "r": 8, "t": 32, "b": 24},
            xaxis={"range": [0.5, max(len(steps), 8) + 0.5], "showgrid": False},
            yaxis={"range": [0, 1.02], "tickformat": ".0%", "dtick": 0.5},
        ),
    }


def distortion_bars(table: "pd.DataFrame") -> Chart:
    """Each string's probability under masking, beside the model's own given that it is valid."""
    series = [
        ("model", "the model, over the whole language", GREY),
        ("masked", "masked token by token", BLUE),
    ]
    return text_bars(table, series, "The probability of each string")


def text_bars(table: "pd.DataFrame", series: Sequence[tuple[str, str, str]], title: str) -> Chart:
    """The likeliest texts of a table's index. Each series is a column, its name and its colour."""
    columns = [column for column, _, _ in series]
    leading = table.loc[table[columns].max(axis=1).nlargest(_MOST_STRINGS).index]
    ranks = list(range(len(leading)))
    labels = [plain(shorten("".join(map(show_character, text)), 30)) or "(empty)" for text in leading.index]
    return {
        "data": [
            {
                "type": "bar",
                "name": plain(name),
                "x": ranks,
                "y": leading[column].tolist(),
                "marker": {"color": colour},
            }
            for column, name, colour in series
        ],
        "layout": layout(
            title,
            xaxis={"tickvals": ranks, "ticktext": labels, "automargin": True},
            yaxis={"tickformat": ".3~%"},
        ),
    }
