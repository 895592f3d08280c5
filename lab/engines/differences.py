"""Sentences that say how an engine's stages would differ from a chain's."""

import operator
from collections.abc import Iterator, Sequence
from itertools import combinations

from lab.engines.engine import Engine
from lab.engines.equivalence import commute
from lab.errors import shorten
from lab.grammar.enforcer.stage import FormatEnforcer
from lab.grammar.stage import Grammar
from lab.samplers.penalties import Penalties
from lab.samplers.temperature import Temperature
from lab.sampling.declaration.literals import written
from lab.sampling.stage import Stage


def differences(ours: Sequence[Stage], theirs: Sequence[Stage], engine: Engine) -> Iterator[str]:
    """A sentence for each stage that is missing, added, changed or reordered in `theirs`.

    `ours` is the chain, and `theirs` is what the engine would run. Both must be in `canonical` form.
    """
    places = _match_stages(ours, theirs)
    for index, stage in enumerate(ours):
        if index not in places:
            replaceable = isinstance(stage, FormatEnforcer) and Grammar in engine.extras
            advice = " Try Grammar(schema=...)." if replaceable else ""
            yield f"{_shown(stage)} is left out: {engine.name} {engine.why_not(stage)}.{advice}"
        elif (counterpart := theirs[places[index]]) != stage:
            changes = _changed_parameters(stage, counterpart)
            yield f"{engine.name} would run {type(stage).__name__} with {changes}."
    for place in sorted(set(range(len(theirs))) - set(places.values())):
        yield f"{engine.name} would also run {_shown(theirs[place])}."
    swapped = [
        f"{ours[later].label} before {ours[earlier].label}"
        for earlier, later in combinations(sorted(places), 2)
        if places[earlier] > places[later] and not commute(ours[earlier], ours[later])
    ]
    if swapped:
        yield (
            f"{engine.name} would run {', and '.join(dict.fromkeys(swapped))}, which gives a different "
            f"distribution. Its order is {' | '.join(dict.fromkeys(stage.label for stage in theirs))}."
        )


def masking_difference(resampled: bool, theirs: Sequence[Stage], engine: Engine) -> Iterator[str]:
    """A sentence if only one of the chain and the engine draws before it applies the grammar's mask.

    The order matters only if some other stage depends on the distribution.
    """
    grammar = next((stage for stage in theirs if isinstance(stage, Grammar)), None)
    if not grammar or resampled == engine.resamples:
        return
    if all(stage is grammar or commute(grammar, stage) or stage == Temperature(0) for stage in theirs):
        return
    if engine.resamples:
        yield (
            f"{engine.name} draws first, and masks only after a forbidden token, which gives a different "
            "distribution. Resample(grammar, chain) does the same."
        )
    else:
        yield f"{engine.name} masks before it draws, which gives a different distribution from Resample's."


def _match_stages(ours: Sequence[Stage], theirs: Sequence[Stage]) -> dict[int, int]:
    """By the index of each of our stages, the index of an equal one of theirs, or else one of its kind."""
    places: dict[int, int] = {}
    for matches in (operator.eq, _same_kind):
        for index, stage in enumerate(ours):
            for place, other in enumerate(theirs):
                if index not in places and place not in places.values() and matches(other, stage):
                    places[index] = place
    return places


def _same_kind(one: Stage, other: Stage) -> bool:
    """Whether they have the same class. The scaling and the subtracting `Penalties` count as two kinds."""
    if type(one) is not type(other):
        return False
    if isinstance(one, Penalties) and isinstance(other, Penalties):
        return (one.repeat == 1) == (other.repeat == 1)
    return True


def _changed_parameters(ours: Stage, theirs: Stage) -> str:
    changes = []
    for parameter in ours.parameters:
        wanted, actual = getattr(ours, parameter.name), getattr(theirs, parameter.name)
        if wanted != actual:
            changes.append(
                f"{parameter.name}={shorten(written(actual), 100)}, not {shorten(written(wanted), 100)}"
            )
    return ", and ".join(changes)


def _shown(stage: Stage) -> str:
    return repr(stage) if len(repr(stage)) <= 80 else stage.label
