"""Every class of stage and decoder by name, for the text form and the workbench's menu."""

import warnings
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from lab.errors import ChainError, did_you_mean, shorten

if TYPE_CHECKING:
    from lab.sampling.chain import Chain
    from lab.sampling.stage import Stage


class Wrapper(NamedTuple):
    """A kind of chain that the text form writes as a call around all of its stages."""

    name: str
    example: str
    build: Callable[[Sequence["Stage"]], "Chain"]


STAGES: dict[str, type["Stage"]] = {}
"""Declaring a name again replaces the class."""
WRAPPERS: dict[str, Wrapper] = {}
"""By name, in lower case."""
DECODERS: dict[str, type["Chain"]] = {}
"""Chains that have parameters of their own, and hold their stages in the parameter `chain`."""

_Watcher = Callable[[type], None]
_watchers: list[weakref.WeakMethod[_Watcher]] = []


def is_bundled(stage: type) -> bool:
    """Whether a class of stage, or of decoder, is one of the lab's own."""
    return stage.__module__.startswith("lab.")


def by_family() -> dict[str, list[type["Stage"]]]:
    """For a menu: the user's own first, and each family in alphabetical order."""
    families: dict[str, list[type[Stage]]] = {}
    for _, stage in sorted(STAGES.items()):
        families.setdefault(stage.family if is_bundled(stage) else "Your own", []).append(stage)
    return dict(
        sorted(families.items(), key=lambda family: (is_bundled(family[1][0]), -len(family[1]), family[0]))
    )


def register(stage: type["Stage"]) -> None:
    name = stage.__name__
    if (old := STAGES.get(name)) and is_bundled(old) and not is_bundled(stage):
        warnings.warn(
            f"From now on {name} means your stage in the text form and the workbench, not lab.{name}. "
            "Give yours another name to have both.",
            stacklevel=3,
        )
    STAGES[name] = stage
    _announce(stage)


def register_decoder(decoder: type["Chain"]) -> None:
    name = decoder.__name__
    if _plain(name) in map(_plain, STAGES):
        warnings.warn(f"In the text form {name} means a stage. Give your decoder another name.", stacklevel=3)
    DECODERS[name] = decoder
    _announce(decoder)


def _announce(kind: type) -> None:
    _watchers[:] = [watcher for watcher in _watchers if watcher()]
    for watcher in list(_watchers):
        if notify := watcher():
            notify(kind)


def register_wrapper(wrapper: Wrapper) -> None:
    WRAPPERS[wrapper.name.lower()] = wrapper


def watch(method: _Watcher) -> None:
    """Call a method with each stage and decoder declared from now on, for as long as its object lives."""
    _watchers.append(weakref.WeakMethod(method))


def decoder_named(name: str) -> type["Chain"] | None:
    """As for a stage. A user's stage keeps its name, though a decoder has the same."""
    if _plain(name) in map(_plain, STAGES):
        return None
    alike = (decoder for known, decoder in DECODERS.items() if _plain(known) == _plain(name))
    return DECODERS.get(name) or next(alike, None)


def stage_named(name: str) -> type["Stage"]:
    """An exact name wins. Otherwise case and underscores don't matter, and the earliest declared wins."""
    alike = (stage for known, stage in STAGES.items() if _plain(known) == _plain(name))
    if stage := STAGES.get(name) or next(alike, None):
        return stage
    raise ChainError(
        f"There is no stage {shorten(name)!r}.{did_you_mean(name, [*STAGES, *DECODERS])} "
        f"The stages are {', '.join(sorted(STAGES))}. The decoders are {', '.join(sorted(DECODERS))}."
    )


def _plain(name: str) -> str:
    return name.replace("_", "").lower()
