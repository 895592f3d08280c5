"""The chain editor's menu and cards, all derived from the stages' declarations."""

import math
from typing import Any

from lab.errors import LabError
from lab.generation.decoders.decoder import Decoder
from lab.grammar.stage import Grammar
from lab.model.second_opinions.contrast import Contrast
from lab.sampling.chain import Chain
from lab.sampling.declaration.declared import Declared
from lab.sampling.declaration.literals import parse_value, written
from lab.sampling.declaration.parameters import Parameter
from lab.sampling.declaration.registry import by_family, is_bundled
from lab.sampling.stage import Stage


def is_unparsed(owner: Declared, declared: Parameter) -> bool:
    """Whether a parameter's control holds the value itself. The others hold it as Python's text."""
    if declared.kind == "prompt":
        return isinstance(getattr(owner, declared.name), str)
    return declared.kind in ("bool", "choice", "text")


def catalogue() -> list[dict[str, Any]]:
    """The menu of stages, by family. It leaves out those that must be given a function."""
    return [
        {
            "family": family,
            "stages": [
                {"name": stage.__name__, "help": summary(stage)}
                for stage in stages
                if stage is Contrast or not needs_an_object(stage)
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
            "help": "\n".join(filter(None, [summary(type(stage)), stage.formula, stage.citation])),
            "enabled": stage.enabled,
            "controls": [_control(stage, declared) for declared in _on_card(stage)],
        }
        for stage in chain
    ]


def decoder_card(decoder: Decoder) -> dict[str, Any]:
    """Like a stage's, with nothing folded away. Its chain is on the cards within it."""
    own = [declared for declared in decoder.parameters if declared.name != "chain"]
    return {
        "name": type(decoder).__name__,
        "help": "\n".join(filter(None, [summary(type(decoder)), decoder.citation])),
        "controls": [_control(decoder, declared) for declared in own],
    }


def needs_an_object(kind: type[Declared]) -> bool:
    """Whether it must be given something, such as a function, that no control can make."""
    return any(known.required and known.kind == "other" for known in kind.parameters)


def summary(kind: type) -> str:
    text = (kind.__doc__ or "").strip().partition("\n")[0]
    if text.startswith(f"{kind.__name__}("):  # a dataclass with no docstring is given its signature as one
        return ""
    return text


def _on_card(stage: Stage) -> list[Parameter]:
    """The parameters that get a control. `enabled` and a grammar's source are edited elsewhere."""
    elsewhere = ("enabled", "source") if isinstance(stage, Grammar) else ("enabled",)
    return [known for known in stage.parameters if known.name not in elsewhere]


def _control(owner: Declared, declared: Parameter) -> dict[str, Any]:
    value = getattr(owner, declared.name)
    if not is_unparsed(owner, declared):
        value = written(list(value) if declared.kind == "tokens" else value)
    own = not is_bundled(type(owner))
    slider = declared.slider
    if own and not slider:
        slider = _guessed_slider(declared)
    prominent = declared.positional or slider or declared.choices or declared.kind == "prompt"
    prominent = prominent or (own and declared.kind != "int")
    return {
        "name": declared.name,
        "kind": declared.kind,
        "value": value,
        "help": declared.help
        if declared.kind == "other"
        else f"{declared.help} It must be {declared.valid}.".lstrip(),
        "slider": slider,
        "choices": declared.choices,
        "folded": not prominent,
        "fixed": declared.kind == "other" and not can_be_typed(value),
    }


def can_be_typed(text: str) -> bool:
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
