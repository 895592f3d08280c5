"""Translating an engine's settings to a chain, and back.

To find what a translation loses, its settings are read back and compared with the chain. So the code that
writes an engine's settings needs no warnings of its own.
"""

import math
import os
import shlex
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lab.engines import pasted
from lab.engines.differences import differences, masking_difference
from lab.engines.engine import MOST_NOTES, Engine, Settings
from lab.engines.equivalence import canonical
from lab.engines.front_ends import silly_tavern
from lab.engines.front_ends.web_ui import WebUi
from lab.engines.hugging_face import Transformers
from lab.engines.llama_flags import LlamaFlags, is_command
from lab.engines.llama_python import LlamaPython
from lab.engines.llama_server import LlamaServer, from_record
from lab.engines.model_defaults import ModelDefaults, model_defaults, name_of
from lab.engines.ollama import Ollama, OllamaV1
from lab.engines.vllm import Vllm
from lab.errors import ChainError, EngineWarning, ModelError, ParameterError, did_you_mean, shorten
from lab.generation.decoders.beam import Beam
from lab.generation.decoders.decoder import Decoder
from lab.grammar.resample import Resample
from lab.grammar.stage import Grammar
from lab.model.second_opinions.guidance import Guidance
from lab.model.second_opinions.stage import main_model
from lab.samplers.bias import IgnoreEos, LogitBias
from lab.samplers.temperature import Greedy
from lab.samplers.thinking.budget import ThinkingBudget
from lab.samplers.thinking.markers import KNOWN_MARKERS
from lab.sampling.chain import Chain, ChainLike, as_chain
from lab.sampling.context import Situation
from lab.sampling.stage import Stage
from lab.sampling.vocabulary import Vocabulary, checked_vocabulary

ENGINES: dict[str, Engine] = {
    engine.name: engine
    for engine in (LlamaFlags(), LlamaServer(), LlamaPython(), Transformers(), Vllm(), Ollama())
}
_ONLY_READ: dict[str, Engine] = {
    engine.name: engine for engine in (OllamaV1(), silly_tavern.SillyTavern(), WebUi())
}
_ALIASES = {
    **dict.fromkeys(["oobabooga", "ooba", "textgen", "textgenwebui", "webui"], "textgenerationwebui"),
    "llamacli": "llamacpp",
    "hf": "transformers",
    "huggingface": "transformers",
    "modelfile": "ollama",
}

# By default Python shows a warning once for each line of code, but every loss must be reported.
warnings.simplefilter("always", EngineWarning, append=True)


def from_engine(engine: str, settings: Any = "") -> Chain:
    """The chain that an engine would run with these settings, over its defaults.

    engine: "llama.cpp", "llama-server", "llama-cpp-python", "transformers", "vllm", "ollama",
    "ollama/v1", "sillytavern" or "text-generation-webui".
    settings: pasted text, a file, a dict, or the engine's own settings object.
    An `EngineWarning` names each setting that the chain can't represent.
    """
    chain, notes = chain_with_notes(engine_named(engine), settings)
    _warn(notes)
    return chain


def chain_with_notes(
    engine: Engine, source: Any, model: Vocabulary | None = None, recorded: Mapping[str, Any] | None = None
) -> tuple[Chain, list[str]]:
    """With a `model`, over its own defaults. What llama-server `recorded` of a request overrides both."""
    own = ModelDefaults() if model is None else model_defaults(engine, model)
    chain, notes = _read(engine, source, own.settings, from_record(recorded) if recorded else {})
    chain = _with_bans(chain, own.banned)
    if engine.resamples and chain and isinstance(chain[0], Grammar):
        chain = Resample(chain[0], chain[1:])
    return chain, notes


def _with_bans(chain: Chain, banned: Sequence[int]) -> Chain:
    """After any grammar, which must stay first."""
    place = 1 if chain and isinstance(chain[0], Grammar) else 0
    bans = [LogitBias(dict.fromkeys(banned, -math.inf))] if banned else []
    return chain.with_stages([*chain.stages[:place], *bans, *chain.stages[place:]])


def preset(engine: str, *, full: bool = False, model: Vocabulary | None = None) -> Chain:
    """The chain that an engine runs by default.

    full: add its other stages, in order but disabled.
    model: add the sampling defaults and suppressed tokens that the engine would take from this model.
    An `EngineWarning` says if those can't be found.
    """
    chain, notes = preset_with_notes(engine, model)
    _warn(notes)
    return _with_other_stages(chain, engine_named(engine)) if full else chain


def preset_with_notes(engine: str, model: Vocabulary | None) -> tuple[Chain, list[str]]:
    chosen = engine_named(engine)
    own = ModelDefaults() if model is None else model_defaults(chosen, checked_vocabulary(model))
    try:
        chain, notes = _read(chosen, own.settings)
    except (ChainError, ParameterError) as error:
        raise ModelError(
            f"The defaults of {name_of(model)} are not valid for {chosen.name}: {error}"
        ) from None
    return _with_bans(chain, own.banned), own.notes + notes


def _with_other_stages(chain: Chain, engine: Engine) -> Chain:
    """Each stage that the chain lacks goes after the one that it follows in the engine's usual order."""
    stages = list(chain)
    unplaced = {type(stage) for stage in stages}
    place = 1 if LogitBias in unplaced else 0
    for link in engine.links:
        if link.stage in unplaced:
            unplaced.remove(link.stage)
            place = [type(stage) for stage in stages].index(link.stage)
        else:
            stages.insert(place, link.switched_off())
        place += 1
    return chain.with_stages(stages)


def to_engine(chain: ChainLike, engine: str, *, model: Vocabulary | None = None) -> Any:
    """An engine's settings for a chain: flags for "llama.cpp", Modelfile lines for "ollama", else a dict.

    model: for the ids of tokens that the chain names by text, and of those that IgnoreEos bans.
    An `EngineWarning` names each thing that the engine can't express, or would run in another order.
    """
    chosen = engine_named(engine)
    if chosen.name not in ENGINES:
        raise ChainError(
            f"The lab reads the settings of {chosen.name}, and writes those of {', '.join(ENGINES)}."
        )
    given = as_chain(chain)
    stages = [_as_found(stage) if chosen.finds_markers else stage for stage in given if stage.enabled]
    ours = canonical(stages if model is None else _by_id(stages, chosen, checked_vocabulary(model)))
    if type(given) is Beam and given.width == 1:  # an engine takes one beam to mean greedy
        given, ours = given.chain, canonical([*ours, Greedy()])
    searching = chosen.beam_settings(given, ours) if type(given) is Beam else None
    settings = chosen.format(searching or chosen.settings(ours))
    read_back, remarks = _read(chosen, settings)
    theirs, notes = canonical(read_back), remarks if searching else []
    if isinstance(given, Decoder):
        if not searching:
            notes.append(
                f"{type(given).__name__} is left out: the lab has no settings of {chosen.name} for it. These "
                "draw one text from its chain."
            )
        given = given.chain
    notes += differences(ours, theirs, chosen)
    notes += masking_difference(isinstance(given, Resample), theirs, chosen)
    if notes and model is None and any(_needs_ids(stage, chosen) for stage in ours):
        notes.append("Pass model= to have tokens written by their ids.")
    _warn(notes)
    return settings


def _as_found(stage: Stage) -> Stage:
    """A known model's markers are no loss for an engine that takes them from the model."""
    if type(stage) is ThinkingBudget and stage.markers in KNOWN_MARKERS:
        return ThinkingBudget(stage.budget, message=stage.message)
    return stage


def engine_named(name: str) -> Engine:
    def plain(text: str) -> str:
        return "".join(filter(str.isalpha, text.lower()))

    wanted, engines = plain(str(name)), ENGINES | _ONLY_READ
    for known, engine in engines.items():
        if plain(known) == _ALIASES.get(wanted, wanted):
            return engine
    raise ChainError(
        f"There is no engine {shorten(repr(name))}.{did_you_mean(shorten(str(name)), engines)} "
        f"The engines are {', '.join(engines)}."
    )


def _read(
    engine: Engine, source: Any, under: Mapping[str, Any] = {}, over: Mapping[str, Any] = {}
) -> tuple[Chain, list[str]]:
    """The chain that an engine would run with these settings between two others, and the warnings."""
    named = _as_mapping(engine, source)
    if isinstance(engine, LlamaServer) and silly_tavern.is_preset(named):
        named = silly_tavern.for_llama(named)
    given = engine.flattened(named)
    given |= {key: value for key, value in under.items() if given.get(key) is None}
    given |= {key: value for key, value in over.items() if key in (*engine.defaults, "_record")}
    implied = {key: value for key, value in engine.implied(given).items() if given.get(key) is None}
    settings = Settings(engine, given | implied)
    chain = Chain(*(stage for stage in engine.stages(settings) if not stage.is_neutral))
    beam = engine.beam(settings, chain)
    notes = list(dict.fromkeys(settings.notes))
    if len(notes) > MOST_NOTES:
        notes[MOST_NOTES:] = [f"{len(notes) - MOST_NOTES:,} more settings are left out or changed."]
    return chain if beam is None else beam, notes


def _as_mapping(engine: Engine, source: Any) -> Mapping[Any, Any]:
    if isinstance(source, list | tuple) and all(isinstance(word, str) for word in source):
        source = shlex.join(source)
    if isinstance(source, str | os.PathLike):
        text = pasted.text_of(source, engine.file)
        return (LlamaFlags() if isinstance(engine, LlamaServer) and is_command(text) else engine).parse(text)
    if isinstance(source, Mapping):
        return source
    # A GenerationConfig has a __dict__. A SamplingParams may have only its fields.
    fields = getattr(source, "__struct_fields__", None) or getattr(source, "__dict__", {})
    if not any(name in engine.defaults for name in fields):
        raise ChainError(f"Give the settings as text, a file or a dict; got {shorten(repr(source))}.")
    return {name: getattr(source, name) for name in fields}


def _needs_ids(stage: Stage, engine: Engine) -> bool:
    """Whether the engine can run a stage only with token ids, which takes a vocabulary."""
    if type(stage) is Guidance:
        return engine.can_run(stage) and bool(stage.negative) and not isinstance(stage.negative, tuple)
    if not engine.can_run(LogitBias()):
        return False
    if type(stage) is LogitBias:
        has_text = any(isinstance(name, str) for name in stage.biases)
        return has_text and not (engine.takes_text and stage.each_piece)
    return type(stage) is IgnoreEos and not engine.can_run(stage)


def _by_id(stages: Sequence[Stage], engine: Engine, model: Vocabulary) -> Iterable[Stage]:
    """The stages with token ids for texts, and `IgnoreEos` as a bias if the engine lacks it."""
    situation = Situation(np.zeros(0, dtype=np.int64), 0, model.vocabulary_size, model, 0)
    for stage in stages:
        if type(stage) is LogitBias:
            yield LogitBias(dict(stage.by_id(situation).items()))
        elif type(stage) is Guidance and _needs_ids(stage, engine):
            yield replace(stage, negative=stage.negative_tokens(main_model(situation)).tolist())
        elif _needs_ids(stage, engine):
            yield LogitBias(dict.fromkeys(sorted(model.end_tokens), -math.inf))
        else:
            yield stage


def _warn(notes: Iterable[str]) -> None:
    for note in dict.fromkeys(notes):
        warnings.warn(note, EngineWarning, stacklevel=3)
