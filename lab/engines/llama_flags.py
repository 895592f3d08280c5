"""llama.cpp's sampler chain, as the flags of llama-cli, llama-server and its other tools."""

import difflib
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from lab.engines import pasted
from lab.engines.engine import Ignored
from lab.engines.llama_server import LlamaServer
from lab.errors import ChainError, shorten
from lab.grammar.stage import Grammar
from lab.samplers.bias import LogitBias

_WITHOUT_FLAG = (
    *("min_keep", "response_format", "grammar_lazy", "grammar_triggers", "preserved_tokens", "--penalize-nl"),
    *("thinking_budget_tokens", "reasoning_budget_start_tag", "reasoning_budget_end_tag"),
)
_FLAGS = {
    "temperature": ["--temp", "--temperature"],
    "typical_p": ["--typical", "--typical-p"],
    "top_n_sigma": ["--top-nsigma", "--top-n-sigma"],
    "dynatemp_exponent": ["--dynatemp-exp"],
    "mirostat_tau": ["--mirostat-ent"],
    "mirostat_eta": ["--mirostat-lr"],
    "--tfs": ["--tfs"],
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
_GPT_OSS = {"temperature": 1.0, "top_p": 1.0, "top_k": 0, "min_p": 0.01}
_SWITCHES: dict[str, dict[str, Any]] = {
    "--ignore-eos": {"ignore_eos": True},
    "--penalize-nl": {"--penalize-nl": True},
    "--no-penalize-nl": {"--penalize-nl": False},
    "--gpt-oss-20b-default": _GPT_OSS,
    "--gpt-oss-120b-default": _GPT_OSS,
}
_VARIABLES = {
    **{f"LLAMA_ARG_{name}": f"--{name.lower().replace('_', '-')}" for name in ("TOP_K", "TOP_P", "MIN_P")},
    **{
        f"LLAMA_ARG_{kind}_PENALTY": f"--{kind.lower()}-penalty"
        for kind in ("REPEAT", "PRESENCE", "FREQUENCY")
    },
    "LLAMA_ARG_TEMPERATURE": "--temp",
    "LLAMA_ARG_THINK_BUDGET": "--reasoning-budget",
    "LLAMA_ARG_THINK_BUDGET_MESSAGE": "--reasoning-budget-message",
}
_FREE_TEXT = (
    *("-p", "--prompt", "-sys", "--system-prompt", "-r", "--reverse-prompt", "--in-prefix", "--in-suffix"),
    *("-m", "--model", "-a", "--alias", "-hf", "--hf-repo"),
)
_FILES_OF_SETTINGS = (
    "--models-preset",
    "LLAMA_ARG_MODELS_PRESET",
    "--env-file",
    "env_file:",
    "EnvironmentFile",
)
_OTHER_SAMPLERS = re.compile(
    r"--(top|min|typical|mirostat|dry|xtc|dynatemp|repeat|repetition|smoothing|grammar)-.*"
)
_SHELL_VARIABLE = re.compile(r"(?i)\$\{?\w{0,100}(ARGS|FLAGS|OPTS|OPTIONS|PARAMS|@)\S*")
_NAMES = {name.strip("-").replace("-", "_") for name in (*_FLAGS, *_KEYS, *_VARIABLES)} - {
    "l",
    "j",
    "jf",
    "letters",
}
# A setting in any other form, such as a line of a console log, a Compose file or an INI file.
_OTHER_FORM = re.compile(
    rf"""(?<![a-z0-9/.]) (?:{"|".join(name.replace("_", "[-_]") for name in sorted(_NAMES))})
         ["']? (?: \ ?[=:,]?\ ?["']?-?\.?\d | \ ?[=:] ) | sampler\ (?:chain|params)""",
    re.IGNORECASE | re.VERBOSE,
)


class LlamaFlags(LlamaServer):
    name = "llama.cpp"
    takes_text = False
    finds_markers = True

    def parse(self, text: str) -> Mapping[str, Any]:
        if _is_request(text):
            return super().parse(text)
        commands = pasted.shell_commands(text)
        words = [word for command in commands for word in command]
        if words and not any(re.match(r"--?[A-Za-z]|LLAMA_ARG_", word) for word in words):
            raise ChainError(f"{shorten(text)!r} holds no flag, such as --top-k 20, and names no file.")
        variables: dict[str, Any] = {}
        found = [given for command in commands if (given := _read_command(command, variables))]
        if len(found) > 1:
            raise ChainError("Several commands set samplers. Give one, with a \\ at each line break.")
        return variables | (found[0] if found else {})

    def format(self, settings: dict[str, Any]) -> str:
        return shlex.join(word for key, value in settings.items() for word in _flag_words(key, value))


def is_command(text: str) -> bool:
    """Whether a text that was given for llama-server is its command line, and not a request."""
    starts_it = re.search(r'llama-(server|cli)\S{0,10}\s++(\\\s++)?"?-', text)
    return not _is_request(text) and bool(starts_it or re.match(r"\s*+(\$ )?-", text))


def _is_request(text: str) -> bool:
    return bool(re.match(r"\s*+(\{|(\$ )?curl(\.exe)?\s)", text))


def _read_command(words: Sequence[str], variables: dict[str, Any]) -> dict[str, Any]:
    """One command's sampling flags, under the names that a llama-server request has for them.

    Those of its environment, which any flag overrides, go to `variables`.
    """
    # Other programs also have -l and -j flags.
    may_be_llama = words[0].startswith("-") or re.search("(?i)llama|gguf|(?:^| )--", " ".join(words))
    given: dict[str, Any] = {}
    remaining, unread = iter(words), []
    for word in remaining:
        flag, joined, value = word.partition("=")
        flag = flag.lower().replace("_", "-") if flag.startswith("--") else flag
        if flag in _VARIABLES and joined:
            _set_flag(variables, _VARIABLES[flag], value)
        elif flag in _FILES_OF_SETTINGS:
            variables[flag] = Ignored("the file that it names may set samplers, and is not read")
        elif not may_be_llama:
            unread.append(word)
        elif flag in _SWITCHES:
            given |= _SWITCHES[flag]
        elif flag in _KEYS:
            if (argument := value if joined else next(remaining, None)) is None:
                raise ChainError(f"{flag} needs a value.")
            _set_flag(given, flag, argument)
        elif flag in _FREE_TEXT and not joined:
            next(remaining, None)
        elif _OTHER_SAMPLERS.fullmatch(flag) or (flag.startswith("-") and _is_misspelt(flag[:40])):
            given[flag] = True  # `Settings` warns of an unknown key
        elif _SHELL_VARIABLE.fullmatch(word):
            given[word] = Ignored("only a shell can tell whether it holds sampling flags")
        elif flag not in _FREE_TEXT:
            unread.append(word)
    _refuse_unread_settings(unread)
    return given


def _refuse_unread_settings(words: Sequence[str]) -> None:
    for word in words:
        flags = (found.replace("_", "-") for found in re.findall(r"--[\w-]++", word))
        if inner := next((flag for flag in flags if flag in _KEYS or flag in _SWITCHES), None):
            raise ChainError(f"{inner} is inside {shorten(word)!r}. Paste the command itself, or its flags.")
    if found := _OTHER_FORM.search(line := " ".join(words)):
        part = line[line.rfind(" ", 0, found.start()) + 1 :]
        raise ChainError(
            f"{shorten(part)!r} looks like a sampler's setting, but is not a flag or a variable that "
            "llama.cpp reads. Give the settings as flags, such as --top-k 20."
        )


@lru_cache(256)
def _is_misspelt(flag: str) -> bool:
    return bool(difflib.get_close_matches(flag, _KEYS, cutoff=0.88))


def _set_flag(given: dict[str, Any], flag: str, value: str) -> None:
    match key := _KEYS[flag]:
        case "samplers":
            given[key] = value.split(";")
        case "letters":
            given["samplers"] = value
        case "logit_bias":
            given.setdefault(key, []).extend(LogitBias(value).biases.items())  # type: ignore[arg-type]
        case "dry_sequence_breakers" if value == "none":
            given[key] = []
        case "dry_sequence_breakers":
            given.setdefault(key, []).append(pasted.unescaped(value))
        case "grammar" | "json_schema" if value.startswith(("$", "`")):
            raise ChainError(f"Only a shell can expand {shorten(value)!r}. Give {flag}-file and a path.")
        case "grammar" | "json_schema" | "reasoning_budget_message":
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
        case _ if key in _WITHOUT_FLAG or value == "":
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
