"""Showing how far an evaluation has got, and about how long it has left."""

import time
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tqdm.auto import tqdm

from lab.evaluation.time_left import TimeLeft
from lab.evaluation.work import Record, Task

_BAR_FORMAT = "{l_bar}{bar}| [{elapsed}{postfix}]"
_REFRESH_SECONDS = 0.25

Progress = Callable[[float], object]
"""Called with the fraction of the work done. If it returns True, `evaluate` returns the texts so far."""


class Sampling(NamedTuple):
    """Some tasks under way."""

    tracker: "SamplingProgress"
    work: Generator[list[Record], None, None]


class PausedSampling:
    """Holds a stopped evaluation's batch, with its unfinished texts, for a later call to go on with.

    A store has only finished texts, and those of one batch all finish at about the same time.
    """

    def __init__(self) -> None:
        self._sampling: Sampling | None = None
        self._left: set[tuple[str, ...]] = set()

    def keep(self, sampling: Sampling, left: Iterable[Task]) -> None:
        self._sampling, self._left = sampling, self._identities(left)

    def take(self, tasks: Iterable[Task]) -> Sampling | None:
        """The batch, if just these tasks are left in it. Any other is dropped, to free its memory."""
        if self._sampling is None or self._left != self._identities(tasks):
            self.drop()
            return None
        sampling, self._sampling = self._sampling, None
        sampling.tracker.resume()
        return sampling

    def drop(self) -> None:
        sampling, self._sampling = self._sampling, None
        if sampling:
            sampling.work.close()

    @staticmethod
    def _identities(tasks: Iterable[Task]) -> set[tuple[str, ...]]:
        return {(task.key, *sorted(task.job.watchers)) for task in tasks}


@dataclass(frozen=True)
class Panel:
    """A widget's `progress=`: a callback that also has a place to show the time left."""

    show: Callable[[float, str], object]
    """Called a few times a second with the fraction done, and words such as "Judging: about 3 min left"."""
    should_stop: Callable[[], bool]
    paused: PausedSampling = field(default_factory=PausedSampling)

    def __call__(self, _: float) -> bool:
        return self.should_stop()


def time_left_text(seconds: float | None) -> str:
    """Rounded more coarsely the longer it is, so that it claims no precision and doesn't flicker."""
    if seconds is None:
        return "estimating the time left"
    if seconds < 20:
        return f"about {max(round(seconds), 1)} s left"
    if seconds < 90:
        return f"about {5 * round(seconds / 5)} s left"
    if seconds < 90 * 60:
        return f"about {round(seconds / 60)} min left"
    return f"about {seconds / 3600:,.1f} h left"


class Meter:
    """One phase's progress: on a widget's panel, on a bar in the terminal or notebook, or nowhere."""

    def __init__(self, title: str, progress: bool | Progress) -> None:
        self._title = title
        self._panel = progress if isinstance(progress, Panel) else None
        self._bar = None
        if progress and not callable(progress):
            self._bar = tqdm(desc=title, total=1, bar_format=_BAR_FORMAT)
        self.is_shown = self._panel is not None or self._bar is not None
        self._due = 0.0

    @property
    def is_due(self) -> bool:
        return self.is_shown and time.monotonic() >= self._due

    def show(self, done: float, seconds_left: float | None) -> None:
        words = time_left_text(seconds_left) if done < 1 else ""
        self._due = time.monotonic() + _REFRESH_SECONDS
        if self._panel is not None:
            self._panel.show(done, f"{self._title}: {words}" if words else "")
        if self._bar is not None:
            self._bar.n = done
            self._bar.set_postfix_str(words)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.set_postfix_str("", refresh=False)  # an interrupted bar has no time left
            self._bar.close()


class SamplingProgress:
    """Follows the texts for a meter, and for a callback that may ask to stop."""

    def __init__(self, tasks: Sequence[Task], context: int, progress: bool | Progress, meter: Meter) -> None:
        self._total, self._done = sum(task.job.max_tokens for task in tasks), 0
        self._progress, self._meter = progress, meter
        self._time_left = TimeLeft(tasks, context) if meter.is_shown else None
        self.stopped = False
        self._stopped_at = self._paused_seconds = 0.0

    def resume(self) -> None:
        """The pause must not count towards the pace."""
        self._paused_seconds += time.monotonic() - self._stopped_at
        self.stopped = False

    def add(self, tokens: int) -> None:
        self._done += tokens
        if callable(self._progress):
            self.stopped = self._progress(self._done / self._total) is True
        if self.stopped:
            self._stopped_at = time.monotonic()

    def observe(self, lengths: Mapping[str, int], finished: Iterable[str]) -> None:
        if (time_left := self._time_left) is None:
            return
        time_left.observe(time.monotonic() - self._paused_seconds, lengths, finished)
        if self._meter.is_due or self.stopped or time_left.done == 1:
            self._meter.show(time_left.done, time_left.seconds())
