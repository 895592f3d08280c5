"""The jobs of an evaluation, and doing them on one model. What comes back is small and plain."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lab.evaluation.metrics.per_text import measure
from lab.generation.batch.jobs import Job, Sample
from lab.generation.batch.many_texts import generate_many
from lab.model.protocol import LanguageModel


@dataclass(frozen=True, eq=False)
class Task:
    key: str
    """A digest of all that its text depends on."""
    job: Job


@dataclass(frozen=True, eq=False)
class Record:
    """A finished text."""

    key: str
    text: str
    tokens: list[int]
    surprise: bytes
    """Little-endian float32, for each token."""
    figures: dict[str, Any]
    scores: Mapping[str, dict[str, float]] = field(default_factory=dict)
    """What each watching chain made of a human text, by its digest."""


def perform(
    model: LanguageModel, tasks: Iterable[Task], slots: int, length: int, on_tokens: Callable[[int], object]
) -> Iterator[list[Record]]:
    """After each decode, the texts that it finished. `on_tokens` hears how much of the budget went."""
    under_way: dict[int, Task] = {}

    def jobs() -> Iterator[Job]:
        for number, task in enumerate(tasks):
            under_way[number] = task
            yield task.job

    with model.sequences(slots, length) as sequences:
        for advanced in generate_many(model, sequences, jobs()):
            finished = [(under_way.pop(sample.number), sample) for sample in advanced if sample.stop_reason]
            unneeded = sum(task.job.max_tokens - len(sample.text) for task, sample in finished)
            on_tokens(sum(not sample.error for sample in advanced) + unneeded)
            yield [_record(task.key, sample, model.device, sequences.slots) for task, sample in finished]


def _record(key: str, sample: Sample, device: str, slots: int) -> Record:
    tokens = sample.text.generated.tolist()
    figures = {
        **measure(tokens, sample.surprise, sample.entropy, sample.kept),
        "stop_reason": sample.stop_reason,
        "error": sample.error,
        "seconds_per_token": sample.seconds / len(tokens) if tokens else None,
        "device": device,
        "parallel": slots,
    }
    scores = {
        name: {"coverage": watcher.covered / len(tokens), "kept_on_human": watcher.kept / len(tokens)}
        for name, watcher in sample.watchers.items()
    }
    surprise = np.array(sample.surprise, dtype="<f4").tobytes()
    return Record(key, sample.text.text_bytes().decode(errors="replace"), tokens, surprise, figures, scores)
