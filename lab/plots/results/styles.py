"""Each chain's colour, symbol and name, which it keeps in every chart of a result."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING

from lab.plots.charts import BLUE, GREEN, ORANGE, RED, plain
from lab.plots.comparison import short_names

if TYPE_CHECKING:
    from lab.evaluation.result import Result

COLOURS = (BLUE, ORANGE, GREEN, RED, "#cc79a7", "#56b4e9", "#8c564b", "#7b5fc0")
# So that colour is never the only cue. There are seven, so that pairs with a colour seldom repeat.
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "x", "triangle-down")
DASHES = ("solid", "dash", "dot", "dashdot", "longdash", "longdashdot")
NEUTRAL = "#777"


@dataclass(frozen=True)
class Style:
    name: str
    """Escaped for Plotly."""
    colour: str
    symbol: str
    dash: str = "solid"


@dataclass(frozen=True)
class Series:
    """Chains that have one colour, and one entry in a legend."""

    style: Style
    chains: Sequence[str]


class Styles:
    """A chain has a colour of its own, except that where sweeps are compared, each sweep has one.

    They follow the chains that were planned, so a stopped evaluation looks like the finished one.
    """

    def __init__(self, result: "Result") -> None:
        rows = list(dict.fromkeys([*result.descriptions, *result.summary.index]))
        names = {chain: plain(name) for chain, name in short_names(rows).items()}
        chains = [chain for chain in rows if chain not in result.humans]
        too_many = len(chains) > len(COLOURS)
        sweeps = [
            curve for curve in result.curves() if curve.is_sweep or (too_many and len(curve.points) > 1)
        ]
        if len(sweeps) < 2 and not too_many:
            sweeps = []
        sweep_of = {chain: curve for curve in sweeps for chain in curve.points}
        sweep_names = short_names(curve.name for curve in sweeps)

        self.of: dict[str, Style] = {}
        self.series: list[Series] = []
        for chain in chains:
            if chain in self.of:
                continue
            name, members = names[chain], [chain]
            if sweep := sweep_of.get(chain):
                name, members = plain(sweep_names[sweep.name]), list(sweep.points)
            number = len(self.series)
            style = _style(name, number)
            self.series.append(Series(style, members))
            for place, member in enumerate(members):
                self.of[member] = Style(
                    names[member], style.colour, style.symbol, DASHES[place % len(DASHES)]
                )
        for place, human in enumerate(result.humans):
            self.of[human] = Style(names[human], NEUTRAL, "star", DASHES[place % len(DASHES)])
            self.series.append(Series(self.of[human], [human]))

    def of_lines(self, lines: Iterable[tuple[str, Sequence[str]]]) -> list[Style]:
        """For named lines, each through some chains. One that mixes series takes a colour that is free."""
        listed = list(lines)
        whole = {frozenset(series.chains): series.style for series in self.series}
        kept = [whole.get(frozenset(chains)) for _, chains in listed]
        taken = {(style.colour, style.symbol) for style in kept if style}
        names = short_names(name for name, _ in listed)
        numbers = count()
        styles = []
        for (name, _), style in zip(listed, kept, strict=True):
            while style is None:
                style = _style(plain(names[name]), number := next(numbers))
                if (style.colour, style.symbol) in taken and number < len(self.series):
                    style = None
            styles.append(style)
        return styles


def _style(name: str, number: int) -> Style:
    return Style(name, COLOURS[number % len(COLOURS)], SYMBOLS[number % len(SYMBOLS)])
