"""What an engine would do otherwise than a chain, in sentences."""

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
    """Both are canonical."""
    places = _paired(ours, theirs)
    for index, stage in enumerate(ours):
        if index not in places:
            why = "can't run it beside the other stages" if engine.can_run(stage) else "can't express it"
            replaceable = isinstance(stage, FormatEnforcer) and Grammar in engine.extras
            cure = " Try Grammar(schema=...)." if replaceable else ""
            yield f"{_shown(stage)} is left out: {engine.name} {why}.{cure}"
        elif (twin := theirs[places[index]]) != stage:
            yield f"{engine.name} would run {type(stage).__name__} with {_changes(stage, twin)}."
    for place in sorted(set(range(len(theirs))) - set(places.values())):
        yield f"{engine.name} would also run {_shown(theirs[place])}."
    swapped = [
        f"{ours[later].label} before {ours[earlier].label}"
        for earlier, later in combinations(sorted(places), 2)
        if places[earlier] > places[later] and not commute(ours[earlier], ours[later])
    ]
    if swapped:
        yield (
            f"{engine.name} would run {', and '.join(dict.fromkeys(swapped))}, which gives another "
            f"distribution. Its order is {' | '.join(dict.fromkeys(stage.label for stage in theirs))}."
        )


def masking_difference(resampled: bool, theirs: Sequence[Stage], engine: Engine) -> Iterator[str]:
    """Masking first and resampling agree unless some stage looks at the distribution."""
    grammar = next((stage for stage in theirs if isinstance(stage, Grammar)), None)
    if not grammar or resampled == engine.resamples:
        return
    if all(stage is grammar or commute(grammar, stage) or stage == Temperature(0) for stage in theirs):
        return
    if engine.resamples:
        yield (
            f"{engine.name} draws first, and masks only after a forbidden token, which gives another "
            "distribution. Resample(grammar, chain) does the same."
        )
    else:
        yield f"{engine.name} masks before it draws, which gives another distribution than Resample."


def _paired(ours: Sequence[Stage], theirs: Sequence[Stage]) -> dict[int, int]:
    """For each of our stages, the place of an equal one among theirs, or else of one of its kind."""
    places: dict[int, int] = {}
    for key in (lambda stage: stage, _kind):
        for index, stage in enumerate(ours):
            free = (place for place in range(len(theirs)) if place not in places.values())
            place = next((place for place in free if key(theirs[place]) == key(stage)), None)
            if index not in places and place is not None:
                places[index] = place
    return places


def _kind(stage: Stage) -> object:
    return type(stage), isinstance(stage, Penalties) and stage.repeat == 1


def _changes(ours: Stage, theirs: Stage) -> str:
    values = (
        (known.name, getattr(ours, known.name), getattr(theirs, known.name)) for known in ours.parameters
    )
    return ", and ".join(
        f"{name}={shorten(written(other), 100)}, not {shorten(written(own), 100)}"
        for name, own, other in values
        if own != other
    )


def _shown(stage: Stage) -> str:
    return repr(stage) if len(repr(stage)) <= 80 else stage.label
