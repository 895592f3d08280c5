"""Stages that cut the tail. Each works out how many tokens to keep."""

import math

import numpy as np

from lab.sampling.arrays import Floats
from lab.sampling.candidates import LN2, Candidates
from lab.sampling.context import Context
from lab.sampling.parameters import parameter
from lab.sampling.stage import Stage

# In floating point 0.4 + 0.3 falls short of 0.7. A cut must land where it does on paper.
ROUNDING = 1e-12


class Truncation(Stage):
    """A stage that keeps the best tokens by some measure, and never fewer than `min_keep`."""

    min_keep: int = parameter(default=1, low=1, help="Never keep fewer tokens than this.", kw_only=True)

    def keep(self, candidates: Candidates, count: int, by: Floats | None = None) -> Candidates:
        return candidates.keep_top(max(count, self.min_keep), by)


class TopK(Truncation):
    """Keep the k most likely tokens."""

    formula = "keep rank ≤ k"
    citation = "Fan et al., arXiv 1805.04833"

    k: int = parameter(default=40, slider=(0, 100, 1), help="How many tokens to keep; 0 or less keeps all.")

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        return self.keep(candidates, self.k) if self.k > 0 else candidates


class TopP(Truncation):
    """Keep the fewest leading tokens that hold a share p of the probability."""

    formula = "keep the shortest descending prefix whose mass ≥ p"
    citation = "Holtzman et al., arXiv 1904.09751"

    p: float = parameter(
        default=0.95, low=0, high=1, slider=(0, 1, 0.01), help="The mass to keep; 1 keeps all."
    )

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        if self.p == 1:
            return candidates
        mass = np.cumsum(np.sort(candidates.probs)[::-1])
        return self.keep(candidates, int(np.searchsorted(mass, self.p - ROUNDING)) + 1)


class MinP(Truncation):
    """Keep the tokens that are at least p times as likely as the favourite."""

    formula = "keep logit ≥ max logit + ln p"
    citation = "Nguyen et al., arXiv 2407.01082"

    p: float = parameter(
        default=0.05, low=0, high=1, slider=(0, 1, 0.01), help="The lowest ratio to the top; 0 keeps all."
    )

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        if self.p == 0:
            return candidates
        floor = candidates.logits.max() + math.log(self.p) - ROUNDING
        return self.keep(candidates, int(np.count_nonzero(candidates.logits >= floor)))


class Typical(Truncation):
    """Keep the tokens whose surprise is nearest the entropy. This can drop the favourite."""

    formula = "order by abs(surprise − entropy); keep until the mass > p"
    citation = "Meister et al., arXiv 2202.00666"

    p: float = parameter(
        default=0.9, low=0, high=1, slider=(0, 1, 0.01), help="The mass to keep; 1 keeps all."
    )

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        if self.p == 1:
            return candidates
        entropy = candidates.entropy * LN2
        # Over sorted values the distance falls and then rises, so ordering by it is one cheap merge.
        ranked = np.sort(candidates.log_probs)
        nearest_first = ranked[np.argsort(np.abs(ranked + entropy), kind="stable")]
        mass = np.cumsum(np.exp(nearest_first))
        count = int(np.searchsorted(mass, self.p + ROUNDING)) + 1
        return self.keep(candidates, count, by=-np.abs(candidates.log_probs + entropy))


class TailFree(Truncation):
    """Cut where the curve of sorted probabilities flattens into a tail."""

    formula = "normalise abs(second differences of sorted probabilities); cut where their sum passes z"
    citation = "Bricken, Tail Free Sampling, 2019"

    z: float = parameter(
        default=0.95, low=0, high=1, slider=(0, 1, 0.01), help="The share of curvature to keep; 1 keeps all."
    )

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        if self.z == 1 or len(candidates) <= 2:
            return candidates
        curvature = np.abs(np.diff(np.sort(candidates.probs)[::-1], n=2))
        if curvature.sum() <= 1e-6:  # a straight line: llama.cpp spread the curvature evenly
            curvature = np.ones_like(curvature)
        share = np.cumsum(curvature) / curvature.sum()
        return self.keep(candidates, int(np.searchsorted(share, self.z + ROUNDING)))
