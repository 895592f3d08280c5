"""When a widget's work is done: on a worker thread, or whenever the page asks for more.

A widget has two kinds of work. A job, such as handling a click, is done as soon as possible. A long task,
such as generating a text, is done one unit at a time, so that a job such as Stop can come between two units.
"""

import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from typing import Protocol

Work = Callable[[], None]
_DEFERRED_SECONDS = 0.3
_COLAB_SECONDS = 0.25
"""How long a request from Colab's page may take, and so how long Stop may have to wait."""


class Scheduler(Protocol):
    """Does one widget's jobs and units in the order given, and never two at once."""

    @property
    def awaiting_page(self) -> bool:
        """Whether there is a unit that will be done, or heard of, only when the page asks."""

    @property
    def is_calling(self) -> bool:
        """Whether the code that asks is itself part of a job or a unit, and so can't wait for another."""

    def submit(self, job: Work) -> None:
        """Do a job, now or soon."""

    def call(self, job: Work) -> None:
        """Do a job before returning, and raise its error in the caller."""

    def schedule(self, unit: Work) -> None:
        """Do a task's next unit later. If a unit is waiting already, this does nothing."""

    def page_asked(self) -> None:
        """The page has no event to send, and asks for the next unit."""

    def defer(self, chore: Work) -> None:
        """Do a chore soon, such as writing a file. Unlike a job, it may overlap with other work."""


class ThreadScheduler:
    """Does everything on one worker thread, so the kernel stays free to run cells."""

    awaiting_page = False

    def __init__(self) -> None:
        self._here = threading.local()
        mark = partial(setattr, self._here, "is_worker", True)
        self._worker = ThreadPoolExecutor(max_workers=1, thread_name_prefix="widget", initializer=mark)
        self._unit_is_waiting = False

    @property
    def is_calling(self) -> bool:
        return hasattr(self._here, "is_worker")

    def submit(self, job: Work) -> None:
        self._worker.submit(job)

    def call(self, job: Work) -> None:
        self._worker.submit(job).result()

    def schedule(self, unit: Work) -> None:
        if not self._unit_is_waiting:
            self._unit_is_waiting = True
            self._worker.submit(self._do_unit, unit)

    def page_asked(self) -> None:
        pass

    def defer(self, chore: Work) -> None:
        timer = threading.Timer(_DEFERRED_SECONDS, chore)
        timer.daemon = False  # so that a kernel that is shutting down still does it
        timer.start()

    def _do_unit(self, unit: Work) -> None:
        self._unit_is_waiting = False
        unit()


class PolledScheduler(ThreadScheduler):
    """Works on a thread, for a host that delivers no updates from one. The page keeps asking for them.

    It is for a unit that is too long to do while the page waits, such as a whole evaluation.
    """

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self._seconds = seconds
        self._finished: Future[None] | None = None

    def schedule(self, unit: Work) -> None:
        super().schedule(unit)
        self._finished = self._worker.submit(lambda: None)
        self.awaiting_page = True

    def page_asked(self) -> None:
        """Answer when the unit is done or the time is up, so that the page doesn't ask without a pause."""
        if self._finished is not None:
            self.awaiting_page = not wait([self._finished], self._seconds).done


class PageScheduler:
    """Uses no thread: a job is done at once, and a unit when the page asks for it.

    It is for hosts that have no threads, or that don't deliver a widget's updates from another thread.
    A task pauses while no page shows the widget, and while the kernel is running a cell.
    """

    def __init__(self, seconds: float = 0) -> None:
        """A request gets one unit, and more until `seconds` have passed, which suits a distant page."""
        self._seconds = seconds
        self._unit: Work | None = None
        self.is_calling = False

    @property
    def awaiting_page(self) -> bool:
        return self._unit is not None

    def submit(self, job: Work) -> None:
        self.call(job)

    def call(self, job: Work) -> None:
        was_calling, self.is_calling = self.is_calling, True
        try:
            job()
        finally:
            self.is_calling = was_calling

    def schedule(self, unit: Work) -> None:
        if self._unit is None:
            self._unit = unit

    def page_asked(self) -> None:
        deadline = time.monotonic() + self._seconds
        while (unit := self._unit) is not None:
            self._unit = None
            self.call(unit)
            if time.monotonic() >= deadline:
                break

    def defer(self, chore: Work) -> None:
        chore()


DEFAULT: Callable[[], Scheduler] = ThreadScheduler
"""Makes the scheduler of each new widget, outside Colab."""


def for_this_host(has_long_units: bool) -> Scheduler:
    """Colab doesn't deliver a widget's updates from another thread."""
    if "google.colab.output" not in sys.modules:  # which Colab's kernel imports as it starts
        return DEFAULT()
    return PolledScheduler(_COLAB_SECONDS) if has_long_units else PageScheduler(_COLAB_SECONDS)
