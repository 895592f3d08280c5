"""Contrastive decoding."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from lab.errors import shorten
from lab.model.second_model import SecondModel
from lab.model.second_opinions.questions import Question
from lab.model.second_opinions.stage import SecondOpinion
from lab.sampling.arrays import Floats
from lab.sampling.candidates import Candidates
from lab.sampling.context import Context, Situation
from lab.sampling.declaration.definition import ROUNDING, Definition
from lab.sampling.declaration.parameters import parameter
from lab.sampling.explanation.formatting import share
from lab.sampling.explanation.working import Curve, Working


def contrast(log_probs: Floats, amateur_log_probs: Floats, alpha: float, beta: float) -> Floats:
    """The new logits."""
    plausible = np.exp(log_probs - log_probs.max()) >= alpha * (1 - ROUNDING)
    return np.where(plausible, (1 + beta) * log_probs - beta * amateur_log_probs, -np.inf)


class Contrast(SecondOpinion):
    """Among the plausible tokens, favour those that the model likes more than a weaker model does.

    The amateur reads the same prompt and text, and must have the same vocabulary. That gives q.
    """

    formula = "keep p ≥ alpha × max p, and score (1 + beta) × log p − beta × log q, where q is the amateur's"
    citation = "O'Brien and Lewis, arXiv 2309.09117; Li et al., arXiv 2210.15097"
    definition = Definition(contrast)
    reports = {"contrast_threshold": "the least probability of a plausible token"}
    second_title, asks_another_model = "Amateur(model)", True

    amateur: Any = parameter(help="A loaded model, the name that lab.load takes, or a toy.")
    alpha: float = parameter(
        default=0.1, low=0, high=1, slider=(0, 1, 0.01), help="The plausible share of the top probability."
    )
    beta: float = parameter(
        default=0.5, low=0, high=100, slider=(0, 2, 0.05), help="How much the amateur counts against a token."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "amateur", SecondModel.of(self.amateur, "Contrast"))

    @property
    def label(self) -> str:
        return f"Contrast({shorten(self.amateur.name, 30)})"

    @property
    def is_neutral(self) -> bool:
        return self.alpha == self.beta == 0

    @property
    def source(self) -> Hashable:
        return (self.amateur,)

    def question(self, situation: Situation) -> Question:
        amateur = self.amateur.beside(situation.require_vocabulary())
        return Question(amateur, situation.tokens, situation.prompt_length or len(situation.tokens))

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        if self.is_neutral:
            return candidates
        context.report(contrast_threshold=self.alpha * candidates.top_prob)
        amateur = self.second_log_probs(candidates, context)
        return candidates.with_logits(contrast(candidates.log_probs, amateur, self.alpha, self.beta))

    def why_removed(self, token: int, context: Context) -> str:
        return (
            f"{self.label} removes {context.quote(token)}: its {share(context.candidates.prob(token))} is "
            f"under {share(context.figures['contrast_threshold'])}, which is {self.alpha:g} of the top "
            "probability."
        )

    def why_changed(self, token: int, logit: float, context: Context) -> str:
        return (
            f"{self._moved(token, logit, context)}: the model gives it "
            f"{share(context.candidates.prob(token))}, and the amateur {self.second_share(token, context)}."
        )

    def why_idle(self, context: Context) -> str:
        cause = "the amateur gives them the same odds" if self.beta else "beta is 0"
        return f"every token that came in is plausible, and {cause}"

    def show_working(self, after: Candidates, context: Context) -> Working:
        before, threshold = context.candidates, context.figures["contrast_threshold"]
        lines = [f"keep p ≥ {self.alpha:g} × {share(before.top_prob)} = {share(threshold)}"]
        amateur = self.second_log_probs(before, context)
        for token in after.leading(2).tolist():
            at = before.ids.searchsorted(token)
            lines.append(
                f"{context.quote(token)}: {1 + self.beta:g} × {before.log_probs[at]:.2f} − {self.beta:g} × "
                f"{amateur[at]:.2f} = {after.logit(token):.2f}"
            )
        return Working("\n".join(lines), Curve("probability", before.ranked_probs, ("threshold", threshold)))
