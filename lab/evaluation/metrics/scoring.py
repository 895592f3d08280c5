"""Scoring finished texts: their answers, the user's metrics, and their perplexity under a judge model."""

import json
import math
import numbers
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from types import SimpleNamespace
from typing import Any

import numpy as np

from lab.errors import LabError, ParameterError, shorten
from lab.evaluation.metrics.answers import grade
from lab.evaluation.metrics.measures import MEASURES
from lab.evaluation.progress import Meter, Progress
from lab.evaluation.store.database import Store, judge_scorer
from lab.evaluation.study import Study
from lab.model.prompts import encode
from lab.model.protocol import LanguageModel
from lab.sampling.arrays import Ids
from lab.sampling.vocabulary import continuation

Metric = Callable[[Any], float]
Metrics = Mapping[str, Metric] | Iterable[Metric] | Metric
_RESERVED_NAMES = (
    *("chain", "prompt", "sample", "text", "error", "tokens", "prompt_index", "seed", "row", "key", "model"),
    *("surprise", "answer", "extracted", "device", "parallel", "texts", "failed"),
    *("human_length", "judge_length"),
)


def named_metrics(metrics: Metrics) -> dict[str, Metric]:
    """The user's metrics as a dict by name. No name may be that of an existing column."""
    listed = [metrics] if callable(metrics) or not isinstance(metrics, Iterable) else metrics
    if isinstance(listed, Mapping):
        pairs = list(listed.items())
    else:
        pairs = [(getattr(metric, "__name__", ""), metric) for metric in listed]
    taken = {*_RESERVED_NAMES, *MEASURES, *(measure.column for measure in MEASURES.values())}
    named = {}
    for name, metric in pairs:
        if not callable(metric):
            raise ParameterError(f"A metric is a function of one text's row; got {shorten(repr(metric))}.")
        if name in taken or name in named or name in ("", "<lambda>"):
            raise ParameterError(f"Give the metric {name} a name of its own: metrics={{'name': function}}.")
        named[str(name)] = metric
    return named


def score(store: Store, study_id: int, study: Study, metrics: Mapping[str, Metric], extract: Any) -> None:
    """Grade each text's answer, compute the user's metrics, and store the results.

    If a function fails on a text, that value is unscored empty and there is a warning. The text is kept.
    """
    if not metrics and all(item.answer is None for item in study.items):
        return
    figures: dict[int, dict[str, Any]] = {}
    failures: dict[str, str] = {}
    for row in store.copy_out(study_id).rows():
        item = study.items[row["prompt_index"]]
        found = figures.setdefault(row["row"], {})
        if item.answer is not None and row["seed"] is not None:
            try:
                found["extracted"], found["outcome"] = grade(
                    row["text"], item.answer, row["stop_reason"] == "end", extract
                )
            except LabError as error:
                failures.setdefault("extract", str(error))
        surprise = np.frombuffer(row["surprise"], "<f4")
        fields = row | found | {"prompt": item.text, "answer": item.answer, "surprise": surprise}
        for name, metric in metrics.items():
            try:
                found[name] = _checked_value(metric(SimpleNamespace(**fields)))
            except Exception as error:
                found[name] = None
                hint = (
                    " A metric is given a row, not a string: use row.text."
                    if "SimpleNamespace" in str(error)
                    else ""
                )
                failures.setdefault(
                    name, f"The metric {name} failed: {error} ({type(error).__name__}).{hint}"
                )
    store.set_figures(study_id, figures)
    for message in failures.values():
        warnings.warn(f"{message} Those texts are left out of that measure.", stacklevel=3)


def _checked_value(value: Any) -> float | None:
    if value is not None and (not isinstance(value, numbers.Real | np.bool_) or math.isinf(value)):
        raise TypeError(f"it must return a finite number or None, not {shorten(repr(value))}")
    return None if value is None else float(value)


def judge_prompts(judge: LanguageModel, study: Study) -> list[Ids]:
    """Each prompt in the judge's tokens.

    A chat goes through the judge's own template. A judge without one gets the text that the generating model
    saw.
    """
    found = []
    for number, (prompt, item) in enumerate(zip(study.dated.prompts, study.items, strict=True), 1):
        use_template = judge.chat_template and hasattr(prompt, "messages")
        try:
            found.append(encode(judge, prompt if use_template else item.text))
        except LabError as error:
            raise ParameterError(f"The judge can't take prompt {number}: {error}") from None
    return found


def judge_texts(
    store: Store, study_id: int, judge: LanguageModel, prompts: list[Ids], progress: bool | Progress
) -> None:
    """Store the judge's cross-entropy for each text that it has not yet scored.

    The judge uses its own tokenizer and no end token. Tokens beyond its context are not scored.
    """
    stored = store.copy_out(study_id)
    scorer = judge_scorer(json.loads(stored.description)["settings"])
    done = {key for key, scored_by, _ in stored.scores if scored_by == scorer}
    unscored = {
        row["key"]: (row["prompt_index"], row["text"]) for row in stored.rows() if row["key"] not in done
    }
    with (
        judge.sequences(1, judge.context) as sequences,
        closing(Meter("Judging", bool(unscored) and progress)) as meter,
    ):
        started = time.monotonic()
        for done_here, (key, (index, text)) in enumerate(unscored.items()):
            if meter.is_due:
                left = len(unscored) - done_here
                seconds = (time.monotonic() - started) * left / done_here if done_here else None
                meter.show(done_here / len(unscored), seconds)
            tokens = [*prompts[index].tolist(), *continuation(judge, text)][: judge.context]
            bits = sequences.surprises(tokens, len(prompts[index]))
            figures = {
                "judge_cross_entropy": float(bits.mean()) if len(bits) else math.nan,
                "judge_length": len(bits),
            }
            store.add_score(key, scorer, figures)
        meter.show(1, 0)
