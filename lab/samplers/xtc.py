"""Exclude top choices: the one cut that works from the top."""

import numpy as np

from lab.errors import counted
from lab.sampling.arrays import Floats, Mask
from lab.sampling.candidates import Candidates
from lab.sampling.context import Context
from lab.sampling.declaration.definition import ROUNDING, Definition
from lab.sampling.declaration.parameters import parameter
from lab.sampling.explanation.formatting import share
from lab.sampling.explanation.working import Curve, Working
from lab.sampling.stage import Stage


def xtc(log_probs: Floats, probability: float, threshold: float, coin: float) -> Mask:
    """True for the tokens that stay. The coin is uniform between 0 and 1."""
    keep = np.ones(len(log_probs), dtype=bool)
    if coin < probability:
        likely = np.flatnonzero(np.exp(log_probs) >= threshold - ROUNDING)
        least_likely_first = likely[np.argsort(log_probs[likely], kind="stable")]
        keep[least_likely_first[1:]] = False
    return keep


class Xtc(Stage):
    """On the toss of a coin, remove all the likely tokens but the least likely of them."""

    family = "Cuts"
    formula = "with that probability, drop every token with p ≥ threshold but the least likely of them"
    citation = "Exclude Top Choices, in text-generation-webui and llama.cpp"
    definition = Definition(xtc)
    reports = {
        "xtc_coin": "a number from 0 to 1; the step's distribution is the one that follows from it",
        "xtc_fired": "whether the coin fell below probability",
        "xtc_likely": "how many tokens reach the threshold",
    }

    probability: float = parameter(
        default=0.5, low=0, high=1, slider=(0, 1, 0.01), help="How often it acts; 0 is never."
    )
    threshold: float = parameter(
        default=0.1, low=0, high=1, slider=(0, 0.5, 0.01), help="What counts as likely; above 0.5 is off."
    )
    min_keep: int = parameter(default=1, low=1, help="Do nothing if fewer tokens than this would be left.")

    @property
    def is_neutral(self) -> bool:
        return self.probability == 0 or self.threshold > 0.5

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        coin, count = context.random.random(), int(np.count_nonzero(self._likely(candidates)))
        context.report(xtc_coin=coin, xtc_fired=coin < self.probability, xtc_likely=count)
        kept = candidates.keep(xtc(candidates.log_probs, self.probability, self.threshold, coin))
        return kept if len(kept) >= self.min_keep else candidates

    def _likely(self, candidates: Candidates) -> Mask:
        return candidates.probs >= self.threshold - ROUNDING

    def _spared(self, candidates: Candidates) -> int:
        likely = candidates.keep(self._likely(candidates))
        return int(likely.ids[np.argmin(likely.logits)])

    def why_removed(self, token: int, context: Context) -> str:
        return (
            f"{self.label} removes {context.quote(token)}: the coin fell at "
            f"{context.figures['xtc_coin']:.3f}, "
            f"under {self.probability:g}, so of the {context.figures['xtc_likely']:,} tokens with "
            f"{share(self.threshold)} or more only the least likely, "
            f"{context.quote(self._spared(context.candidates))}, stays."
        )

    def why_idle(self, context: Context) -> str:
        if not context.figures["xtc_fired"]:
            return f"the coin fell at {context.figures['xtc_coin']:.3f}, not under {self.probability:g}"
        if (likely := int(context.figures["xtc_likely"])) < 2:
            return (
                f"it takes two tokens of {share(self.threshold)} or more, and it got "
                f"{counted(likely, 'token')}"
            )
        return f"fewer than min_keep = {self.min_keep:,} tokens would be left"

    def show_working(self, after: Candidates, context: Context) -> Working:
        figures = context.figures
        return Working(
            f"coin {figures['xtc_coin']:.3f} {'<' if figures['xtc_fired'] else '≥'} {self.probability:g}; "
            f"{counted(int(figures['xtc_likely']), 'token')} with p ≥ {share(self.threshold)}",
            Curve("probability", context.candidates.ranked_probs, ("threshold", self.threshold)),
        )
