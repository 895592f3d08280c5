"""Running an evaluation's tasks on one model. The records are plain data, so a worker can send them back."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, cast

import numpy as np

from lab.evaluation.metrics.per_text import measure
from lab.generation.batch.jobs import Job, Sample
from lab.generation.batch.many_texts import generate_many
from lab.generation.decoders.decoder import Decoder
from lab.generation.search.many_searches import search_many
from lab.generation.search.record import Search
from lab.model.protocol import LanguageModel
from lab.model.second_opinions.stage import extra_passes


@dataclass(frozen=True, eq=False)
class Task:
    """A text to generate, or a human text to score, with its key in the store."""

    key: str
    """A digest of everything that the text depends on."""
    job: Job


@dataclass(frozen=True, eq=False)
class Record:
    """A finished text with its measures, as the store saves it."""

    key: str
    text: str
    tokens: list[int]
    surprise: bytes
    """Little-endian float32, for each token."""
    figures: dict[str, Any]
    scores: Mapping[str, dict[str, float]] = field(default_factory=dict)
    """For a human text, each chain's `coverage` and `kept_on_human`, by the chain's digest."""


class Observer(Protocol):
    """Is told of the work as it goes."""

    def add(self, tokens: int) -> None:
        """The progress since the last call. A text that ends early counts as its full `max_tokens`."""

    def observe(self, lengths: Mapping[str, int], finished: Iterable[str]) -> None:
        """By key, the lengths of the texts that grew, and those of them that are finished.

        It is first called with none, once the model is ready to decode.
        """


def run_tasks(
    model: LanguageModel, tasks: Sequence[Task], slots: int, length: int, observer: Observer
) -> Iterator[list[Record]]:
    """Decode up to `slots` texts at once. After each decode, yield the records of the finished ones."""
    searches = [task for task in tasks if isinstance(task.job.chain, Decoder)]
    if draws := [task for task in tasks if not isinstance(task.job.chain, Decoder)]:
        yield from _draw(model, draws, min(slots, len(draws)), length, observer)
    if searches:
        hypotheses = sum(cast(Decoder, task.job.chain).slots for task in searches)
        yield from _search(model, searches, min(slots, hypotheses), length, observer)


def _draw(
    model: LanguageModel, tasks: Iterable[Task], slots: int, length: int, observer: Observer
) -> Iterator[list[Record]]:
    under_way: dict[int, Task] = {}

    def jobs() -> Iterator[Job]:
        for number, task in enumerate(tasks):
            under_way[number] = task
            yield task.job

    with model.sequences(slots, length) as sequences:
        observer.observe({}, ())
        for advanced in generate_many(model, sequences, jobs()):
            lengths = {under_way[sample.number].key: len(sample.text) for sample in advanced}
            finished = [(under_way.pop(sample.number), sample) for sample in advanced if sample.stop_reason]
            unused_tokens = sum(task.job.max_tokens - len(sample.text) for task, sample in finished)
            observer.add(len(advanced) - sum(bool(sample.error) for _, sample in finished) + unused_tokens)
            observer.observe(lengths, [task.key for task, _ in finished])
            yield [_record(task.key, sample, model.device, sequences.slots) for task, sample in finished]


def _search(
    model: LanguageModel, tasks: Sequence[Task], slots: int, length: int, observer: Observer
) -> Iterator[list[Record]]:
    observer.observe({}, ())
    credited: dict[int, int] = {}
    for advanced in search_many(model, (task.job for task in tasks), slots, length):
        progress = 0
        for sample, reached, _ in advanced:
            credit = sample.job.max_tokens if sample.stop_reason else min(reached, sample.job.max_tokens - 1)
            progress += credit - credited.get(sample.number, 0)
            credited[sample.number] = credit
        by_key = {tasks[one.sample.number].key: one for one in advanced}
        finished = {key: one for key, one in by_key.items() if one.sample.stop_reason}
        observer.add(progress)
        observer.observe({key: one.length for key, one in by_key.items()}, list(finished))
        yield [_record(key, one.sample, model.device, slots, one.search) for key, one in finished.items()]


def _cost(sample: Sample, search: Search | None) -> dict[str, int]:
    """The rows of logits that a text took, from the model itself and from any second one."""
    own, drafts = (search.tokens_decoded, search.draft_tokens_decoded) if search else (len(sample.text), 0)
    same_model, other_model = extra_passes(sample.job.chain)
    second = drafts + other_model * (own + drafts)
    return {"tokens_decoded": own + same_model * (own + drafts)} | (
        {"second_model_tokens": second} if second else {}
    )


def _record(key: str, sample: Sample, device: str, slots: int, search: Search | None = None) -> Record:
    text, tokens, stop_reason, error = sample.finished()
    counted = slice(len(tokens))
    figures = {
        **measure(tokens, sample.surprise[counted], sample.entropy[counted], sample.kept[counted]),
        "stop_reason": stop_reason,
        "error": error,
        "seconds_per_token": sample.seconds / len(sample.text) if tokens else None,
        **_cost(sample, search),
        "device": device,
        "parallel": slots,
    }
    scores = {
        name: {"coverage": watcher.covered / len(tokens), "kept_on_human": watcher.kept / len(tokens)}
        for name, watcher in sample.watchers.items()
    }
    surprise = np.array(sample.surprise[counted], dtype="<f4").tobytes()
    return Record(key, text, tokens, surprise, figures, scores)
