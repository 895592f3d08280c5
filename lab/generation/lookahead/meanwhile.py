"""A thread that does one job at a time while its caller waits for the model.

An executor's futures would cost a tenth of a millisecond for each token, which is half of what may be spent.
"""

import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Generic, Self, TypeVar

Value = TypeVar("Value")


class Meanwhile(Generic[Value]):
    """Leaving its `with` block waits for the job under way."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], Value] | None] = SimpleQueue()
        self._results: SimpleQueue[Value | BaseException] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="sampling", daemon=True)

    def __enter__(self) -> Self:
        try:
            self._thread.start()
        except KeyboardInterrupt:  # it may have started all the same
            self._jobs.put(None)
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._jobs.put(None)
        self._thread.join()

    def start(self, job: Callable[[], Value]) -> None:
        self._jobs.put(job)

    def result(self) -> Value:
        """Wait for the job that was started, and return or raise what it did."""
        if isinstance(result := self._results.get(), BaseException):
            raise result
        return result

    def _work(self) -> None:
        while job := self._jobs.get():
            try:
                self._results.put(job())
            except BaseException as error:
                self._results.put(error)
