"""One step of a saved run. Every value is checked or made into text: the file may come from anyone."""

import math
from collections.abc import Mapping
from typing import Any

from lab.errors import shorten
from lab.generation.saved.placeholders import SavedStep
from lab.generation.text import Text
from lab.sampling.chain import Chain
from lab.sampling.declaration.registry import is_bundled
from lab.sampling.declaration.validation import whole_number
from lab.sampling.explanation.table import Column, Row, SecondColumn, Table
from lab.sampling.stage import Stage


def read_step(saved: Mapping[str, Any], chain: Chain, text: Text) -> SavedStep:
    rows = list(map(_row, saved["rows"]))
    seconds = [_second(second, len(rows), len(chain)) for second in saved.get("seconds", ())]
    table = Table(list(map(_column, saved["columns"])), rows, seconds)
    widths = {len(part) for row in table.rows for part in (row.logits, row.log_probs, row.reasons)}
    if widths | {len(table.columns), len(saved["stages"]) + 2} != {len(chain) + 2}:
        raise ValueError("a step doesn't fit its chain")
    forbidden = saved["forbidden_at"]
    return SavedStep(
        chain,
        text.situation(whole_number("seed", saved["seed"])),
        table,
        token=read_count(saved, "token"),
        forced=_flag(saved, "forced"),
        given=True,
        recomputed=_flag(saved, "recomputed"),
        forbidden_at=None if forbidden is None else whole_number("stage", forbidden, 0, len(chain) - 1),
        surprise=math.inf if saved["surprise"] is None else _number(saved["surprise"]),
        sampled_surprise=_optional(saved["sampled_surprise"]),
        entropy=_number(saved["entropy"]),
        kept=read_count(saved, "kept"),
        state=None,
        _per_stage=tuple(map(_stage_result, saved["stages"], chain)),
    )


def _stage_result(saved: Mapping[str, Any], stage: Stage) -> tuple[int, dict[str, Any]]:
    """A user's stage may report a text, but the views calculate with what ours report."""
    figures, ours = saved["figures"], stage.reports if is_bundled(type(stage)) else {}
    for name, value in figures.items():
        if not (isinstance(value, int | float | None) or (isinstance(value, str) and name not in ours)):
            raise ValueError(f"the figure {name} is not a number")
    return read_count(saved, "kept"), {
        name: math.nan if value is None else value for name, value in figures.items()
    }


def _column(saved: Mapping[str, Any]) -> Column:
    return Column(
        title=str(saved["title"]),
        stage=None if saved["stage"] is None else read_count(saved, "stage"),
        enabled=_flag(saved, "enabled"),
        kept=read_count(saved, "kept"),
        mass_removed=_optional(saved["mass_removed"]),
        entropy=_number(saved["entropy"]),
        rest=_number(saved["rest"]),
        rest_count=read_count(saved, "rest_count"),
        idle=str(saved["idle"]),
        summary=str(saved["summary"]),
    )


def _second(saved: Mapping[str, Any], rows: int, stages: int) -> SecondColumn:
    logits, log_probs = _logits_and_log_probs(saved)
    if not len(logits) == len(log_probs) == rows:
        raise ValueError("a second distribution doesn't fit its step")
    stage = whole_number("stage", saved["stage"], 0, stages - 1)
    rest, entropy = _number(saved["rest"]), _number(saved["entropy"])
    return SecondColumn(str(saved["title"]), stage, logits, log_probs, rest, entropy)


def _row(saved: Mapping[str, Any]) -> Row:
    logits, log_probs = _logits_and_log_probs(saved)
    return Row(
        read_count(saved, "token"), str(saved["label"]), logits, log_probs, list(map(str, saved["reasons"]))
    )


def _logits_and_log_probs(saved: Mapping[str, Any]) -> tuple[list[float | None], list[float | None]]:
    logits, log_probs = (list(map(_optional, saved[name])) for name in ("logits", "log_probs"))
    for logit, log_prob in zip(logits, log_probs, strict=False):
        if (logit is None) != (log_prob is None) or (log_prob or 0) > 1e-9:
            raise ValueError("a token's probabilities are impossible")
    return logits, log_probs


def read_count(saved: Mapping[str, Any], name: str) -> int:
    return whole_number(name, saved[name], 0)


def _flag(saved: Mapping[str, Any], name: str) -> bool:
    if not isinstance(value := saved[name], bool):
        raise ValueError(f"{name} must be true or false; got {shorten(repr(value))}.")
    return value


def _number(value: Any) -> float:
    if not math.isfinite(value):
        raise ValueError(f"a figure is {value}")
    return float(value)


def _optional(value: Any) -> float | None:
    return None if value is None else _number(value)
