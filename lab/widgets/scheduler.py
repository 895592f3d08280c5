"""When a widget's work is done: on a worker thread, or whenever the page asks for more.

A widget has two kinds of work. A job, such as handling a click, is done as soon as possible. A long task,
such as generating a text, is done one unit at a time, so that a job such as Stop can come between two units.
"""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Protocol

Work = Callable[[], None]
_DEFERRED_SECONDS = 0.3


class Scheduler(Protocol):
    """Does one widget's jobs and units in the order given, and never two at once."""

    @property
    def awaiting_page(self) -> bool:
        """Whether there is a unit that will be done only when the page asks."""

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


class PageScheduler:
    """Uses no thread: a job is done at once, and a unit when the page asks for it.

    It is for hosts that have no threads, or that don't deliver a widget's updates from another thread.
    A task pauses while no page shows the widget, and while the kernel is running a cell.
    """

    def __init__(self) -> None:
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
        unit, self._unit = self._unit, None
        if unit is not None:
            self.call(unit)

    def defer(self, chore: Work) -> None:
        chore()


DEFAULT: Callable[[], Scheduler] = ThreadScheduler
"""Makes the scheduler of each new widget."""
