"""How long an evaluation has left: the tokens that its texts are likely still to take, at the recent pace."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from lab.evaluation.work import Task
from lab.sampling.arrays import Floats

_MEMORY_SECONDS = 60  # older timings fade, since a machine's load changes and workers come and go


class TimeLeft:
    """Follows the texts' lengths as they grow, and learns from those that end how long the rest will be.

    Stored texts teach it nothing: those that an interrupted run finished are its shorter ones.
    """

    def __init__(self, tasks: Iterable[Task], context: int) -> None:
        self._limits: dict[str, int] = {}
        """The most tokens of each unfinished text, by key."""
        self._given: set[str] = set()
        """The human texts, whose lengths are known."""
        for task in tasks:
            self._limits[task.key] = min(task.job.max_tokens, context - len(task.job.prompt))
            if task.job.given:
                self._given.add(task.key)
        self._waiting = Counter(map(self._kind, self._limits))
        self._under_way: dict[str, int] = {}
        self._ended: Counter[int] = Counter()
        """By length, the drawn texts that stopped short of their limit."""
        self._cut_off: Counter[int] = Counter()
        """By length, those that reached it."""
        self._total, self._left = sum(self._limits.values()), sum(self._limits.values())
        self._pace = _Pace()

    @property
    def done(self) -> float:
        """The fraction of the tokens that are made, or that a finished text had no need of."""
        return 1 - self._left / self._total if self._total else 1

    def observe(self, now: float, lengths: Mapping[str, int], finished: Iterable[str]) -> None:
        """Take the lengths of the texts that grew, by key. The first call starts the clock."""
        tokens = started = 0
        for key, length in lengths.items():
            before = self._under_way.get(key)
            if before is None:
                if key not in self._limits:  # a lost worker's text, which another is making again
                    continue
                self._waiting[self._kind(key)] -= 1
                started, before = started + 1, 0
            if length >= before:
                self._under_way[key] = length
                tokens += length - before
        self._left -= tokens
        for key in filter(self._under_way.__contains__, finished):
            length, limit = self._under_way.pop(key), self._limits.pop(key)
            self._left -= limit - length
            if key not in self._given:
                (self._ended if length < limit else self._cut_off)[length] += 1
        self._pace.add(now, tokens, started)

    def seconds(self) -> float | None:
        """None until the pace is known."""
        return self._pace.seconds_for(self.tokens(), self._waiting.total())

    def tokens(self) -> float:
        """The expected number that are still to be made."""
        survival = self._survival()
        within = np.concatenate([[0], np.cumsum(survival)])  # the mean length of a text with each limit

        def expected(limit: int, is_given: bool, length: int) -> float:
            if is_given or length >= limit:
                return limit - length
            return float((within[limit] - within[length]) / survival[length])

        waiting = sum(count * expected(*kind, 0) for kind, count in self._waiting.items() if count)
        return waiting + sum(expected(*self._kind(key), length) for key, length in self._under_way.items())

    def _kind(self, key: str) -> tuple[int, bool]:
        return self._limits[key], key in self._given

    def _survival(self) -> Floats:
        """For each length, the chance that a text grows past it, by Kaplan and Meier's estimate.

        The texts under way count too, or it would see only the short ones. Past the longest text so far,
        texts are taken to end as often as they did over the second half of that length.
        """
        size = max((limit for limit, _ in self._waiting), default=0) + 1
        drawn = Counter(length for key, length in self._under_way.items() if key not in self._given)
        ended, seen = (_by_length(one, size) for one in (self._ended, self._ended + self._cut_off + drawn))
        reached = np.cumsum(seen[::-1])[::-1]
        known = np.count_nonzero(reached)
        hazard = np.full(size, ended[known // 2 :].sum() / max(reached[known // 2 :].sum(), 1))
        hazard[:known] = ended[:known] / reached[:known]
        hazard[0] = 0  # a text that fails at once has still taken a decode
        return np.cumprod(1 - hazard)


def _by_length(counts: Mapping[int, int], size: int) -> Floats:
    found = np.zeros(size)
    found[list(counts)] = list(counts.values())
    return found


@dataclass
class _Timings:
    """Sums over some decodes, in which the older ones count for less."""

    seconds: float = 0
    tokens: float = 0
    started: float = 0

    def add(self, seconds: float, tokens: int, started: int) -> None:
        kept = math.exp(-seconds / _MEMORY_SECONDS)
        self.seconds = kept * self.seconds + seconds
        self.tokens = kept * self.tokens + tokens
        self.started = kept * self.started + started


class _Pace:
    """The time for a token, and the further time to start a text, which is mostly that of its prompt."""

    def __init__(self) -> None:
        self._continuing, self._starting = _Timings(), _Timings()
        self._since: float | None = None
        self._decodes = 0

    def add(self, now: float, tokens: int, started: int) -> None:
        if self._since is None:
            self._since = now
        elif tokens:
            (self._starting if started else self._continuing).add(now - self._since, tokens, started)
            self._since, self._decodes = now, self._decodes + 1

    def seconds_for(self, tokens: float, texts: int) -> float | None:
        continuing, starting = self._continuing, self._starting
        if not continuing.tokens:
            # The first decodes are nearly all prompt, and a GPU has two groups of texts to start.
            return tokens * starting.seconds / starting.tokens if self._decodes > 2 else None
        per_token = continuing.seconds / continuing.tokens
        on_prompts = max(starting.seconds - per_token * starting.tokens, 0)
        return tokens * per_token + (texts * on_prompts / starting.started if starting.started else 0)
