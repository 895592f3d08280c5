"""The chain editor's menu and cards, all derived from the stages' declarations."""

import math
from typing import Any

from lab.errors import LabError
from lab.grammar.stage import Grammar
from lab.model.second_opinions.contrast import Contrast
from lab.sampling.chain import Chain
from lab.sampling.declaration.literals import parse_value, written
from lab.sampling.declaration.parameters import Parameter
from lab.sampling.declaration.registry import by_family, is_bundled
from lab.sampling.stage import Stage


def is_unparsed(stage: Stage, declared: Parameter) -> bool:
    """Whether a parameter's control holds the value itself. The others hold it as Python's text."""
    if declared.kind == "prompt":
        return isinstance(getattr(stage, declared.name), str)
    return declared.kind in ("bool", "choice", "text")


def catalogue() -> list[dict[str, Any]]:
    """The menu of stages, by family. It leaves out those that must be given a function."""
    return [
        {
            "family": family,
            "stages": [
                {"name": stage.__name__, "help": _summary(stage)}
                for stage in stages
                if stage is Contrast
                or not any(known.required and known.kind == "other" for known in stage.parameters)
            ],
        }
        for family, stages in by_family().items()
    ]


def cards(chain: Chain) -> list[dict[str, Any]]:
    """A card for each stage, with a control for each parameter."""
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
    if text.startswith(f"{stage.__name__}("):  # a dataclass with no docstring is given its signature as one
        return ""
    return text


def _on_card(stage: Stage) -> list[Parameter]:
    """The parameters that get a control. `enabled` and a grammar's source are edited elsewhere."""
    elsewhere = ("enabled", "source") if isinstance(stage, Grammar) else ("enabled",)
    return [known for known in stage.parameters if known.name not in elsewhere]


def _control(stage: Stage, declared: Parameter) -> dict[str, Any]:
    value = getattr(stage, declared.name)
    if not is_unparsed(stage, declared):
        value = written(list(value) if declared.kind == "tokens" else value)
    own = not is_bundled(type(stage))
    slider = declared.slider
    if own and not slider:
        slider = _guessed_slider(declared)
    prominent = declared.positional or slider or declared.choices or declared.kind == "prompt"
    prominent = prominent or (own and declared.kind != "int")
    return {
        "name": declared.name,
        "kind": declared.kind,
        "value": value,
        "help": f"{declared.help} It must be {declared.valid}.".lstrip(),
        "slider": slider,
        "choices": declared.choices,
        "folded": not prominent,
        "fixed": declared.kind == "other" and not _can_be_typed(value),
    }


def _can_be_typed(text: str) -> bool:
    try:
        parse_value(text, "")
    except LabError:
        return False
    return True


def _guessed_slider(declared: Parameter) -> tuple[float, float, float] | None:
    """A start, stop and step for a number that declares no slider: from its bounds, or else its default."""
    if declared.kind not in ("int", "float") or declared.name == "min_keep":
        return None
    default = 1 if declared.required else declared.default
    span = _guessed_span(declared.kind, abs(default))

    if declared.above is not None:
        start = declared.above
    elif declared.low is not None:
        start = declared.low
    else:
        start = min(-span if default < 0 else 0, (declared.high or span) - span)
    stop = max(span, start + span / 2) if declared.high is None else declared.high
    if stop <= start:
        return None

    # A float gets between 100 and 1,000 steps, each a power of ten.
    step = 1 if declared.kind == "int" else 10.0 ** (math.floor(math.log10(stop - start)) - 2)
    if declared.above is not None:  # the bound itself is not allowed
        start += step
    return start, stop, step


def _guessed_span(kind: str, size: float) -> float:
    """How far from 0 a slider should reach, for a default of this size."""
    if kind == "int":
        return max(2 * size, 10)
    if size == 0 or 0.05 <= size < 1:  # likely a probability
        return 1
    return 4 * size
