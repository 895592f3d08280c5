"""transformers: a `generation_config.json`, or the arguments of `generate`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from lab.engines.engine import Engine, Link, Settings, bias_stage, biases_by_id, first
from lab.errors import ParameterError
from lab.generation.decoders.beam import Beam
from lab.model.second_opinions.guidance import Guidance
from lab.samplers.bias import LogitBias
from lab.samplers.callbacks import AllowedTokens
from lab.samplers.penalties import Penalties
from lab.samplers.repeats import NoRepeatNgram
from lab.samplers.temperature import Greedy, Temperature
from lab.samplers.thresholds import Epsilon, Eta, MinP
from lab.samplers.truncation import TopK, TopP
from lab.samplers.typical import TopH, Typical
from lab.sampling.chain import Chain
from lab.sampling.stage import Stage

_ALWAYS = (
    Link(Penalties, {"repeat": "repetition_penalty"}, {"last_n": -1}, off=1.0),
    Link(NoRepeatNgram, {"n": "no_repeat_ngram_size"}),
)
_TOP_H = Link(TopH, {"h": "top_h"})
_WHEN_SAMPLING = (
    Link(Temperature, {"t": "temperature"}, off=1.0),
    _TOP_H,
    Link(TopK, {"k": "top_k"}, off=0),
    Link(TopP, {"p": "top_p"}, off=1.0),
    Link(MinP, {"p": "min_p"}),
    Link(Typical, {"p": "typical_p"}),
    Link(Epsilon, {"eps": "epsilon_cutoff"}),
    Link(Eta, {"eps": "eta_cutoff"}),
)
_UNLIKE_BEAM = {"early_stopping": None, "num_beam_groups": 1}


class Transformers(Engine):
    name = "transformers"
    file = "generation_config.json"
    links = (*_ALWAYS, *_WHEN_SAMPLING)
    extras = (LogitBias, Guidance)
    wrappers = ("generation_config",)
    defaults = {
        **{"sequence_bias": (), "bad_words_ids": (), "suppress_tokens": (), "prefix_allowed_tokens_fn": None},
        **{"repetition_penalty": 1.0, "no_repeat_ngram_size": 0, "do_sample": False, "temperature": 1.0},
        **{"top_h": None, "top_k": 50, "top_p": 1.0, "min_p": 0.0, "typical_p": 1.0},
        **{"epsilon_cutoff": 0.0, "eta_cutoff": 0.0, "guidance_scale": 1.0, "negative_prompt_ids": None},
        **{"num_beams": 1, "length_penalty": 1.0, "renormalize_logits": False, **_UNLIKE_BEAM},
    }
    clamps = dict.fromkeys(["top_p", "typical_p"], (-math.inf, 1))
    limits = {"typical_p": (1e-9, 1), "epsilon_cutoff": (0, 1 - 1e-9), "eta_cutoff": (0, 1 - 1e-9)}
    unmodelled = {
        **{"penalty_alpha": 0, "min_length": 0, "min_new_tokens": 0},
        **{"encoder_repetition_penalty": 1, "encoder_no_repeat_ngram_size": 0, "token_healing": False},
        **dict.fromkeys(
            ["forced_bos_token_id", "forced_eos_token_id", "begin_suppress_tokens", "dola_layers"]
        ),
        **dict.fromkeys(["exponential_decay_length_penalty", "watermarking_config", "logits_processor"]),
        **dict.fromkeys(["constraints", "force_words_ids", "forced_decoder_ids"]),
        "negative_prompt_attention_mask": None,
    }
    ignored = (
        *("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id", "transformers_version"),
        *("diversity_penalty", "num_return_sequences"),
        *("stop_strings", "stopping_criteria", "remove_invalid_values", "low_memory"),
        *("inputs", "input_ids", "attention_mask", "streamer", "tokenizer", "chat_format"),
        *("is_assistant", "target_lookbehind", "disable_compile", "speculation_type"),
    )
    ignored_prefixes = (
        *("_", "max_", "use_", "cache_", "output_", "return_", "assistant_", "num_assistant_", "compile_"),
        *("prompt_lookup_", "prefill_", "continuous_"),
    )

    def parse(self, text: str) -> Mapping[str, Any]:
        given = super().parse(text)
        # In a file None stands for the default. Passed to generate, it turns top-k off.
        if "generate(" in text and given.get("top_k", 0) is None:
            return {**given, "top_k": 0}
        return given

    def stages(self, settings: Settings) -> list[Stage]:
        head: list[Stage] = [
            _guidance(settings),
            bias_stage(_bias_pairs(settings), "sequence_bias, bad_words_ids or suppress_tokens"),
        ]
        head += [link.read(settings) for link in _ALWAYS]
        if (allowed := settings["prefix_allowed_tokens_fn"]) is not None:
            head.append(AllowedTokens(allowed))
        links = [link for link in _WHEN_SAMPLING if link is not _TOP_H or "top_h" in settings.given]
        if not settings["do_sample"]:
            self.note_skipped(links, settings, "unless do_sample is true")
            return head if settings["num_beams"] > 1 else [*head, Greedy()]
        return [*head, *(link.read(settings) for link in links)]

    def beam(self, settings: Settings, chain: Chain) -> Beam | None:
        if settings["num_beams"] <= 1:
            return None
        settings.notes += _how_beams_differ(settings, chain)
        try:
            return Beam(width=settings["num_beams"], length_penalty=settings["length_penalty"], chain=chain)
        except ParameterError as error:
            raise ParameterError(f"num_beams, length_penalty: {error}") from None

    def beam_settings(self, beam: Beam, stages: Sequence[Stage]) -> dict[str, Any]:
        written = self.settings([*stages, Temperature(0)])  # it samples unless it is told to be greedy
        written |= {"num_beams": beam.width, "length_penalty": beam.length_penalty}
        return written | {"renormalize_logits": True} if stages else written

    def can_run(self, stage: Stage) -> bool:
        return super().can_run(stage) and not (isinstance(stage, Penalties) and stage.repeat == 1)

    def settings(self, stages: Sequence[Stage]) -> dict[str, Any]:
        sampling = Temperature(0) not in stages
        written = {"do_sample": sampling} | self.write_links(self.links if sampling else _ALWAYS, stages)
        biases = biases_by_id(stages)
        if finite := [[[token], bias] for token, bias in biases.items() if bias > -math.inf]:
            written["sequence_bias"] = finite
        if banned := [token for token, bias in biases.items() if bias == -math.inf]:
            written["suppress_tokens"] = banned
        if (allowed := first(stages, AllowedTokens)) and callable(allowed.fn):
            written["prefix_allowed_tokens_fn"] = allowed.fn
        if guidance := first(stages, Guidance):
            written["guidance_scale"] = guidance.scale
            if isinstance(guidance.negative, tuple):
                written["negative_prompt_ids"] = [list(guidance.negative)]
        return written


def _guidance(settings: Settings) -> Guidance:
    given = settings["negative_prompt_ids"]
    rows = () if given is None else given.tolist() if hasattr(given, "tolist") else given
    if isinstance(rows, list | tuple) and rows and isinstance(rows[0], list | tuple):
        if len(rows) > 1:
            settings.leave_out(
                "All but the first row of negative_prompt_ids", "Guidance has one for all texts"
            )
        rows = rows[0]
    try:
        guidance = Guidance(settings["guidance_scale"], negative=rows)
    except ParameterError as error:
        raise ParameterError(f"guidance_scale, negative_prompt_ids: {error}") from None
    if guidance.negative and guidance.is_neutral:
        settings.leave_out("negative_prompt_ids", "transformers ignores it without a guidance_scale")
    return guidance


def _how_beams_differ(settings: Settings, chain: Chain) -> Iterator[str]:
    if settings["do_sample"]:
        yield "do_sample is left out: transformers would draw its beams, where Beam keeps the likeliest."
    for key, usual in _UNLIKE_BEAM.items():
        if settings[key] not in (usual, False):
            yield f"{key}={settings[key]!r} is left out: Beam has only transformers' default for it."
    if chain and not settings["renormalize_logits"]:
        yield (
            "In beam search transformers doesn't renormalise after its processors, where Beam scores under "
            "the chain's renormalised distribution. Give it renormalize_logits=True for the same scores."
        )
    if first(chain.stages, Guidance):
        yield "transformers' guidance doesn't follow its beams as they are reordered, and Beam's does."
    elif first(chain.stages, Penalties):
        yield (
            "In beam search transformers applies repetition_penalty to log-probabilities, where Penalties "
            "acts on logits, which gives different scores."
        )


def _bias_pairs(settings: Settings) -> Iterator[tuple[int, float]]:
    """The (token, bias) pairs of sequence_bias, bad_words_ids and suppress_tokens."""
    given = settings["sequence_bias"]
    sequences: list[Any] = [
        *(("sequence_bias", *pair) for pair in (given.items() if isinstance(given, Mapping) else given)),
        *(("bad_words_ids", tokens, -math.inf) for tokens in settings["bad_words_ids"]),
        *(("suppress_tokens", [token], -math.inf) for token in settings["suppress_tokens"]),
    ]
    for key, tokens, bias in sequences:
        if len(tokens) == 1:
            yield tokens[0], bias
        else:
            settings.leave_out(f"{list(tokens)} in {key}", "LogitBias acts on single tokens")
