"""How a Dask worker tells the caller of its texts' lengths while a chunk is under way.

The reports go as Dask's events, for which nobody waits. They serve only the progress bar and the time left.
"""

import time
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import distributed

from lab.evaluation.work import Observer

_TOPIC = "sampling-lab-progress"  # one for all calls, because a scheduler keeps each topic's latest events
_REPORT_SECONDS = 0.5


class Reporter:
    """The observer of one chunk, on its worker."""

    def __init__(self) -> None:
        self._worker = distributed.get_worker()
        self._chunk = self._worker.get_current_task()
        self._lengths: dict[str, int] = {}
        self._finished: list[str] = []
        self._due = 0.0

    def add(self, tokens: int) -> None:
        """The caller counts whole chunks."""

    def observe(self, lengths: Mapping[str, int], finished: Iterable[str]) -> None:
        self._lengths.update(lengths)
        self._finished += finished
        if time.monotonic() >= self._due:
            report = {"chunk": self._chunk, "lengths": self._lengths, "finished": self._finished}
            self._worker.log_event(_TOPIC, report)
            self._lengths, self._finished, self._due = {}, [], time.monotonic() + _REPORT_SECONDS


class Reports:
    """Those that have reached the caller. They arrive on the client's own thread."""

    def __init__(self) -> None:
        self._arrived: deque[Mapping[str, Any]] = deque()

    def receive(self, event: tuple[float, Mapping[str, Any]]) -> None:
        self._arrived.append(event[1])

    def pass_on(self, observer: Observer, chunks: Collection[str]) -> None:
        """Hand over, as one, what has been reported of these chunks. Other callers may share the cluster."""
        arrived = [self._arrived.popleft() for _ in range(len(self._arrived))]
        if own := [report for report in arrived if report["chunk"] in chunks]:
            lengths = {key: length for report in own for key, length in report["lengths"].items()}
            observer.observe(lengths, [key for report in own for key in report["finished"]])


@contextmanager
def reports_from(client: Any) -> Iterator[Reports]:
    reports = Reports()
    client.subscribe_topic(_TOPIC, reports.receive)
    try:
        yield reports
    finally:
        client.unsubscribe_topic(_TOPIC)
