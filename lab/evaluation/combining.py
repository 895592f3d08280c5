"""Combining several results over the same prompts into one."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from lab.errors import ParameterError
from lab.evaluation.result import Result


def combine(results: Mapping[str, Result] | Sequence[Result]) -> Result:
    """One result with the rows of all of them. Each chain's name is prefixed with its result's."""
    parts = _named_results(results)
    _check_prompts(list(parts.values()))
    tables = []
    chains, descriptions = {}, {}
    surprises: list[Any] = []
    for name, part in parts.items():
        prefix = f"{name}: "
        tables.append(part.samples.assign(chain=prefix + part.samples["chain"], model=part.settings["model"]))
        for chain_name, chain in part.chains.items():
            chains[prefix + chain_name] = chain
        for chain_name, description in part.descriptions.items():
            descriptions[prefix + chain_name] = {**description, "family": prefix + description["family"]}
        surprises += part.surprises
    samples = pd.concat(tables, ignore_index=True)
    return Result(samples, chains, _combined_settings(parts), descriptions, surprises, parts=parts)


def _named_results(results: Mapping[str, Result] | Sequence[Result]) -> dict[str, Result]:
    """The results by name. In a list, each is named after its model."""
    listed = list(results.values() if isinstance(results, Mapping) else results)
    if not listed or not all(isinstance(result, Result) for result in listed):
        raise ParameterError("Give a list of results, or a dict of them by name.")
    if isinstance(results, Mapping):
        names = [str(name) for name in results]
    else:
        names = [result.settings["model"] for result in listed]
    if len(set(names)) < len(names):
        raise ParameterError(
            "Two of the results are from one model. Name them: Result.combine({'a': one, 'b': other})."
        )
    return dict(zip(names, listed, strict=True))


def _combined_settings(parts: Mapping[str, Result]) -> dict[str, Any]:
    """Where the parts' settings differ, a size becomes the largest, and anything else is listed."""
    settings = dict(next(iter(parts.values())).settings)
    for key in ("date", "stop"):
        if any(key in part.settings for part in parts.values()):
            settings.setdefault(key, None)
    for key, first in settings.items():
        values: list[Any] = [part.settings.get(key) for part in parts.values()]
        if key == "planned":
            settings[key] = sum(values)
        elif key == "metrics":
            settings[key] = list(dict.fromkeys(name for names in values for name in names))
        elif key == "versions" or all(value == first for value in values):
            continue
        elif key in ("samples", "max_tokens", "parallel"):
            settings[key] = max(values)
        else:
            settings[key] = "; ".join(map(str, values))
    settings["parts"] = {name: dict(part.settings) for name, part in parts.items()}
    return settings


def _check_prompts(results: Sequence[Result]) -> None:
    """Refuse results whose prompts differ, because differences are paired by prompt.

    Prompts are compared before any chat template is applied, since each model has its own.
    """
    if len({result.settings["prompts_digest"] for result in results}) > 1:
        raise ParameterError("These results have different prompts, so they can't share a table.")
