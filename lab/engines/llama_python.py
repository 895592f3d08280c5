"""The arguments of llama-cpp-python's `create_completion`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from lab.engines.constraints import grammar_stages
from lab.engines.engine import Engine, Link, Settings, bias_stage, biases_by_id, first, id_pairs
from lab.engines.llama_server import PENALTY_KEYS, mirostat_link, mirostat_settings
from lab.grammar.stage import Grammar
from lab.samplers.bias import LogitBias
from lab.samplers.callbacks import Processor
from lab.samplers.mirostat import Mirostat1, Mirostat2
from lab.samplers.penalties import Penalties
from lab.samplers.temperature import Greedy, Temperature
from lab.samplers.thresholds import MinP
from lab.samplers.truncation import TopK, TopP
from lab.samplers.typical import Typical
from lab.sampling.stage import Stage

_PENALTIES = Link(Penalties, PENALTY_KEYS, {"include_prompt": False})
_TRUNCATIONS = (
    Link(TopK, {"k": "top_k"}, off=0),
    Link(Typical, {"p": "typical_p"}),
    Link(TopP, {"p": "top_p"}, off=1.0),
    Link(MinP, {"p": "min_p"}, off=0.0),
)
_TEMPERATURE = Link(Temperature, {"t": "temperature"}, off=1.0)


class LlamaPython(Engine):
    name = "llama-cpp-python"
    links = (_PENALTIES, *_TRUNCATIONS, _TEMPERATURE)
    extras = (Processor, LogitBias, Grammar, Mirostat1, Mirostat2)
    defaults = {
        **{"logits_processor": None, "logit_bias": None, "grammar": None, "response_format": None},
        **{"repeat_penalty": 1.0, "frequency_penalty": 0.0, "presence_penalty": 0.0},
        **{"top_k": 40, "typical_p": 1.0, "top_p": 0.95, "min_p": 0.05, "temperature": 0.8},
        **{"mirostat_mode": 0, "mirostat_tau": 5.0, "mirostat_eta": 0.1, "tfs_z": 1.0},
    }
    wrappers = ("extra_body",)
    clamps = dict.fromkeys(["top_p", "min_p", "typical_p"], (0, 1))
    unmodelled = {"tools": None, "functions": None}
    ignored = (
        *("prompt", "messages", "suffix", "max_tokens", "logprobs", "top_logprobs", "echo", "stop", "stream"),
        *("seed", "model", "stopping_criteria", "tool_choice", "function_call"),
    )

    def parse(self, text: str) -> Mapping[str, Any]:
        given = super().parse(text)
        if re.search(r"\bcreate_chat_completion\w*\(", text):
            return {"messages": (), **given}  # marks it as a chat, which has another default temperature
        return given

    def implied(self, given: Mapping[str, Any]) -> Mapping[str, Any]:
        return {"temperature": 0.2} if "messages" in given else {}  # create_chat_completion's default

    def stages(self, settings: Settings) -> list[Stage]:
        if settings["tfs_z"] != 1:
            settings.leave_out("tfs_z", f"{self.name} accepts it but ignores it")
        head = [*self._processors(settings), _PENALTIES.read(settings), *grammar_stages(settings)]
        mirostat, temperature = mirostat_link(settings, "mirostat_mode"), settings["temperature"]
        if temperature <= 0:
            self.note_skipped(
                [*_TRUNCATIONS, *filter(None, [mirostat])], settings, "at a temperature of 0 or less"
            )
            return [*head, Greedy()] if temperature == 0 else head
        if mirostat:
            self.note_skipped([*_TRUNCATIONS, _TEMPERATURE], settings, "under Mirostat")
            return [*head, mirostat.read(settings)]
        return [*head, *(link.read(settings) for link in (*_TRUNCATIONS, _TEMPERATURE))]

    def _processors(self, settings: Settings) -> list[Stage]:
        processors, biases = settings["logits_processor"], settings["logit_bias"]
        if processors is not None and biases is not None:
            settings.leave_out("logit_bias, with logits_processor,", f"given both, {self.name} runs neither")
            return []
        if processors:
            alone = isinstance(processors, list) and len(processors) == 1
            return [Processor(processors[0] if alone else processors)]
        return [bias_stage(id_pairs(biases or {}), "logit_bias")]

    def settings(self, stages: Sequence[Stage]) -> dict[str, Any]:
        mirostat = mirostat_settings(stages, "mirostat_mode")
        written = self.write_links([_PENALTIES] if mirostat else self.links, stages) | mirostat
        if processor := first(stages, Processor):
            written["logits_processor"] = list(processor.functions)
        elif biases := biases_by_id(stages):
            written["logit_bias"] = biases
        if grammar := first(stages, Grammar):
            from lab.model.llamacpp.native import llama_grammar

            written["grammar"] = llama_grammar(grammar.source)
        return written
