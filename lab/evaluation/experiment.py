"""An evaluation described in a TOML file."""

import contextlib
import os
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any

from lab import files
from lab.errors import LabError, ParameterError, did_you_mean
from lab.evaluation.evaluate import evaluate
from lab.evaluation.figures.requests import CHART_KEYS, ChartRequest, check_charts, write_charts
from lab.evaluation.prompts.human_text import cut_prompts, named_source
from lab.evaluation.prompts.prompt_sets import load_prompts
from lab.evaluation.result import Result
from lab.evaluation.study import distinctly_named
from lab.evaluation.sweeps import sweep
from lab.model.loading import load
from lab.sampling.chain import Chain

VERSION = 1
_MAX_BYTES = 2_000_000
MODEL_KEYS = ("source", "dtype", "gpu_layers", "devices", "context", "threads")
_PROMPT_KEYS = ("file", "prompt", "continuation", "answer", "chat")
_CUT_KEYS = ("cut", "count", "prompt_words", "continuation_words")
_EVALUATE_KEYS = ("max_tokens", "samples", "seed", "parallel", "extract", "devices", "date")
_FILE_KEYS = ("version", "model", "judge", "prompts", "chains", "store", "chart", *_EVALUATE_KEYS)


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


def read_experiment(path: str | os.PathLike[str]) -> dict[str, Any]:
    """A TOML file as the arguments of `evaluate`, with each model as the arguments of `load`.

    Relative paths in the file are resolved from its folder.
    """
    file = files.find(path, {}, LabError)
    try:
        text = files.read_text(file, _MAX_BYTES, LabError).removeprefix("\ufeff")
        with contextlib.chdir(file.absolute().parent):
            return _settings(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ParameterError(f"{file} is not TOML: {error}.") from None
    except LabError as error:
        raise type(error)(f"In {file}: {error}") from None


def _settings(document: Mapping[str, Any]) -> dict[str, Any]:
    given = _checked_keys(document, _FILE_KEYS, "The file")
    if (version := given.get("version", VERSION)) != VERSION:
        raise ParameterError(f"This release reads experiments of version {VERSION}, not {version!r}.")
    if not isinstance(given.get("chains"), dict):
        raise ParameterError('It needs a [chains] table, with lines such as nucleus = "TopP(0.9)".')
    settings = {key: given[key] for key in _EVALUATE_KEYS if key in given}
    settings |= {role: _model_options(given[role], role) for role in ("model", "judge") if role in given}
    if "store" in given:
        settings["store"] = files.expanded(str(given["store"])).absolute()
    if "chart" in given:
        settings["charts"] = _charts(given["chart"])
    chains = distinctly_named(
        pair for name, entry in given["chains"].items() for pair in _chains(name, entry)
    )
    return {"model": {}, "chains": chains, "prompts": _prompts(given.get("prompts", "stories"))} | settings


def _checked_keys(table: Mapping[str, Any], known: tuple[str, ...], where: str) -> dict[str, Any]:
    """A TOML table with its keys in snake case. An unknown key is an error."""
    plain = {_snake_case(key): value for key, value in table.items()}
    if unknown := [key for key in plain if key not in known]:
        raise ParameterError(
            f"{where} has no setting {unknown[0]}.{did_you_mean(unknown[0], known)} It has "
            f"{', '.join(known)}."
        )
    return plain


def _snake_case(key: str) -> str:
    return key.lower().replace("-", "_")


def _model_options(entry: Any, role: str) -> dict[str, Any]:
    options = _checked_keys(entry, MODEL_KEYS, f"[{role}]") if isinstance(entry, dict) else {"source": entry}
    if "source" in options and (path := files.expanded(str(options["source"]))).exists():
        options["source"] = path.absolute()
    return options


def _prompts(entry: Any) -> Any:
    if not isinstance(entry, dict):
        return load_prompts(entry)
    options = _checked_keys(entry, _PROMPT_KEYS + _CUT_KEYS, "[prompts]")
    if "cut" in options:
        options = _checked_keys(options, _CUT_KEYS, "[prompts] with cut")
        return cut_prompts(named_source(str(options.pop("cut"))), **options)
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
    if name in ("store", "prompts", "model", "extract"):
        raise ParameterError(misplaced)
    try:
        return Chain.parse(entry)
    except LabError as error:
        if _is_setting(name):
            raise ParameterError(f"{misplaced} As a chain, it can't be read: {error}") from None
        raise


def _chains(name: str, entry: Any) -> Iterator[tuple[str, Chain]]:
    """The named chains of one entry under [chains]: a single chain, or every setting of a sweep."""
    if not isinstance(entry, dict) or (_is_setting(name) and "chain" not in map(str.lower, entry)):
        yield name, _single_chain(name, entry)
        return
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
