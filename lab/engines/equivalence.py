"""Deciding whether two chains give the same distributions, so that only a real difference gets a warning."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from lab.grammar.constraint import Constraint
from lab.samplers.bias import IgnoreEos, LogitBias
from lab.samplers.callbacks import AllowedTokens, Processor
from lab.samplers.mirostat import Mirostat1, Mirostat2
from lab.samplers.penalties import Penalties
from lab.samplers.repeats import Dry, NoRepeatNgram
from lab.samplers.temperature import DynamicTemperature, Greedy, Smoothing, Temperature
from lab.samplers.thinking.budget import ThinkingBudget
from lab.samplers.thresholds import MinP, Threshold, TopNSigma
from lab.samplers.truncation import TailFree, TopK, TopP
from lab.samplers.typical import TopH
from lab.sampling.declaration.registry import is_bundled
from lab.sampling.stage import Stage

_GREEDY = Temperature(0)
_KEEP_THE_ARGMAX = (
    *(TopK, TopP, TopH, TailFree, TopNSigma, Threshold, Mirostat1, Mirostat2),
    *(Temperature, DynamicTemperature),
)
# The pairs of effects, as `_effect` names them, whose order makes no difference.
_COMMUTING = {
    ("mask", "mask"),
    ("mask", "add"),
    ("mask", "scale"),
    ("mask", "temperature"),
    ("add", "add"),
    ("scale", "scale"),
    ("scale", "temperature"),
    ("temperature", "temperature"),
    ("temperature", "top-k"),
    ("temperature", "top-n-sigma"),
    ("top-k", "top-k"),
    ("top-k", "min-p"),
    ("min-p", "min-p"),
}


def canonical(stages: Iterable[Stage]) -> list[Stage]:
    """The stages in a normal form: one spelling for each effect, and no stage that has no effect."""
    result: list[Stage] = []
    parts = [part for stage in stages for part in _canonical_parts(stage)]
    for stage in parts:
        if not stage.enabled or stage.is_neutral:
            continue
        # Greedy leaves one token, so a later stage matters only if it can ban that token.
        if _GREEDY in result and is_bundled(type(stage)) and not _may_ban(stage):
            continue
        # Just before greedy, a stage matters only if it can change which token is the most probable.
        while stage == _GREEDY and result and _keeps_the_argmax(result[-1]):
            result.pop()
        earlier = result[-1] if result else None
        if type(stage) is LogitBias and type(earlier) is LogitBias and earlier.each_piece == stage.each_piece:
            names = dict.fromkeys([*earlier.biases, *stage.biases])
            totals = {name: earlier.biases.get(name, 0) + stage.biases.get(name, 0) for name in names}
            result[-1] = replace(stage, biases=totals)
        else:
            result.append(stage)
    return result


def _may_ban(stage: Stage) -> bool:
    if isinstance(stage, LogitBias):
        return -math.inf in stage.biases.values()
    return isinstance(stage, Processor | AllowedTokens | Constraint | IgnoreEos | ThinkingBudget)


def _canonical_parts(stage: Stage) -> Iterator[Stage]:
    """A stage in its normal spelling, which may take two stages."""
    if type(stage) is Greedy:
        yield Temperature(0, enabled=stage.enabled)
    elif type(stage) is DynamicTemperature and stage.range == 0:
        yield Temperature(stage.t, enabled=stage.enabled)
    elif type(stage) is Penalties:  # it scales and then subtracts, and vLLM gives each a window of its own
        yield replace(stage, frequency=0, presence=0)
        yield replace(stage, repeat=1)
    elif type(stage) is ThinkingBudget and stage.markers == replace(stage, opening="").markers:
        yield replace(stage, opening="")
    elif type(stage) is LogitBias:
        yield replace(
            stage, each_piece=stage.each_piece and any(isinstance(name, str) for name in stage.biases)
        )
    else:
        yield stage


def _keeps_the_argmax(stage: Stage) -> bool:
    smooth = isinstance(stage, Smoothing) and stage.curve <= 3
    return is_bundled(type(stage)) and (smooth or isinstance(stage, _KEEP_THE_ARGMAX))


def commute(one: Stage, other: Stage) -> bool:
    """Whether the order of two stages makes no difference to the distribution."""
    first, second = _effect(one), _effect(other)
    return (first, second) in _COMMUTING or (second, first) in _COMMUTING


def _effect(stage: Stage) -> str:
    """What a stage does to the logits, as far as that decides which stages it commutes with."""
    if not is_bundled(type(stage)):
        return "other"
    match stage:
        case LogitBias():
            return "mask" if set(stage.biases.values()) == {-math.inf} else "add"
        case Constraint() | IgnoreEos() | AllowedTokens() | NoRepeatNgram() | ThinkingBudget():
            return "mask"
        case Dry() | Penalties(repeat=1):
            return "add"
        case Penalties():
            return "scale"
        case Temperature() if stage.t:
            return "temperature"
        case TopK():
            return "top-k"
        case MinP(min_keep=1):
            return "min-p"
        case TopNSigma():
            return "top-n-sigma"
    return "other"
