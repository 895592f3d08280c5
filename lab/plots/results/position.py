"""Each chain's cross-entropy along its texts, with a band for the interval."""

import math
from typing import TYPE_CHECKING, Any

from lab.plots.charts import Chart
from lab.plots.comparison import Names
from lab.plots.results import marks
from lab.plots.results.styles import Styles

if TYPE_CHECKING:
    from lab.evaluation.result import Result

_BINS = 20
_HEADROOM = 1.5  # a band may reach this far above the highest line before it is cut
_ENOUGH_PROMPTS = 5
_ENDS_NOTE = "A line ends where few of its texts go on, or where the generated ones end."


def by_position(result: "Result", _: Names = None) -> Chart:
    """A line ends where few of its texts go on: those few would stretch both axes."""
    reaches, styles = _reaches(result), Styles(result).of
    generated = [reach for chain, reach in reaches.items() if chain not in result.humans]
    last = max(generated or reaches.values(), default=0)
    table = result.by_position(max(math.ceil(last / _BINS), 1))
    shown = table[table["position"] <= table["chain"].map(reaches).clip(upper=last)]
    data = []
    for chain, rows in shown.groupby("chain", sort=False):
        style, positions = styles[str(chain)], rows["position"].tolist()
        data.append(marks.band(positions, rows["low"].tolist(), rows["high"].tolist(), style))
        line = marks.line(positions, rows["cross_entropy"], style)
        data.append(line | {"marker": line["marker"] | {"size": 6}})
    yaxis: dict[str, Any] = {"title": {"text": "bits"}, "rangemode": "tozero"}
    if shown["high"].max() > (top := _HEADROOM * shown["cross_entropy"].max()):
        yaxis["range"] = [0, float(top)]
    note = _ENDS_NOTE if len(shown) < len(table) else ""
    return {
        "data": data,
        "layout": marks.frame(
            "Cross-entropy by position", note, xaxis={"title": {"text": "position"}}, yaxis=yaxis
        ),
    }


def _reaches(result: "Result") -> dict[str, int]:
    """For each chain, the last position that a quarter of its prompts reach, and at least a handful."""
    reaches = {}
    longest = result.samples.groupby(["chain", "prompt_index"], sort=False)["length"].max()
    for chain, lengths in longest.groupby("chain", sort=False):
        prompts = len(lengths)
        needed = max(math.ceil(prompts / 4), min(_ENOUGH_PROMPTS, math.ceil(prompts / 2)))
        reaches[str(chain)] = int(lengths.nlargest(needed).iloc[-1])
    return reaches
