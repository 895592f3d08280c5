"""Intervals and paired tests, by resampling prompts. Samples of one prompt are not independent."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy import special

from lab.sampling.arrays import Floats

LEVEL = 0.05
_RESAMPLES, _HALVINGS = 2000, 200
_FEW = 10
_CELLS = 2_000_000  # of weights in memory at once


@dataclass(frozen=True, eq=False)
class Estimate:
    value: float
    replicates: Floats
    """Under the same resamplings for every chain with as many prompts, so that they can be paired."""
    prompts: int
    is_share: bool = False
    is_power: bool = False
    """Of 2, as perplexity is. Its errors are symmetric in the exponent."""

    @property
    def is_all_or_none(self) -> bool:
        """Then no resample would differ, and only the exact binomial bound shows the doubt."""
        return self.is_share and self.value in (0, 1)

    def transformed(self, function: Callable[[Floats], Floats]) -> "Estimate":
        return Estimate(float(function(np.array(self.value))), function(self.replicates), self.prompts)

    def interval(self) -> tuple[float, float]:
        """Percentiles, widened as a t interval is for few prompts (Hesterberg, arXiv 1411.5279)."""
        replicates = self.replicates[np.isfinite(self.replicates)]
        if self.prompts < 2 or not len(replicates) or math.isnan(self.value):
            return math.nan, math.nan
        if self.is_all_or_none:
            doubt = _binomial_bound(self.prompts, LEVEL)
            return (0, doubt) if self.value == 0 else (1 - doubt, 1)
        reach = _critical(self.prompts, LEVEL) * _small_sample(self.prompts)
        if self.prompts < _FEW or len(self.replicates) <= _HALVINGS:  # too few differ to trust their tails
            return self._by_spread(replicates, reach)
        low, high = np.quantile(replicates, special.ndtr([-reach, reach]))
        return float(low), float(high)

    def _by_spread(self, replicates: Floats, reach: float) -> tuple[float, float]:
        if self.is_power:
            factor = 2 ** min(reach * float(np.log2(replicates).std()), 1000)
            return max(self.value / factor, 1), self.value * factor
        low, high = self.value - reach * replicates.std(), self.value + reach * replicates.std()
        low = max(low, 0) if replicates.min() >= 0 else low
        return float(low), float(min(high, 1) if self.is_share else high)


def _critical(prompts: int, level: float) -> float:
    return float(special.stdtrit(prompts - 1, 1 - level / 2))


def _binomial_bound(prompts: int, level: float) -> float:
    return float(1 - (level / 2) ** (1 / prompts))


def _small_sample(prompts: int) -> float:
    return math.sqrt(prompts / (prompts - 1))


def _resamplings(prompts: int) -> Iterator[Floats]:
    random, rows = np.random.default_rng(0), max(_CELLS // prompts, 1)
    for done in range(0, _RESAMPLES, rows):
        drawn = random.integers(prompts, size=(min(rows, _RESAMPLES - done), prompts))
        places = (drawn + prompts * np.arange(len(drawn))[:, None]).reshape(-1)
        yield np.bincount(places, minlength=drawn.size).reshape(drawn.shape).astype(np.float64)


def ratios(totals: Floats, counts: Floats) -> Iterator[Estimate]:
    """For each column, the sum of its totals over the sum of its counts. A row is a prompt."""
    with np.errstate(invalid="ignore", divide="ignore"):
        values = totals.sum(axis=0) / counts.sum(axis=0)
        replicates = np.vstack(
            [(weights @ totals) / (weights @ counts) for weights in _resamplings(len(totals))]
        )
    for column, value in enumerate(values):
        yield Estimate(float(value), replicates[:, column], int(np.count_nonzero(counts[:, column])))


def pooled(statistic: Callable[[Floats], float], prompts: int) -> Estimate:
    """For one that a repeated prompt would bias, such as distinct-n. Random halves vary as much."""
    value, random = statistic(np.ones(prompts)), np.random.default_rng(0)
    if prompts < 2 or math.isnan(value):
        return Estimate(value, np.zeros(0), prompts)
    half = (np.arange(prompts) < prompts // 2).astype(np.float64)
    halves = np.array([statistic(random.permutation(half)) for _ in range(_HALVINGS)])
    centre = halves[np.isfinite(halves)].mean() if np.isfinite(halves).any() else math.nan
    return Estimate(value, value + halves - centre, prompts)


@dataclass(frozen=True)
class Difference:
    difference: float
    low: float
    high: float
    p: float


def fewest_prompts(comparisons: int) -> int:
    """With fewer, nothing is significant even if every prompt agrees."""
    return next(prompts for prompts in count(2) if _least_p(prompts) * comparisons < LEVEL)


def _least_p(prompts: int) -> float:
    """How often every prompt agrees by chance."""
    return 0.5 ** (prompts - 1)


def paired(first: Estimate, second: Estimate, comparisons: int) -> Difference:
    """With Bonferroni's correction, so that the intervals and the p values tell one story."""
    difference, prompts = first.value - second.value, min(first.prompts, second.prompts)
    if prompts < 2 or math.isnan(difference):
        return Difference(difference, math.nan, math.nan, math.nan)
    replicates = first.replicates - second.replicates
    error = float(replicates[np.isfinite(replicates)].std()) * _small_sample(prompts)
    if abs(difference) <= 1e-12 * abs(first.value):
        difference, p = 0.0, 1.0
    else:
        p = 2 * float(special.stdtr(prompts - 1, -abs(difference) / error)) if error else 0.0
    if prompts < fewest_prompts(comparisons):
        reach = math.nan
    elif first.is_all_or_none and second.is_all_or_none:
        reach = _binomial_bound(prompts, LEVEL / comparisons)
    else:
        reach = error * _critical(prompts, LEVEL / comparisons)
    limit = 1 if first.is_share else math.inf
    low, high = np.clip([difference - reach, difference + reach], -limit, limit).tolist()
    return Difference(difference, low, high, min(max(p, _least_p(prompts)) * comparisons, 1))
