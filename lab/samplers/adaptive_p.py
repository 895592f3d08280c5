"""Adaptive-p: a feedback loop on the probability of the tokens chosen."""

import numpy as np

from lab.sampling.arrays import Floats
from lab.sampling.candidates import Candidates
from lab.sampling.context import Context, Outcome
from lab.sampling.declaration.definition import Definition
from lab.sampling.declaration.parameters import parameter
from lab.sampling.explanation.formatting import share
from lab.sampling.explanation.working import Curve, Working
from lab.sampling.stage import Stage


def adaptive_p(probs: Floats, target: float, average: float) -> Floats:
    """The new logits. The average starts at the target."""
    distance = np.abs(probs - aim_for(target, average)) / 0.3
    return 5 - 10 * distance * distance / (1 + distance)


def aim_for(target: float, average: float) -> float:
    return min(max(2 * target - average, 0.0), 1.0)


def next_average(average: float, drawn_prob: float, decay: float) -> float:
    return decay * average + (1 - decay) * drawn_prob


class AdaptiveP(Stage):
    """Favour tokens whose probability is near an aim, which moves to hold their average at the target.

    It gives the whole tail about the same logit, so put a cut such as MinP before it.
    """

    family = "Feedback"
    formula = (
        "aim = 2 target − average, within 0 to 1; with d = abs(p − aim) / 0.3, logit = 5 − 10 d² / (1 + d)"
    )
    citation = "llama.cpp's --adaptive-target"
    definition = Definition(adaptive_p, aim_for, next_average)
    reports = {
        "adaptive_average": (
            "the moving average of the drawn tokens' incoming probability; it starts at target"
        ),
        "adaptive_aim": "the probability that is favoured at this step",
    }

    target: float = parameter(
        default=0.5, high=1, slider=(0, 1, 0.01), help="The probability to average; below 0 is off."
    )
    decay: float = parameter(
        default=0.9, low=0, high=0.99, slider=(0, 0.99, 0.01), help="The share of the old average that stays."
    )

    @property
    def is_neutral(self) -> bool:
        return self.target < 0

    def _average(self, context: Context) -> float:
        return self.target if context.state is None else float(context.state)

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        if self.is_neutral:
            return candidates
        average = self._average(context)
        context.report(adaptive_average=average, adaptive_aim=aim_for(self.target, average))
        return candidates.with_logits(adaptive_p(candidates.probs, self.target, average))

    def accept(self, outcome: Outcome, context: Context) -> float | None:
        if outcome.forced or self.is_neutral:
            return None
        return next_average(self._average(context), outcome.before.prob(outcome.token), self.decay)

    def why_changed(self, token: int, logit: float, context: Context) -> str:
        prob, aim = context.candidates.prob(token), context.figures["adaptive_aim"]
        return (
            f"{self._moved(token, logit, context)}: its probability of {share(prob)} is "
            f"{100 * abs(prob - aim):.3g} points from the aim of {share(aim)}, and nearer scores higher."
        )

    def show_working(self, after: Candidates, context: Context) -> Working:
        average, aim = context.figures["adaptive_average"], context.figures["adaptive_aim"]
        return Working(
            f"aim = 2 × {self.target:g} − {average:.3f}, within 0 to 1 = {aim:.3f}",
            Curve("probability", context.candidates.ranked_probs, ("aim", aim)),
        )
