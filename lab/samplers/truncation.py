"""Top-k, top-p and tail-free sampling: rank the tokens by probability, and cut off the tail."""

from collections.abc import Callable

import numpy as np

from lab.errors import counted
from lab.sampling.arrays import Floats, Ids, Mask
from lab.sampling.candidates import Candidates
from lab.sampling.context import Context
from lab.sampling.declaration.definition import ROUNDING, Definition
from lab.sampling.declaration.parameters import parameter
from lab.sampling.explanation.formatting import share
from lab.sampling.explanation.working import Curve, Working
from lab.sampling.fast.ranking import nearest_holding
from lab.sampling.stage import Stage

_SORTED_WHOLE = 1024  # with more candidates than this, top-p sorts only those near the cut


class Truncation(Stage):
    """A stage that keeps the best tokens by some measure, and never fewer than `min_keep`."""

    family = "Cuts"

    min_keep: int = parameter(default=1, low=1, help="Never keep fewer tokens than this.", kw_only=True)

    def keep(self, candidates: Candidates, count: int, by: Floats | None = None) -> Candidates:
        return candidates.keep_top(max(count, self.min_keep), by)

    def keep_marked(self, candidates: Candidates, marked: Mask, by: Floats | None = None) -> Candidates:
        """Keep the tokens marked True, which must be the best by logit, or by the scores `by`."""
        return self._at_least_min_keep(candidates.keep(marked), candidates, by)

    def keep_likelier(
        self, candidates: Candidates, prob: float, by_definition: Callable[[], Mask]
    ) -> Candidates:
        """Keep the tokens that reach a probability. The definition decides where no quick way is sure."""
        kept = candidates.quick_cut(prob)
        return self._at_least_min_keep(candidates.keep(by_definition()) if kept is None else kept, candidates)

    def _at_least_min_keep(
        self, kept: Candidates, candidates: Candidates, by: Floats | None = None
    ) -> Candidates:
        return kept if len(kept) >= self.min_keep else candidates.keep_top(self.min_keep, by)

    def shortfall(self, token: int, context: Context) -> str:
        """How a removed token missed the cut: a clause."""
        return f"it ranks {context.candidates.rank(token):,}"

    def why_removed(self, token: int, context: Context) -> str:
        return f"{self.label} removes {context.quote(token)}: {self.shortfall(token, context)}."

    def why_idle(self, context: Context) -> str:
        count = len(context.candidates)
        if count <= self.min_keep:
            return f"only {count:,} tokens came in, and min_keep is {self.min_keep:,}"
        return f"all {count:,} tokens that came in make the cut"


def top_k(logits: Floats, k: int) -> Ids:
    """The indices of the tokens that stay."""
    order = np.argsort(-logits, kind="stable")
    return order[:k]


class TopK(Truncation):
    """Keep the k most likely tokens."""

    formula = "keep rank ≤ k"
    citation = "Fan et al., arXiv 1805.04833"
    definition = Definition(top_k)
    reports = {"top_k_logit": "the lowest logit kept"}

    k: int = parameter(default=40, slider=(0, 100, 1), help="How many tokens to keep; 0 or less keeps all.")

    @property
    def is_neutral(self) -> bool:
        return self.k <= 0

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        kept = candidates if self.is_neutral else self.keep(candidates, self.k)  # top_k, without the sort
        context.report(top_k_logit=kept.logits.min())
        return kept

    def shortfall(self, token: int, context: Context) -> str:
        return f"{super().shortfall(token, context)}, and only the top {max(self.k, self.min_keep):,} stay"

    def show_working(self, after: Candidates, context: Context) -> Working:
        probs = context.candidates.ranked_probs
        return Working(
            f"keep rank ≤ {self.k:,} of {len(probs):,}; the last to stay has {share(probs[len(after) - 1])}",
            Curve("probability", probs),
        )


def top_p(probs: Floats, p: float) -> Ids:
    """The indices of the tokens that stay."""
    order = np.argsort(-probs, kind="stable")
    mass = np.cumsum(probs[order])
    count = np.sum(mass < p - ROUNDING) + 1  # with the token that reaches p
    return order[:count]


class TopP(Truncation):
    """Keep the fewest leading tokens that hold a share p of the probability."""

    formula = "keep the shortest descending prefix whose mass ≥ p"
    citation = "Holtzman et al., arXiv 1904.09751"
    definition = Definition(top_p)
    reports = {"top_p_mass": "the total probability of the nucleus"}

    p: float = parameter(
        default=0.95, low=0, high=1, slider=(0, 1, 0.01), help="The mass to keep; 1 keeps all."
    )

    @property
    def is_neutral(self) -> bool:
        return self.p == 1

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        if self.is_neutral:
            return candidates
        if (quick := candidates.quick_nucleus(self.p)) and len(quick[0]) >= self.min_keep:
            context.report(top_p_mass=quick[1])
            return quick[0]
        if len(candidates) <= _SORTED_WHOLE:
            nucleus = candidates.keep_at(top_p(candidates.probs, self.p))
        else:
            behind = candidates.top_logit - candidates.logits
            nucleus = candidates.keep(nearest_holding(self.p - ROUNDING, candidates.probs, behind))
        kept = self._at_least_min_keep(nucleus, candidates)
        context.report(top_p_mass=candidates.probs[candidates.ids.searchsorted(kept.ids)].sum())
        return kept

    def shortfall(self, token: int, context: Context) -> str:
        mass = context.candidates.probs[context.candidates.ahead_of(token)].sum()
        return (
            f"the tokens ahead of it already hold {share(mass)} of the probability, and {share(self.p)} is "
            "enough"
        )

    def show_working(self, after: Candidates, context: Context) -> Working:
        probs, count = context.candidates.ranked_probs, len(after)
        return Working(
            f"{_sum_of(probs[:count])} = {share(probs[:count].sum())} ≥ {share(self.p)}, "
            f"with {counted(count, 'token')}",
            Curve("cumulative mass", probs, ("p", self.p), summed=True),
        )


def _sum_of(shares: Floats) -> str:
    terms = [share(one) for one in shares[:4]]
    return " + ".join(terms if len(shares) <= 4 else [*terms[:2], "…", share(shares[-1])])


def tail_free(probs: Floats, z: float) -> int:
    """How many of the likeliest tokens stay."""
    return int(np.sum(np.cumsum(curvature(probs)) < z + ROUNDING))


def curvature(probs: Floats) -> Floats:
    bends = np.abs(np.diff(np.sort(probs)[::-1], n=2))
    if bends.sum() <= 1e-6:  # a straight line: llama.cpp spreads its curvature evenly
        bends = np.ones_like(bends)
    return bends / float(bends.sum())


class TailFree(Truncation):
    """Cut where the curve of sorted probabilities flattens into a tail."""

    formula = "normalise abs(second differences of sorted probabilities); cut where their sum passes z"
    citation = "Bricken, Tail Free Sampling, 2019"
    definition = Definition(tail_free, curvature)
    reports = {"tail_rank": "the rank at which the tail starts"}

    z: float = parameter(
        default=0.95, low=0, high=1, slider=(0, 1, 0.01), help="The share of curvature to keep; 1 keeps all."
    )

    @property
    def is_neutral(self) -> bool:
        return self.z == 1

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        if self.is_neutral or len(candidates) <= 2:
            return candidates
        count = tail_free(candidates.probs, self.z)
        context.report(tail_rank=count + 1)
        return self.keep(candidates, count)

    def shortfall(self, token: int, context: Context) -> str:
        return (
            f"it ranks {context.candidates.rank(token):,}, and the tail starts at rank "
            f"{context.figures['tail_rank']:,}, "
            f"where the curve has had {share(self.z)} of its curvature"
        )

    def why_idle(self, context: Context) -> str:
        return "two tokens make no curve" if len(context.candidates) == 2 else super().why_idle(context)

    def show_working(self, after: Candidates, context: Context) -> Working:
        if len(context.candidates) <= 2:
            return Working("")
        bends = curvature(context.candidates.probs)
        upto = bends[: int(context.figures["tail_rank"])]
        return Working(
            f"{_sum_of(upto)} = {share(upto.sum())} > {share(self.z)} of the curvature, "
            f"at rank {len(upto):,}",
            Curve("cumulative curvature", bends, ("z", self.z), summed=True),
        )
