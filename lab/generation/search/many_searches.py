"""Several searches at once, for `evaluate`. They share each forward pass, and keep no steps."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, cast

from lab.generation.batch.jobs import DEAD_ENDS, Job, Sample
from lab.generation.decoders.decoder import Decoder
from lab.generation.decoding import decode
from lab.generation.search.record import Search
from lab.generation.search.searcher import Goal, Searcher
from lab.generation.second_passes import Asker, SecondPasses
from lab.generation.text import Text
from lab.model.prefix_cache import PrefixCache
from lab.model.protocol import LanguageModel, RawLogits


class Searched(NamedTuple):
    """How far a job's search has got. Its sample is empty until it has a `stop_reason`."""

    sample: Sample
    length: int
    """Of its longest leading hypothesis so far."""
    search: Search


def search_many(
    model: LanguageModel, jobs: Iterable[Job], slots: int, length: int
) -> Iterator[list[Searched]]:
    """After each forward pass, the searches that took part. Each job's chain is a decoder."""
    with closing(PrefixCache(model, slots, length)) as cache, closing(SecondPasses(slots)) as second_passes:
        searches = _Searches(model, jobs, min(slots, cache.room), cache.room, second_passes)
        yield from decode(searches, lambda texts: cache.logits([text.tokens for text in texts]))


@dataclass(eq=False)
class _Active:
    sample: Sample
    searcher: Searcher
    length: int = 0
    waiting: Sequence[Text] = field(default_factory=list)

    @contextmanager
    def working(self) -> Iterator[None]:
        """A dead end, or a user's code that fails, costs only this text."""
        started = time.perf_counter()
        try:
            yield
            self.waiting = self.searcher.waiting() or []
        except DEAD_ENDS as error:
            self._take_the_leader()
            self.sample.fail(error)
        else:
            if self.searcher.record.finished:
                self._take_the_leader()
        self.length = max(self.length, self.searcher.leader.length)
        self.sample.seconds += time.perf_counter() - started

    def _take_the_leader(self) -> None:
        sample, leader = self.sample, self.searcher.leader
        self.searcher.close()
        self.waiting = []
        for number in self.searcher.record.path(leader.place.number):
            figures = self.searcher.figures[number]
            sample.surprise.append(figures.surprise)
            sample.entropy.append(figures.entropy)
            sample.kept.append(figures.kept)
        sample.text, sample.stop_reason = leader.place.text, leader.stop_reason or "max_tokens"


class _Searches:
    """The driver. It starts another search whenever there are slots to spare."""

    def __init__(
        self, model: LanguageModel, jobs: Iterable[Job], slots: int, room: int, second_passes: SecondPasses
    ) -> None:
        self._model, self._slots, self._room, self._second_passes = model, slots, room, second_passes
        self._queue = (Sample(model, number, job) for number, job in enumerate(jobs))
        self._upcoming = next(self._queue, None)
        self._active: list[_Active] = []
        self._started = 0.0

    def waiting(self) -> list[Text] | None:
        while (sample := self._upcoming) and self._has_room_for(cast(Decoder, sample.job.chain)):
            job, self._upcoming = sample.job, next(self._queue, None)
            goal = Goal(cast(Decoder, job.chain), sample.text, job.seed, job.max_tokens, job.stop)
            self._active.append(_Active(sample, Searcher(self._model, goal, self._room)))
            with self._active[-1].working():
                pass  # up to its first yield
        self._started = time.perf_counter()
        return [text for one in self._active for text in one.waiting] if self._active else None

    def _has_room_for(self, decoder: Decoder) -> bool:
        # A draft model's cache holds one text, so such searches would make each other decode it all again.
        if any(one.searcher.record.draft_tokens_decoded for one in self._active):
            return False
        in_use = sum(one.searcher.decoder.slots for one in self._active)
        return not self._active or in_use + decoder.slots <= self._slots

    def advance(self, logits: Sequence[RawLogits]) -> list[Searched]:
        taking_part = self._active
        jobs = ((text, one.sample.job) for one in taking_part for text in one.waiting)
        with self._second_passes.made_for(Asker(text, job.chain, job.max_tokens) for text, job in jobs):
            seconds_each, rows = (time.perf_counter() - self._started) / max(len(logits), 1), iter(logits)
            for one in taking_part:
                if not one.sample.stop_reason:
                    one.sample.seconds += seconds_each * len(one.waiting)
                    with one.working():
                        one.searcher.advance([next(rows) for _ in one.waiting])
        self._active = [one for one in taking_part if not one.sample.stop_reason]
        return [Searched(one.sample, one.length, one.searcher.record) for one in taking_part]
