"""llama.cpp's sampler chain, as the fields of a llama-server request."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from lab.engines.constraints import grammar_stages, trigger_settings
from lab.engines.engine import Engine, Link, Settings, bias_stage, first, id_pairs
from lab.errors import ChainError, did_you_mean, shorten
from lab.grammar.stage import Grammar
from lab.samplers.adaptive_p import AdaptiveP
from lab.samplers.bias import IgnoreEos, LogitBias
from lab.samplers.mirostat import Mirostat1, Mirostat2
from lab.samplers.penalties import Penalties
from lab.samplers.repeats import Dry
from lab.samplers.temperature import DynamicTemperature, Temperature
from lab.samplers.thresholds import MinP, TopNSigma
from lab.samplers.truncation import TailFree, TopK, TopP
from lab.samplers.typical import Typical
from lab.samplers.xtc import Xtc
from lab.sampling.stage import Stage

_LONGEST_WINDOW = 131_072  # the server refuses -1 (the whole context), and allocates the window
PENALTY_KEYS = {"repeat": "repeat_penalty", "frequency": "frequency_penalty", "presence": "presence_penalty"}
_MIROSTAT_KEYS = {"tau": "mirostat_tau", "eta": "mirostat_eta"}
MIROSTATS = {1: Link(Mirostat1, _MIROSTAT_KEYS), 2: Link(Mirostat2, _MIROSTAT_KEYS)}

_DRY_KEYS = {
    "multiplier": "dry_multiplier",
    "base": "dry_base",
    "allowed_length": "dry_allowed_length",
    "last_n": "dry_penalty_last_n",
    "breakers": "dry_sequence_breakers",
}
_SAMPLERS = {
    "penalties": Link(Penalties, PENALTY_KEYS | {"last_n": "repeat_last_n"}),
    "dry": Link(Dry, _DRY_KEYS),
    "top_n_sigma": Link(TopNSigma, {"n": "top_n_sigma"}),
    "top_k": Link(TopK, {"k": "top_k"}),
    "typ_p": Link(Typical, {"p": "typical_p"}),
    "top_p": Link(TopP, {"p": "top_p"}),
    "min_p": Link(MinP, {"p": "min_p"}),
    "xtc": Link(Xtc, {"probability": "xtc_probability", "threshold": "xtc_threshold"}),
    "temperature": Link(Temperature, {"t": "temperature"}),
}
_ADAPTIVE = Link(AdaptiveP, {"target": "adaptive_target", "decay": "adaptive_decay"})
_DYNAMIC = Link(
    DynamicTemperature, {"t": "temperature", "range": "dynatemp_range", "exponent": "dynatemp_exponent"}
)
_LINKS_BY_NAME = _SAMPLERS | {"adaptive_p": _ADAPTIVE, "tfs_z": Link(TailFree, {"z": "tfs_z"})}
_LETTERS = dict(zip("edskypmxtafi", [*_LINKS_BY_NAME, "infill"], strict=True))
_SPELLINGS = {name.replace("_", ""): name for name in _LETTERS.values()} | {
    "nucleus": "top_p",
    "temp": "temperature",
    "typ": "typ_p",
    "typical": "typ_p",
    "typicalp": "typ_p",
    "tfs": "tfs_z",
}
_NAMES_BY_STAGE = {link.stage: name for name, link in _LINKS_BY_NAME.items() if name != "tfs_z"} | {
    DynamicTemperature: "temperature"
}
_WITH_MIN_KEEP = (Typical, TopP, MinP, Xtc, TailFree)


class LlamaServer(Engine):
    name = "llama-server"
    links = tuple(_SAMPLERS.values())
    extras = (LogitBias, IgnoreEos, Grammar, DynamicTemperature, AdaptiveP, Mirostat1, Mirostat2)
    takes_text = resamples = True
    defaults = {
        **{"samplers": None, "min_keep": 0, "logit_bias": (), "ignore_eos": False},
        **{"grammar": "", "json_schema": None, "response_format": None},
        **{"grammar_lazy": False, "grammar_triggers": ()},
        **{"repeat_penalty": 1.0, "frequency_penalty": 0.0, "presence_penalty": 0.0, "repeat_last_n": 64},
        **{"dry_multiplier": 0.0, "dry_base": 1.75, "dry_allowed_length": 2, "dry_penalty_last_n": 64},
        **{"dry_sequence_breakers": ("\n", ":", '"', "*")},
        **{"top_n_sigma": -1.0, "top_k": 40, "typical_p": 1.0, "top_p": 0.95, "min_p": 0.05},
        **{"xtc_probability": 0.0, "xtc_threshold": 0.1},
        **{"temperature": 0.8, "dynatemp_range": 0.0, "dynatemp_exponent": 1.0},
        **{"adaptive_target": -1.0, "adaptive_decay": 0.9},
        **{"mirostat": 0, "mirostat_tau": 5.0, "mirostat_eta": 0.1},
        **{"tfs_z": 1.0, "penalize_nl": True},  # retired
    }
    clamps = {
        **dict.fromkeys(["top_p", "min_p", "typical_p", "tfs_z", "xtc_probability", "xtc_threshold"], (0, 1)),
        **dict.fromkeys(["temperature", "dynatemp_range"], (0, math.inf)),
        **{"adaptive_target": (-math.inf, 1), "adaptive_decay": (0, 0.99)},
    }
    unmodelled = {"tools": None, "reasoning_budget_tokens": -1, "cfg_scale": 1}
    ignored = (
        *("model", "prompt", "messages", "system_prompt", "seed", "stop", "stream", "echo", "user"),
        *("max_tokens", "max_completion_tokens", "n", "logprobs", "top_logprobs", "post_sampling_probs"),
        *("cache_prompt", "id_slot", "lora", "image_data", "preserved_tokens", "generation_prompt"),
        *("backend_sampling", "tool_choice", "parallel_tool_calls", "continue_final_message"),
        *("add_generation_prompt", "response_fields", "verbose"),
    )
    ignored_prefixes = (
        *("_", "n_", "t_max_", "return_", "stream_", "timings_", "speculative", "chat_", "reasoning_"),
        *("input_", "sse_"),
    )

    def stages(self, settings: Settings) -> list[Stage]:
        head: list[Stage] = [bias_stage(_bias_pairs(settings["logit_bias"]), "logit_bias")]
        if settings["ignore_eos"]:
            head.append(IgnoreEos())
        samplers = (self._with_shared_settings(stage, settings) for stage in self._samplers(settings))
        return [*grammar_stages(settings), *head, *samplers]

    def _samplers(self, settings: Settings) -> list[Stage]:
        if settings["dry_base"] < 1:
            settings.leave_out(
                f"dry_base={settings.given.pop('dry_base'):g}", f"{self.name} ignores a base below 1"
            )
        if isinstance(breakers := settings["dry_sequence_breakers"], list | tuple):
            settings.given["dry_sequence_breakers"] = [text for text in breakers if text != ""]
        temperature = _SAMPLERS["temperature"]
        if mirostat := mirostat_link(settings, "mirostat"):
            ignored = [link for link in _LINKS_BY_NAME.values() if link is not temperature]
            self.note_skipped(ignored, settings, "under Mirostat")
            if settings["dynatemp_range"]:
                settings.leave_out("dynatemp_range", f"{self.name} ignores it under Mirostat")
            return [temperature.read(settings), mirostat.read(settings)]
        links = [_LINKS_BY_NAME[name] for name in _sampler_order(settings)]
        self.note_skipped(
            [link for link in _LINKS_BY_NAME.values() if link not in links],
            settings,
            "unless samplers lists it",
        )
        if _ADAPTIVE in links:  # it draws the token itself, so it runs last and once, wherever it is listed
            links = [*(link for link in links if link is not _ADAPTIVE), _ADAPTIVE]
        if settings["dynatemp_range"] > 0:
            links = [_DYNAMIC if link is temperature else link for link in links]
        return [link.read(settings) for link in links]

    def _with_shared_settings(self, stage: Stage, settings: Settings) -> Stage:
        """The stage with min_keep or penalize_nl, which belong to no single `Link`."""
        if isinstance(stage, _WITH_MIN_KEEP):
            return replace(stage, min_keep=max(settings["min_keep"], 1))
        if isinstance(stage, Penalties):
            return replace(stage, penalize_newline=settings["penalize_nl"])
        return stage

    def settings(self, stages: Sequence[Stage]) -> dict[str, Any]:
        written = mirostat_settings(stages, "mirostat")
        if written:
            written |= {"temperature": 1.0} | _SAMPLERS["temperature"].write(stages)
        else:
            written = self._sampler_settings(stages)
        if bias := first(stages, LogitBias):
            written["logit_bias"] = [
                [token, False if amount == -math.inf else amount] for token, amount in bias.biases.items()
            ]
        if first(stages, IgnoreEos):
            written["ignore_eos"] = True
        if grammar := first(stages, Grammar):
            written |= {"grammar": grammar.source, **trigger_settings(grammar)}
        return written

    def _sampler_settings(self, stages: Sequence[Stage]) -> dict[str, Any]:
        """The `samplers` list, and the settings of each sampler in it.

        The server has one set of settings for each sampler, so a repeated stage is listed again only if it is
        identical to the first.
        """
        named = [(_NAMES_BY_STAGE[type(stage)], stage) for stage in stages if type(stage) in _NAMES_BY_STAGE]
        firsts = dict(reversed(named))  # the first stage with each name
        listed = [(name, stage) for name, stage in named if stage == firsts[name]]
        if not listed:
            return {"samplers": ["temperature"], "temperature": 1.0}
        written: dict[str, Any] = {"samplers": [name for name, _ in listed]}
        for name, stage in listed:
            link = _DYNAMIC if isinstance(stage, DynamicTemperature) else _LINKS_BY_NAME[name]
            written |= link.write(stages if name == "penalties" else [stage])
            if isinstance(stage, _WITH_MIN_KEEP) and stage.min_keep > 1:
                written.setdefault("min_keep", stage.min_keep)
        for key in ("repeat_last_n", "dry_penalty_last_n"):
            if written.get(key) == -1:
                written[key] = _LONGEST_WINDOW
        if "dry" in firsts:  # the server refuses an empty list, but ignores an empty string
            texts = [text for text in written["dry_sequence_breakers"] if isinstance(text, str)]
            written["dry_sequence_breakers"] = texts or [""]
        return written


def mirostat_link(settings: Settings, key: str) -> Link | None:
    if settings[key] not in (0, *MIROSTATS):
        raise ChainError(f"{key} must be 0, 1 or 2; got {settings[key]}.")
    return MIROSTATS.get(settings[key])


def mirostat_settings(stages: Sequence[Stage], key: str) -> dict[str, Any]:
    for version, link in MIROSTATS.items():
        if stage := first(stages, link.stage):
            return {key: version} | link.write([stage])
    return {}


def _sampler_order(settings: Settings) -> Iterator[str]:
    """The samplers' names, in order, from a list, a string of letters, or the default."""
    listed = settings["samplers"]
    if listed is None:
        listed = [*_SAMPLERS]
        if settings["tfs_z"] < 1:
            listed.insert(listed.index("top_k") + 1, "tfs_z")  # its place before it was retired
    elif isinstance(listed, str):
        listed = [_LETTERS.get(letter, letter) for letter in listed]
    elif not isinstance(listed, list | tuple):
        raise ChainError(f"samplers must be a list of names; got {shorten(repr(listed))}.")
    for given in listed:
        name = _SPELLINGS.get(str(given).strip().lower().replace("_", "").replace("-", ""))
        if name in _LINKS_BY_NAME:
            yield name
        elif name:
            settings.leave_out(name, "the lab has no stage for it")
        elif given:
            meant = did_you_mean(shorten(str(given)), _LINKS_BY_NAME)
            settings.leave_out(repr(given), "llama.cpp has no such sampler", meant)


def _bias_pairs(biases: Any) -> Iterator[tuple[Any, Any]]:
    for entry in id_pairs(biases) if isinstance(biases, Mapping) else biases:
        token, bias = (entry.get("token"), entry.get("bias")) if isinstance(entry, Mapping) else entry
        # A request bans with false, and the server's record of that request writes null.
        yield token, -math.inf if bias is False or bias is None else bias
