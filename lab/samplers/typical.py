"""Typical sampling and top-H: cuts that are placed by the entropy."""

import numpy as np

from lab.errors import counted
from lab.samplers.truncation import Truncation
from lab.sampling.arrays import Floats, Ids
from lab.sampling.candidates import LN2, Candidates
from lab.sampling.context import Context
from lab.sampling.declaration.definition import ROUNDING, Definition
from lab.sampling.declaration.parameters import parameter
from lab.sampling.explanation.formatting import share
from lab.sampling.explanation.working import Curve, Working
from lab.sampling.fast.ranking import nearest_holding

_TOP_H_POOL = 100


def typical(log_probs: Floats, p: float) -> Ids:
    """The indices of the tokens that stay."""
    probs, surprise = np.exp(log_probs), -log_probs
    entropy = np.sum(probs * surprise)
    order = np.argsort(np.abs(surprise - entropy), kind="stable")
    mass = np.cumsum(probs[order])
    count = np.sum(mass < p + ROUNDING) + 1  # with the token that passes p
    return order[:count]


class Typical(Truncation):
    """Keep the tokens whose surprise is nearest the entropy. This can drop the favourite."""

    formula = "order by abs(surprise − entropy); keep until the mass > p"
    citation = "Meister et al., arXiv 2202.00666"
    definition = Definition(typical)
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
        # This is typical, sorting only the tokens near the cut.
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


def top_h(logits: Floats, h: float) -> int:
    """How many of the likeliest tokens stay."""
    bits = running_entropy(logits)
    return int(np.sum(bits < h * bits[-1] + ROUNDING))


def running_entropy(logits: Floats) -> Floats:
    top = np.sort(logits)[::-1][:100] - logits.max()
    surprise = np.log(np.exp(top).sum()) - top
    return np.cumsum(np.exp(-surprise) * surprise / np.log(2))


class TopH(Truncation):
    """Keep the leading tokens that account for a share h of the entropy."""

    formula = "renormalise the top 100; keep the prefix whose running sum of −p ln p ≤ h × entropy"
    citation = "Baghaei Potraghloo et al., arXiv 2509.02510"
    definition = Definition(top_h, running_entropy)
    reports = {"top_h_budget": "h times the entropy of the top 100, in bits"}

    h: float = parameter(
        default=0.4, above=0, high=1, slider=(0.01, 1, 0.01), help="The share of entropy to keep."
    )

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        pool = candidates.keep_top(_TOP_H_POOL).logits  # so that only these are sorted
        context.report(top_h_budget=self.h * running_entropy(pool)[-1])
        return self.keep(candidates, top_h(pool, self.h))

    def shortfall(self, token: int, context: Context) -> str:
        if (place := context.candidates.rank(token)) > _TOP_H_POOL:
            return f"it ranks {place:,}, and only the top {_TOP_H_POOL} are considered"
        return (
            "with it the leading tokens would account for "
            f"{running_entropy(context.candidates.logits)[place - 1]:.3g} "
            f"bits of entropy, over the budget of {context.figures['top_h_budget']:.3g}"
        )

    def show_working(self, after: Candidates, context: Context) -> Working:
        spent, budget = running_entropy(context.candidates.logits), context.figures["top_h_budget"]
        return Working(
            f"keep the running sum of −p log₂ p ≤ {self.h:g} × {spent[-1]:.2f} = {budget:.2f} bits",
            Curve(
                "cumulative bits", np.diff(spent, prepend=0), ("budget", budget), is_share=False, summed=True
            ),
        )
