"""vLLM's sampling parameters, or a request to its server."""

from collections.abc import Mapping, Sequence
from typing import Any

from lab.engines.constraints import grammar_stages
from lab.engines.engine import Engine, Link, Settings, bias_stage, biases_by_id, first, id_pairs
from lab.engines.pasted import Code
from lab.errors import ChainError, shorten
from lab.grammar.stage import Grammar
from lab.samplers.bias import LogitBias
from lab.samplers.callbacks import AllowedTokens
from lab.samplers.penalties import Penalties
from lab.samplers.temperature import Greedy, Temperature
from lab.samplers.thinking.budget import ThinkingBudget
from lab.samplers.thresholds import MinP
from lab.samplers.truncation import TopK, TopP
from lab.sampling.stage import Stage

_PENALTIES = (
    Link(Penalties, {"repeat": "repetition_penalty"}, {"last_n": -1}, off=1.0),
    Link(
        Penalties,
        {"frequency": "frequency_penalty", "presence": "presence_penalty"},
        {"last_n": -1, "include_prompt": False},
    ),
)
_BUDGET = Link(ThinkingBudget, {"budget": "thinking_token_budget"})
_TEMPERATURE = Link(Temperature, {"t": "temperature"}, off=1.0)
_TRUNCATIONS = (
    Link(MinP, {"p": "min_p"}, off=0.0),
    Link(TopK, {"k": "top_k"}, off=0),
    Link(TopP, {"p": "top_p"}, off=1.0),
)
_LARGEST_BIAS, _LOWEST_TEMPERATURE = 100.0, 0.01
_STRUCTURES = {"grammar": "grammar", "json": "json_schema"}


class Vllm(Engine):
    name = "vLLM"
    links = (*_PENALTIES, _TEMPERATURE, *_TRUNCATIONS)
    extras = (Grammar, LogitBias, ThinkingBudget)
    finds_markers = True
    wrappers = ("extra_body", "sampling_params")
    defaults = {
        **{"grammar": None, "json_schema": None, "response_format": None},
        **{"regex": None, "choice": None, "json_object": False},
        **{"allowed_token_ids": None, "logit_bias": None, "ignore_eos": False, "thinking_token_budget": -1},
        **{"repetition_penalty": 1.0, "frequency_penalty": 0.0, "presence_penalty": 0.0},
        **{"temperature": 1.0, "min_p": 0.0, "top_k": 0, "top_p": 1.0},
    }
    limits = {
        "temperature": (0, 2),
        "top_p": (1e-9, 1),
        "frequency_penalty": (-2, 2),
        "presence_penalty": (-2, 2),
    }
    unmodelled = {
        **{"min_tokens": 0, "use_beam_search": False, "best_of": 1},
        **dict.fromkeys(["bad_words", "logits_processors", "watermarking", "tools"]),
        **dict.fromkeys(["structural_tag", "trace_decode_token_ids", "extra_args"]),
    }
    ignored = (
        *("model", "prompt", "messages", "n", "seed", "stop", "stop_token_ids", "echo", "user", "suffix"),
        *("logprobs", "top_logprobs", "flat_logprobs", "logprob_token_ids", "detokenize", "length_penalty"),
        *("spaces_between_special_tokens", "include_stop_str_in_output", "repetition_detection"),
        *("tool_choice", "whitespace_pattern", "backend", "priority", "request_id", "parallel_tool_calls"),
        *("continue_final_message", "reasoning_effort", "include_reasoning", "documents"),
    )
    ignored_prefixes = (
        *("_", "max_", "skip_", "stream", "prompt_", "output_", "routed_", "disable_", "chat_", "add_"),
        *("truncate_", "return_", "guided_", "structured_outputs"),
    )

    @property
    def known(self) -> set[str]:
        constraints = ("json", "regex", "choice", "grammar", "decoding")
        return {*super().known, "structured_outputs", *(f"guided_{kind}" for kind in constraints)}

    def implied(self, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """The constraint, from any of vLLM's spellings: guided_*, guided_decoding or structured_outputs."""
        found = {
            key.removeprefix("guided_"): value for key, value in given.items() if key.startswith("guided_")
        }
        for inner in (given.get("structured_outputs"), found.pop("decoding", None)):
            if isinstance(inner, Code):
                return {"grammar": inner}
            if not (inner is None or isinstance(inner, Mapping) or hasattr(inner, "__dict__")):
                raise ChainError(
                    f"structured_outputs must hold settings by name; got {shorten(repr(inner))}."
                )
            found |= inner if isinstance(inner, Mapping) else getattr(inner, "__dict__", {})
        return {_STRUCTURES.get(key, str(key)): value for key, value in found.items()}

    def stages(self, settings: Settings) -> list[Stage]:
        if settings["ignore_eos"]:
            settings.leave_out(
                "ignore_eos", "vLLM draws the end token and goes on, where IgnoreEos would ban it"
            )
        head = grammar_stages(settings)
        if (allowed := settings["allowed_token_ids"]) is not None:
            head.append(AllowedTokens(allowed))
        asked = bias_stage(id_pairs(settings["logit_bias"] or {}), "logit_bias")
        head.append(LogitBias({token: _clamped(bias) for token, bias in asked.biases.items()}))
        if head[-1] != asked:
            settings.notes.append("vLLM takes a logit_bias beyond ±100 as ±100.")
        head += [link.read(settings) for link in _PENALTIES]
        if settings["thinking_token_budget"] >= 0:
            head.append(_BUDGET.read(settings))
        if settings["temperature"] == 0:
            return [*head, Greedy()]
        if 0 < settings["temperature"] < _LOWEST_TEMPERATURE:
            settings.given["temperature"] = _LOWEST_TEMPERATURE
            settings.notes.append(
                f"vLLM takes a temperature below {_LOWEST_TEMPERATURE} as {_LOWEST_TEMPERATURE}."
            )
        return [*head, *(link.read(settings) for link in (_TEMPERATURE, *_TRUNCATIONS))]

    def settings(self, stages: Sequence[Stage]) -> dict[str, Any]:
        written = self.write_links([*self.links, _BUDGET], stages)
        if biases := biases_by_id(stages):
            written["logit_bias"] = {token: _clamped(bias) for token, bias in biases.items()}
        if (allowed := first(stages, AllowedTokens)) and not callable(allowed.fn):
            written["allowed_token_ids"] = list(allowed.fn)
        if grammar := first(stages, Grammar):
            written["structured_outputs"] = {"grammar": grammar.source}
        return written


def _clamped(bias: float) -> float:
    return min(max(bias, -_LARGEST_BIAS), _LARGEST_BIAS)
