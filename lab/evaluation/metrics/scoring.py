"""What is worked out from finished texts: a judge's perplexity, answers, and the user's metrics."""

import math
import numbers
import warnings
from collections.abc import Callable, Iterable, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from lab.errors import LabError, ParameterError, shorten
from lab.evaluation.metrics.answers import mark
from lab.evaluation.metrics.measures import MEASURES
from lab.evaluation.store.database import Store, judge_scorer
from lab.evaluation.study import Study
from lab.model.prompts import encode
from lab.model.protocol import LanguageModel
from lab.sampling.arrays import Ids
from lab.sampling.vocabulary import checked_vocabulary, continuation

Metric = Callable[[Any], float]
Metrics = Mapping[str, Metric] | Iterable[Metric] | Metric
_COLUMNS = (
    *("chain", "prompt", "sample", "text", "error", "tokens", "prompt_index", "seed", "row", "key", "model"),
    *("surprise", "answer", "extracted", "device", "parallel", "texts", "failed"),
    *("human_length", "judge_length"),
)


def named_metrics(metrics: Metrics) -> dict[str, Metric]:
    listed = [metrics] if callable(metrics) or not isinstance(metrics, Iterable) else metrics
    pairs = (
        listed.items()
        if isinstance(listed, Mapping)
        else [(getattr(one, "__name__", ""), one) for one in listed]
    )
    taken, named = {*_COLUMNS, *MEASURES, *(measure.column for measure in MEASURES.values())}, {}
    for name, metric in pairs:
        if not callable(metric):
            raise ParameterError(f"A metric is a function of one text's row; got {shorten(repr(metric))}.")
        if name in taken or name in named or name in ("", "<lambda>"):
            raise ParameterError(f"Give the metric {name} a name of its own: metrics={{'name': function}}.")
        named[str(name)] = metric
    return named


def score(store: Store, number: int, study: Study, metrics: Mapping[str, Metric], extract: Any) -> None:
    """A function that fails costs its own figures, and no text."""
    if not metrics and all(item.answer is None for item in study.items):
        return
    figures: dict[int, dict[str, Any]] = {}
    failures: dict[str, str] = {}
    for row in store.rows(number):
        item, found = study.items[row["prompt_index"]], figures.setdefault(row["row"], {})
        if item.answer is not None and row["seed"] is not None:
            try:
                found["extracted"], found["outcome"] = mark(
                    row["text"], item.answer, row["stop_reason"] == "end", extract
                )
            except LabError as error:
                failures.setdefault("extract", str(error))
        known = (
            row
            | found
            | {"prompt": item.text, "answer": item.answer, "surprise": np.frombuffer(row["surprise"], "<f4")}
        )
        for name, metric in metrics.items():
            try:
                found[name] = _number(metric(SimpleNamespace(**known)))
            except Exception as error:
                found[name] = None
                hint = " It gets a row: read row.text." if "SimpleNamespace" in str(error) else ""
                failures.setdefault(
                    name, f"The metric {name} failed: {error} ({type(error).__name__}).{hint}"
                )
    store.set_figures(number, figures)
    for message in failures.values():
        warnings.warn(f"{message} Such texts are left out of its figure.", stacklevel=3)


def _number(value: Any) -> float | None:
    if value is not None and (not isinstance(value, numbers.Real | np.bool_) or math.isinf(value)):
        raise TypeError(f"it must return a finite number or None, not {shorten(repr(value))}")
    return None if value is None else float(value)


def judge_prompts(judge: LanguageModel, prompts: pd.DataFrame, study: Study) -> list[Ids]:
    """A judge with no chat template, or another vocabulary, gets the text that the writer saw."""
    checked_vocabulary(judge)
    found = []
    for number, (prompt, item) in enumerate(zip(prompts["prompt"], study.items, strict=True), 1):
        try:
            found.append(
                encode(judge, prompt if judge.chat_template and hasattr(prompt, "messages") else item.text)
            )
        except LabError as error:
            raise ParameterError(f"The judge can't take prompt {number}: {error}") from None
    return found


def judge_texts(store: Store, number: int, judge: LanguageModel, prompts: list[Ids], progress: bool) -> None:
    """In the judge's own tokens, with no end token. What doesn't fit its context is not scored."""
    scorer = judge_scorer(store.studies()[number]["settings"])
    done = store.scores(scorer)
    left = {
        row["key"]: (row["prompt_index"], row["text"]) for row in store.rows(number) if row["key"] not in done
    }
    with judge.sequences(1, judge.context) as sequences:
        for key, (index, text) in tqdm(left.items(), desc="Judging", disable=not (progress and left)):
            tokens = [*prompts[index].tolist(), *continuation(judge, text)][: judge.context]
            bits = sequences.surprises(tokens, len(prompts[index]))
            figures = {
                "judge_cross_entropy": float(bits.mean()) if len(bits) else math.nan,
                "judge_length": len(bits),
            }
            store.add_score(key, scorer, figures)
