"""The sampling defaults that a model brings. Each engine looks for them in a place of its own."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lab.engines.engine import Engine
from lab.engines.hugging_face import Transformers
from lab.engines.llama_server import LlamaServer
from lab.engines.ollama import Ollama
from lab.engines.vllm import Vllm
from lab.errors import ModelError, shorten
from lab.model.sources import generation_config, gguf_metadata, ollama
from lab.model.sources.converted_cache import conversion_of

_SAMPLING, _SUPPRESSED = "general.sampling.", "tokenizer.ggml.suppress_tokens"
# The engine's setting for each key under general.sampling that it reads.
_BOTH_READ = {
    **{"top_k": "top_k", "top_p": "top_p", "min_p": "min_p", "temp": "temperature"},
    **{"penalty_last_n": "repeat_last_n", "penalty_repeat": "repeat_penalty"},
}
_LLAMA_READS = _BOTH_READ | {
    key: key for key in ("xtc_probability", "xtc_threshold", "mirostat", "mirostat_tau", "mirostat_eta")
}
_OLLAMA_READS = _BOTH_READ | {
    "typ_p": "typical_p",
    "penalty_present": "presence_penalty",
    "penalty_freq": "frequency_penalty",
}
_VLLM_READS = ("repetition_penalty", "temperature", "top_k", "top_p", "min_p")


@dataclass
class ModelDefaults:
    settings: dict[str, Any] = field(default_factory=dict)
    """By the engine's names."""
    banned: list[int] = field(default_factory=list)
    """Tokens that the engine bans whatever its settings are."""
    notes: list[str] = field(default_factory=list)


def model_defaults(engine: Engine, model: Any) -> ModelDefaults:
    """What an engine would take from this model. If that can't be found, a note says so."""
    if not isinstance(engine, LlamaServer | Ollama | Transformers | Vllm):
        return ModelDefaults()  # llama-cpp-python takes nothing
    try:
        if not isinstance(getattr(model, "path", None), Path):
            raise ModelError("It was not loaded from a file.")
        if isinstance(engine, Ollama):
            return _for_ollama(engine, model)
        if isinstance(engine, LlamaServer):
            return _for_llama(engine, model)
        return _from_checkpoint(engine, model)
    except ModelError as error:
        note = f"These are the general defaults of {engine.name}, not those of {name_of(model)}. {error}"
        return ModelDefaults(notes=[note])


def name_of(model: Any) -> str:
    return str(getattr(model, "name", "the model"))


def _for_llama(engine: Engine, model: Any) -> ModelDefaults:
    metadata = gguf_metadata.read(model.path, (_SAMPLING, _SUPPRESSED))
    defaults = _from_gguf(engine, model, metadata, _LLAMA_READS)
    if sequence := metadata.get(f"{_SAMPLING}sequence"):
        defaults.settings["samplers"] = str(sequence).split(";")
    return defaults


def _for_ollama(engine: Engine, model: Any) -> ModelDefaults:
    """A Modelfile's parameters override the GGUF file's."""
    defaults = _from_gguf(
        engine, model, gguf_metadata.read(model.path, (_SAMPLING, _SUPPRESSED)), _OLLAMA_READS
    )
    source, _ = getattr(model, "origin", ("", None))
    if not ollama.is_named(source):
        defaults.notes.append(
            f"{name_of(model)} was not loaded as ollama:NAME, so there are no Modelfile parameters to add. "
            "Ollama's own release of it may have some."
        )
    elif (pulled := ollama.find(source)).weights().name != model.path.name:
        raise ModelError(f"Ollama's {pulled.name} has changed since it was loaded. Load it again.")
    else:
        defaults.settings |= pulled.parameters()
    return defaults


def _from_gguf(
    engine: Engine, model: Any, metadata: Mapping[str, Any], reads: Mapping[str, str]
) -> ModelDefaults:
    defaults = ModelDefaults(notes=_lost_in_conversion(engine, model))
    for key, setting in reads.items():
        if (value := metadata.get(_SAMPLING + key)) is None:
            continue
        if (number := _number(value)) is None:
            defaults.notes.append(f"{_SAMPLING}{key} is left out: {shorten(repr(value))} is not a number.")
        else:
            defaults.settings[setting] = type(engine.defaults[setting])(number)
    if isinstance(suppressed := metadata.get(_SUPPRESSED), list):  # llama.cpp drops an id out of range too
        defaults.banned = [
            token for token in suppressed if type(token) is int and 0 <= token < model.vocabulary_size
        ]
    return defaults


def _number(value: Any) -> float | None:
    """llama.cpp reads it back from text with six decimals, which also makes a float32's 0.95 exact."""
    with suppress(TypeError, ValueError):
        if math.isfinite(number := float(value)):
            return round(number, 6)
    return None


def _lost_in_conversion(engine: Engine, model: Any) -> list[str]:
    """llama.cpp's converter writes a checkpoint's defaults into the GGUF file. The lab's doesn't."""
    config: Mapping[str, Any] = {}
    if conversion_of(model.path):
        with suppress(ModelError):
            config = generation_config.read(model.path, ask_hub=False)
    if not (lost := [f"{key}={config[key]!r}" for key in _VLLM_READS if config.get(key) is not None]):
        return []
    return [
        f"The lab's conversion of {name_of(model)} holds no defaults for {engine.name} to read. "
        f"Its GGUF release may hold the checkpoint's: {shorten(', '.join(lost), 200)}."
    ]


def _from_checkpoint(engine: Engine, model: Any) -> ModelDefaults:
    config = generation_config.read(model.path)
    if isinstance(engine, Vllm):
        return ModelDefaults({key: config[key] for key in _VLLM_READS if key in config})
    if "model_type" in config:  # a config.json, most of which is about the architecture
        config = {
            key: value for key, value in config.items() if key in {*engine.defaults, *engine.unmodelled}
        }
    return ModelDefaults(config)
