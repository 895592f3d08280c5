"""transformers: a `generation_config.json`, or the arguments of `generate`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from lab.engines.engine import Engine, Link, Settings, bias_stage, biases_by_id, first
from lab.samplers.bias import LogitBias
from lab.samplers.callbacks import AllowedTokens
from lab.samplers.penalties import Penalties
from lab.samplers.repeats import NoRepeatNgram
from lab.samplers.temperature import Greedy, Temperature
from lab.samplers.thresholds import Epsilon, Eta, MinP
from lab.samplers.truncation import TopK, TopP
from lab.samplers.typical import TopH, Typical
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


class Transformers(Engine):
    name = "transformers"
    file = "generation_config.json"
    links = (*_ALWAYS, *_WHEN_SAMPLING)
    extras = (LogitBias,)
    defaults = {
        **{"sequence_bias": (), "bad_words_ids": (), "suppress_tokens": (), "prefix_allowed_tokens_fn": None},
        **{"repetition_penalty": 1.0, "no_repeat_ngram_size": 0, "do_sample": False, "temperature": 1.0},
        **{"top_h": None, "top_k": 50, "top_p": 1.0, "min_p": 0.0, "typical_p": 1.0},
        **{"epsilon_cutoff": 0.0, "eta_cutoff": 0.0},
    }
    clamps = dict.fromkeys(["top_p", "typical_p"], (-math.inf, 1))
    limits = {"typical_p": (1e-9, 1), "epsilon_cutoff": (0, 1 - 1e-9), "eta_cutoff": (0, 1 - 1e-9)}
    unmodelled = {
        **{"num_beams": 1, "penalty_alpha": 0, "guidance_scale": 1, "min_length": 0, "min_new_tokens": 0},
        **{"encoder_repetition_penalty": 1, "encoder_no_repeat_ngram_size": 0, "token_healing": False},
        **dict.fromkeys(
            ["forced_bos_token_id", "forced_eos_token_id", "begin_suppress_tokens", "dola_layers"]
        ),
        **dict.fromkeys(["exponential_decay_length_penalty", "watermarking_config", "logits_processor"]),
        **dict.fromkeys(["constraints", "force_words_ids", "forced_decoder_ids"]),
    }
    ignored = (
        *("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id", "transformers_version"),
        *("early_stopping", "length_penalty", "diversity_penalty", "num_beam_groups", "num_return_sequences"),
        *("stop_strings", "stopping_criteria", "renormalize_logits", "remove_invalid_values", "low_memory"),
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
            bias_stage(_bias_pairs(settings), "sequence_bias, bad_words_ids or suppress_tokens")
        ]
        head += [link.read(settings) for link in _ALWAYS]
        if (allowed := settings["prefix_allowed_tokens_fn"]) is not None:
            head.append(AllowedTokens(allowed))
        links = [link for link in _WHEN_SAMPLING if link is not _TOP_H or "top_h" in settings.given]
        if not settings["do_sample"]:
            self.note_skipped(links, settings, "unless do_sample is true")
            return [*head, Greedy()]
        return [*head, *(link.read(settings) for link in links)]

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
        return written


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
