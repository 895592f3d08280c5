"""The measures of one text, all under the raw model."""

import math
from collections.abc import Sequence

_LONGEST_PHRASE = 90  # tokens


def repetition(tokens: Sequence[int], n: int = 4) -> float:
    """seq-rep-n: the share of a text's n-grams that repeat an earlier one. NaN if it has none."""
    count = len(tokens) - n + 1
    if count < 1:
        return math.nan
    return 1 - len(set(zip(*[tokens[start:] for start in range(n)], strict=False))) / count


def ends_in_loop(tokens: Sequence[int]) -> bool:
    """Whether a text ends in three consecutive copies of a phrase of two or more tokens."""
    sizes = range(2, min(len(tokens) // 3, _LONGEST_PHRASE) + 1)
    return any(tokens[-3 * size : -size] == tokens[-2 * size :] for size in sizes)


def measure(
    tokens: Sequence[int], surprise: Sequence[float], entropy: Sequence[float], kept: Sequence[int]
) -> dict[str, float]:
    """A text's measures, from the surprise, the entropy and the number of candidates kept at each step."""
    cross_entropy = _mean(surprise)
    excess = [actual - expected for actual, expected in zip(surprise, entropy, strict=True)]
    return {
        "perplexity": 2 ** min(cross_entropy, 1000),
        "repetition": repetition(tokens),
        "typicality": _mean(list(map(abs, excess))),
        "cross_entropy": cross_entropy,
        "kept": _mean(kept),
        "length": len(tokens),
        "signed_typicality": _mean(excess),
        "loops": float(ends_in_loop(tokens)),
        **{f"repetition_{n}": repetition(tokens, n) for n in (1, 2, 3, 6)},
    }


def _mean(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values) if values else math.nan
