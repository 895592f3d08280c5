"""An evaluation described in a TOML file."""

import contextlib
import os
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from lab import files
from lab.errors import LabError, ParameterError, did_you_mean, shorten
from lab.evaluation.evaluate import evaluate
from lab.evaluation.figures.requests import CHART_KEYS, ChartRequest, check_charts, write_charts
from lab.evaluation.prompts.human_text import cut_prompts, named_source
from lab.evaluation.prompts.prompt_sets import load_prompts
from lab.evaluation.result import Result
from lab.evaluation.study import distinctly_named
from lab.evaluation.sweeps import sweep
from lab.grammar.gbnf.source import invisible_name
from lab.model.loading import load
from lab.sampling.chain import Chain

VERSION = 1
_MAX_BYTES = 2_000_000
MODEL_KEYS = ("source", "dtype", "gpu_layers", "devices", "context", "threads")
_TASK_KEYS = ("chat", "template", "shots", "shots_from", "seed", "limit")
_PROMPT_KEYS = ("file", "sheet", "prompt", "continuation", "answer", *_TASK_KEYS)
_CUT_KEYS = ("cut", "count", "prompt_words", "continuation_words")
_EVALUATE_KEYS = (
    *("max_tokens", "samples", "seed", "parallel", "extract", "devices", "date"),
    *("stop", "validate", "constrain"),
)
_FILE_KEYS = ("version", "model", "judge", "prompts", "chains", "store", "chart", *_EVALUATE_KEYS)
_PATH_KEYS = (
    "model",
    "judge",
    "source",
    "store",
    "prompts",
    "file",
    "cut",
    "shots_from",
    "validate",
    "chart",
)
_BACKSLASHES = (
    "Inside double quotes, a backslash starts an escape such as \\n. Write a Windows path with forward "
    "slashes, or put it in single quotes, as you would a regex."
)


def run_experiment(path: str | os.PathLike[str], **overrides: Any) -> Result:
    """Run the evaluation that a TOML file describes. Keywords of `evaluate` override the file's."""
    settings = read_experiment(path) | overrides
    charts = settings.pop("charts", [])
    check_charts(charts, settings, path)
    for role in ("model", "judge"):
        if isinstance(settings.get(role), Mapping):
            settings[role] = load(**settings[role])
    result = evaluate(**settings)
    write_charts(charts, result)
    return result


def read_experiment(
    path: str | os.PathLike[str], prompt_options: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """A TOML file as the arguments of `evaluate`, with each model as the arguments of `load`.

    Relative paths in the file are resolved from its folder. `prompt_options` override its [prompts].
    """
    file = files.find(path, {}, LabError)
    try:
        text = files.read_text(file, _MAX_BYTES, LabError).removeprefix("\ufeff")
        with contextlib.chdir(file.absolute().parent):
            return _settings(tomllib.loads(text), prompt_options or {})
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ParameterError(f"{file} is not TOML: {error}. {_likely_cause(text, error)}".strip()) from None
    except LabError as error:
        raise type(error)(f"In {file}: {error}") from None


def _likely_cause(text: str, error: Exception) -> str:
    """What the line of a TOML error suggests."""
    place = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
    name, _, value = (part.strip() for part in line.partition("="))
    if invisible := next(filter(None, map(invisible_name, line)), None):
        return f"That line has {invisible}. Replace it with a plain space."
    if "\\" in value and re.search("(?i)hex|escape|scalar", str(error)):
        return _BACKSLASHES
    if value and not re.fullmatch(r"""[A-Za-z0-9_-]+|["'].*""", name):
        return _quoting(name)
    if value[:1].isalpha() or value[:1] in ("\u201c", "\u2018"):
        return "Put a text in straight quotes, and write true and false in lower case."
    return ""


def _quoting(name: str) -> str:
    return f'TOML splits a name at a full stop, and allows no spaces in one. Put it in quotes: "{name}".'


def _settings(document: Mapping[str, Any], prompt_options: Mapping[str, Any]) -> dict[str, Any]:
    given = _checked_keys(document, _FILE_KEYS, "The file")
    if (version := given.get("version", VERSION)) != VERSION:
        raise ParameterError(f"This release reads experiments of version {VERSION}, not {version!r}.")
    if not isinstance(given.get("chains"), dict):
        raise ParameterError('It needs a [chains] table, with lines such as nucleus = "TopP(0.9)".')
    settings = {key: given[key] for key in _EVALUATE_KEYS if key in given}
    settings |= {role: _model_options(given[role], role) for role in ("model", "judge") if role in given}
    if "store" in given:
        settings["store"] = files.expanded(str(given["store"])).absolute()
    if isinstance(schema := given.get("validate"), str) and os.path.isfile(files.expanded(schema)):  # noqa: PTH113
        settings["validate"] = files.expanded(schema).absolute()
    if "chart" in given:
        settings["charts"] = _charts(given["chart"])
    chains = distinctly_named(
        pair for name, entry in given["chains"].items() for pair in _chains(name, entry)
    )
    prompts = _prompts(given.get("prompts", "stories"), prompt_options)
    return {"model": {}, "chains": chains, "prompts": prompts} | settings


def _checked_keys(table: Mapping[str, Any], known: tuple[str, ...], where: str) -> dict[str, Any]:
    """A TOML table with its keys in snake case. An unknown key is an error."""
    plain = {_snake_case(key): value for key, value in table.items()}
    if len(plain) < len(table):
        twice = next(key for key, count in Counter(map(_snake_case, table)).items() if count > 1)
        raise ParameterError(f"{where} sets {twice} twice. Keep one.")
    if unknown := [key for key in plain if key not in known]:
        cure = did_you_mean(unknown[0], known)
        if unknown[0] in _FILE_KEYS:
            cure = " Move it to the top of the file."
        elif unknown[0] in _PROMPT_KEYS + _CUT_KEYS and not where.startswith("[prompts]"):
            cure = " Move it under [prompts]."
        raise ParameterError(f"{where} has no setting {unknown[0]}.{cure} It has {', '.join(known)}.")
    for key in _PATH_KEYS:
        _check_path(key, plain.get(key))
    return plain


def _check_path(key: str, value: Any) -> None:
    r"""TOML reads "runs\new.db" without complaint, as a name with a line end in it."""
    if isinstance(value, str) and not value.lstrip().startswith("{") and re.search(r"[\x00-\x1f]", value):
        raise ParameterError(f"{key} is read as {shorten(repr(value), 200)}. {_BACKSLASHES}")
    if isinstance(value, str) and os.name != "nt" and re.match(r"[A-Za-z]:\\|[\w.-]+\\[\w.-]", value):
        raise ParameterError(
            f"{key} is a Windows path, {shorten(value, 200)}. Write it with forward slashes, from the folder "
            "of this file."
        )


def _snake_case(key: str) -> str:
    return key.lower().replace("-", "_")


def _model_options(entry: Any, role: str) -> dict[str, Any]:
    options = _checked_keys(entry, MODEL_KEYS, f"[{role}]") if isinstance(entry, dict) else {"source": entry}
    if "source" in options and files.exists(path := files.expanded(str(options["source"])), LabError):
        options["source"] = path.absolute()
    return options


def _prompts(entry: Any, overrides: Mapping[str, Any]) -> Any:
    if not isinstance(entry, dict):
        return load_prompts(entry, **overrides)
    options = _checked_keys(entry, _PROMPT_KEYS + _CUT_KEYS, "[prompts]") | dict(overrides)
    if "cut" in options:
        options = _checked_keys(options, _CUT_KEYS + _TASK_KEYS, "[prompts] with cut")
        task = {key: options.pop(key) for key in _TASK_KEYS if key in options}
        return load_prompts(cut_prompts(named_source(str(options.pop("cut"))), **options), **task)
    options = _checked_keys(options, _PROMPT_KEYS, "[prompts] without cut")
    return load_prompts(options.pop("file", "stories"), **options)


def _charts(entry: Any) -> list[ChartRequest]:
    """From a file's name, one [chart] table, or several [[chart]] tables."""
    listed = entry if isinstance(entry, list) else [entry]
    tables = (one if isinstance(one, dict) else {"file": one} for one in listed)
    return [ChartRequest.from_settings(_checked_keys(table, CHART_KEYS, "[chart]")) for table in tables]


def _is_setting(name: str) -> bool:
    return _snake_case(name) in _FILE_KEYS


def _single_chain(name: str, entry: Any) -> Chain:
    """A chain may have a setting's name, such as judge. If its value is no chain, it is that setting."""
    misplaced = f"{name} is a setting, but it is under [chains]. Move it to the top of the file."
    # The value of one of these could pass for a chain, as in extract = "" or prompts = "typical".
    if name in ("store", "prompts", "model", "extract") or (name == "stop" and str(entry).isspace()):
        raise ParameterError(misplaced)
    try:
        return Chain.parse(entry)
    except LabError as error:
        if _is_setting(name):
            raise ParameterError(f"{misplaced} As a chain, it can't be read: {error}") from None
        raise


def _dotted_name(name: str, entry: Mapping[str, Any]) -> str | None:
    """The name that was written, where TOML has read top_p_0.9 = ... as a table top_p_0 with the key 9."""
    for key, value in entry.items():
        if key[:1].isdigit():
            longer = _dotted_name(f"{name}.{key}", value) if isinstance(value, dict) else None
            return longer or f"{name}.{key}"
    return None


def _chains(name: str, entry: Any) -> Iterator[tuple[str, Chain]]:
    """The named chains of one entry under [chains]: a single chain, or every setting of a sweep."""
    if not isinstance(entry, dict) or (_is_setting(name) and "chain" not in map(str.lower, entry)):
        yield name, _single_chain(name, entry)
        return
    if dotted := _dotted_name(name, entry):
        raise ParameterError(f"The chain {dotted} can't be read. {_quoting(dotted)}")
    options = _checked_keys(entry, ("chain", "sweep"), f"The chain {name}")
    if "chain" not in options or not isinstance(grid := options.get("sweep", {}), dict):
        raise ParameterError(f'Write {name} = {{ chain = "TopP()", sweep = {{ p = [0.8, 0.9] }} }}.')
    # In TOML, TopP.p = [...] is a table inside a table.
    flat = {key: values for key, values in grid.items() if not isinstance(values, dict)}
    for stage, inner in grid.items():
        if isinstance(inner, dict):
            flat |= {f"{stage}.{key}": values for key, values in inner.items()}
    for label, chain in sweep(Chain.parse(options["chain"]), flat).items():
        yield (f"{name}: {label}" if flat else name), chain
