"""Sampling the texts of one decode on several threads."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from lab.generation.batch.jobs import Sample
from lab.model.protocol import RawLogits

Work = Sequence[tuple[Sample, RawLogits]]
_ROUNDS_BETWEEN_TIMINGS = 24


class SamplingThreads(ThreadPoolExecutor):
    """More threads help only where NumPy's work outweighs contention for the GIL.

    That depends on the chain and the machine, so it tries 1, 2, 4... now and then, and keeps the quickest.
    """

    def __init__(self, threads: int) -> None:
        super().__init__(threads, "sampling")
        self._seconds: dict[int, float] = {2**power: 0.0 for power in range(threads.bit_length())}
        """For each number of threads, a moving average of the time that a text takes."""
        self._round = 0

    def advance(self, work: Work) -> None:
        if not work:
            return
        count = self._count()
        started = time.perf_counter()
        others = [self.submit(advance_each, work[first::count]) for first in range(1, count)]
        advance_each(work[::count])
        for future in others:
            future.result()
        latest = (time.perf_counter() - started) / len(work)
        self._seconds[count] = (latest + (self._seconds[count] or latest)) / 2
        self._round += 1

    def _count(self) -> int:
        counts, turn = list(self._seconds), self._round % _ROUNDS_BETWEEN_TIMINGS
        return counts[turn] if turn < len(counts) else min(counts, key=self._seconds.__getitem__)


def advance_each(work: Work) -> None:
    for sample, logits in work:
        started = time.perf_counter()
        sample.advance(logits)
        sample.seconds += time.perf_counter() - started
