"""Calibrating a parameter to a target cross-entropy."""

import math
import numbers
import warnings
from dataclasses import dataclass
from typing import Any

import pandas as pd

from lab.errors import ParameterError, counted
from lab.evaluation.evaluate import evaluate
from lab.evaluation.figures.parameters import owners_in
from lab.evaluation.prompts.headings import HEADINGS, plain_name
from lab.evaluation.prompts.prompt_sets import PromptSet, load_prompts
from lab.evaluation.result import Result
from lab.evaluation.study import HUMAN
from lab.evaluation.sweeps import find_parameter, with_value
from lab.model.protocol import LanguageModel
from lab.sampling.chain import Chain, ChainLike, as_chain
from lab.sampling.declaration.parameters import Parameter
from lab.sampling.declaration.validation import whole_number
from lab.sampling.rng import checked_seed, derive_key


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """What `calibrate` found: the best value, the chain with that value, and its cross-entropy in bits."""

    value: float
    chain: Chain
    cross_entropy: float
    target: float
    tried: pd.DataFrame
    """Each value that was tried, with its cross-entropy and that figure's 95% interval."""
    held_out: "pd.Series[float] | None" = None
    """On the prompts that the search didn't see: `cross_entropy`, `low`, `high`, `target` and `prompts`."""

    def __repr__(self) -> str:
        found = f"{self.chain.label}: {self.cross_entropy:.2f} bits, for a target of {self.target:.2f}"
        return f"<{found}>" if self.held_out is None else f"<{found}; {_in_words(self.held_out)}>"


def _in_words(check: "pd.Series[float]") -> str:
    interval = "" if math.isnan(check["low"]) else f" ({check['low']:.2f} to {check['high']:.2f})"
    return (
        f"on {counted(int(check['prompts']), 'held-out prompt')}, {check['cross_entropy']:.2f}{interval} for "
        f"{check['target']:.2f}"
    )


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
    held_out: float | PromptSet | None = None,
    **settings: Any,
) -> Calibration:
    """Search for the value of a parameter at which a chain's texts have a target cross-entropy.

    target: in bits, or "human" for the cross-entropy of the prompts' human continuations.
    between: the values to search; by default the ends of the parameter's slider.
    held_out: a share or a number of the prompts, or other prompts. The search doesn't see them, and its
        result is checked on them.
    settings: as for `evaluate`. All trials use the same seed, so the curve is nearly smooth.
    """
    base = as_chain(chain)
    seed = settings["seed"] = checked_seed(settings.get("seed", 0))
    table, unseen = _split(load_prompts(prompts), held_out, seed)
    index, declared = find_parameter(base, parameter)
    low, high = _search_range(base, index, declared, between)
    tolerance = Parameter("tolerance", "float", above=0).check(tolerance)
    max_trials = whole_number("max_trials", max_trials, 2)
    if not (is_to_human := target == HUMAN):
        target = Parameter("target", "float", low=0).check(target)
    elif any(one is not None and not _has_human_text(one) for one in (table, unseen)):
        raise ParameterError(
            "These prompts have no human continuations. Give a target in bits, or other prompts."
        )
    tried: dict[float, list[float]] = {}

    def error_at(value: float) -> float:
        """Evaluate the chain at this value, and return its cross-entropy minus the target."""
        nonlocal target
        given = table if target == HUMAN else _without_human_text(table)  # which is scored once
        result = evaluate(model, {"trial": with_value(base, index, declared, value)}, given, **settings)
        if "date" in result.settings and settings.get("store") is None:  # a store keeps the date itself
            settings["date"] = result.settings["date"]
        figures = result.intervals.xs("cross_entropy", level="measure")
        if target == HUMAN:
            target = float(figures["value"][HUMAN])
        tried[value] = figures.loc["trial"].to_numpy().tolist()
        return tried[value][0] - float(target)

    low_error, high_error = error_at(low), error_at(high)
    # At 0 a stage may be off, and just above it at its strongest, as TopNSigma is.
    out_of_reach = low_error * high_error > 0 and min(abs(low_error), abs(high_error)) > tolerance
    lowest = owners_in(with_value(base, index, declared, low))[index]
    starts_off = between is None and getattr(lowest, "is_neutral", False)
    if out_of_reach and starts_off and declared.slider and max_trials > 2:
        low += declared.slider[2]  # one step of the slider
        low_error = error_at(low)
    if not low_error * high_error <= 0 and not min(abs(low_error), abs(high_error)) <= tolerance:
        raise ParameterError(
            f"No {declared.name} from {low:g} to {high:g} reaches {target:.2f} bits: those two give "
            f"{tried[low][0]:.2f} and {tried[high][0]:.2f}. Widen between=, or add a Temperature."
        )
    while len(tried) < max_trials and min(abs(low_error), abs(high_error)) > tolerance:
        value = _next_value(low, high, low_error, high_error, is_whole=declared.kind == "int")
        if value in tried:
            break
        error = error_at(value)
        if error * low_error > 0:
            low, low_error = value, error
        else:
            high, high_error = value, error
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
    found, check = with_value(base, index, declared, best), None
    if unseen is not None:
        # With the search's seed, these prompts would get the random numbers that it was fitted to.
        given = unseen if is_to_human else _without_human_text(unseen)
        settings["seed"] = seed + 1
        result = evaluate(model, {"trial": found}, given, **settings)
        check = _checked(result, None if is_to_human else float(target), tolerance)
    return Calibration(best, found, tried[best][0], float(target), trials, check)


def _split(table: pd.DataFrame, held_out: Any, seed: int) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The prompts to search on, and those to check on."""
    if held_out is None:
        return table, None
    if not isinstance(held_out, numbers.Real):
        return table, load_prompts(held_out)
    given = float(held_out)
    count = max(round(given * len(table)), 1) if 0 < given < 1 else given
    if isinstance(held_out, bool) or count not in range(1, len(table)):
        raise ParameterError(
            f"held_out must be a share or a number of the {counted(len(table), 'prompt')} that leaves some "
            f"to search on, or other prompts; got {held_out!r}."
        )
    order = sorted(range(len(table)), key=lambda at: derive_key("held out", seed, at))
    return table.iloc[sorted(order[int(count) :])], table.iloc[sorted(order[: int(count)])]


def _has_human_text(table: pd.DataFrame) -> bool:
    return "continuation" in table and bool(table["continuation"].notna().any())


def _without_human_text(table: pd.DataFrame) -> pd.DataFrame:
    return table.drop(columns=[name for name in table if plain_name(name) in HEADINGS["continuation"]])


def _checked(result: Result, target: float | None, tolerance: float) -> "pd.Series[float]":
    """With no target, it is the cross-entropy of these prompts' own human text."""
    figures = result.intervals.xs("cross_entropy", level="measure")
    value, low, high = figures.loc["trial"].to_numpy().tolist()
    if target is None:
        target = float(figures["value"][HUMAN])
        gap = result.compare("cross_entropy").table.iloc[0]
        least, most = gap["low"], gap["high"]
    else:
        least, most = low - target, high - target
    check = pd.Series(
        {
            "cross_entropy": value,
            "low": low,
            "high": high,
            "target": target,
            "prompts": result.settings["prompts"],
        }
    )
    if least > tolerance or most < -tolerance:
        warnings.warn(
            f"The value doesn't carry over: {_in_words(check)}. Calibrate on more prompts like these.",
            stacklevel=3,
        )
    return check


def _next_value(low: float, high: float, low_error: float, high_error: float, is_whole: bool) -> float:
    """The next value to try, by regula falsi. A range of positive integers is bisected geometrically."""
    if is_whole and low > 0:
        return round(math.sqrt(low * high))
    # Stay in the middle half of the range, or the search would converge slowly on a bent curve.
    fraction = min(max(low_error / (low_error - high_error), 0.25), 0.75)
    value = low + (high - low) * fraction
    return round(value) if is_whole else float(f"{value:.4g}")


def _search_range(chain: Chain, index: int, declared: Parameter, between: Any) -> tuple[float, float]:
    """The lowest and highest values to try: `between`, or else the ends of the parameter's slider."""
    if declared.kind not in ("int", "float"):
        raise ParameterError(f"Only a number can be calibrated, and {declared.name} is {declared.valid}.")
    if between is None and declared.slider:
        start, stop, _ = declared.slider
        if declared.kind == "int" and start == 0:
            # TopK(0) means off, so its tightest cut is 1; and its slider stops far short of the widest.
            return 1, 100 * stop
        return start, stop
    if not isinstance(between, tuple | list) or len(between) != 2:
        raise ParameterError(f"Give the values of {declared.name} to search: between=(low, high).")
    low, high = sorted(declared.check(end, type(owners_in(chain)[index]).__name__) for end in between)
    return low, high
