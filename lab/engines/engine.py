"""What every engine has: settings with defaults, and a fixed order of the stages that they set."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from lab.engines import pasted
from lab.errors import ChainError, ParameterError, did_you_mean, shorten
from lab.samplers.bias import LogitBias
from lab.sampling.declaration.parameters import Kind, Parameter
from lab.sampling.stage import Stage

Limits = Mapping[str, tuple[float, float]]
_KINDS: dict[type, Kind] = {bool: "bool", int: "int", float: "float"}


class Settings:
    """What was given, over an engine's defaults, and the notes on what a chain can't carry of it."""

    def __init__(self, engine: "Engine", given: Mapping[str, Any]) -> None:
        self._engine = engine
        self.notes: list[str] = []
        self.given = {key: value for key, value in given.items() if value is not None}
        for key, value in list(self.given.items()):
            if key not in engine.defaults:
                self._note_unread(key, self.given.pop(key))
            elif isinstance(value, pasted.Code):
                self.notes.append(
                    f"{key} is left at its default: {shorten(repr(value))} is not a plain value."
                )
                del self.given[key]
            elif kind := _KINDS.get(type(engine.defaults[key])):
                self.given[key] = self._clamped(key, Parameter(key, kind).check(value))

    def __getitem__(self, key: str) -> Any:
        return self.given.get(key, self._engine.defaults[key])

    def lose(self, what: str, because: str, suggestion: str = "") -> None:
        self.notes.append(f"{shorten(what, 100)} is left out: {because}.{suggestion}")

    def _clamped(self, key: str, value: Any) -> Any:
        if (acts_as := _within(value, self._engine.clamps.get(key))) != value:
            self.notes.append(
                f"{key}={value:g} is out of range, and acts as {acts_as:g} in {self._engine.name}."
            )
        return acts_as

    def _note_unread(self, key: str, value: Any) -> None:
        engine = self._engine
        if key in engine.unmodelled:
            if value not in (engine.unmodelled[key], [], (), {}, ""):
                self.lose(f"{key}={value!r}", "the lab has no stage for it")
        elif key not in engine.passed_over and not key.startswith(engine.passed_over_prefixes):
            meant = did_you_mean(shorten(key), engine.defaults)
            self.lose(key, f"the lab knows no such setting of {engine.name}", meant)


def _within(value: Any, limits: tuple[float, float] | None) -> Any:
    return type(value)(min(max(value, limits[0]), limits[1])) if limits else value


@dataclass(frozen=True, eq=False)
class Link:
    """One stage of an engine, and the settings that carry its parameters."""

    stage: type[Stage]
    keys: Mapping[str, str]
    """The setting for each parameter."""
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """The parameters that the engine doesn't let you set."""
    off: float | None = None
    """What to write to the first setting when a chain lacks this stage, if a default could add it."""

    def read(self, settings: Settings) -> Stage:
        try:
            return self.stage(**{name: settings[key] for name, key in self.keys.items()}, **self.fixed)
        except ParameterError as error:
            given = ", ".join(key for key in self.keys.values() if key in settings.given)
            raise ParameterError(f"{given}: {error}") from None

    def switched_off(self) -> Stage:
        """With the lab's defaults, so that switching it on does something."""
        return dataclasses.replace(self.stage(**self.fixed), enabled=False)

    def write(self, stages: Sequence[Stage]) -> dict[str, Any]:
        """Of several such stages, each parameter comes from the first that sets it."""
        own = [stage for stage in stages if type(stage) is self.stage]
        if not own:
            return {} if self.off is None else {next(iter(self.keys.values())): self.off}
        usual = self.stage()
        values = {name: [getattr(stage, name) for stage in own] for name in self.keys}
        return {
            key: next((value for value in values[name] if value != getattr(usual, name)), values[name][0])
            for name, key in self.keys.items()
        }


class Engine:
    name: ClassVar[str]
    file: ClassVar[str] = ""
    """The file that holds its settings in a model's folder."""
    defaults: ClassVar[Mapping[str, Any]]
    links: ClassVar[Sequence[Link]]
    """In its order."""
    extras: ClassVar[tuple[type[Stage], ...]] = ()
    """The other stages that it can run."""
    clamps: ClassVar[Limits] = {}
    """It takes a value beyond these as the nearest one within."""
    limits: ClassVar[Limits] = {}
    """It refuses a value beyond these."""
    unmodelled: ClassVar[Mapping[str, Any]] = {}
    """Settings that change the choice of token and have no stage, each with the value that is off."""
    passed_over: ClassVar[Sequence[str]] = ()
    """Settings that are not about the choice of token."""
    passed_over_prefixes: ClassVar[tuple[str, ...]] = ("_",)
    takes_text: ClassVar[bool] = False
    """Whether a bias can name its tokens by text."""
    resamples: ClassVar[bool] = False
    """Whether it draws first, and masks only after a token that its grammar forbids."""

    def parse(self, text: str) -> Mapping[str, Any]:
        return pasted.mapping(text, self.defaults)

    def implied(self, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """The settings that follow from the others, unless they are given too."""
        return {}

    def stages(self, settings: Settings) -> list[Stage]:
        """What it would run, neutral stages included."""
        raise NotImplementedError

    def settings(self, stages: Sequence[Stage]) -> dict[str, Any]:
        """The nearest that it can come to these stages."""
        raise NotImplementedError

    def format(self, settings: dict[str, Any]) -> Any:
        return settings

    def can_run(self, stage: Stage) -> bool:
        return type(stage) in (*self.extras, *(link.stage for link in self.links))

    def write_links(self, links: Iterable[Link], stages: Sequence[Stage]) -> dict[str, Any]:
        written = {key: value for link in links for key, value in link.write(stages).items()}
        return {key: _within(value, self.limits.get(key)) for key, value in written.items()}

    def skip(self, links: Iterable[Link], settings: Settings, because: str) -> None:
        """Note each of these stages that was asked for, and that the engine would not run."""
        for link in links:
            asked = [key for key in link.keys.values() if key in settings.given]
            if asked and not link.read(settings).is_neutral:
                settings.lose(asked[0], f"{self.name} ignores it {because}")


def first(stages: Sequence[Stage], kind: type[Stage]) -> Any:
    return next((stage for stage in stages if type(stage) is kind), None)


def biases_by_id(stages: Sequence[Stage]) -> dict[int, float]:
    biases = (first(stages, LogitBias) or LogitBias()).biases
    return {token: bias for token, bias in biases.items() if isinstance(token, int)}


def bias_stage(pairs: Iterable[tuple[Any, Any]], key: str) -> LogitBias:
    """An id that is given twice gets both biases."""
    totals: dict[int | str, float] = {}
    try:
        for token, bias in pairs:
            ((checked, amount),) = LogitBias({token: bias}).biases.items()
            totals[checked] = totals.get(checked, 0.0) + amount
    except (TypeError, ValueError, AttributeError):
        raise ChainError(f"{key} must pair each token with a number.") from None
    return LogitBias(totals, each_piece=any(isinstance(token, str) for token in totals))


def id_pairs(biases: Any) -> Iterable[tuple[Any, Any]]:
    """JSON can write an id only as text."""
    for token, bias in biases.items():
        yield int(token) if isinstance(token, str) and token.isdecimal() else token, bias
