"""A chain at many settings, and the setting at which it reaches a cross-entropy."""

import dataclasses
import itertools
import math
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from lab.errors import ParameterError, did_you_mean, shorten
from lab.evaluation.evaluate import evaluate
from lab.evaluation.prompts.prompt_sets import PromptSet, load_prompts
from lab.evaluation.study import HUMAN
from lab.model.protocol import LanguageModel
from lab.sampling.chain import Chain, ChainLike, as_chain
from lab.sampling.declaration.parameters import Parameter
from lab.sampling.declaration.validation import whole_number

MAX_SETTINGS = 10_000


def sweep(
    chain: ChainLike, grid: Mapping[str, Iterable[Any]] | None = None, /, **values: Iterable[Any]
) -> dict[str, Chain]:
    """The chain at every combination of the values, by name: `sweep(TopP(), p=[0.8, 0.9])`.

    Where two stages share a parameter's name, write {"TopP.p": [...]}, or by index {"0.p": [...]}.
    """
    base = as_chain(chain)
    axes = {name: _axis(name, given) for name, given in {**(grid or {}), **values}.items()}
    places = [_place(base, name) for name in axes]
    if not 0 < (count := math.prod(map(len, axes.values()))) <= MAX_SETTINGS:
        raise ParameterError(f"A sweep has from 1 to {MAX_SETTINGS:,} settings; that makes {count:,}.")
    settings: dict[Chain, str] = {}
    for combination in itertools.product(*axes.values()):
        swept = base
        for (index, known), value in zip(places, combination, strict=True):
            swept = _with_value(swept, index, known, value)
        settings[swept] = ", ".join(
            f"{name}={value!r}" for name, value in zip(axes, combination, strict=True)
        )
    if len({one.label for one in settings}) == len(settings):
        return {one.label: one for one in settings}
    # A long stage's label leaves out its parameters.
    return {f"{one.label} with {setting}": one for one, setting in settings.items()}


def _axis(name: str, given: Any) -> list[Any]:
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        raise ParameterError(f"{name} must be a list of values; got {shorten(repr(given))}.")
    listed = list(itertools.islice(given, MAX_SETTINGS + 1))
    # Rounded, so that no chain is named 0.30000000000000004.
    return [float(f"{value:.12g}") if isinstance(value, float) else value for value in listed]


def _place(chain: Chain, name: str) -> tuple[int, Parameter]:
    owner, _, wanted = str(name).rpartition(".")
    every = [
        (index, type(stage).__name__, known)
        for index, stage in enumerate(chain)
        for known in stage.parameters
    ]
    found = [
        (index, known)
        for index, stage, known in every
        if known.name == wanted
        and owner.replace("_", "").lower() in ("", str(index), stage.replace("_", "").lower())
    ]
    if len(found) == 1:
        return found[0]
    if found:
        options = " or ".join(f"'{index}.{wanted}' ({chain[index].label})" for index, _ in found)
        raise ParameterError(f"Several stages have {wanted}. Name one, by its class or its index: {options}.")
    names = [f"{stage}.{known.name}" for _, stage, known in every if known.name != "enabled"]
    raise ParameterError(
        f"The chain has no parameter {name}.{did_you_mean(str(name), names)} It has "
        f"{', '.join(names) or 'none'}."
    )


def _with_value(chain: Chain, index: int, known: Parameter, value: Any) -> Chain:
    stages = list(chain)
    stages[index] = dataclasses.replace(stages[index], **{known.name: value})
    return chain.with_stages(stages)


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    value: float
    chain: Chain
    cross_entropy: float
    target: float
    tried: pd.DataFrame
    """Each value, with the cross-entropy that it gave and that figure's interval."""

    def __repr__(self) -> str:
        return f"<{self.chain.label}: {self.cross_entropy:.2f} bits, for a target of {self.target:.2f}>"


def calibrate(
    model: LanguageModel,
    chain: ChainLike,
    parameter: str,
    target: float | str = HUMAN,
    prompts: PromptSet = "stories",
    *,
    between: tuple[float, float] | None = None,
    tolerance: float = 0.05,
    max_trials: int = 12,
    **settings: Any,
) -> Calibration:
    """The value of a parameter that brings a chain nearest a cross-entropy, in bits, or the human one.

    between: the values to search; by default the ends of the parameter's slider.
    settings: as for `evaluate`. Every trial has the same luck, so the curve is nearly smooth.
    """
    base, table = as_chain(chain), load_prompts(prompts)
    index, known = _place(base, parameter)
    ends = _span(base, index, known, between)
    tolerance = Parameter("tolerance", "float", above=0).check(tolerance)
    max_trials = whole_number("max_trials", max_trials, 2)
    if target != HUMAN:
        target = Parameter("target", "float", low=0).check(target)
    elif "continuation" not in table or table["continuation"].isna().all():
        raise ParameterError(
            "These prompts have no human continuations. Give a target in bits, or other prompts."
        )
    tried: dict[float, list[float]] = {}

    def miss(value: float) -> float:
        nonlocal target
        given = table if target == HUMAN else table[["prompt"]]  # the human text is scored once
        found = evaluate(
            model, {"trial": _with_value(base, index, known, value)}, given, **settings
        ).intervals
        figures = found.xs("cross_entropy", level="measure")
        target = float(figures["value"][HUMAN]) if target == HUMAN else target
        tried[value] = figures.loc["trial"].to_numpy().tolist()
        return tried[value][0] - float(target)

    (low, high), (below, above) = ends, map(miss, ends)
    # At 0 a stage may be off, and just above it at its strongest, as TopNSigma is.
    missed = below * above > 0 and min(abs(below), abs(above)) > tolerance
    starts_off = between is None and _with_value(base, index, known, low)[index].is_neutral
    if missed and starts_off and known.slider and max_trials > 2:
        low += known.slider[2]
        below = miss(low)
    if not below * above <= 0 and not min(abs(below), abs(above)) <= tolerance:
        raise ParameterError(
            f"No {known.name} from {low:g} to {high:g} reaches {target:.2f} bits: those two give "
            f"{tried[low][0]:.2f} and {tried[high][0]:.2f}. Widen between=, or add a Temperature."
        )
    while len(tried) < max_trials and min(abs(below), abs(above)) > tolerance:
        # Along the chord, but never so near an end that a bent curve makes it crawl.
        value = low + (high - low) * min(max(below / (below - above), 0.25), 0.75)
        value = (
            round(math.sqrt(low * high) if low > 0 else value)
            if known.kind == "int"
            else float(f"{value:.4g}")
        )
        if value in tried:
            break
        if (error := miss(value)) * below > 0:
            low, below = value, error
        else:
            high, above = value, error
    best = min(tried, key=lambda value: abs(tried[value][0] - float(target)))
    if abs(tried[best][0] - float(target)) > tolerance:
        warnings.warn(
            f"The nearest value gives {tried[best][0]:.2f} bits, not {target:.2f}. More prompts smooth the "
            "curve.",
            stacklevel=2,
        )
    trials = pd.DataFrame(
        [[value, *row] for value, row in tried.items()], columns=["value", "cross_entropy", "low", "high"]
    )
    return Calibration(best, _with_value(base, index, known, best), tried[best][0], float(target), trials)


def _span(chain: Chain, index: int, known: Parameter, between: Any) -> tuple[float, float]:
    if known.kind not in ("int", "float"):
        raise ParameterError(f"Only a number can be calibrated, and {known.name} is {known.valid}.")
    if between is None and known.slider:
        start, stop, _ = known.slider
        # TopK(0) is off, not the tightest cut; and a hundred tokens is far from the widest.
        return (1, 100 * stop) if known.kind == "int" and start == 0 else (start, stop)
    if not isinstance(between, tuple | list) or len(between) != 2:
        raise ParameterError(f"Give the values of {known.name} to search: between=(low, high).")
    low, high = sorted(known.check(end, type(chain[index]).__name__) for end in between)
    return low, high
