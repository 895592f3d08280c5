"""The base class of engines. Each has settings with defaults, and a fixed order for the stages they set."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from lab.engines import pasted
from lab.errors import ChainError, ParameterError, did_you_mean, shorten
from lab.generation.decoders.beam import Beam
from lab.samplers.bias import LogitBias
from lab.sampling.chain import Chain
from lab.sampling.declaration.parameters import Kind, Parameter
from lab.sampling.stage import Stage

Limits = Mapping[str, tuple[float, float]]
_KINDS: dict[type, Kind] = {bool: "bool", int: "int", float: "float"}
_NEAREST = {
    "cfg_scale": "llama.cpp no longer has it. The lab's is Guidance(scale, negative=...)",
    "use_beam_search": "vLLM's beam search is not translated. The lab's is Beam(width)",
    "best_of": "vLLM no longer has it. The lab's is BestOf(n)",
    "tools": "the engine may hold calls to a grammar of its own. The lab's is Grammar(tools=, format=)",
}
MOST_NOTES = 30


class Ignored(NamedTuple):
    """Stands for the value of a setting that the engine wouldn't act on."""

    because: str
    advice: str = ""


class Settings:
    """The user's settings for an engine, over its defaults.

    `notes` collects a warning for each setting that a chain can't represent.
    """

    def __init__(self, engine: "Engine", given: Mapping[str, Any]) -> None:
        self._engine = engine
        self.notes: list[str] = []
        self.is_record = bool(given.get("_record"))
        """A server's record has every setting, so one that had no effect was not the user's mistake."""
        self.given = {key: value for key, value in given.items() if value is not None}
        for key, value in list(self.given.items()):
            if isinstance(value, Ignored):
                self.leave_out(key, *self.given.pop(key))
            elif key not in engine.defaults:
                self._note_unsupported(key, self.given.pop(key))
            elif isinstance(value, pasted.Code):
                self.notes.append(
                    f"{key} is left at its default: {shorten(repr(value))} is not a plain value."
                )
                del self.given[key]
            elif kind := _KINDS.get(type(engine.defaults[key])):
                self.given[key] = self._clamped(key, Parameter(key, kind).check(value))

    def __getitem__(self, key: str) -> Any:
        return self.given.get(key, self._engine.defaults[key])

    def leave_out(self, what: str, because: str, suggestion: str = "") -> None:
        """Note that a setting is left out of the chain, and why."""
        self.notes.append(f"{shorten(what, 100)} is left out: {because}.{suggestion}")

    def leave_out_unknown(self, name: str, because: str, known: Iterable[str], shown: str = "") -> None:
        """The same, for a name that may be a misspelling. Only the first few are looked up, which is slow."""
        meant = did_you_mean(shorten(name), known) if len(self.notes) < MOST_NOTES else ""
        self.leave_out(shown or name, because, meant)

    def _clamped(self, key: str, value: Any) -> Any:
        if (acts_as := _clamp(value, self._engine.clamps.get(key))) != value:
            self.notes.append(
                f"{key}={value:g} is out of range, and acts as {acts_as:g} in {self._engine.name}."
            )
        return acts_as

    def _note_unsupported(self, key: str, value: Any) -> None:
        engine = self._engine
        if key in engine.unmodelled:
            if value not in (engine.unmodelled[key], [], (), {}, ""):
                because = _NEAREST.get(key, "the lab has no stage for it")
                self.leave_out(key if key == "tools" else f"{key}={value!r}", because)
        elif key in engine.retired:
            if value != engine.retired[key]:
                self.leave_out(key, f"{engine.name} has retired it, and ignores it")
        elif key.lower() in engine.defaults:
            self.leave_out(key, f"{engine.name} knows it only in lower case", f" Write {key.lower()}.")
        elif key.lower() not in engine.ignored and not key.lower().startswith(engine.ignored_prefixes):
            self.leave_out_unknown(key, f"the lab knows no such setting of {engine.name}", engine.defaults)


def _clamp(value: Any, limits: tuple[float, float] | None) -> Any:
    if not limits:
        return value
    low, high = limits
    return type(value)(min(max(value, low), high))


@dataclass(frozen=True, eq=False)
class Link:
    """Links one of the lab's stages to the engine's settings for it, such as TopP's `p` to `top_p`."""

    stage: type[Stage]
    keys: Mapping[str, str]
    """The name of the engine's setting for each of the stage's parameters."""
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """The parameters that the engine doesn't let you set."""
    off: float | None = None
    """The value of the first setting that disables the stage. Given where a default could enable it."""

    def read(self, settings: Settings) -> Stage:
        """The stage that these settings describe."""
        try:
            return self.stage(**{name: settings[key] for name, key in self.keys.items()}, **self.fixed)
        except ParameterError as error:
            given = ", ".join(key for key in self.keys.values() if key in settings.given)
            raise ParameterError(f"{given}: {error}") from None

    def switched_off(self) -> Stage:
        """The stage, disabled. It has the lab's defaults, so that enabling it has an effect."""
        return dataclasses.replace(self.stage(**self.fixed), enabled=False)

    def write(self, stages: Sequence[Stage]) -> dict[str, Any]:
        """The settings for this stage in a chain. If it occurs twice, each first non-default value wins."""
        matching = [stage for stage in stages if type(stage) is self.stage]
        if not matching:
            first_key = next(iter(self.keys.values()))
            return {} if self.off is None else {first_key: self.off}
        default = self.stage()
        settings = {}
        for name, key in self.keys.items():
            values = [getattr(stage, name) for stage in matching]
            changed = [value for value in values if value != getattr(default, name)]
            settings[key] = (changed or values)[0]
        return settings


class Engine:
    """An inference engine's sampling settings, and how they translate to and from the lab's stages."""

    name: ClassVar[str]
    file: ClassVar[str] = ""
    """The file that holds its settings in a model's folder."""
    defaults: ClassVar[Mapping[str, Any]]
    links: ClassVar[Sequence[Link]]
    """Its stages, in the order in which it runs them."""
    extras: ClassVar[tuple[type[Stage], ...]] = ()
    """The other stages that it can run."""
    clamps: ClassVar[Limits] = {}
    """The ranges to which the engine clamps its settings."""
    limits: ClassVar[Limits] = {}
    """The ranges outside which the engine refuses a setting."""
    unmodelled: ClassVar[Mapping[str, Any]] = {}
    """Settings that affect sampling but have no stage in the lab, each with the value that disables it."""
    retired: ClassVar[Mapping[str, Any]] = {}
    """Settings that it once had and now ignores, each with the value that disabled it."""
    wrappers: ClassVar[Sequence[str]] = ()
    """The names under which a call holds more settings."""
    ignored: ClassVar[Sequence[str]] = ()
    """Settings that don't affect the distribution, and are ignored without a warning."""
    ignored_prefixes: ClassVar[tuple[str, ...]] = ("_",)
    takes_text: ClassVar[bool] = False
    """Whether a bias can name its tokens by text."""
    resamples: ClassVar[bool] = False
    """Whether it draws first, and masks only after a token that its grammar forbids."""

    finds_markers: ClassVar[bool] = False
    """Whether it takes a thinking budget's markers from the model, and not from these settings."""

    @property
    def known(self) -> set[str]:
        """The names that show a call or a dict in Python source to hold its settings."""
        return {*self.defaults, *self.retired, *self.wrappers, *self.unmodelled}

    def parse(self, text: str) -> Mapping[str, Any]:
        """The settings in a pasted text, by name."""
        return pasted.mapping(text, self.known)

    def flattened(self, given: Mapping[Any, Any]) -> dict[str, Any]:
        """The settings in one dict, with `Ignored` for those that are where the engine doesn't look."""
        flat = {str(key): value for key, value in given.items()}
        for key in self.wrappers:
            if key == "extra_body" and isinstance(given, pasted.Request) and flat.get(key):
                flat[key] = Ignored("only OpenAI's client unpacks it, and a server ignores it")
            elif isinstance(flat.get(key), Mapping):
                flat = {str(name): value for name, value in flat.pop(key).items()} | flat
        return flat

    def implied(self, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """The settings that follow from the others, unless they are given too."""
        return {}

    def stages(self, settings: Settings) -> list[Stage]:
        """The stages that the engine would run with these settings, including those with no effect."""
        raise NotImplementedError

    def beam(self, settings: Settings, chain: Chain) -> Beam | None:
        """The beam search that these settings ask for, over a chain of their stages."""
        return None

    def beam_settings(self, beam: Beam, stages: Sequence[Stage]) -> dict[str, Any] | None:
        """The settings that come closest to a beam search over these stages. None if it has none."""
        return None

    def settings(self, stages: Sequence[Stage]) -> dict[str, Any]:
        """The settings that come closest to these stages."""
        raise NotImplementedError

    def format(self, settings: dict[str, Any]) -> Any:
        """The settings in the form that the engine takes, such as a command line."""
        return settings

    def can_run(self, stage: Stage) -> bool:
        return type(stage) in (*self.extras, *(link.stage for link in self.links))

    def why_not(self, stage: Stage) -> str:
        """Why a stage is not among its settings, in words that follow the engine's name."""
        return "can't run it beside the other stages" if self.can_run(stage) else "can't express it"

    def write_links(self, links: Iterable[Link], stages: Sequence[Stage]) -> dict[str, Any]:
        written = {key: value for link in links for key, value in link.write(stages).items()}
        return {key: _clamp(value, self.limits.get(key)) for key, value in written.items()}

    def note_skipped(self, links: Iterable[Link], settings: Settings, because: str) -> None:
        """Add a note for each of these stages that the settings ask for, but the engine would not run."""
        for link in () if settings.is_record else links:
            asked = [key for key in link.keys.values() if key in settings.given]
            if asked and not link.read(settings).is_neutral:
                settings.leave_out(asked[0], f"{self.name} ignores it {because}")


def first(stages: Sequence[Stage], kind: type[Stage]) -> Any:
    """The first stage of exactly this class, or None."""
    return next((stage for stage in stages if type(stage) is kind), None)


def biases_by_id(stages: Sequence[Stage]) -> dict[int, float]:
    biases = (first(stages, LogitBias) or LogitBias()).biases
    return {token: bias for token, bias in biases.items() if isinstance(token, int)}


def bias_stage(pairs: Iterable[tuple[Any, Any]], key: str) -> LogitBias:
    """A `LogitBias` from (token, bias) pairs, summing a repeated token's. `key` is for the error message."""
    totals: dict[int | str, float] = {}
    try:
        for token, bias in pairs:
            ((checked, amount),) = LogitBias({token: bias}).biases.items()
            totals[checked] = totals.get(checked, 0.0) + amount
    except (TypeError, ValueError, AttributeError, LookupError):
        raise ChainError(f"{key} must pair each token with a number.") from None
    return LogitBias(totals, each_piece=any(isinstance(token, str) for token in totals))


def id_pairs(biases: Any) -> Iterable[tuple[Any, Any]]:
    """The (token, bias) pairs of a dict. Keys made of digits are ids, since JSON's keys must be strings."""
    for token, bias in biases.items():
        yield int(token) if isinstance(token, str) and token.isdecimal() else token, bias
