"""The measures of several texts together: self-BLEU, distinct n-grams and Zipf's slope."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from lab.sampling.arrays import Floats, Ids

REFERENCES = 49
_ORDERS = (1, 2, 3, 4)
_SMOOTHING = 0.1  # the count for an n-gram order with no matches: Chen and Cherry's first method
_ZIPF_RANKS = 5000
_TOKENS_AT_ONCE = 200_000


def self_bleu(texts: Sequence[Sequence[int]], references: int) -> Iterator[float]:
    """Each text's BLEU-4 against the next `references` texts, wrapping round at the end of the list.

    Only a block of texts and their references have their n-grams in memory at once.
    """
    if references < 1:
        yield from [math.nan] * len(texts)
        return
    size = max(_TOKENS_AT_ONCE // max([1, *map(len, texts)]), references)
    for first in range(0, len(texts), size):
        count = min(size, len(texts) - first)
        block = [texts[index % len(texts)] for index in range(first, first + count + references)]
        lengths = np.array([len(text) for text in block])
        matches = [
            _clipped_matches(ids, owners, references, len(block))[:count].tolist()
            for ids, owners in islice(_numbered_ngrams(block), len(_ORDERS))
        ]
        nearest = _nearest_lengths(lengths, references).tolist()
        yield from map(_bleu, lengths.tolist(), nearest, zip(*matches, strict=True))


def _numbered_ngrams(texts: Sequence[Sequence[int]]) -> Iterator[tuple[Ids, Ids]]:
    """For n = 1, 2, 3...: for each n-gram in the texts, an id that equal ones share, and its text's index."""
    lengths = np.array([len(text) for text in texts], dtype=np.int64)
    tokens = np.unique(np.fromiter(chain.from_iterable(texts), np.int64), return_inverse=True)[1]
    owners, ends = np.repeat(np.arange(len(texts)), lengths), np.cumsum(lengths)
    ids, last = tokens, np.arange(len(tokens))  # `last` is where each n-gram's last token is
    while True:
        yield ids, owners
        fits = last + 1 < ends[owners]
        last, owners = last[fits] + 1, owners[fits]
        ids = np.unique(ids[fits] * len(tokens) + tokens[last], return_inverse=True)[1]


def _clipped_matches(ids: Ids, owners: Ids, references: int, texts: int) -> Ids:
    """For each text, how many of its n-grams are in the next `references` texts, as BLEU counts them.

    The kth copy of an n-gram in a text matches if one of those texts has a kth copy too.
    """
    pairs = np.sort(ids * texts + owners)
    copy = np.arange(len(pairs)) - np.searchsorted(pairs, pairs)
    ids, owners = np.divmod(pairs, texts)
    # In order of copy, n-gram and text, with a gap that keeps one n-gram's texts out of reach of the next's.
    stride = texts + references
    places = np.sort((copy * len(pairs) + ids) * stride + owners)
    return np.bincount(places[:-1][np.diff(places) <= references] % stride, minlength=texts)


def _nearest_lengths(lengths: Ids, references: int) -> Ids:
    """For each text that has its references after it, the nearest of their lengths. The shorter wins ties."""
    scored = np.arange(len(lengths) - references)
    others = lengths[scored[:, None] + np.arange(1, references + 1)]
    excess = others - lengths[scored, None]
    nearest: Ids = others[scored, np.argmin(2 * np.abs(excess) + (excess > 0), axis=1)]
    return nearest


def _bleu(length: int, reference_length: int, matches: Sequence[int]) -> float:
    if not matches[0]:
        return 0.0 if length else math.nan
    precisions = [(matches[n - 1] or _SMOOTHING) / max(length - n + 1, 1) for n in _ORDERS]
    brevity = min(1 - reference_length / length, 0)
    return math.exp(brevity + math.fsum(map(math.log, precisions)) / len(_ORDERS))


class NgramPool:
    """The n-grams of one text for each prompt, so that any subset of the prompts can be counted quickly."""

    def __init__(self, texts: Sequence[Sequence[int]], n: int) -> None:
        self._ngram_ids, self._text_indices = next(islice(_numbered_ngrams(texts), n - 1, None))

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
