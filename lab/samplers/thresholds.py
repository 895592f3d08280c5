"""Min-p and its relatives: work out a threshold, and keep the tokens that reach it."""

import math

import numpy as np

from lab.samplers.truncation import Truncation
from lab.sampling.arrays import Floats, Mask
from lab.sampling.candidates import LN2, Candidates
from lab.sampling.context import Context
from lab.sampling.declaration.definition import ROUNDING, Definition
from lab.sampling.declaration.parameters import parameter
from lab.sampling.explanation.formatting import share
from lab.sampling.explanation.working import Curve, Working


class Threshold(Truncation):
    """The base of a cut at a probability.

    A subclass names that probability first in its `reports`, returns `self.cut(...)` from `apply`, and
    says in `origin` where the probability comes from.
    """

    def cut(self, candidates: Candidates, context: Context, threshold: float) -> Candidates:
        """Report the threshold, and keep the tokens whose probability reaches it."""
        if threshold < 0:
            raise ValueError(f"a threshold is a probability; got {threshold}")
        context.report(**{self._threshold_name: threshold})
        return self.keep_marked(candidates, candidates.probs >= threshold * (1 - ROUNDING))

    @property
    def _threshold_name(self) -> str:
        return next(iter(self.reports))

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
        threshold = context.figures[self._threshold_name]
        curve = Curve("probability", context.candidates.ranked_probs, ("threshold", threshold))
        return Working(f"keep p ≥ {share(threshold)}, {self.origin(context)}", curve)

    def _stated(self, context: Context) -> str:
        return f"the threshold of {share(context.figures[self._threshold_name])}, {self.origin(context)}"


def min_p(probs: Floats, p: float) -> Mask:
    """True for the tokens that stay."""
    threshold = p * float(probs.max())
    return probs >= threshold * (1 - ROUNDING)


class MinP(Threshold):
    """Keep the tokens that are at least p times as likely as the favourite."""

    formula = "keep logit ≥ max logit + ln p"
    citation = "Nguyen et al., arXiv 2407.01082"
    definition = Definition(min_p)
    reports = {"min_p_threshold": "the probability that a token must reach"}

    p: float = parameter(
        default=0.05, low=0, high=1, slider=(0, 1, 0.01), help="The lowest ratio to the top; 0 keeps all."
    )

    @property
    def is_neutral(self) -> bool:
        return self.p == 0

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        threshold = self.p * candidates.quick_top_prob
        context.report(min_p_threshold=threshold)
        return self.keep_likelier(candidates, threshold, lambda: min_p(candidates.probs, self.p))

    def origin(self, context: Context) -> str:
        return f"which is {self.p:g} × the favourite's {share(context.candidates.probs.max())}"

    def show_working(self, after: Candidates, context: Context) -> Working:
        probs = context.candidates.ranked_probs
        return Working(
            f"keep p ≥ {self.p:g} × {share(probs[0])} = {share(self.p * probs[0])}",
            Curve("ratio to the favourite", probs / probs[0], ("p", self.p)),
        )


def top_a(probs: Floats, a: float) -> Mask:
    """True for the tokens that stay."""
    threshold = a * float(probs.max()) ** 2
    return probs >= threshold * (1 - ROUNDING)


class TopA(Threshold):
    """Keep the tokens that reach a times the square of the favourite's probability."""

    formula = "keep p ≥ a × max(p)²"
    citation = "RWKV-LM and KoboldAI"
    definition = Definition(top_a)
    reports = {"top_a_threshold": "the probability that a token must reach"}

    a: float = parameter(default=0.2, low=0, slider=(0, 1, 0.01), help="Scales the threshold; 0 keeps all.")

    @property
    def is_neutral(self) -> bool:
        return self.a == 0

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        threshold = self.a * candidates.quick_top_prob**2
        context.report(top_a_threshold=threshold)
        return self.keep_likelier(candidates, threshold, lambda: top_a(candidates.probs, self.a))

    def origin(self, context: Context) -> str:
        return f"which is {self.a:g} × the square of the favourite's {share(context.candidates.probs.max())}"


def epsilon(probs: Floats, eps: float) -> Mask:
    """True for the tokens that stay."""
    return probs >= eps * (1 - ROUNDING)


class Epsilon(Threshold):
    """Keep the tokens whose probability is at least eps."""

    formula = "keep p ≥ eps"
    citation = "arXiv 2210.15191"
    definition = Definition(epsilon)
    reports = {"epsilon_threshold": "the probability that a token must reach"}

    eps: float = parameter(
        default=0.0003, low=0, high=1, slider=(0, 0.02, 0.0001), help="The threshold; 0 keeps all."
    )

    @property
    def is_neutral(self) -> bool:
        return self.eps == 0

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        context.report(epsilon_threshold=self.eps)
        return self.keep_likelier(candidates, self.eps, lambda: epsilon(candidates.probs, self.eps))

    def origin(self, context: Context) -> str:
        return "which is fixed"


def eta(probs: Floats, eps: float) -> Mask:
    """True for the tokens that stay."""
    possible = probs[probs > 0]
    entropy = -np.sum(possible * np.log(possible))
    threshold = min(eps, float(np.sqrt(eps) * np.exp(-entropy)))
    return probs >= threshold * (1 - ROUNDING)


class Eta(Threshold):
    """Like Epsilon, but the threshold falls where the entropy is high."""

    formula = "keep p ≥ min(eps, √eps × exp(−entropy)), the entropy in nats"
    citation = "arXiv 2210.15191"
    definition = Definition(eta)
    reports = {"eta_threshold": "the probability that a token must reach"}

    eps: float = parameter(
        default=0.0009, low=0, high=1, slider=(0, 0.02, 0.0001), help="The highest threshold; 0 keeps all."
    )

    @property
    def is_neutral(self) -> bool:
        return self.eps == 0

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        # This is eta, with the entropy that the step works out anyway.
        relaxed = math.sqrt(self.eps) * math.exp(-candidates.entropy * LN2)
        return self.cut(candidates, context, min(self.eps, relaxed))

    def origin(self, context: Context) -> str:
        if context.figures["eta_threshold"] == self.eps:
            return "which is eps"
        return f"lowered from {share(self.eps)} for an entropy of {context.candidates.entropy:.2f} bits"


def p_less(probs: Floats) -> Mask:
    """True for the tokens that stay."""
    threshold = float(np.sum(probs**2))
    return probs >= threshold * (1 - ROUNDING)


class PLess(Threshold):
    """Keep the tokens that are at least as likely as two draws are to agree. It has nothing to tune."""

    formula = "keep p ≥ Σ p²"
    citation = "arXiv 2509.23234"
    definition = Definition(p_less)
    reports = {"p_less_threshold": "the probability that a token must reach"}

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        context.report(p_less_threshold=np.sum(candidates.probs**2))
        return self.keep_marked(candidates, p_less(candidates.probs))

    def origin(self, context: Context) -> str:
        return "the probability that two draws would agree"


def top_n_sigma(logits: Floats, n: float) -> Mask:
    """True for the tokens that stay."""
    floor = float(logits.max() - n * logits.std())
    return logits >= floor - ROUNDING


class TopNSigma(Truncation):
    """Keep the tokens whose logit is within n standard deviations of the highest."""

    formula = "keep logit ≥ max logit − n × σ, σ being the population deviation of the logits"
    citation = "arXiv 2411.07641"
    definition = Definition(top_n_sigma)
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
        context.report(sigma=sigma, sigma_floor=candidates.top_logit - self.n * sigma)
        return self.keep_marked(candidates, top_n_sigma(candidates.logits, self.n))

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
