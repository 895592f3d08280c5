"""chrF (Popović 2015): how many runs of characters two texts share, with sacreBLEU's default settings."""

from collections import Counter

_LONGEST = 6  # characters
_BETA = 2  # recall counts this many times as much as precision

Ngrams = list[Counter[str]]
"""The counts of single characters, then of pairs, and so on."""


def character_ngrams(text: str) -> Ngrams:
    """White space is left out."""
    characters = "".join(text.split())
    return [
        Counter(characters[start : start + n] for start in range(len(characters) - n + 1))
        for n in range(1, _LONGEST + 1)
    ]


def chrf_of_ngrams(candidate: Ngrams, reference: Ngrams) -> float:
    """From 0 to 100. A length of n-gram that either text is too short for doesn't count."""
    precisions, recalls = [], []
    for ours, theirs in zip(candidate, reference, strict=True):
        if ours and theirs:
            shared = sum(min(ours[ngram], theirs[ngram]) for ngram in ours.keys() & theirs.keys())
            precisions.append(shared / ours.total())
            recalls.append(shared / theirs.total())
    if not any(precisions):
        return 0.0
    precision, recall = sum(precisions) / len(precisions), sum(recalls) / len(recalls)
    return 100 * (1 + _BETA**2) * precision * recall / (_BETA**2 * precision + recall)
