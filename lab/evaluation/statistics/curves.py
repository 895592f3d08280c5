"""Curves through a result: cross-entropy by position, and the best of N settings."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from math import ceil, comb

import numpy as np
import pandas as pd

from lab.evaluation.statistics import bootstrap
from lab.sampling.arrays import Floats


def by_position(samples: pd.DataFrame, surprises: Sequence[Floats], width: int) -> pd.DataFrame:
    """Each chain's cross-entropy and its interval, in bins of `width` token positions."""
    rows = []
    for chain, texts in samples.reset_index(drop=True).groupby("chain", sort=False):
        prompts = pd.factorize(texts["prompt_index"])[0]
        bins = ceil(texts["length"].max() / width)
        totals, counts = np.zeros((2, prompts.max() + 1, bins))
        for prompt, row in zip(prompts, texts.index, strict=True):
            token_bins = np.arange(len(surprises[row])) // width
            totals[prompt] += np.bincount(token_bins, surprises[row], bins)
            counts[prompt] += np.bincount(token_bins, minlength=bins)
        for bin_index, estimate in enumerate(bootstrap.ratio_estimates(totals, counts)):
            rows.append(
                [
                    chain,
                    bin_index * width + 1,
                    estimate.value,
                    *estimate.interval(),
                    int(counts[:, bin_index].sum()),
                ]
            )
    return pd.DataFrame(rows, columns=["chain", "position", "cross_entropy", "low", "high", "tokens"])


def best_of_n(scores: "pd.Series[float]", families: Mapping[str, str], highest: bool) -> pd.DataFrame:
    """For each family and each n, the expected best score among n of its settings, chosen at random."""
    rows = []
    known = scores[list(families)].dropna()
    for family, values in known.groupby(known.index.map(families.get), sort=False):
        worst_first, count = sorted(values, reverse=not highest), len(values)
        # A score is the best of n if the other n − 1 all come from the scores below it.
        ways = [1] * count  # of choosing those n − 1, for each score: a diagonal of Pascal's triangle
        for n in range(1, count + 1):
            choices = comb(count, n)
            expected = sum(way / choices * score for way, score in zip(ways, worst_first, strict=True))
            ways = [0, *accumulate(ways[:-1])]
            rows.append([family, n, expected])
    return pd.DataFrame(rows, columns=["family", "n", "best"])
