"""Parameter sweeps."""

import dataclasses
import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any

from lab.errors import ParameterError, did_you_mean, shorten
from lab.evaluation.figures.parameters import refers_to
from lab.sampling.chain import Chain, ChainLike, as_chain
from lab.sampling.declaration.parameters import Parameter

MAX_SETTINGS = 10_000


def sweep(
    chain: ChainLike, grid: Mapping[str, Iterable[Any]] | None = None, /, **values: Iterable[Any]
) -> dict[str, Chain]:
    """A dict of chains, one for each combination of the values: `sweep(TopP(), p=[0.8, 0.9])`.

    Where two stages share a parameter's name, write {"TopP.p": [...]}, or by index {"0.p": [...]}.
    """
    base = as_chain(chain)
    axes = {name: _sweep_values(name, given) for name, given in {**(grid or {}), **values}.items()}
    targets = [find_parameter(base, name) for name in axes]
    count = math.prod(len(axis) for axis in axes.values())
    if not 0 < count <= MAX_SETTINGS:
        raise ParameterError(f"A sweep has from 1 to {MAX_SETTINGS:,} settings; that makes {count:,}.")
    settings: dict[Chain, str] = {}
    for combination in itertools.product(*axes.values()):
        swept = base
        for (index, declared), value in zip(targets, combination, strict=True):
            swept = with_value(swept, index, declared, value)
        settings[swept] = ", ".join(
            f"{name}={value!r}" for name, value in zip(axes, combination, strict=True)
        )
    if len({one.label for one in settings}) == len(settings):
        return {one.label: one for one in settings}
    # A long label omits its stage's parameters, so add them to tell the chains apart.
    return {f"{one.label} with {setting}": one for one, setting in settings.items()}


def _sweep_values(name: str, given: Any) -> list[Any]:
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        raise ParameterError(f"{name} must be a list of values; got {shorten(repr(given))}.")
    listed = list(itertools.islice(given, MAX_SETTINGS + 1))
    # Rounded, so that no chain is named 0.30000000000000004.
    return [float(f"{value:.12g}") if isinstance(value, float) else value for value in listed]


def find_parameter(chain: Chain, name: str) -> tuple[int, Parameter]:
    """The index of the stage, and the parameter, that a name such as "p", "TopP.p" or "0.p" refers to."""
    wanted = str(name).rpartition(".")[2]
    every = [
        (index, type(stage).__name__, declared)
        for index, stage in enumerate(chain)
        for declared in stage.parameters
    ]
    found = [
        (index, declared) for index, stage, declared in every if refers_to(name, index, stage, declared.name)
    ]
    if len(found) == 1:
        return found[0]
    if found:
        options = " or ".join(f"'{index}.{wanted}' ({chain[index].label})" for index, _ in found)
        raise ParameterError(f"Several stages have {wanted}. Name one, by its class or its index: {options}.")
    names = [f"{stage}.{declared.name}" for _, stage, declared in every if declared.name != "enabled"]
    raise ParameterError(
        f"The chain has no parameter {name}.{did_you_mean(str(name), names)} It has "
        f"{', '.join(names) or 'none'}."
    )


def with_value(chain: Chain, index: int, declared: Parameter, value: Any) -> Chain:
    stages = list(chain)
    stages[index] = dataclasses.replace(stages[index], **{declared.name: value})
    return chain.with_stages(stages)
