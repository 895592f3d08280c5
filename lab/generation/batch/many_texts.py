"""Many texts at once. Each decode advances all of them, and a slot is refilled as soon as it is free."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

from lab.generation.batch.jobs import Job, Sample
from lab.generation.batch.sampling import Work, advance_each, advance_together
from lab.generation.batch.slots import Slots
from lab.generation.decoding import decode
from lab.generation.second_passes import Asker, SecondPasses
from lab.generation.text import Text
from lab.model.protocol import LanguageModel, RawLogits, Sequences, schedule_of

# A thread helps only while the others are inside NumPy, so the longer a row of logits, the more threads do.
_LOGITS_FOR_A_THREAD, _MOST_THREADS = 24_000, 4


def generate_many(model: LanguageModel, sequences: Sequences, jobs: Iterable[Job]) -> Iterator[list[Sample]]:
    """After each decode, the samples that advanced by a token. A finished one has a `stop_reason`."""
    schedule, slots = schedule_of(model), Slots(sequences)
    samples = (Sample(model, number, job) for number, job in enumerate(jobs))
    threads = max(min(schedule.threads, _MOST_THREADS, model.vocabulary_size // _LOGITS_FOR_A_THREAD), 1)
    with ThreadPoolExecutor(threads, "sampling") as others, ThreadPoolExecutor(1, "sampling") as background:
        sample_all = partial(advance_together, threads=threads, others=others)
        batch = Batch(samples, slots, sample_all, background if schedule.overlap else None)
        with closing(batch):
            yield from filter(None, decode(batch, slots.forward))


def _askers(samples: Iterable[Sample]) -> Iterator[Asker]:
    for sample in samples:
        if not sample.is_thread_safe:  # as none is that has such a stage
            for chain in (sample.job.chain, *sample.job.watchers.values()):
                yield Asker(sample.text, chain, sample.job.max_tokens)


@dataclass
class _Group:
    """Slots that are decoded together."""

    slots: range
    second_passes: SecondPasses
    samples: dict[int, Sample] = field(default_factory=dict)
    """By slot."""
    sampling: Future[None] | None = None


class Batch:
    """The decoder of many texts.

    Given a `background`, it has two groups of slots, and samples one there while the other is decoded.
    Which texts share a decode never depends on timing, so the same call gives the same logits.
    """

    def __init__(
        self,
        samples: Iterator[Sample],
        slots: Slots,
        sample_all: Callable[[Work], None],
        background: Executor | None,
    ) -> None:
        self._queue, self._upcoming = samples, next(samples, None)
        self._slots, self._sample_all = slots, sample_all
        size = math.ceil(slots.count / 2) if background else slots.count
        every = range(slots.count)
        self._groups = deque(_Group(every[first : first + size], SecondPasses(size)) for first in every[::size])
        """The first is the one whose turn it is."""
        self._background = background if len(self._groups) > 1 else None
        self._decoding: list[Sample] = []
        self._started = 0.0

    def close(self) -> None:
        for group in self._groups:
            group.second_passes.close()

    def waiting(self) -> list[Text] | None:
        if not self._upcoming and not any(group.samples for group in self._groups):
            return None
        self._started = time.perf_counter()
        group = self._groups[0]
        for slot in group.slots:
            if slot not in group.samples and self._upcoming:
                group.samples[slot] = self._upcoming
                self._slots.assign(self._upcoming.text, slot)
                self._upcoming = next(self._queue, None)
        self._decoding = [group.samples[slot] for slot in sorted(group.samples)]
        return [sample.text for sample in self._decoding]

    def advance(self, logits: Sequence[RawLogits]) -> list[Sample]:
        """Sample this group, or start to. Returns the samples of the next, once they have their tokens."""
        second_logits = self._groups[0].second_passes.made_for(_askers(self._decoding))
        seconds = time.perf_counter() - self._started
        for sample in self._decoding:
            sample.seconds += seconds / len(self._decoding)
        work = list(zip(self._decoding, logits, strict=True))
        # A user's stage may hold on to its candidates, which read from the row.
        with second_logits:
            advance_each([(sample, row.copy()) for sample, row in work if not sample.is_thread_safe])
        safe = [(sample, row) for sample, row in work if sample.is_thread_safe]
        if self._background:
            self._groups[0].sampling = self._background.submit(self._sample_all, safe)
        else:
            self._sample_all(safe)
        self._groups.rotate(-1)
        return self._collect(self._groups[0])

    def _collect(self, group: _Group) -> list[Sample]:
        """The group's samples. The finished ones leave their slots."""
        if group.sampling:
            group.sampling.result()
        held = sorted(group.samples.items())
        for slot, sample in held:
            if sample.stop_reason:
                del group.samples[slot]
                self._slots.release(sample.text)
        return [sample for _, sample in held]
