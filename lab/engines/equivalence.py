"""When two chains give the same distributions, so that a warning is given only for a real difference."""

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
from lab.samplers.thresholds import MinP, Threshold, TopNSigma
from lab.samplers.truncation import TailFree, TopK, TopP
from lab.samplers.typical import TopH
from lab.sampling.declaration.registry import is_bundled
from lab.sampling.stage import Stage

_GREEDY = Temperature(0)
_KEEP_THE_FAVOURITE = (
    *(TopK, TopP, TopH, TailFree, TopNSigma, Threshold, Mirostat1, Mirostat2),
    *(Temperature, DynamicTemperature),
)
# The pairs of families that may change places. A set of one is a family with itself.
_COMMUTING = [
    *({"mask"}, {"mask", "add"}, {"mask", "scale"}, {"mask", "heat"}, {"add"}, {"scale"}, {"scale", "heat"}),
    *({"heat"}, {"heat", "rank"}, {"heat", "sigma"}, {"rank"}, {"rank", "ratio"}, {"ratio"}),
]


def canonical(stages: Iterable[Stage]) -> list[Stage]:
    """One spelling for each effect, and nothing that has none."""
    result: list[Stage] = []
    for stage in (part for whole in stages for part in _parts(whole) if part.enabled and not part.is_neutral):
        if _GREEDY in result and is_bundled(type(stage)) and not _may_ban(stage):
            continue
        while stage == _GREEDY and result and _keeps_the_favourite(result[-1]):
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
    return isinstance(stage, Processor | AllowedTokens | Constraint | IgnoreEos)


def _parts(stage: Stage) -> Iterator[Stage]:
    if type(stage) is Greedy:
        yield Temperature(0, enabled=stage.enabled)
    elif type(stage) is DynamicTemperature and stage.range == 0:
        yield Temperature(stage.t, enabled=stage.enabled)
    elif type(stage) is Penalties:  # it scales and then subtracts, and vLLM gives each a window of its own
        yield replace(stage, frequency=0, presence=0)
        yield replace(stage, repeat=1)
    elif type(stage) is LogitBias:
        yield replace(
            stage, each_piece=stage.each_piece and any(isinstance(name, str) for name in stage.biases)
        )
    else:
        yield stage


def _keeps_the_favourite(stage: Stage) -> bool:
    smooth = isinstance(stage, Smoothing) and stage.curve <= 3
    return is_bundled(type(stage)) and (smooth or isinstance(stage, _KEEP_THE_FAVOURITE))


def commute(one: Stage, other: Stage) -> bool:
    """Whether their order makes no difference."""
    return {_family(one), _family(other)} in _COMMUTING


def _family(stage: Stage) -> str:
    if not is_bundled(type(stage)):
        return "other"
    match stage:
        case LogitBias():
            return "mask" if set(stage.biases.values()) == {-math.inf} else "add"
        case Constraint() | IgnoreEos() | AllowedTokens() | NoRepeatNgram():
            return "mask"
        case Dry() | Penalties(repeat=1):
            return "add"
        case Penalties():
            return "scale"
        case Temperature() if stage.t:
            return "heat"
        case TopK():
            return "rank"
        case MinP(min_keep=1):
            return "ratio"
        case TopNSigma():
            return "sigma"
    return "other"
