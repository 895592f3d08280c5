"""Bootstrap intervals and paired tests.

Prompts are resampled, not texts, because the samples of one prompt are not independent.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from types import ModuleType

import numpy as np

from lab.sampling.arrays import Floats

LEVEL = 0.05
_RESAMPLES, _HALVINGS = 2000, 200
_MIN_PROMPTS_FOR_PERCENTILES = 10
_MAX_WEIGHTS = 2_000_000  # in memory at once


@dataclass(frozen=True, eq=False)
class Estimate:
    """A measure's value with its bootstrap replicates."""

    value: float
    replicates: Floats
    """Chains with the same number of prompts get the same resamples, so their replicates can be paired."""
    prompts: int
    is_share: bool = False
    is_exponential: bool = False
    """Whether it is 2 to the power of a mean, as perplexity is. Its errors are symmetric in the exponent."""

    @property
    def is_all_or_none(self) -> bool:
        """Whether it is a share of 0 or 1. Every resample is then alike, so a binomial bound is used."""
        return self.is_share and self.value in (0, 1)

    def transformed(self, function: Callable[[Floats], Floats]) -> "Estimate":
        return Estimate(float(function(np.array(self.value))), function(self.replicates), self.prompts)

    def interval(self) -> tuple[float, float]:
        """The 95% expanded percentile interval (Hesterberg, arXiv 1411.5279), or else a t interval."""
        replicates = self.replicates[np.isfinite(self.replicates)]
        if self.prompts < 2 or not len(replicates) or math.isnan(self.value):
            return math.nan, math.nan
        if self.is_all_or_none:
            bound = _binomial_bound(self.prompts, LEVEL)
            return (0, bound) if self.value == 0 else (1 - bound, 1)
        deviations = _t_critical(self.prompts, LEVEL) * _small_sample_factor(self.prompts)
        # With few distinct replicates, their tail percentiles are unreliable.
        if self.prompts < _MIN_PROMPTS_FOR_PERCENTILES or len(self.replicates) <= _HALVINGS:
            return self._t_interval(replicates, deviations)
        low, high = np.quantile(replicates, _special().ndtr([-deviations, deviations]))
        return float(low), float(high)

    def _t_interval(self, replicates: Floats, deviations: float) -> tuple[float, float]:
        """The value ± so many standard deviations of the replicates, clipped to the possible values."""
        if self.is_exponential:
            factor = 2 ** min(deviations * float(np.log2(replicates).std()), 1000)
            return max(self.value / factor, 1), self.value * factor
        margin = deviations * replicates.std()
        low, high = self.value - margin, self.value + margin
        if replicates.min() >= 0:
            low = max(low, 0)
        if self.is_share:
            high = min(high, 1)
        return float(low), float(high)


def _special() -> ModuleType:
    """SciPy's special functions. They are slow to import, and `evaluate` itself has no use for them."""
    from scipy import special

    return special


def _t_critical(prompts: int, level: float) -> float:
    return float(_special().stdtrit(prompts - 1, 1 - level / 2))


def _binomial_bound(prompts: int, level: float) -> float:
    """The Clopper–Pearson upper bound for a share, when none of the prompts showed the event."""
    return float(1 - (level / 2) ** (1 / prompts))


def _small_sample_factor(prompts: int) -> float:
    """Corrects the bootstrap's standard error, which is too small when there are few prompts."""
    return math.sqrt(prompts / (prompts - 1))


def _resample_weights(prompts: int) -> Iterator[Floats]:
    """Blocks of resamples. Each row counts how many times each prompt was drawn."""
    random, rows = np.random.default_rng(0), max(_MAX_WEIGHTS // prompts, 1)
    for done in range(0, _RESAMPLES, rows):
        drawn = random.integers(prompts, size=(min(rows, _RESAMPLES - done), prompts))
        places = (drawn + prompts * np.arange(len(drawn))[:, None]).reshape(-1)
        yield np.bincount(places, minlength=drawn.size).reshape(drawn.shape).astype(np.float64)


def ratio_estimates(totals: Floats, counts: Floats) -> Iterator[Estimate]:
    """An estimate of sum(totals) / sum(counts) for each column. Both arrays have a row for each prompt."""
    with np.errstate(invalid="ignore", divide="ignore"):
        values = totals.sum(axis=0) / counts.sum(axis=0)
        replicates = np.vstack(
            [(weights @ totals) / (weights @ counts) for weights in _resample_weights(len(totals))]
        )
    for column, value in enumerate(values):
        yield Estimate(float(value), replicates[:, column], int(np.count_nonzero(counts[:, column])))


def half_sample_estimate(statistic: Callable[[Floats], float], prompts: int) -> Estimate:
    """An estimate from random halves of the prompts, for a statistic such as distinct-n.

    A bootstrap resample repeats prompts, which would bias such a statistic. Halves repeat none, and vary
    about as much. `statistic` takes a 0 or a 1 for each prompt.
    """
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
    """The fewest prompts with which any of this many comparisons can be significant."""
    return next(prompts for prompts in count(2) if _smallest_p(prompts) * comparisons < LEVEL)


def _smallest_p(prompts: int) -> float:
    """The two-sided sign test's p value when the difference has the same sign on every prompt."""
    return 0.5 ** (prompts - 1)


def paired(first: Estimate, second: Estimate, comparisons: int) -> Difference:
    """A paired t test with the bootstrap's standard error.

    Both the interval and the p value get Bonferroni's correction for `comparisons` tests, so that they agree.
    """
    difference, prompts = first.value - second.value, min(first.prompts, second.prompts)
    if prompts < 2 or math.isnan(difference):
        return Difference(difference, math.nan, math.nan, math.nan)
    replicates = first.replicates - second.replicates
    standard_error = float(replicates[np.isfinite(replicates)].std()) * _small_sample_factor(prompts)
    if abs(difference) <= 1e-12 * abs(first.value):
        difference, p = 0.0, 1.0
    elif standard_error:
        p = 2 * float(_special().stdtr(prompts - 1, -abs(difference) / standard_error))
    else:
        p = 0.0
    if prompts < fewest_prompts(comparisons):
        margin = math.nan
    elif first.is_all_or_none and second.is_all_or_none:
        margin = _binomial_bound(prompts, LEVEL / comparisons)
    else:
        margin = standard_error * _t_critical(prompts, LEVEL / comparisons)
    limit = 1 if first.is_share else math.inf
    low, high = np.clip([difference - margin, difference + margin], -limit, limit).tolist()
    p = max(p, _smallest_p(prompts))
    return Difference(difference, low, high, min(p * comparisons, 1))
