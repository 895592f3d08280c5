"""The measures of several texts together: self-BLEU, distinct n-grams and Zipf's slope."""

import math
from collections import Counter, deque
from collections.abc import Iterator, Sequence

import numpy as np

from lab.evaluation.metrics.per_text import ngrams
from lab.sampling.arrays import Floats, Ids

REFERENCES = 49
_ORDERS = (1, 2, 3, 4)
_SMOOTHING = 0.1  # the count for an n-gram order with no matches: Chen and Cherry's first method
_ZIPF_RANKS = 5000

_Counts = tuple[int, Counter[tuple[int, ...]]]


def self_bleu(texts: Sequence[Sequence[int]], references: int) -> Iterator[float]:
    """Each text's BLEU-4 against the next `references` texts, wrapping round at the end of the list.

    Only the n-gram counts of those texts are in memory at once.
    """
    if references < 1:
        yield from [math.nan] * len(texts)
        return
    window = deque(map(_ngram_counts, texts[:references]))
    for index in range(len(texts)):
        window.append(_ngram_counts(texts[(index + references) % len(texts)]))
        yield _bleu(window.popleft(), window)


def _ngram_counts(tokens: Sequence[int]) -> _Counts:
    return len(tokens), Counter(gram for n in _ORDERS for gram in ngrams(tokens, n))


def _bleu(text: _Counts, references: Sequence[_Counts]) -> float:
    length, counts = text
    most_in_a_reference: dict[tuple[int, ...], int] = {}
    for _, other in references:
        for gram in counts.keys() & other.keys():
            most_in_a_reference[gram] = max(most_in_a_reference.get(gram, 0), other[gram])
    matches = Counter[int]()
    for gram, count in most_in_a_reference.items():
        matches[len(gram)] += min(count, counts[gram])
    if not matches[1]:
        return 0.0 if length else math.nan
    precisions = [(matches[n] or _SMOOTHING) / max(length - n + 1, 1) for n in _ORDERS]
    nearest = min((size for size, _ in references), key=lambda size: (abs(size - length), size))
    return math.exp(min(1 - nearest / length, 0) + math.fsum(map(math.log, precisions)) / len(_ORDERS))


class NgramPool:
    """The n-grams of one text for each prompt, so that any subset of the prompts can be counted quickly."""

    def __init__(self, texts: Sequence[Sequence[int]], n: int) -> None:
        rows = [np.lib.stride_tricks.sliding_window_view(text, n) for text in texts if len(text) >= n]
        grams = np.concatenate(rows) if rows else np.zeros((0, n), dtype=int)
        self._ngram_ids = np.unique(grams, axis=0, return_inverse=True)[1].reshape(-1)
        self._text_indices = np.repeat(np.arange(len(texts)), [max(len(text) - n + 1, 0) for text in texts])

    def counts(self, chosen: Floats) -> Ids:
        """How often each n-gram occurs in the texts whose entry in `chosen` is 1."""
        counts = np.bincount(self._ngram_ids[chosen[self._text_indices] > 0])
        return counts[counts > 0]


def distinct(counts: Ids) -> float:
    """distinct-n: the number of different n-grams over the number of all n-grams."""
    return len(counts) / counts.sum() if len(counts) else math.nan


def zipf_slope(counts: Ids) -> float:
    """Minus the least-squares slope of log frequency on log rank, over the leading ranks."""
    frequencies = np.log(np.sort(counts)[::-1][:_ZIPF_RANKS])
    if len(frequencies) < 2:
        return math.nan
    ranks = np.log(np.arange(1, len(frequencies) + 1))
    ranks -= ranks.mean()
    return float(-(ranks * frequencies).sum() / (ranks * ranks).sum())
