"""The measures of a text, all under the raw model, and how they pool over a chain's texts."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd


def repetition(tokens: Sequence[int], n: int = 4) -> float:
    """seq-rep-n: the share of a text's n-grams that repeat an earlier one. NaN if it has none."""
    grams = [tuple(tokens[start : start + n]) for start in range(len(tokens) - n + 1)]
    return 1 - len(set(grams)) / len(grams) if grams else math.nan


def measure(
    tokens: Sequence[int], surprise: Sequence[float], entropy: Sequence[float], kept: Sequence[int]
) -> dict[str, float]:
    cross_entropy = _mean(surprise)
    return {
        "perplexity": 2**cross_entropy,
        "repetition": repetition(tokens),
        "typicality": _mean([abs(own - usual) for own, usual in zip(surprise, entropy, strict=True)]),
        "cross_entropy": cross_entropy,
        "kept": _mean(kept),
        "length": len(tokens),
    }


def _mean(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values) if values else math.nan


def summarise(samples: pd.DataFrame) -> pd.DataFrame:
    """A row for each chain. Per-token measures are pooled over all its tokens, not averaged over texts."""
    by_chain = samples.groupby("chain", sort=False)

    def pooled(column: str) -> "pd.Series[float]":
        totals = (samples[column] * samples["length"]).groupby(samples["chain"], sort=False).sum()
        return totals / by_chain["length"].sum()

    return pd.DataFrame(
        {
            "perplexity": np.exp2(pooled("cross_entropy")),
            "repetition": by_chain["repetition"].mean(),
            "typicality": pooled("typicality"),
            "cross_entropy": pooled("cross_entropy"),
            "kept": pooled("kept"),
            "length": by_chain["length"].mean(),
            "texts": by_chain.size(),
            "failed": by_chain["error"].count(),
        }
    )
