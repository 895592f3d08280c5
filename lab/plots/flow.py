"""The flow: a step's probability as ribbons, from the raw model through each stage to the draw.

It is worked out from the step's table, so the two always agree, and a saved step has one too.
"""

from dataclasses import dataclass
from typing import Any

from lab.errors import counted
from lab.plots.markup import percent
from lab.sampling.explanation.table import Column, Row, Table
from lab.sampling.trace import Trace

# Cool colours only, since what falls away is warm. Neighbours differ in lightness as well as in hue.
_COLOURS = ("#3d8fd1", "#5cc4b4", "#8577d6", "#7cc0ee", "#2f9e8f", "#b79be6", "#5470c6", "#8fcf8a")
_REST_COLOUR = "#9aa3ad"


@dataclass(frozen=True)
class Ribbon:
    """One of the leading tokens, or all the others together."""

    token: int | None
    label: str
    colour: str
    widths: list[float | None]
    """Its probability in each column; None where it is gone. A column's widths add up to 1."""
    losses: list[float]
    """For each column, how much of its width in the column before was removed by that column's stage."""
    why: str
    """Why it was removed, or else what changed its logit."""
    pinned: bool = False


@dataclass(frozen=True)
class Flow:
    columns: list[Column]
    ribbons: list[Ribbon]
    """From the top down: by raw probability, and the other tokens last."""


def flow(table: Table) -> Flow:
    columns = table.columns
    if len(columns) > 2 and columns[-1].title == Trace.final_title:  # it would repeat the last stage
        columns = columns[:-1]
    ribbons = [
        _token_ribbon(row, columns, _COLOURS[place % len(_COLOURS)]) for place, row in enumerate(table.rows)
    ]
    if columns[0].rest_count:
        ribbons.append(_rest_ribbon(columns, ribbons))
    return Flow(columns, ribbons)


def _token_ribbon(row: Row, columns: list[Column], colour: str) -> Ribbon:
    widths = row.probs[: len(columns)]
    losses = [0.0] * len(columns)
    for index, column in enumerate(columns):
        if column.stage is not None and widths[index] is None:
            losses[index] = widths[index - 1] or 0.0
    why = " ".join(filter(None, row.reasons[row.removed_at : len(columns)]))
    return Ribbon(row.token, row.label, colour, widths, losses, why, pinned=row.ranks is not None)


def _rest_ribbon(columns: list[Column], others: list[Ribbon]) -> Ribbon:
    losses = [0.0] * len(columns)
    for index, column in enumerate(columns):
        if column.mass_removed is None or column.rest_count == columns[index - 1].rest_count:
            continue
        if not column.rest_count:
            losses[index] = columns[index - 1].rest
        else:
            losses[index] = max(column.mass_removed - sum(other.losses[index] for other in others), 0.0)
    widths = [column.rest if column.rest_count else None for column in columns]
    return Ribbon(None, counted(columns[0].rest_count, "other"), _REST_COLOUR, widths, losses, "")


def column_note(column: Column) -> str:
    """What stands under a column: the probability that its stage removed, or why it removed none."""
    if not column.enabled:
        return "off"
    if not column.mass_removed:
        return column.idle
    removed = percent(column.mass_removed)
    return f"−{removed}" if removed[0].isdigit() else removed  # a bound, such as >99.9%, takes no sign


def column_count(column: Column) -> str:
    return counted(column.kept, "token") if column.stage is None else f"{column.kept:,} left"


def last_label(shown: Flow, ribbon: Ribbon) -> str:
    """A ribbon's label at the draw, where fewer of the other tokens are left."""
    return counted(shown.columns[-1].rest_count, "other") if ribbon.token is None else ribbon.label


def for_page(shown: Flow, token: int, verdict: str) -> dict[str, Any]:
    """What flow.js draws. `verdict` says how the token was chosen, as "drawn" does; "" leaves it unmarked."""
    return {
        "verdict": verdict,
        "columns": [
            {
                "title": column.title,
                "stage": column.stage,
                "enabled": column.enabled,
                "note": column_note(column),
                "cuts": bool(column.mass_removed),
                "kept": column_count(column),
                "summary": column.summary,
            }
            for column in shown.columns
        ],
        "ribbons": [
            vars(ribbon)
            | {
                "chosen": bool(verdict) and ribbon.token == token,
                "last_label": last_label(shown, ribbon),
                "percents": [None if width is None else percent(width) for width in ribbon.widths],
            }
            for ribbon in shown.ribbons
        ],
    }
