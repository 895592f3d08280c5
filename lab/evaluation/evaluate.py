"""Running several chains over the same prompts with the same random numbers."""

import os
import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import Any

import pandas as pd
from tqdm.auto import tqdm

from lab.errors import ParameterError, counted
from lab.evaluation.metrics import scoring
from lab.evaluation.metrics.answers import Extractor, checked_extractor, extractor_label
from lab.evaluation.prompts.prompt_sets import PromptSet, load_prompts
from lab.evaluation.result import Result
from lab.evaluation.store.database import Store, judge_scorer
from lab.evaluation.store.digests import digest
from lab.evaluation.store.resuming import remaining_tasks
from lab.evaluation.study import Chains, Study
from lab.evaluation.work import Record, Task, perform
from lab.model.protocol import LanguageModel, identity_of
from lab.sampling.declaration.validation import whole_number
from lab.sampling.vocabulary import checked_vocabulary

_BAR = "{l_bar}{bar}| [{elapsed}<{remaining}]"

Progress = Callable[[float], object]
"""Told the share that is done. If it returns True, the evaluation stops and gives what it has."""


def evaluate(
    model: LanguageModel,
    chains: Chains,
    prompts: PromptSet = "stories",
    *,
    max_tokens: int = 100,
    samples: int = 1,
    seed: int = 0,
    parallel: int | None = None,
    progress: bool | Progress = True,
    store: str | os.PathLike[str] | None = None,
    metrics: scoring.Metrics = (),
    extract: Extractor = None,
    judge: LanguageModel | None = None,
    client: Any = None,
    devices: Sequence[int] | None = None,
) -> Result:
    """Generate `samples` texts for each prompt with each chain, and measure them under the raw model.

    chains: by name, or a list, where each is named by its stages.
    prompts: a bundled name, a file, a list or a DataFrame; see `load_prompts`.
    parallel: how many texts are under way at once. By default up to 64, or 128 on a GPU.
    store: a SQLite file that keeps each text. The same call resumes from it.
    metrics: functions of a text's row, each giving a number.
    extract: a function or regex that finds the answer in a text, where prompts have answers.
    judge: a second model that also scores each text.
    client, devices: a Dask client, or the GPUs on which to start a worker each.
    """
    checked_vocabulary(model)
    sizes = whole_number("max_tokens", max_tokens, 1), whole_number("samples", samples, 1)
    own, extractor, table = scoring.named_metrics(metrics), checked_extractor(extract), load_prompts(prompts)
    study = Study(model, chains, table, *sizes, whole_number("seed", seed))
    judged = None if judge is None else (judge, scoring.judge_prompts(judge, table, study))
    slots = model.usual_slots(study.length) if parallel is None else whole_number("parallel", parallel, 1)
    if client is not None and devices is not None:
        raise ParameterError("Give client= or devices=, not both: devices= starts a cluster of its own.")

    judging = {
        "judge": judge and judge.name,
        "judge_sha256": judge and identity_of(judge),
        "judge_context": judge and judge.context,
    }
    described = study.description(metrics=list(own), extract=extractor_label(extract), **judging)
    identity = digest(*study.plan(), described["prompts"], judge_scorer(judging), own, extract)
    with closing(Store(store, create=True)) as kept:
        number = kept.begin(identity, described, study.plan())
        tasks = remaining_tasks(study, kept, number)
        with (
            _Tally(tasks, progress) as tally,
            closing(_run(study, tasks, slots, tally, client, devices)) as work,
        ):
            for records in work:
                if records:
                    kept.add(records)
                if tally.stopped:
                    break
        scoring.score(kept, number, study, own, extractor)
        if judged and not tally.stopped:
            scoring.judge_texts(kept, number, *judged, progress is True)
        result = Result.from_store(kept, number, study.chains)
    _warn_of_failures(result.samples)
    return result


def _run(
    study: Study, tasks: list[Task], slots: int, tally: "_Tally", client: Any, devices: Sequence[int] | None
) -> Generator[list[Record], None, None]:
    if not tasks:
        return
    if client is None and devices is None:
        yield from perform(study.model, tasks, min(slots, len(tasks)), study.length, tally.add)
        return
    from lab.evaluation import cluster

    with cluster.workers(client, devices) as ready:
        yield from cluster.spread(ready, study.model, tasks, slots, study.length, tally.add)


class _Tally:
    def __init__(self, tasks: Sequence[Task], progress: bool | Progress) -> None:
        self._total, self._done, self._progress = sum(task.job.max_tokens for task in tasks), 0, progress
        title = f"Sampling {counted(len(tasks), 'text')}"
        hidden = callable(progress) or not (progress and tasks)
        self._bar = tqdm(desc=title, total=self._total, bar_format=_BAR, disable=hidden)
        self.stopped = False

    def add(self, tokens: int) -> None:
        self._done += tokens
        self._bar.update(tokens)
        self.stopped = callable(self._progress) and self._progress(self._done / self._total) is True

    def __enter__(self) -> "_Tally":
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()


def _warn_of_failures(table: pd.DataFrame) -> None:
    for name, errors in table.dropna(subset="error").groupby("chain", sort=False)["error"]:
        warnings.warn(
            f"An error stopped {counted(len(errors), 'text')} of {name}, measured up to there. "
            f"The first: {errors.iloc[0]}",
            stacklevel=3,
        )
