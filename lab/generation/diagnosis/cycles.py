"""The span that the end of a text repeats."""

from collections.abc import Sequence
from dataclasses import dataclass

_LONGEST_PERIOD, _FEWEST_TOKENS = 200, 6


@dataclass(frozen=True)
class Cycle:
    start: int
    period: int
    repeats: int

    @property
    def span(self) -> slice:
        """Of the tokens that repeat, the first time that they come."""
        return slice(self.start, self.start + self.period)

    @property
    def end(self) -> int:
        """After the last whole repeat."""
        return self.start + self.period * self.repeats


def final_cycle(tokens: Sequence[int]) -> Cycle | None:
    """A text that was cut off may end in the middle of a word, so its last tokens needn't fit."""
    cycles = (_cycle_at_end(tokens[: len(tokens) - spare]) for spare in range(3))
    return next(filter(None, cycles), None)


def _cycle_at_end(tokens: Sequence[int]) -> Cycle | None:
    """The one that covers most of the end. A short span must come three times, and a long one twice."""
    best = None
    for period in range(1, min(len(tokens) // 2, _LONGEST_PERIOD) + 1):
        start = len(tokens) - period
        while start and tokens[start - 1] == tokens[start - 1 + period]:
            start -= 1
        length = len(tokens) - start
        enough = length >= _FEWEST_TOKENS and length // period >= (2 if period >= 8 else 3)
        if enough and (best is None or start < best.start):
            best = Cycle(start, period, length // period)
            if not start:
                break
    return best
