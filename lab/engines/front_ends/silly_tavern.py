"""SillyTavern's presets. It samples nothing itself, so each is read as the request that it would send."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from lab.engines.engine import Ignored
from lab.engines.front_ends.web_ui import WebUi, breakers
from lab.errors import ChainError, shorten
from lab.sampling.declaration.parameters import Parameter

_WEB_UI_NAMES = {
    **{"temp": "temperature", "nsigma": "top_n_sigma", "typical": "typical_p", "mirostat": "mirostat_mode"},
    **{"rep_pen": "repetition_penalty", "rep_pen_range": "repetition_penalty_range"},
    **{"freq_pen": "frequency_penalty", "presence_pen": "presence_penalty"},
    **{"encoder_rep_pen": "encoder_repetition_penalty", "grammar": "grammar_string"},
    **{"dynatemp": "dynamic_temperature", "min_temp": "dynatemp_low", "max_temp": "dynatemp_high"},
}
_LLAMA_NAMES = {
    **{"repetition_penalty": "repeat_penalty", "repetition_penalty_range": "repeat_last_n"},
    **{"mirostat_mode": "mirostat", "ban_eos_token": "ignore_eos", "grammar_string": "grammar"},
}
_NOT_SAMPLING = (
    *("name", "genamt", "max_length", "extensions", "n", "streaming", "include_reasoning", "rep_pen_size"),
    *("spaces_between_special_tokens", "speculative_ngram", "json_schema_allow_empty", "send_banned_tokens"),
    *("sampler_order", "samplers_priorities", "use_default_badwordsids", "temperature_last"),
)
# Settings that only some back ends get, each with the value that disables it.
_FOR_OTHERS = {"rep_pen_decay": 0, "rep_pen_slope": 1, "skew": 0, "ignore_eos_token": False}
_FOR_LLAMA = {"dry_penalty_last_n": 0, "min_keep": 0, "json_schema": None}
_OF_A_CHAT_PRESET = (
    *("temperature", "top_k", "top_p", "top_a", "min_p"),
    *("repetition_penalty", "frequency_penalty", "presence_penalty"),
)


class SillyTavern(WebUi):
    """With text-generation-webui as its back end, which has nearly all of its samplers."""

    name = "SillyTavern"

    @property
    def known(self) -> set[str]:
        return {*super().known, *_WEB_UI_NAMES}

    def flattened(self, given: Mapping[Any, Any]) -> dict[str, Any]:
        if "chat_completion_source" in given or "prompt_order" in given:
            note = Ignored(
                "a Chat Completion preset doesn't say which samplers its provider has, or their order"
            )
            return {key: given.get(key) for key in _OF_A_CHAT_PRESET} | {"The provider's order": note}
        preset = _text_completion_preset(given)
        flat = _without(preset, _FOR_OTHERS | _FOR_LLAMA, "text-generation-webui", ("samplers",))
        if "sampler_priority" not in preset and "sampler_order" in preset:
            flat["sampler_order"] = Ignored(
                "it is KoboldCpp's, and this chain has text-generation-webui's order"
            )
        biases = dict(flat.pop("logit_bias"))
        return flat | {"logit_bias": biases, "temperature_last": preset.get("temperature_last")}


def is_preset(given: Mapping[Any, Any]) -> bool:
    """Its requests have rep_pen too, but with temperature in place of temp."""
    inner = given.get("preset")
    return {"temp", "rep_pen"} <= set(inner if isinstance(inner, Mapping) else given)


def for_llama(given: Mapping[Any, Any]) -> dict[str, Any]:
    """The request that it sends to llama-server."""
    lacking = ("top_a", "tfs", "smoothing_factor", "epsilon_cutoff", "eta_cutoff", "no_repeat_ngram_size")
    unsent = {key: WebUi.defaults[key] for key in lacking} | {**WebUi.unmodelled, **_FOR_OTHERS}
    unused = (*WebUi.ignored, "sampler_priority", "smoothing_curve", "do_sample")
    flat = _without(_text_completion_preset(given), unsent, "llama.cpp", unused)
    low, high = (Parameter(key, "float").check(flat.pop(key, 0)) for key in ("dynatemp_low", "dynatemp_high"))
    if flat.pop("dynamic_temperature", False):
        flat |= {"temperature": (high + low) / 2, "dynatemp_range": (high - low) / 2}
    if flat.get("json_schema") == {} and not given.get("json_schema_allow_empty"):
        del flat["json_schema"]
    if isinstance(listed := flat.get("samplers"), list):  # it lists these for older servers
        flat["samplers"] = [name for name in listed if name not in ("tfs_z", "typical_p")]
    flat["dry_sequence_breakers"] = breakers(flat.get("dry_sequence_breakers")) or None
    return {_LLAMA_NAMES.get(key, key): value for key, value in flat.items()}


def _text_completion_preset(given: Mapping[Any, Any]) -> dict[str, Any]:
    """Under text-generation-webui's names. A master export holds it beside the prompt's templates."""
    inner = given.get("preset")
    fields = (inner if isinstance(inner, Mapping) else given).items()
    preset = {_WEB_UI_NAMES.get(key, str(key)): value for key, value in fields}
    if not preset.get("dynamic_temperature"):
        preset |= {"dynatemp_low": 1, "dynatemp_high": 1}
    entries, biases = list(_biased_entries(preset)), []
    for text, bias in entries:
        if (tokens := _token_ids(text)) is None:
            preset[f"The ban or bias on {shorten(text)!r}"] = Ignored(
                "the lab reads only ids here, such as [13]"
            )
        biases += [(token, bias) for token in tokens or ()]
    return preset | {"logit_bias": biases}


def _biased_entries(preset: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    banned = "\n".join(str(preset.pop(key, None) or "") for key in ("banned_tokens", "global_banned_tokens"))
    if preset.get("send_banned_tokens", True):
        yield from ((line.strip(), float("-inf")) for line in banned.splitlines() if line.strip())
    listed = preset.get("logit_bias") or []
    if not isinstance(listed, list | tuple) or not all(isinstance(entry, Mapping) for entry in listed):
        raise ChainError(
            f"logit_bias must list objects with a text and a value; got {shorten(repr(listed))}."
        )
    yield from ((str(entry["text"]).strip(), entry.get("value")) for entry in listed if entry.get("text"))


def _token_ids(text: str) -> list[int] | None:
    try:
        tokens = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return tokens if isinstance(tokens, list) and all(type(token) is int for token in tokens) else None


def _without(
    preset: Mapping[str, Any], unsent: Mapping[str, Any], back_end: str, unused: tuple[str, ...]
) -> dict[str, Any]:
    """Without what doesn't set a sampler. A sampler that this back end lacks is named, if it is on."""
    flat = {key: value for key, value in preset.items() if key not in (*_NOT_SAMPLING, *unused, *unsent)}
    for key, off in unsent.items():
        if preset.get(key) not in (off, None, 0, {}):
            flat[key] = Ignored(f"it has no effect with {back_end} as SillyTavern's back end")
    return flat
