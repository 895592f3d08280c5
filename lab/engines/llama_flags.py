"""llama.cpp's sampler chain, as the flags of llama-cli, llama-server and its other tools."""

import difflib
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from lab.engines import pasted
from lab.engines.llama_server import LlamaServer
from lab.errors import ChainError, shorten
from lab.grammar.stage import Grammar
from lab.samplers.bias import LogitBias

_WITHOUT_FLAG = ("min_keep", "response_format", "grammar_lazy", "grammar_triggers", "preserved_tokens")
_FLAGS = {
    "temperature": ["--temp", "--temperature"],
    "typical_p": ["--typical", "--typical-p"],
    "top_n_sigma": ["--top-nsigma", "--top-n-sigma"],
    "dynatemp_exponent": ["--dynatemp-exp"],
    "mirostat_tau": ["--mirostat-ent"],
    "mirostat_eta": ["--mirostat-lr"],
    "tfs_z": ["--tfs"],
    "dry_sequence_breakers": ["--dry-sequence-breaker"],
    "logit_bias": ["--logit-bias", "-l"],
    "json_schema": ["--json-schema", "-j"],
    "reasoning_budget_tokens": ["--reasoning-budget"],
    "cfg_scale": ["--cfg-scale"],
    "letters": ["--sampling-seq", "--sampler-seq"],
    "grammar_file": ["--grammar-file"],
    "schema_file": ["--json-schema-file", "-jf"],
}
_FLAGS |= {
    key: [f"--{key.replace('_', '-')}"] for key in LlamaServer.defaults.keys() - {*_FLAGS, *_WITHOUT_FLAG}
}
_KEYS = {flag: key for key, flags in _FLAGS.items() for flag in flags}
_SWITCHES = {
    "--ignore-eos": {"ignore_eos": True},
    "--penalize-nl": {"penalize_nl": True},
    "--no-penalize-nl": {"penalize_nl": False},
}
_FREE_TEXT = (
    "-p",
    "--prompt",
    "-sys",
    "--system-prompt",
    "-r",
    "--reverse-prompt",
    "--in-prefix",
    "--in-suffix",
)
_OTHER_SAMPLERS = re.compile(
    r"--(top|min|typical|mirostat|dry|xtc|dynatemp|repeat|repetition|smoothing|grammar)-.*"
)
_VARIABLE = re.compile(r"LLAMA_ARG_(TEMPERATURE|TOP_[KP]|MIN_P|(?:REPEAT|PRESENCE|FREQUENCY)_PENALTY)=(.*)")


class LlamaFlags(LlamaServer):
    name = "llama.cpp"
    takes_text = False

    def parse(self, text: str) -> Mapping[str, Any]:
        if re.match(r"\s*(\{|(\$ )?curl\s)", text):
            return super().parse(text)
        commands = pasted.shell_commands(text)
        words = [word for command in commands for word in command]
        if words and not any(re.match(r"--?[A-Za-z]", word) or _VARIABLE.match(word) for word in words):
            raise ChainError(f"{shorten(text)!r} holds no flag, such as --top-k 20, and names no file.")
        found = [given for command in filter(_may_be_llama, commands) if (given := _read_flags(command))]
        if len(found) > 1:
            raise ChainError("Several commands set samplers. Give one, with a \\ at each line break.")
        return found[0] if found else {}

    def format(self, settings: dict[str, Any]) -> str:
        return shlex.join(word for key, value in settings.items() for word in _flag_words(key, value))


def _may_be_llama(command: Sequence[str]) -> bool:
    """Whether a command could be one of llama.cpp's. Other programs also have -l and -j flags."""
    return command[0].startswith("-") or bool(re.search("(?i)llama|gguf|(?:^| )--", " ".join(command)))


def _read_flags(words: Sequence[str]) -> dict[str, Any]:
    """One command's sampling settings, under the names that a llama-server request has for them."""
    given: dict[str, Any] = {}
    remaining = iter(words)
    for word in remaining:
        flag, joined, value = word.partition("=")
        flag = flag.lower().replace("_", "-") if flag.startswith("--") else flag
        if variable := _VARIABLE.fullmatch(word):
            given[variable[1].lower()] = _number(flag, value)
        elif flag in _SWITCHES:
            given |= _SWITCHES[flag]
        elif flag in _KEYS:
            if (argument := value if joined else next(remaining, None)) is None:
                raise ChainError(f"{flag} needs a value.")
            _set_flag(given, flag, argument)
        elif flag in _FREE_TEXT and not joined:
            next(remaining, None)
        elif _OTHER_SAMPLERS.fullmatch(flag) or _is_misspelt(flag):
            given[flag] = True  # `Settings` warns of an unknown key
        elif inner := next((found for found in re.findall(r"--[\w-]+", word) if found in _KEYS), None):
            raise ChainError(f"{inner} is inside {shorten(word)!r}. Paste the command itself, or its flags.")
        elif re.fullmatch(r"(?i)\$\{?\w*(ARGS|FLAGS|OPTS|PARAMS|@)\S*", word):
            given[word] = True  # a shell variable may hide sampling flags, so warn of it too
    return given


def _is_misspelt(flag: str) -> bool:
    return flag.startswith("-") and bool(difflib.get_close_matches(flag[:40], _KEYS, cutoff=0.88))


def _set_flag(given: dict[str, Any], flag: str, value: str) -> None:
    match key := _KEYS[flag]:
        case "samplers":
            given[key] = re.split(r"[;,\s]+", value)
        case "letters":
            given["samplers"] = value
        case "logit_bias":
            given.setdefault(key, []).extend(LogitBias(value).biases.items())  # type: ignore[arg-type]
        case "dry_sequence_breakers":
            given[key] = [] if value == "none" else [*given.get(key, []), pasted.unescaped(value)]
        case "grammar" | "json_schema" if value.startswith(("$", "`")):
            raise ChainError(f"Only a shell can expand {shorten(value)!r}. Give {flag}-file and a path.")
        case "grammar" | "json_schema":
            given[key] = value
        case "grammar_file":
            given["grammar"] = Grammar(file=value)
        case "schema_file":
            given["json_schema"] = value
        case _:
            given[key] = _number(flag, value)


def _number(flag: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ChainError(f"{flag} takes a number, such as 0.5; got {shorten(text)!r}.") from None


def _flag_words(key: str, value: Any) -> Iterator[str]:
    """The words of a command line for one setting. A list may repeat its flag."""
    values: list[str] = []
    match key:
        case _ if key in _WITHOUT_FLAG:
            pass
        case "ignore_eos":
            yield "--ignore-eos"
        case "samplers":
            values = [";".join(value)]
        case "logit_bias":
            pairs = ((token, bias) for token, bias in value if isinstance(token, int))
            values = [f"{token}-inf" if bias is False else f"{token}{bias:+}" for token, bias in pairs]
        case "dry_sequence_breakers":
            values = [
                text.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "\\r") or "none"
                for text in value
            ]
        case _:
            values = [str(value)]
    for text in values:
        yield from (_FLAGS[key][0], text)
