"""Curves through a result: cross-entropy by position, and the best of N settings."""

from collections.abc import Mapping, Sequence
from math import comb

import numpy as np
import pandas as pd

from lab.evaluation.statistics import bootstrap
from lab.sampling.arrays import Floats


def by_position(samples: pd.DataFrame, surprises: Sequence[Floats], width: int) -> pd.DataFrame:
    rows = []
    for chain, texts in samples.reset_index(drop=True).groupby("chain", sort=False):
        prompts, bins = pd.factorize(texts["prompt_index"])[0], -(-int(texts["length"].max()) // width)
        totals, counts = np.zeros((2, prompts.max() + 1, bins))
        for prompt, row in zip(prompts, texts.index, strict=True):
            places = np.arange(len(surprises[row])) // width
            totals[prompt] += np.bincount(places, surprises[row], bins)
            counts[prompt] += np.bincount(places, minlength=bins)
        for place, estimate in enumerate(bootstrap.ratios(totals, counts)):
            rows.append(
                [chain, place * width + 1, estimate.value, *estimate.interval(), int(counts[:, place].sum())]
            )
    return pd.DataFrame(rows, columns=["chain", "position", "cross_entropy", "low", "high", "tokens"])


def best_of_n(scores: "pd.Series[float]", families: Mapping[str, str], highest: bool) -> pd.DataFrame:
    """The mean, over every choice of n of a family's settings, of the best among them."""
    rows = []
    known = scores[list(families)].dropna()
    for family, values in known.groupby(known.index.map(families.get), sort=False):
        worst_first, count = sorted(values, reverse=not highest), len(values)
        for n in range(1, count + 1):
            chances = (comb(beaten, n - 1) / comb(count, n) for beaten in range(count))
            rows.append(
                [family, n, sum(chance * value for chance, value in zip(chances, worst_first, strict=True))]
            )
    return pd.DataFrame(rows, columns=["family", "n", "best"])
