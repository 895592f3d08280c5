"""llama.cpp's sampler chain, as the fields of a llama-server request."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lab.engines.constraints import grammar_stages, trigger_settings
from lab.engines.engine import Engine, Ignored, Link, Settings, bias_stage, first, id_pairs
from lab.errors import ChainError, shorten
from lab.grammar.stage import Grammar
from lab.samplers.adaptive_p import AdaptiveP
from lab.samplers.bias import IgnoreEos, LogitBias
from lab.samplers.mirostat import Mirostat1, Mirostat2
from lab.samplers.penalties import Penalties
from lab.samplers.repeats import Dry
from lab.samplers.temperature import DynamicTemperature, Temperature
from lab.samplers.thinking.budget import ThinkingBudget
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
_BUDGET = Link(
    ThinkingBudget,
    {
        **{"budget": "reasoning_budget_tokens", "message": "reasoning_budget_message"},
        **{"opening": "reasoning_budget_start_tag", "end": "reasoning_budget_end_tag"},
    },
)
# A server ignores tfs_z and penalize_nl. They count only in an old command line, or an old server's record.
OLD_NAMES = {"tfs_z": "--tfs", "penalize_nl": "--penalize-nl"}
_LINKS_BY_NAME = _SAMPLERS | {"adaptive_p": _ADAPTIVE, "tfs_z": Link(TailFree, {"z": "--tfs"})}
_LETTERS = dict(zip("edskypmxtafi", [*_LINKS_BY_NAME, "infill"], strict=True))
_SPELLINGS = {name.replace("_", dash): name for name in _LETTERS.values() for dash in ("_", "-", "")} | {
    "nucleus": "top_p",
    "temp": "temperature",
    "typ": "typ_p",
    "tfs": "tfs_z",
}
_NAMES_BY_STAGE = {link.stage: name for name, link in _LINKS_BY_NAME.items() if name != "tfs_z"} | {
    DynamicTemperature: "temperature"
}
_WITH_MIN_KEEP = (Typical, TopP, MinP, Xtc, TailFree)


class LlamaServer(Engine):
    name = "llama-server"
    links = tuple(_SAMPLERS.values())
    extras = (
        *(LogitBias, IgnoreEos, Grammar, ThinkingBudget),
        *(DynamicTemperature, AdaptiveP, Mirostat1, Mirostat2),
    )
    wrappers = ("extra_body",)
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
        **{"reasoning_budget_tokens": -1, "thinking_budget_tokens": -1, "reasoning_budget_message": ""},
        **{"reasoning_budget_start_tag": "", "reasoning_budget_end_tag": "</think>"},
        **{"--tfs": 1.0, "--penalize-nl": True},
    }
    retired = {"tfs_z": 1.0, "penalize_nl": True}
    clamps = {
        **dict.fromkeys(["top_p", "min_p", "typical_p", "--tfs", "xtc_probability", "xtc_threshold"], (0, 1)),
        **dict.fromkeys(["temperature", "dynatemp_range"], (0, math.inf)),
        **{"adaptive_target": (-math.inf, 1), "adaptive_decay": (0, 0.99)},
    }
    unmodelled = {"tools": None, "cfg_scale": 1}
    ignored = (
        *("model", "prompt", "messages", "system_prompt", "seed", "stop", "stream", "echo", "user"),
        *("max_tokens", "max_completion_tokens", "n", "logprobs", "top_logprobs", "post_sampling_probs"),
        *("cache_prompt", "id_slot", "lora", "image_data", "preserved_tokens", "generation_prompt"),
        *("backend_sampling", "tool_choice", "parallel_tool_calls", "continue_final_message"),
        *("add_generation_prompt", "response_fields", "verbose", "reasoning_format", "reasoning_effort"),
        *("reasoning_in_content", "reasoning_control", "thinking_forced_open", "parse_tool_calls"),
    )
    ignored_prefixes = (
        *("_", "n_", "t_max_", "return_", "stream_", "timings_", "speculative", "chat_", "input_", "sse_"),
    )

    def flattened(self, given: Mapping[Any, Any]) -> dict[str, Any]:
        """A response, /props and /slots hold a record of settings. Each route ignores some fields."""
        for key in ("generation_settings", "default_generation_settings", "params"):
            if isinstance(given.get(key), Mapping) and (key != "params" or "messages" not in given):
                return self.flattened({"chat_format": "", **given[key]})
        flat = super().flattened(given)
        if "chat_format" in flat or {"n_keep", "n_probs", "min_keep", "seed", "model"} <= set(flat):
            return from_record(flat)
        if isinstance(ends := flat.pop("reasoning_budget_end_tags", None), list | tuple) and ends:
            flat["reasoning_budget_end_tag"] = ends[0]
        return flat | {
            key: Ignored(why) for key, why in _not_at_this_route(flat) if flat.get(key) is not None
        }

    def implied(self, given: Mapping[str, Any]) -> Mapping[str, Any]:
        older = given.get("thinking_budget_tokens")
        return {} if isinstance(older, Ignored) else {"reasoning_budget_tokens": older}

    def stages(self, settings: Settings) -> list[Stage]:
        head = [_BUDGET.read(settings)] if settings["reasoning_budget_tokens"] >= 0 else []
        head.append(bias_stage(_bias_pairs(settings), "logit_bias"))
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
            return replace(stage, penalize_newline=settings["--penalize-nl"])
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
        if budget := first(stages, ThinkingBudget):  # for a chat, older servers read only the second name
            written |= _BUDGET.write([replace(budget, opening=budget.markers.start)])
            written["thinking_budget_tokens"] = budget.budget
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


def from_record(recorded: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that a server says it used, as a request. It writes float32s, and a ban as null."""
    flat = {OLD_NAMES.get(key, key): value for key, value in recorded.items()}
    for key, value in flat.items():
        if isinstance(value, float) and abs(value) < 1e38:
            flat[key] = float(str(np.float32(value)))
    if isinstance(biases := flat.get("logit_bias"), list | tuple):
        flat["logit_bias"] = [
            [one.get("token"), False if one.get("bias") is None else one["bias"]]
            if isinstance(one, Mapping)
            else one
            for one in biases
        ]
    return flat | {"_record": True}


def _not_at_this_route(request: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """The fields that the request's route ignores, each with the reason."""
    if request.get("messages") is not None:
        if request.get("grammar_lazy"):
            yield "grammar_lazy", "in a chat, llama-server takes its triggers from the chat template"
    elif "prompt" in request:
        yield "response_format", "llama-server reads it only in a chat. With a prompt, send json_schema"
        if not (request.get("reasoning_budget_start_tag") and request.get("reasoning_budget_end_tag")):
            because = "with a prompt, llama-server needs reasoning_budget_start_tag and _end_tag too"
            yield from ((key, because) for key in ("reasoning_budget_tokens", "thinking_budget_tokens"))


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
        if settings["--tfs"] < 1:
            listed.insert(listed.index("top_k") + 1, "tfs_z")  # its place before it was retired
    elif isinstance(listed, str):
        listed = [_LETTERS.get(letter, letter) for letter in listed]
    elif not isinstance(listed, list | tuple):
        raise ChainError(f"samplers must be a list of names; got {shorten(repr(listed))}.")
    for given in listed:
        name = _SPELLINGS.get(str(given).lower())
        if name in _LINKS_BY_NAME:
            yield name
        elif name:
            settings.leave_out(name, "the lab has no stage for it")
        elif {",", " "} & set(str(given)):
            advice = " It splits --samplers only at semicolons, and allows no spaces."
            settings.leave_out(repr(given), "llama.cpp has no such sampler", advice)
        elif given:
            settings.leave_out_unknown(
                str(given), "llama.cpp has no such sampler", _LINKS_BY_NAME, repr(given)
            )


def _bias_pairs(settings: Settings) -> Iterator[tuple[Any, Any]]:
    biases = settings["logit_bias"]
    for entry in id_pairs(biases) if isinstance(biases, Mapping) else biases:
        if isinstance(entry, Mapping) or tuple(entry)[1:] == (None,):
            advice = " Write [token, bias], or [token, false] for a ban."
            settings.leave_out(f"{entry!r} in logit_bias", "llama-server skips it", advice)
        else:
            token, bias = entry
            yield token, -math.inf if bias is False else bias
