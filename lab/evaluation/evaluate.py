"""Running several chains over the same prompts with the same random numbers."""

import os
import warnings
from collections.abc import Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from typing import Any

import pandas as pd

from lab.errors import LabError, ParameterError, counted
from lab.evaluation.metrics import judging
from lab.evaluation.metrics.answers import Extractor
from lab.evaluation.metrics.run_on import warn_of_run_on
from lab.evaluation.metrics.scoring import Metrics, Scoring
from lab.evaluation.progress import Meter, Panel, PausedSampling, Progress, Sampling, SamplingProgress
from lab.evaluation.prompts.constraints import Constraints
from lab.evaluation.prompts.prompt_sets import STOP, PromptSet, load_prompts
from lab.evaluation.result import Result
from lab.evaluation.store.database import Store, judge_scorer
from lab.evaluation.store.digests import digest
from lab.evaluation.store.resuming import remaining_tasks
from lab.evaluation.store.study_dates import Dating
from lab.evaluation.study import Chains, Study, named_chains
from lab.evaluation.work import Record, Task, run_tasks
from lab.generation.stops import stop_strings
from lab.model.dates import DateLike
from lab.model.protocol import LanguageModel, identity_of
from lab.model.second_model import check_second_models
from lab.sampling.declaration.validation import whole_number
from lab.sampling.rng import checked_seed
from lab.sampling.vocabulary import checked_vocabulary


def evaluate(
    model: LanguageModel,
    chains: Chains,
    prompts: PromptSet = "stories",
    *,
    max_tokens: int = 100,
    samples: int = 1,
    seed: int | None = 0,
    parallel: int | None = None,
    progress: bool | Progress = True,
    store: str | os.PathLike[str] | None = None,
    metrics: Metrics = (),
    extract: Extractor = None,
    judge: LanguageModel | None = None,
    client: Any = None,
    devices: Sequence[int] | None = None,
    worker_gpu_layers: int | None = None,
    date: DateLike | None = None,
    stop: str | Iterable[str] | None = None,
    validate: Any = None,
    constrain: bool | str | Sequence[str] = False,
    group_metrics: Metrics = (),
) -> Result:
    """Generate `samples` texts for each prompt with each chain, and measure them under the raw model.

    chains: a dict by name, or a list, in which each chain is named after its stages. A decoder is a chain.
    prompts: a bundled name, a file, a list or a DataFrame; see `load_prompts`.
    seed: None picks a fresh one, which `result.settings` records.
    parallel: how many texts are generated in one batch. By default up to 64, or 128 on a GPU.
    progress: True for a bar with the time left, or a function of the fraction done, which stops the
        evaluation by returning True.
    store: a SQLite file to which each finished text is saved. Repeating the call resumes from it.
    metrics: functions that take a text's row of `Result.samples` and return a number.
    extract: a function or regex that finds the answer in a text, where prompts have answers.
    judge: a second model that also scores each text.
    client, devices: a Dask client, or a list of GPUs, to start one worker on each.
    worker_gpu_layers: how many layers each worker puts on its GPU. By default the model's own `gpu_layers`,
        or all if that is 0.
    date: for a chat template that prints the date. By default a stored study's own, or else the present.
    stop: a text ends before the first of these strings. By default none, or a bundled task's own.
    validate: a JSON Schema or a Pydantic model that the texts should meet, or the name of the column that has
        each prompt's. By default the column `schema`, if there is one; False for none.
    constrain: the names of chains to run under a grammar for each prompt's schema, or True for all.
    group_metrics: functions that take the rows of one prompt's samples and return a number.
    """
    checked_vocabulary(model)
    max_tokens = whole_number("max_tokens", max_tokens, 1)
    samples = whole_number("samples", samples, 1)
    prompt_table = load_prompts(prompts)
    scoring = Scoring(prompt_table, metrics, group_metrics, extract, validate)
    stops = stop_strings(prompt_table.attrs.get(STOP) if stop is None else stop)
    chains, seed = named_chains(chains), checked_seed(seed)
    for chain in chains.values():
        check_second_models(chain, model)
    if judge is not None:
        checked_vocabulary(judge)
    call = {
        "chains": {*map(digest, chains.values())},
        "seed": seed,
        "max_tokens": max_tokens,
        "samples": samples,
    }
    dated = Dating(model, judge, prompt_table["prompt"].tolist()).settle(date, store, call)
    constraints = Constraints(constrain, chains, [schema and schema.document for schema in scoring.schemas])
    study = Study(model, chains, prompt_table, max_tokens, samples, seed, dated, stops, constraints)
    slots = None if parallel is None else whole_number("parallel", parallel, 1)
    if client is not None and devices is not None:
        raise ParameterError("Give client= or devices=, not both: devices= starts a cluster of its own.")
    if worker_gpu_layers is not None:
        worker_gpu_layers = whole_number("worker_gpu_layers", worker_gpu_layers, -1)
        if client is None and devices is None:
            raise ParameterError("worker_gpu_layers needs client= or devices=. Or give lab.load gpu_layers=.")
    return carry_out(study, scoring, store, judge, progress, slots, client, devices, worker_gpu_layers)


def carry_out(
    study: Study,
    scoring: Scoring,
    store: str | os.PathLike[str] | None,
    judge: LanguageModel | None,
    progress: bool | Progress,
    slots: int | None,
    client: Any = None,
    devices: Sequence[int] | None = None,
    worker_gpu_layers: int | None = None,
) -> Result:
    """Make the texts of a study that its store lacks, and score them all."""
    model = study.model
    judge_prompts = [] if judge is None else judging.judge_prompts(judge, study)
    judge_settings = {
        "judge": judge and judge.name,
        "judge_sha256": judge and identity_of(judge),
        "judge_context": judge and judge.context,
    }
    description = study.description(**scoring.settings, **judge_settings)
    scoring.add_to(description)
    study_digest = digest(
        *study.plan, study.prompt_records(), judge_scorer(description["settings"]), *scoring.digested
    )
    with closing(Store(store, create=True)) as database:
        study_id = database.begin(study_digest, description, study.plan)
        if ready := study.ready_records():
            database.add(ready)
        tasks = remaining_tasks(study, database, study_id)
        paused = (
            progress.paused if isinstance(progress, Panel) and client is None and devices is None else None
        )
        with closing(Meter(f"Sampling {counted(len(tasks), 'text')}", bool(tasks) and progress)) as meter:
            if not (paused and (sampling := paused.take(tasks))):
                tracker = SamplingProgress(tasks, model.context, progress, meter)
                sampling = Sampling(
                    tracker, _generate(study, tasks, slots, tracker, client, devices, worker_gpu_layers)
                )
            try:
                _store_as_finished(sampling, tasks, database, paused)
            except LabError as error:
                scoring.score(database, study_id, study)
                error.result = Result.from_store(database, study_id, study.chains)
                raise
        scoring.score(database, study_id, study)
        if judge is not None and not sampling.tracker.stopped:
            judging.judge_texts(database, study_id, judge, judge_prompts, progress)
        result = Result.from_store(database, study_id, study.chains)
    _warn_of_failures(result.samples)
    warn_of_run_on(result.samples, study.stop)
    return result


def _store_as_finished(
    sampling: Sampling, tasks: list[Task], database: Store, paused: PausedSampling | None
) -> None:
    """Until the work is done or stopped. Stopped work goes to `paused`, if there is one."""
    left = {task.key: task for task in tasks}
    with ExitStack() as cleanup:
        cleanup.callback(sampling.work.close)
        for records in sampling.work:
            if records:
                database.add(records)
            for record in records:
                del left[record.key]
            if sampling.tracker.stopped:
                if paused and left:
                    paused.keep(sampling, left.values())
                    cleanup.pop_all()
                break


def _generate(
    study: Study,
    tasks: list[Task],
    slots: int | None,
    tracker: SamplingProgress,
    client: Any,
    devices: Sequence[int] | None,
    worker_gpu_layers: int | None,
) -> Generator[list[Record], None, None]:
    """Run the tasks, here or on a cluster, and yield the records of the texts as they finish."""
    if not tasks:
        return
    if client is None and devices is None:
        slots = slots or study.model.usual_slots(study.length)
        yield from run_tasks(study.model, tasks, slots, study.length, tracker)
        return
    from lab.evaluation import cluster

    with cluster.workers(client, devices) as connected:
        yield from cluster.run_on_cluster(
            connected, study.model, tasks, slots, study.length, worker_gpu_layers, tracker
        )


def _warn_of_failures(table: pd.DataFrame) -> None:
    if not table["error"].count():
        return
    for name, errors in table.dropna(subset="error").groupby("chain", sort=False)["error"]:
        warnings.warn(
            f"An error stopped {counted(len(errors), 'text')} of {name}. Each is measured as far as it got. "
            f"The first error: {errors.iloc[0]}",
            stacklevel=4,
        )
