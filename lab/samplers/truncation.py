"""Stages that rank the tokens by some measure and keep a leading run of them."""

import numpy as np

from lab.errors import counted
from lab.sampling.arrays import Floats, Mask
from lab.sampling.candidates import LN2, Candidates
from lab.sampling.context import Context
from lab.sampling.declaration.parameters import parameter
from lab.sampling.explanation.formatting import share
from lab.sampling.explanation.working import Curve, Working
from lab.sampling.ranking import nearest_holding
from lab.sampling.stage import Stage

# In floating point 0.4 + 0.3 falls short of 0.7. A cut must land where it does on paper.
ROUNDING = 1e-12
_TOP_H_POOL = 100


class Truncation(Stage):
    """A stage that keeps the best tokens by some measure, and never fewer than `min_keep`."""

    family = "Cuts"

    min_keep: int = parameter(default=1, low=1, help="Never keep fewer tokens than this.", kw_only=True)

    def keep(self, candidates: Candidates, count: int, by: Floats | None = None) -> Candidates:
        return candidates.keep_top(max(count, self.min_keep), by)

    def keep_marked(self, candidates: Candidates, marked: Mask, by: Floats | None = None) -> Candidates:
        """For a stage that has marked a leading run of the tokens."""
        kept = candidates.keep(marked)
        return kept if len(kept) >= self.min_keep else candidates.keep_top(self.min_keep, by)

    def shortfall(self, token: int, context: Context) -> str:
        """How a removed token missed the cut: a clause."""
        return f"it ranks {rank(token, context):,}"

    def why_removed(self, token: int, context: Context) -> str:
        return f"{self.label} removes {context.quote(token)}: {self.shortfall(token, context)}."

    def why_idle(self, context: Context) -> str:
        count = len(context.candidates)
        if count <= self.min_keep:
            return f"only {count:,} tokens came in, and min_keep is {self.min_keep:,}"
        return f"all {count:,} tokens that came in make the cut"


def rank(token: int, context: Context) -> int:
    """Among the tokens that came into the stage, from 1."""
    return int(np.count_nonzero(context.candidates.ahead_of(token))) + 1


class TopK(Truncation):
    """Keep the k most likely tokens."""

    formula = "keep rank ≤ k"
    citation = "Fan et al., arXiv 1805.04833"
    reports = {"top_k_logit": "the lowest logit kept"}

    k: int = parameter(default=40, slider=(0, 100, 1), help="How many tokens to keep; 0 or less keeps all.")

    @property
    def is_neutral(self) -> bool:
        return self.k <= 0

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        kept = candidates if self.is_neutral else self.keep(candidates, self.k)
        context.report(top_k_logit=kept.logits.min())
        return kept

    def shortfall(self, token: int, context: Context) -> str:
        return f"it ranks {rank(token, context):,}, and only the top {max(self.k, self.min_keep):,} stay"

    def show_working(self, after: Candidates, context: Context) -> Working:
        probs = context.candidates.ranked_probs
        return Working(
            f"keep rank ≤ {self.k:,} of {len(probs):,}; the last to stay has {share(probs[len(after) - 1])}",
            Curve("probability", probs),
        )


class TopP(Truncation):
    """Keep the fewest leading tokens that hold a share p of the probability."""

    formula = "keep the shortest descending prefix whose mass ≥ p"
    citation = "Holtzman et al., arXiv 1904.09751"
    reports = {"top_p_mass": "the probability that the prefix holds"}

    p: float = parameter(
        default=0.95, low=0, high=1, slider=(0, 1, 0.01), help="The mass to keep; 1 keeps all."
    )

    @property
    def is_neutral(self) -> bool:
        return self.p == 1

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        if self.is_neutral:
            return candidates
        behind = candidates.top_logit - candidates.logits
        kept = self.keep_marked(candidates, nearest_holding(self.p - ROUNDING, candidates.probs, behind))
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


class Typical(Truncation):
    """Keep the tokens whose surprise is nearest the entropy. This can drop the favourite."""

    formula = "order by abs(surprise − entropy); keep until the mass > p"
    citation = "Meister et al., arXiv 2202.00666"
    reports = {
        "typical_entropy": "the entropy that came in, in bits",
        "typical_radius": "how far from it the farthest surprise kept is, in bits",
    }

    p: float = parameter(
        default=0.9, low=0, high=1, slider=(0, 1, 0.01), help="The mass to keep; 1 keeps all."
    )

    @property
    def is_neutral(self) -> bool:
        return self.p == 1

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        if self.is_neutral:
            return candidates
        distances = np.abs(candidates.log_probs + candidates.entropy * LN2)
        nearest = nearest_holding(self.p + ROUNDING, candidates.probs, distances)
        kept = self.keep_marked(candidates, nearest, by=-distances)
        radius = distances[candidates.ids.searchsorted(kept.ids)].max() / LN2
        context.report(typical_entropy=candidates.entropy, typical_radius=radius)
        return kept

    def shortfall(self, token: int, context: Context) -> str:
        surprise, entropy = context.candidates.surprise(token), context.candidates.entropy
        return (
            f"its surprise of {surprise:.2f} bits is {abs(surprise - entropy):.2f} "
            f"{'above' if surprise > entropy else 'below'} the entropy, and tokens within "
            f"{context.figures['typical_radius']:.2f} already hold more than {share(self.p)} of the "
            "probability"
        )

    def show_working(self, after: Candidates, context: Context) -> Working:
        before, radius = context.candidates, context.figures["typical_radius"]
        return Working(
            f"keep |surprise − {before.entropy:.2f}| ≤ {radius:.2f} bits: "
            f"{share(1 - before.mass_outside(after))} > {share(self.p)}, with {counted(len(after), 'token')}",
            Curve(
                "bits from the entropy",
                np.abs(before.ranked_log_probs / LN2 + before.entropy),
                ("radius", radius),
                is_share=False,
            ),
        )


class TailFree(Truncation):
    """Cut where the curve of sorted probabilities flattens into a tail."""

    formula = "normalise abs(second differences of sorted probabilities); cut where their sum passes z"
    citation = "Bricken, Tail Free Sampling, 2019"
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
        count = int(np.searchsorted(np.cumsum(_curvature(candidates)), self.z + ROUNDING))
        context.report(tail_rank=count + 1)
        return self.keep(candidates, count)

    def shortfall(self, token: int, context: Context) -> str:
        return (
            f"it ranks {rank(token, context):,}, and the tail starts at rank "
            f"{context.figures['tail_rank']:,}, "
            f"where the curve has done {share(self.z)} of its bending"
        )

    def why_idle(self, context: Context) -> str:
        return "two tokens make no curve" if len(context.candidates) == 2 else super().why_idle(context)

    def show_working(self, after: Candidates, context: Context) -> Working:
        if len(context.candidates) <= 2:
            return Working("")
        bends = _curvature(context.candidates)
        upto = bends[: int(context.figures["tail_rank"])]
        return Working(
            f"{_sum_of(upto)} = {share(upto.sum())} > {share(self.z)} of the bending, at rank {len(upto):,}",
            Curve("cumulative curvature", bends, ("z", self.z), summed=True),
        )


def _curvature(candidates: Candidates) -> Floats:
    bends = np.abs(np.diff(candidates.ranked_probs, n=2))
    if bends.sum() <= 1e-6:  # a straight line: llama.cpp spread the curvature evenly
        bends = np.ones_like(bends)
    shares: Floats = bends / bends.sum()
    return shares


class TopH(Truncation):
    """Keep the leading tokens that account for a share h of the entropy."""

    formula = "renormalise the top 100; keep the prefix whose running sum of −p ln p ≤ h × entropy"
    citation = "Baghaei Potraghloo et al., arXiv 2509.02510"
    reports = {"top_h_budget": "h times the entropy of the top 100, in bits"}

    h: float = parameter(
        default=0.4, above=0, high=1, slider=(0.01, 1, 0.01), help="The share of entropy to keep."
    )

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        spent = _running_entropy(candidates)
        budget = self.h * spent[-1]
        context.report(top_h_budget=budget)
        return self.keep(candidates, int(np.searchsorted(spent, budget + ROUNDING)))

    def shortfall(self, token: int, context: Context) -> str:
        if (place := rank(token, context)) > _TOP_H_POOL:
            return f"it ranks {place:,}, and only the top {_TOP_H_POOL} are considered"
        return (
            "with it the leading tokens would account for "
            f"{_running_entropy(context.candidates)[place - 1]:.3g} "
            f"bits of entropy, over the budget of {context.figures['top_h_budget']:.3g}"
        )

    def show_working(self, after: Candidates, context: Context) -> Working:
        spent, budget = _running_entropy(context.candidates), context.figures["top_h_budget"]
        return Working(
            f"keep the running sum of −p log₂ p ≤ {self.h:g} × {spent[-1]:.2f} = {budget:.2f} bits",
            Curve(
                "cumulative bits", np.diff(spent, prepend=0), ("budget", budget), is_share=False, summed=True
            ),
        )


def _running_entropy(candidates: Candidates) -> Floats:
    log_probs = np.sort(candidates.keep_top(_TOP_H_POOL).log_probs)[::-1]
    spent: Floats = np.cumsum(np.exp(log_probs) * np.abs(log_probs)) / LN2
    return spent
