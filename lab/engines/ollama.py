"""Ollama: a Modelfile, or a request. It runs a GGUF model with llama.cpp's chain, in its default order."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from lab.engines import pasted
from lab.engines.constraints import grammar_stages, schema_behind
from lab.engines.engine import Engine, Ignored, Link, Settings
from lab.engines.llama_server import PENALTY_KEYS
from lab.errors import ChainError, shorten
from lab.grammar.constraint import Constraint
from lab.samplers.penalties import Penalties
from lab.samplers.temperature import Temperature
from lab.samplers.thresholds import MinP
from lab.samplers.truncation import TopK, TopP
from lab.samplers.typical import Typical
from lab.sampling.stage import Stage

_TYPICAL = Link(Typical, {"p": "typical_p"})  # a request may still set it; a Modelfile may not
_INSTRUCTION = re.compile(
    r'''^[ \t]*+(?:\#.*|(?:/set[ \t]+)?(?P<word>[^\s=:]++)[ \t=:]*+
        (?P<rest>(?:\w++[ \t]++)?(?:"""(?s:.*?)"""|"[^"]*+")?.*))''',
    re.MULTILINE | re.VERBOSE,
)
_PARAMETER = re.compile(r'([\w-]++)[\s=:]*+"?([^\s"#]*+)"?\s*+(#.*)?')
_OTHER_INSTRUCTIONS = (
    *("from", "template", "system", "adapter", "license", "message", "requires", "renderer", "parser"),
    *("draft", "capability"),
)
_CODE = re.compile(r"\s*+(\{|(\$ )?curl\b|import |from [\w.]++ import |(\w++ *+= *+)?([\w.]++\(|\{))")

_OF_A_REQUEST = {"model", "prompt", "messages", "input", "options"}
_ONLY_AT_API = {"options", "format", "keep_alive", "think", "raw", "template", "context"}
_ONLY_AT_V1 = {
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "response_format", "stream_options"),
    *("tool_choice", "reasoning_effort", "input", "extra_body"),
}
_READ_AT_V1 = ("temperature", "top_p", "frequency_penalty", "presence_penalty", "response_format", "text")


class Ollama(Engine):
    name = "Ollama"
    file = "Modelfile"
    resamples = True
    usual_route = ""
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
        **dict.fromkeys(["format", "response_format", "text"]),
    }
    clamps = dict.fromkeys(["top_p", "min_p", "typical_p"], (0, 1))
    retired = {"mirostat": 0, "tfs_z": 1.0, "penalize_newline": True}
    unmodelled = {"tools": None}
    wrappers = ("options", "extra_body")
    ignored = (
        *("model", "prompt", "messages", "system", "template", "suffix", "images", "context", "raw", "think"),
        *("stream", "keep_alive", "logprobs", "top_logprobs", "seed", "stop", "main_gpu", "numa", "low_vram"),
        *("f16_kv", "logits_all", "vocab_only", "prompt_cache", "mirostat_tau", "mirostat_eta", "input"),
        *("stream_options", "tool_choice", "reasoning", "reasoning_effort", "instructions", "user", "n"),
        *("truncate", "shift", "base_url", "api_key"),
    )
    ignored_prefixes = ("_", "num_", "use_", "draft_", "max_")

    def parse(self, text: str) -> Mapping[str, Any]:
        if _CODE.match(text):
            return self._from_code(text)
        given: dict[str, Any] = {}
        for found in _INSTRUCTION.finditer(text):
            word = (found["word"] or "from").lower()
            if word not in _OTHER_INSTRUCTIONS:
                given |= self._parameter(found["rest"] if word == "parameter" else found[0].strip(), found)
        return given

    def _from_code(self, text: str) -> Mapping[str, Any]:
        given = super().parse(text)
        if isinstance(given, pasted.Request):
            return given
        if re.search(r"\b(ChatOllama|OllamaLLM)\(", text):  # LangChain moves its arguments into options
            return {key: value for key, value in given.items() if key not in _OF_A_REQUEST}
        if found := re.search(r"/(v1|api)\b|\.(completions|responses)\.", text):
            return {**given, "_route": "/api/" if found[1] == "api" else "/v1/"}
        return given

    def _parameter(self, text: str, found: re.Match[str]) -> dict[str, Any]:
        """One line's setting. It may lack the word PARAMETER, as in `ollama show --parameters`."""
        if re.match(r"(?i)stop\s", text):
            return {}
        if pair := _PARAMETER.fullmatch(text.strip()):
            if pair[2].lower() in ("true", "false"):
                return {pair[1].lower(): pair[2].lower() == "true"}
            if re.fullmatch(r"[-+]?(\d++\.?\d*+|\.\d++)([eE][-+]?\d++)?", pair[2]):
                return {pair[1].lower(): float(pair[2])}
        line = found.string.count("\n", 0, found.start()) + 1
        raise ChainError(
            f"Line {line} is not a Modelfile instruction: {shorten(found[0].strip())!r}. "
            "A setting looks like PARAMETER top_p 0.9."
        )

    def flattened(self, given: Mapping[Any, Any]) -> dict[str, Any]:
        """Each route reads other fields of a request. Settings that are in no request are its options."""
        fields = {str(key).lower(): value for key, value in given.items()}  # Go matches fields in any case
        if not isinstance(fields.get("text"), Mapping):  # only the Responses API's is a setting
            fields.pop("text", None)
        route = self.route(given)
        if route == "/api/":
            return self._at_api(fields)
        if not route:
            return super().flattened(given)
        if not isinstance(given, pasted.Request) and isinstance(fields.get("extra_body"), Mapping):
            fields |= fields.pop("extra_body")
        read = ("temperature", "top_p", "top_k") if route == "/v1/messages" else _READ_AT_V1
        flat: dict[str, Any] = {} if route == "/v1/messages" else {"temperature": 1.0, "top_p": 1.0}
        for key, value in fields.items():
            is_ignored = key in (*self.defaults, *self.wrappers) and key not in read
            if value is not None:
                flat[key] = Ignored(f"Ollama ignores it at {route}") if is_ignored else value
        return flat

    def route(self, given: Mapping[Any, Any]) -> str:
        """Where a request was sent, by its address or else its fields. Empty if it is no request."""
        address = getattr(given, "address", "") or str(given.get("_route", self.usual_route))
        if known := next((route for route in ("/v1/messages", "/v1/", "/api/") if route in address), None):
            return known
        fields = {str(key).lower() for key in given}
        if _OF_A_REQUEST.isdisjoint(fields):
            return ""
        return "/v1/" if _ONLY_AT_V1 & fields and not _ONLY_AT_API & fields else "/api/"

    def _at_api(self, fields: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(options := fields.pop("options", None) or {}, Mapping):
            raise ChainError(f"options must hold the settings by name; got {shorten(repr(options))}.")
        flat = {str(key): value for key, value in options.items()}
        if flat.get("format"):
            flat["format, inside options,"] = Ignored("Ollama reads it only beside them")
        flat["format"] = fields.pop("format", None)
        for key, value in fields.items():
            if key not in self.defaults:
                flat[key] = value
            elif value is not None and value != options.get(key):
                advice = ' For a request to /v1/, name the engine "ollama/v1".' if key in _READ_AT_V1 else ""
                flat[f"{key}, outside options,"] = Ignored("Ollama ignores it at /api/", advice)
        return flat

    def stages(self, settings: Settings) -> list[Stage]:
        return [*grammar_stages(settings), *(link.read(settings) for link in self.links)]

    def can_run(self, stage: Stage) -> bool:
        return super().can_run(stage) and not isinstance(stage, Typical)

    def why_not(self, stage: Stage) -> str:
        if schema_behind(stage) is not None:
            return "takes a schema with each request, as format, and not in a Modelfile. The last line has it"
        if isinstance(stage, Constraint):
            return "takes no GBNF or regex, only a JSON Schema, as the format of a request"
        return super().why_not(stage)

    def settings(self, stages: Sequence[Stage]) -> dict[str, Any]:
        written = self.write_links((link for link in self.links if link is not _TYPICAL), stages)
        schemas = [schema for stage in stages if (schema := schema_behind(stage)) is not None]
        return written | ({"format": schemas[0]} if schemas else {})

    def format(self, settings: dict[str, Any]) -> str:
        return "".join(
            f'# In each request: "format": {json.dumps(value)}\n'
            if key == "format"
            else f"PARAMETER {key} {value}\n"
            for key, value in settings.items()
        )


class OllamaV1(Ollama):
    """Ollama's routes for OpenAI's clients, for a request that doesn't show where it was sent."""

    name = "Ollama/v1"
    usual_route = "/v1/"
