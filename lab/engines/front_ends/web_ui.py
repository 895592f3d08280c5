"""text-generation-webui's presets, as its Transformers and ExLlama HF loaders run them."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from lab.engines.constraints import grammar_stages
from lab.engines.engine import Engine, Link, Settings, bias_stage, id_pairs
from lab.errors import ChainError, shorten
from lab.samplers.adaptive_p import AdaptiveP
from lab.samplers.bias import IgnoreEos
from lab.samplers.mirostat import Mirostat2
from lab.samplers.penalties import Penalties
from lab.samplers.repeats import Dry, NoRepeatNgram
from lab.samplers.temperature import DynamicTemperature, Greedy, Smoothing, Temperature
from lab.samplers.thresholds import Epsilon, Eta, MinP, TopA, TopNSigma
from lab.samplers.truncation import TailFree, TopK, TopP
from lab.samplers.typical import Typical
from lab.samplers.xtc import Xtc
from lab.sampling.stage import Stage

_WINDOW = {"last_n": "repetition_penalty_range"}
_DRY_KEYS = {
    **{"multiplier": "dry_multiplier", "base": "dry_base", "allowed_length": "dry_allowed_length"},
    **{"breakers": "dry_sequence_breakers", **_WINDOW},
}
_DYNAMIC_KEYS = {"t": "dynatemp_low", "range": "dynatemp_high", "exponent": "dynatemp_exponent"}
_SAMPLERS = {  # by their names in sampler_priority, in its default order
    "repetition_penalty": Link(Penalties, {"repeat": "repetition_penalty", **_WINDOW}),
    "presence_penalty": Link(Penalties, {"presence": "presence_penalty", **_WINDOW}),
    "frequency_penalty": Link(Penalties, {"frequency": "frequency_penalty", **_WINDOW}),
    "dry": Link(Dry, _DRY_KEYS),
    "top_n_sigma": Link(TopNSigma, {"n": "top_n_sigma"}),
    "temperature": Link(Temperature, {"t": "temperature"}),
    "dynamic_temperature": Link(DynamicTemperature, _DYNAMIC_KEYS),
    "quadratic_sampling": Link(Smoothing, {"factor": "smoothing_factor", "curve": "smoothing_curve"}),
    "top_k": Link(TopK, {"k": "top_k"}),
    "top_p": Link(TopP, {"p": "top_p"}),
    "typical_p": Link(Typical, {"p": "typical_p"}),
    "epsilon_cutoff": Link(Epsilon, {"eps": "epsilon_cutoff"}),
    "eta_cutoff": Link(Eta, {"eps": "eta_cutoff"}),
    "tfs": Link(TailFree, {"z": "tfs"}),
    "top_a": Link(TopA, {"a": "top_a"}),
    "min_p": Link(MinP, {"p": "min_p"}),
    "adaptive_p": Link(AdaptiveP, {"target": "adaptive_target", "decay": "adaptive_decay"}),
    "mirostat": Link(Mirostat2, {"tau": "mirostat_tau", "eta": "mirostat_eta"}),
    "xtc": Link(Xtc, {"probability": "xtc_probability", "threshold": "xtc_threshold"}),
    "no_repeat_ngram": Link(NoRepeatNgram, {"n": "no_repeat_ngram_size"}),
}
_TEMPERATURES = ("temperature", "dynamic_temperature", "quadratic_sampling")
_ONLY_WHEN_SAMPLING = ("temperature", "top_k", "top_p", "typical_p", "epsilon_cutoff", "eta_cutoff", "min_p")
_CUTOFF_UNIT = 1e4  # its sliders for epsilon and eta count in ten-thousandths


class WebUi(Engine):
    name = "text-generation-webui"
    links = tuple(_SAMPLERS.values())
    defaults = {
        **{"sampler_priority": None, "temperature_last": False, "do_sample": True},
        **{"grammar_string": "", "custom_token_bans": "", "logit_bias": None, "ban_eos_token": False},
        **{"repetition_penalty": 1.0, "presence_penalty": 0.0, "frequency_penalty": 0.0},
        **{"repetition_penalty_range": 1024, "no_repeat_ngram_size": 0},
        **{"dry_multiplier": 0.0, "dry_base": 1.75, "dry_allowed_length": 2},
        **{"dry_sequence_breakers": ("\n", ":", '"', "*")},
        **{"temperature": 1.0, "smoothing_factor": 0.0, "smoothing_curve": 1.0},
        **{"dynamic_temperature": False, "dynatemp_low": 1.0, "dynatemp_high": 1.0, "dynatemp_exponent": 1.0},
        **{"top_n_sigma": 0.0, "top_k": 0, "top_p": 1.0, "typical_p": 1.0, "tfs": 1.0, "top_a": 0.0},
        **{
            "min_p": 0.0,
            "epsilon_cutoff": 0.0,
            "eta_cutoff": 0.0,
            "xtc_probability": 0.0,
            "xtc_threshold": 0.1,
        },
        **{"adaptive_target": 0.0, "adaptive_decay": 0.9},
        **{"mirostat_mode": 0, "mirostat_tau": 5.0, "mirostat_eta": 0.1},
    }
    unmodelled = {
        **{"encoder_repetition_penalty": 1, "penalty_alpha": 0, "guidance_scale": 1, "num_beams": 1},
        **{"min_length": 0},
    }
    ignored = (
        *("prompt", "messages", "model", "seed", "stop", "stream", "length_penalty", "early_stopping"),
        *("negative_prompt", "add_bos_token", "skip_special_tokens", "truncation_length"),
    )
    ignored_prefixes = ("_", "max_")

    def parse(self, text: str) -> Mapping[str, Any]:
        if text.lstrip().startswith("{") or not re.search(r"(?m)^[ \t]*+\w++[ \t]*+:", text):
            return super().parse(text)
        from lab.engines.pasted.yaml_preset import from_yaml

        return from_yaml(text)

    def stages(self, settings: Settings) -> list[Stage]:
        _to_the_labs_units(settings)
        head = [
            *grammar_stages(settings),
            bias_stage(_bias_pairs(settings), "logit_bias or custom_token_bans"),
        ]
        if settings["ban_eos_token"]:
            head.append(IgnoreEos())
        names = [name for name in self._order(settings) if self._is_on(name, settings)]
        if not settings["do_sample"]:
            self.note_skipped(
                [_SAMPLERS[name] for name in _ONLY_WHEN_SAMPLING], settings, "unless do_sample is true"
            )
            names = [name for name in names if name not in _ONLY_WHEN_SAMPLING]
        samplers = _with_penalties_joined([_SAMPLERS[name].read(settings) for name in names])
        return [*head, *samplers, *([] if settings["do_sample"] else [Greedy()])]

    def _order(self, settings: Settings) -> list[str]:
        """A sampler that sampler_priority doesn't list still runs, before those that it does."""
        listed = settings["sampler_priority"] or list(_SAMPLERS)
        if isinstance(listed, str):
            listed = listed.replace(",", "\n").split()
        if not isinstance(listed, list | tuple):
            raise ChainError(f"sampler_priority must be a list of names; got {shorten(repr(listed))}.")
        names = list(dict.fromkeys(map(str, listed)))
        for name in names:
            if name not in _SAMPLERS and name not in self.unmodelled:
                settings.leave_out_unknown(name, "sampler_priority can have no such name", _SAMPLERS)
        if settings["temperature_last"]:
            names = [*(name for name in names if name not in _TEMPERATURES), *_TEMPERATURES]
        return sorted(_SAMPLERS, key=lambda name: names.index(name) if name in names else -1)

    def _is_on(self, name: str, settings: Settings) -> bool:
        if name == "mirostat" and settings["mirostat_mode"] not in (0, 2):
            settings.leave_out(
                "mirostat_mode", "text-generation-webui has only Mirostat 2, except with llama.cpp"
            )
        switches = {
            "dynamic_temperature": settings["dynamic_temperature"],
            "adaptive_p": settings["adaptive_target"] > 0,
            "mirostat": settings["mirostat_mode"] == 2,
        }
        return bool(switches.get(name, True))


def _to_the_labs_units(settings: Settings) -> None:
    low, high = settings["dynatemp_low"], settings["dynatemp_high"]
    settings.given |= {
        "dynatemp_low": round((high + low) / 2, 12),
        "dynatemp_high": round((high - low) / 2, 12),
        "repetition_penalty_range": settings["repetition_penalty_range"] or -1,
        "dry_sequence_breakers": breakers(settings["dry_sequence_breakers"]),
        **{key: round(settings[key] / _CUTOFF_UNIT, 12) for key in ("epsilon_cutoff", "eta_cutoff")},
    }


def breakers(given: Any) -> Any:
    """They are saved as one text: a JSON list, with or without its brackets."""
    if not isinstance(given, str):
        return given
    try:
        return json.loads(given if given.lstrip().startswith("[") else f"[{given}]")
    except (ValueError, RecursionError):
        raise ChainError(
            f'dry_sequence_breakers must be quoted texts, such as "\\n", ":"; got {shorten(given)!r}.'
        ) from None


def _bias_pairs(settings: Settings) -> Iterator[tuple[Any, Any]]:
    yield from id_pairs(settings["logit_bias"] or {})
    for token in re.findall(r"[^\s,]+", str(settings["custom_token_bans"])):
        yield int(token), -math.inf


def _with_penalties_joined(stages: list[Stage]) -> list[Stage]:
    """One `Penalties` scales and then subtracts, so it can stand for those that come in that order."""
    joined: list[Stage] = []
    for stage in stages:
        if (
            isinstance(stage, Penalties)
            and stage.repeat == 1
            and joined
            and isinstance(last := joined[-1], Penalties)
        ):
            joined[-1] = replace(
                last, frequency=last.frequency + stage.frequency, presence=last.presence + stage.presence
            )
        else:
            joined.append(stage)
    return joined
