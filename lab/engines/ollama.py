"""Ollama: a Modelfile, or a request. It runs a GGUF model with llama.cpp's chain, in its default order."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from lab.engines.constraints import grammar_stages
from lab.engines.engine import Engine, Link, Settings
from lab.engines.llama_server import PENALTY_KEYS
from lab.errors import ChainError, shorten
from lab.samplers.penalties import Penalties
from lab.samplers.temperature import Temperature
from lab.samplers.thresholds import MinP
from lab.samplers.truncation import TopK, TopP
from lab.samplers.typical import Typical
from lab.sampling.stage import Stage

_TYPICAL = Link(Typical, {"p": "typical_p"})  # a request may still set it; a Modelfile may not
_INSTRUCTION = re.compile(
    r'''^[ \t]*(?:\#.*|(?:/set[ \t]+)?(?P<word>[^\s=:]+)[ \t=:]*
        (?P<rest>(?:\w+[ \t]+)?(?:"""(?s:.*?)"""|"[^"]*")?.*))''',
    re.MULTILINE | re.VERBOSE,
)
_PARAMETER = re.compile(r'([\w-]+)[\s=:]*"?([^\s"#]*)"?\s*(#.*)?')
_OTHER_INSTRUCTIONS = (
    *("from", "template", "system", "adapter", "license", "message", "requires", "renderer", "parser"),
    *("draft", "capability"),
)
_RETIRED = {"mirostat": 0, "tfs_z": 1.0, "penalize_newline": True}


class Ollama(Engine):
    name = "Ollama"
    file = "Modelfile"
    resamples = True
    links = (
        Link(Penalties, PENALTY_KEYS | {"last_n": "repeat_last_n"}, off=1.0),
        Link(TopK, {"k": "top_k"}, off=0),
        _TYPICAL,
        Link(TopP, {"p": "top_p"}, off=1.0),
        Link(MinP, {"p": "min_p"}, off=0.0),
        Link(Temperature, {"t": "temperature"}, off=1.0),
    )
    defaults = {
        **{"repeat_penalty": 1.0, "frequency_penalty": 0.0, "presence_penalty": 0.0, "repeat_last_n": 64},
        **{"top_k": 40, "typical_p": 1.0, "top_p": 0.9, "min_p": 0.0, "temperature": 0.8},
        **_RETIRED,
        "format": None,
    }
    clamps = dict.fromkeys(["top_p", "min_p", "typical_p"], (0, 1))
    unmodelled = {"tools": None}
    ignored = (
        *("model", "prompt", "messages", "system", "template", "suffix", "images", "context", "raw", "think"),
        *("stream", "keep_alive", "logprobs", "top_logprobs", "seed", "stop", "main_gpu", "numa", "low_vram"),
        *("f16_kv", "logits_all", "vocab_only", "prompt_cache", "mirostat_tau", "mirostat_eta"),
    )
    ignored_prefixes = ("_", "num_", "use_", "draft_")

    def parse(self, text: str) -> Mapping[str, Any]:
        if re.match(r"\s*(\{|(\$ )?curl\s|import |from \w+ import |(\w+ *= *)?[\w.]+\()", text):
            return super().parse(text)
        given: dict[str, Any] = {}
        for found in _INSTRUCTION.finditer(text):
            word = (found["word"] or "from").lower()
            if word not in _OTHER_INSTRUCTIONS:
                given |= self._parameter(found["rest"] if word == "parameter" else found[0].strip(), found)
        return given

    def _parameter(self, text: str, found: re.Match[str]) -> dict[str, Any]:
        """One line's setting. It may lack the word PARAMETER, as in `ollama show --parameters`."""
        if re.match(r"(?i)stop\s", text):
            return {}
        if pair := _PARAMETER.fullmatch(text.strip()):
            if pair[2].lower() in ("true", "false"):
                return {pair[1]: pair[2].lower() == "true"}
            if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", pair[2]):
                return {pair[1]: float(pair[2])}
        line = found.string.count("\n", 0, found.start()) + 1
        raise ChainError(
            f"Line {line} is not a Modelfile instruction: {shorten(found[0].strip())!r}. "
            "A setting looks like PARAMETER top_p 0.9."
        )

    def stages(self, settings: Settings) -> list[Stage]:
        for key, off in _RETIRED.items():
            if settings[key] != off:
                settings.leave_out(key, "Ollama has retired it, and ignores it")
        return [*grammar_stages(settings), *(link.read(settings) for link in self.links)]

    def can_run(self, stage: Stage) -> bool:
        return super().can_run(stage) and not isinstance(stage, Typical)

    def settings(self, stages: Sequence[Stage]) -> dict[str, Any]:
        return self.write_links((link for link in self.links if link is not _TYPICAL), stages)

    def format(self, settings: dict[str, Any]) -> str:
        return "".join(f"PARAMETER {key} {value}\n" for key, value in settings.items())
