"""The chain editor's menu and cards, all derived from the stages' declarations."""

import math
from contextlib import suppress
from typing import Any

from lab.errors import LabError
from lab.grammar.stage import Grammar
from lab.sampling.chain import Chain
from lab.sampling.declaration.literals import parse_value, written
from lab.sampling.declaration.parameters import Parameter
from lab.sampling.declaration.registry import by_family, is_bundled
from lab.sampling.stage import Stage

TYPED_AS_IS = ("bool", "choice", "text")


def catalogue() -> list[dict[str, Any]]:
    """A stage that must be given a function can't come from a menu."""
    return [
        {
            "family": family,
            "stages": [
                {"name": stage.__name__, "help": _summary(stage)}
                for stage in stages
                if not any(known.required and known.kind == "other" for known in stage.parameters)
            ],
        }
        for family, stages in by_family().items()
    ]


def cards(chain: Chain) -> list[dict[str, Any]]:
    return [
        {
            "name": type(stage).__name__,
            "title": stage.label if isinstance(stage, Grammar) else type(stage).__name__,
            "help": "\n".join(filter(None, [_summary(type(stage)), stage.formula, stage.citation])),
            "enabled": stage.enabled,
            "controls": [_control(stage, declared) for declared in _on_card(stage)],
        }
        for stage in chain
    ]


def _summary(stage: type[Stage]) -> str:
    text = (stage.__doc__ or "").strip().partition("\n")[0]
    return "" if text.startswith(f"{stage.__name__}(") else text  # a dataclass with none gets its signature


def _on_card(stage: Stage) -> list[Parameter]:
    """The switch has its own place on a card, and a grammar's source has its own box."""
    elsewhere = ("enabled", "source") if isinstance(stage, Grammar) else ("enabled",)
    return [known for known in stage.parameters if known.name not in elsewhere]


def _control(stage: Stage, declared: Parameter) -> dict[str, Any]:
    value = getattr(stage, declared.name)
    if declared.kind not in TYPED_AS_IS:
        value = written(list(value) if declared.kind == "tokens" else value)
    own = not is_bundled(type(stage))
    slider = declared.slider or (_slider(declared) if own else None)
    return {
        "name": declared.name,
        "kind": declared.kind,
        "value": value,
        "help": f"{declared.help} It must be {declared.valid}.".lstrip(),
        "slider": slider,
        "choices": declared.choices,
        "folded": not (declared.positional or slider or declared.choices or (own and declared.kind != "int")),
        "fixed": declared.kind == "other" and not _can_be_typed(value),
    }


def _can_be_typed(text: str) -> bool:
    with suppress(LabError):
        parse_value(text, "")
        return True
    return False


def _slider(declared: Parameter) -> tuple[float, float, float] | None:
    """For a number that declares none: its bounds, or else a span that its default suggests."""
    if declared.kind not in ("int", "float") or declared.name == "min_keep":
        return None
    usual = 1 if declared.required else declared.default
    reach = (
        max(2 * abs(usual), 10)
        if declared.kind == "int"
        else 1
        if 0.05 <= abs(usual) < 1
        else 4 * abs(usual) or 1
    )
    floor = declared.low if declared.above is None else declared.above
    start = floor if floor is not None else min(-reach * (usual < 0), (declared.high or reach) - reach)
    stop = declared.high if declared.high is not None else max(reach, start + reach / 2)
    if stop <= start:
        return None
    step = 1 if declared.kind == "int" else 10.0 ** (math.floor(math.log10(stop - start)) - 2)
    return start + step * (declared.above is not None), stop, step
