"""Finding the span of tokens that the end of a text repeats."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

FEWEST_TOKENS = 6
"""All the repeats together must have this many tokens."""

LONG_PERIOD = 8
"""A span of this many tokens is a repeat if it comes twice. A shorter one must come three times."""

SPARE_TOKENS = 2
"""A text that was cut off may end in mid-word, so this many of its last tokens needn't fit."""


@dataclass(frozen=True)
class Cycle:
    """From the index `start`, a span of `period` tokens comes `repeats` times."""

    start: int
    period: int
    repeats: int

    @property
    def span(self) -> slice:
        """The indices of the span's first occurrence."""
        return slice(self.start, self.start + self.period)

    @property
    def end(self) -> int:
        """The index after the last whole repeat."""
        return self.start + self.period * self.repeats


def final_cycle(tokens: Sequence[int]) -> Cycle | None:
    """The repeat that the tokens end in, if any."""
    for spare in range(SPARE_TOKENS + 1):
        if cycle := _cycle_at_end(tokens[: len(tokens) - spare]):
            return cycle
    return None


def _cycle_at_end(tokens: Sequence[int]) -> Cycle | None:
    """Of the repeats that run to the very last token, the one that starts earliest."""
    best = None
    for period, matched in enumerate(_self_matches(tokens[::-1]), 1):
        length = period + matched
        start = len(tokens) - length
        enough = length >= FEWEST_TOKENS and length // period >= (2 if period >= LONG_PERIOD else 3)
        if enough and (best is None or start < best.start):
            best = Cycle(start, period, length // period)
            if not start:
                break
    return best


def _self_matches(tokens: Sequence[int]) -> Iterator[int]:
    """For each shift up to half the length, how many tokens agree with the first ones: the Z algorithm."""
    matches, left, right = [0], 0, 0
    for shift in range(1, len(tokens) // 2 + 1):
        matched = min(right - shift, matches[shift - left]) if shift < right else 0
        while shift + matched < len(tokens) and tokens[matched] == tokens[shift + matched]:
            matched += 1
        if shift + matched > right:
            left, right = shift, shift + matched
        matches.append(matched)
        yield matched
