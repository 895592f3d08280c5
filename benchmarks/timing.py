"""Ratios that a busy machine can't move much, because both sides take short turns."""

import time
from typing import NamedTuple

import numpy as np


class Row(NamedTuple):
    work: str
    against: str
    value: float
    interval: tuple[float, float] | None = None
    note: str = ""

    def __str__(self):
        interval = "{:.2f} to {:.2f}".format(*self.interval) if self.interval else ""
        return f"{self.work:62} {self.against:36} {self.value:8.2f}  {interval:18} {self.note}".rstrip()


def seconds(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def median_row(work, against, values, note=""):
    """The median of the rounds, with its 95% bootstrap interval."""
    medians = np.median(np.random.default_rng(0).choice(values, (2000, len(values))), axis=1)
    return Row(work, against, float(np.median(values)), tuple(np.percentile(medians, [2.5, 97.5])), note)


def pace_row(work, against, rounds):
    """Our pace over the baseline's. Each round is our seconds for a token, and the baseline's."""
    ours, theirs = np.transpose(rounds)
    note = f"{1000 * np.median(ours):.3g} against {1000 * np.median(theirs):.3g} ms a token"
    return median_row(work, against, theirs / ours, note)
