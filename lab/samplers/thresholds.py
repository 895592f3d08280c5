"""Stages that work out a threshold and keep the tokens that reach it."""

import math

import numpy as np

from lab.samplers.truncation import ROUNDING, Truncation
from lab.sampling.candidates import LN2, Candidates
from lab.sampling.context import Context
from lab.sampling.declaration.parameters import parameter
from lab.sampling.explanation.formatting import share
from lab.sampling.explanation.working import Curve, Working


class Threshold(Truncation):
    """A cut at a probability. The first figure that it reports is that probability."""

    def cut(self, candidates: Candidates, context: Context, threshold: float) -> Candidates:
        context.report(**{next(iter(self.reports)): threshold})
        if threshold == 0:
            return candidates
        floor = math.log(threshold) - ROUNDING
        return self.keep_marked(candidates, candidates.log_probs >= floor)

    def origin(self, context: Context) -> str:
        """Where the threshold comes from: a phrase."""
        raise NotImplementedError

    def shortfall(self, token: int, context: Context) -> str:
        return f"its probability of {share(context.candidates.prob(token))} is below {self._stated(context)}"

    def why_idle(self, context: Context) -> str:
        if len(context.candidates) <= self.min_keep:
            return super().why_idle(context)
        return f"every token that came in reaches {self._stated(context)}"

    def show_working(self, after: Candidates, context: Context) -> Working:
        threshold = context.figures[next(iter(self.reports))]
        curve = Curve("probability", context.candidates.ranked_probs, ("threshold", threshold))
        return Working(f"keep p ≥ {share(threshold)}, {self.origin(context)}", curve)

    def _stated(self, context: Context) -> str:
        return f"the threshold of {share(context.figures[next(iter(self.reports))])}, {self.origin(context)}"


class MinP(Threshold):
    """Keep the tokens that are at least p times as likely as the favourite."""

    formula = "keep logit ≥ max logit + ln p"
    citation = "Nguyen et al., arXiv 2407.01082"
    reports = {"min_p_threshold": "the probability that a token must reach"}

    p: float = parameter(
        default=0.05, low=0, high=1, slider=(0, 1, 0.01), help="The lowest ratio to the top; 0 keeps all."
    )

    @property
    def is_neutral(self) -> bool:
        return self.p == 0

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        return self.cut(candidates, context, self.p * candidates.top_prob)

    def origin(self, context: Context) -> str:
        return f"which is {self.p:g} × the favourite's {share(context.candidates.probs.max())}"

    def show_working(self, after: Candidates, context: Context) -> Working:
        probs = context.candidates.ranked_probs
        return Working(
            f"keep p ≥ {self.p:g} × {share(probs[0])} = {share(self.p * probs[0])}",
            Curve("ratio to the favourite", probs / probs[0], ("p", self.p)),
        )


class TopA(Threshold):
    """Keep the tokens that reach a times the square of the favourite's probability."""

    formula = "keep p ≥ a × max(p)²"
    citation = "RWKV-LM and KoboldAI"
    reports = {"top_a_threshold": "the probability that a token must reach"}

    a: float = parameter(default=0.2, low=0, slider=(0, 1, 0.01), help="Scales the threshold; 0 keeps all.")

    @property
    def is_neutral(self) -> bool:
        return self.a == 0

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        return self.cut(candidates, context, self.a * candidates.top_prob**2)

    def origin(self, context: Context) -> str:
        return f"which is {self.a:g} × the square of the favourite's {share(context.candidates.probs.max())}"


class Epsilon(Threshold):
    """Keep the tokens whose probability is at least eps."""

    formula = "keep p ≥ eps"
    citation = "arXiv 2210.15191"
    reports = {"epsilon_threshold": "the probability that a token must reach"}

    eps: float = parameter(
        default=0.0003, low=0, high=1, slider=(0, 0.02, 0.0001), help="The threshold; 0 keeps all."
    )

    @property
    def is_neutral(self) -> bool:
        return self.eps == 0

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        return self.cut(candidates, context, self.eps)

    def origin(self, context: Context) -> str:
        return "which is fixed"


class Eta(Threshold):
    """Like Epsilon, but the threshold falls where the entropy is high."""

    formula = "keep p ≥ min(eps, √eps × exp(−entropy)), the entropy in nats"
    citation = "arXiv 2210.15191"
    reports = {"eta_threshold": "the probability that a token must reach"}

    eps: float = parameter(
        default=0.0009, low=0, high=1, slider=(0, 0.02, 0.0001), help="The highest threshold; 0 keeps all."
    )

    @property
    def is_neutral(self) -> bool:
        return self.eps == 0

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        relaxed = math.sqrt(self.eps) * math.exp(-candidates.entropy * LN2)
        return self.cut(candidates, context, min(self.eps, relaxed))

    def origin(self, context: Context) -> str:
        if context.figures["eta_threshold"] == self.eps:
            return "which is eps"
        return f"lowered from {share(self.eps)} for an entropy of {context.candidates.entropy:.2f} bits"


class PLess(Threshold):
    """Keep the tokens that are at least as likely as two draws are to agree. It has nothing to tune."""

    formula = "keep p ≥ Σ p²"
    citation = "arXiv 2509.23234"
    reports = {"p_less_threshold": "the probability that a token must reach"}

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        return self.cut(candidates, context, np.square(candidates.probs).sum())

    def origin(self, context: Context) -> str:
        return "the chance that two draws would agree"


class TopNSigma(Truncation):
    """Keep the tokens whose logit is within n standard deviations of the highest."""

    formula = "keep logit ≥ max logit − n × σ, σ being the population deviation of the logits"
    citation = "arXiv 2411.07641"
    reports = {
        "sigma": "the standard deviation of the logits",
        "sigma_floor": "the logit that a token must reach",
    }

    n: float = parameter(default=1.0, slider=(0, 5, 0.05), help="How many deviations; 0 or less keeps all.")

    @property
    def is_neutral(self) -> bool:
        return self.n <= 0

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        if self.is_neutral:
            return candidates
        sigma = candidates.logits.std()
        floor = candidates.logits.max() - self.n * sigma
        context.report(sigma=sigma, sigma_floor=floor)
        return self.keep_marked(candidates, candidates.logits >= floor - ROUNDING)

    def shortfall(self, token: int, context: Context) -> str:
        logit, sigma = context.candidates.logit(token), context.figures["sigma"]
        return (
            f"its logit of {logit:.4g} is {(context.candidates.logits.max() - logit) / sigma:.3g} deviations "
            f"below the highest, and the cut is at {context.figures['sigma_floor']:.4g}"
        )

    def show_working(self, after: Candidates, context: Context) -> Working:
        logits, floor = context.candidates.ranked_logits, context.figures["sigma_floor"]
        return Working(
            f"keep logit ≥ {logits[0]:.2f} − {self.n:g} × {context.figures['sigma']:.2f} = {floor:.2f}",
            Curve("logit", logits, ("floor", floor), is_share=False),
        )
