"""Scoring finished texts: their answers, their validity, and the user's metrics."""

import math
import numbers
import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from lab import files
from lab.errors import LabError, ParameterError, shorten
from lab.evaluation.metrics.answers import Extractor, checked_extractor, extractor_label, grade
from lab.evaluation.metrics.measures import MEASURES, OCCASIONAL
from lab.evaluation.metrics.rows import Group, Row
from lab.evaluation.metrics.validity import schemas_of
from lab.evaluation.prompts.cells import as_json, is_missing
from lab.evaluation.prompts.headings import free_name
from lab.evaluation.prompts.roles import other_columns, role_columns
from lab.evaluation.store.database import Store
from lab.evaluation.study import Study

Metric = Callable[[Any], float]
Metrics = Mapping[str, Metric] | Iterable[Metric] | Metric
Figures = dict[str, Any]
_RESERVED_NAMES = {
    *("chain", "prompt", "sample", "text", "error", "tokens", "prompt_index", "seed", "row", "key", "model"),
    *("surprise", "answer", "extracted", "device", "parallel", "texts", "failed"),
    *("human_length", "judge_length"),
    *MEASURES,
    *(measure.column for measure in MEASURES.values()),
}
_OF_VALIDITY = ("valid", "why_invalid")


class Scoring:
    """All that a study works out from its texts without a model. It is worked out again by every call."""

    def __init__(
        self,
        prompts: pd.DataFrame,
        metrics: Metrics,
        group_metrics: Metrics,
        extract: Extractor,
        validate: Any,
    ) -> None:
        is_validating = validate is not None and validate is not False
        taken = {*_RESERVED_NAMES, *(_OF_VALIDITY if is_validating else ())}
        self._metrics = _named_metrics(metrics, "metrics", taken)
        self._group_metrics = _named_metrics(group_metrics, "group_metrics", {*taken, *self._metrics})
        self._names = [*self._metrics, *self._group_metrics]
        self._extract, self._extractor = extract, checked_extractor(extract)
        self.schemas = schemas_of(prompts, False if set(_OF_VALIDITY) & set(self._names) else validate)
        is_file = isinstance(validate, str | os.PathLike) and os.path.isfile(files.expanded(validate))  # noqa: PTH113
        self._files = [str(files.expanded(validate).absolute())] if is_file else []
        others = other_columns(prompts)
        self._given_columns = role_columns(prompts) | others
        self._columns: dict[str, list[Any]] = {}
        """Under the names that they have in `samples`."""
        taken |= {*self._names, *OCCASIONAL, *_OF_VALIDITY}
        for name, cells in others.items():
            self._columns[free_name(name, taken | set(self._columns))] = cells
        self._failures: dict[str, str] = {}

    @property
    def settings(self) -> dict[str, Any]:
        """What a study records of it."""
        settings = {"metrics": self._names, "extract": extractor_label(self._extract)}
        return settings | ({"group_metrics": list(self._group_metrics)} if self._group_metrics else {})

    @property
    def digested(self) -> list[Any]:
        """Its part of a study's digest. What the first release lacked is there only if it is used."""
        later = [self._group_metrics, [schema and schema.document for schema in self.schemas]]
        return [self._metrics, self._extract, *(later if self._group_metrics or any(self.schemas) else ())]

    def add_to(self, description: dict[str, Any]) -> None:
        """Record the prompts' other columns in a study's description, and any file that a schema is from."""
        description["input_files"] += self._files
        for index, prompt in enumerate(description["prompts"] if self._columns else ()):
            prompt["columns"] = {name: as_json(cells[index]) for name, cells in self._columns.items()}

    def score(self, store: Store, study_id: int, study: Study) -> None:
        """If a function fails on a text, that value is left empty, with a warning. The text is kept."""
        if not self._names and not any(self.schemas) and all(item.answer is None for item in study.items):
            return
        figures: dict[int, Figures] = {}
        for index, texts in groupby(store.copy_out(study_id).rows(), itemgetter("prompt_index")):
            item, by_chain = study.items[index], defaultdict(list)
            columns = {
                name: None if is_missing(cells[index]) else cells[index]
                for name, cells in (self._given_columns | self._columns).items()
            }
            for text in texts:
                is_human = text["chain"] not in study.digests
                found = figures[text["row"]] = {} if is_human else self._marks(text, item.answer)
                if not self._names:
                    continue
                fields = columns | {name: value for name, value in text.items() if name not in self._names}
                fields |= found | {"prompt": item.text, "answer": item.answer}
                fields["surprise"] = np.frombuffer(text["surprise"], "<f4")
                found |= {
                    name: self._value(name, metric, Row(**fields)) for name, metric in self._metrics.items()
                }
                if not is_human:
                    by_chain[text["chain"]].append(Row(**fields | found))
            for chain, rows in by_chain.items():
                if len(rows) == study.samples_of(chain):  # or the value would be of a smaller group
                    for name, metric in self._group_metrics.items():
                        figures[rows[0].row][name] = self._value(name, metric, Group(rows))
        store.set_figures(study_id, figures)
        for message in self._failures.values():
            warnings.warn(f"{message} Those texts are left out of that measure.", stacklevel=4)

    def _marks(self, text: Mapping[str, Any], answer: str | list[str] | None) -> Figures:
        found: Figures = {}
        if answer is not None:
            ended = text["seed"] is None or text["stop_reason"] in ("end", "stop")
            try:
                found["extracted"], found["outcome"] = grade(text["text"], answer, ended, self._extractor)
            except LabError as error:
                self._failures.setdefault("extract", str(error))
        if schema := self.schemas[text["prompt_index"]]:
            try:
                fault = schema.fault(text["text"])
                found |= {"valid": fault is None, "why_invalid": fault}
            except LabError as error:
                self._failures.setdefault("validate", str(error))
        return found

    def _value(self, name: str, metric: Metric, given: Row | Group) -> float | None:
        try:
            value: Any = metric(given)
            if value is not None and (not isinstance(value, numbers.Real | np.bool_) or math.isinf(value)):
                raise TypeError(f"it must return a finite number or None, not {shorten(repr(value))}")
        except Exception as error:
            hint = " A metric is given a row, not a string: use row.text." if "'Row'" in str(error) else ""
            self._failures.setdefault(
                name, f"The metric {name} failed: {error} ({type(error).__name__}).{hint}"
            )
            return None
        return None if value is None else float(value)


def _named_metrics(metrics: Metrics, keyword: str, taken: Collection[str]) -> dict[str, Metric]:
    """The user's metrics as a dict by name. No name may be that of an existing column."""
    listed = [metrics] if callable(metrics) or not isinstance(metrics, Iterable) else metrics
    if isinstance(listed, Mapping):
        pairs = list(listed.items())
    else:
        pairs = [(getattr(metric, "__name__", ""), metric) for metric in listed]
    named = {}
    for name, metric in pairs:
        if not callable(metric):
            given = "one text's row" if keyword == "metrics" else "the rows of one prompt's samples"
            raise ParameterError(f"A metric is a function of {given}; got {shorten(repr(metric))}.")
        if name in taken or name in named or name in ("", "<lambda>"):
            raise ParameterError(f"Give the metric {name} a name of its own: {keyword}={{'name': function}}.")
        named[str(name)] = metric
    return named
