"""Mirostat: a feedback loop that moves the cut until the text has a chosen surprise."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from lab.errors import counted
from lab.samplers.truncation import Truncation
from lab.sampling.arrays import Floats, Mask
from lab.sampling.candidates import LN2, Candidates
from lab.sampling.chain import Chain
from lab.sampling.context import Context, Outcome, Situation
from lab.sampling.declaration.definition import ROUNDING, Definition
from lab.sampling.declaration.parameters import parameter
from lab.sampling.explanation.working import Curve, Working
from lab.sampling.step import Step

_STEPS_OF_EVIDENCE = 12
_NEXT_TO_NOTHING = 0.02  # of the probability


def next_mu(mu: float, surprise: float, tau: float, eta: float) -> float:
    """After a token with this surprise, in bits. mu starts at 2 × tau."""
    return mu - eta * (surprise - tau)


class Mirostat(Truncation):
    """The loop that both versions share. Its state is mu, in bits."""

    family = "Feedback"
    citation = "Basu et al., arXiv 2007.14966"
    reports = {"mu": "the surprise that it allows at this step, in bits", "tau": "the target"}

    tau: float = parameter(default=5.0, low=0, slider=(0, 10, 0.1), help="The target surprise, in bits.")
    eta: float = parameter(default=0.1, low=0, slider=(0, 1, 0.01), help="How fast mu follows the error.")
    feedback: Literal["sampled", "model"] = parameter(
        default="sampled",
        help="Feed back the surprise after this stage's cut (llama.cpp) or under the raw model (the paper).",
    )

    def start(self, situation: Situation) -> float:
        return 2 * self.tau

    def accept(self, outcome: Outcome, context: Context) -> float:
        mu: float = context.state
        if outcome.forced:
            return mu
        distribution = outcome.after if self.feedback == "sampled" else outcome.raw
        return next_mu(mu, distribution.surprise(outcome.token), self.tau, self.eta)

    def why_idle(self, context: Context) -> str:
        reason, entropy = super().why_idle(context), context.candidates.entropy
        if self.feedback == "model" or entropy >= self.tau:
            return reason
        return f"{reason}, and at this step tau is out of reach: their entropy is only {entropy:.2f} bits"

    def _update(self, context: Context) -> str:
        return f"then mu = {context.state:.2f} − {self.eta:g} × (surprise − {self.tau:g})"


def mirostat_1(logits: Floats, mu: float, m: int, vocabulary_size: int) -> int:
    """How many of the likeliest tokens stay."""
    top = np.sort(logits)[::-1][:m]
    drops, log_rank_steps = -np.diff(top), np.diff(np.log(np.arange(1, len(top) + 1)))
    s = np.sum(log_rank_steps * drops) / np.sum(log_rank_steps**2)  # Zipf's exponent, by least squares
    k = ((s - 1) * 2**mu / (1 - vocabulary_size ** (1 - s))) ** (1 / s)
    return int(np.clip(k, 1, len(logits)))


class Mirostat1(Mirostat):
    """Fit Zipf's law to the leading tokens, and keep as many as should give a surprise of mu."""

    formula = "k = ((s − 1) 2^mu / (1 − N^(1−s)))^(1/s) for N tokens; then mu −= eta (surprise − tau)"
    definition = Definition(mirostat_1, next_mu)
    reports = {**Mirostat.reports, "zipf_exponent": "s, the exponent of Zipf's law as fitted"}

    m: int = parameter(default=100, low=2, help="How many leading tokens the Zipf exponent is fitted to.")

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        context.report(mu=context.state, tau=self.tau)
        if len(candidates) == 1:
            return candidates
        # This is mirostat_1, sorting only the top m, and safe from overflow.
        exponent = self._zipf_exponent(candidates)
        context.report(zipf_exponent=exponent)
        return self.keep(candidates, _zipf_count(exponent, context.state, context.vocabulary_size))

    def shortfall(self, token: int, context: Context) -> str:
        exponent = context.figures["zipf_exponent"]
        return (
            f"it ranks {context.candidates.rank(token):,}, and a Zipf exponent of {exponent:.3g} with mu at "
            f"{context.state:.2f} bits keeps the top "
            f"{_zipf_count(exponent, context.state, context.vocabulary_size):,}"
        )

    def show_working(self, after: Candidates, context: Context) -> Working:
        if (s := context.figures.get("zipf_exponent")) is None:
            return Working(self._update(context))
        size = context.vocabulary_size
        return Working(
            f"k = ({s - 1:.3g} × 2^{context.state:.2f} / (1 − {size:,}^{1 - s:.3g}))^(1/{s:.3g}) = "
            f"{_zipf_count(s, context.state, size):,}\n{self._update(context)}",
            Curve("probability", context.candidates.ranked_probs, zipf_exponent=s),
        )

    def _zipf_exponent(self, candidates: Candidates) -> float:
        drops = -np.diff(np.sort(candidates.keep_top(self.m).logits)[::-1])
        rank_steps = np.diff(np.log(np.arange(1, len(drops) + 2)))
        return float((rank_steps * drops).sum() / (rank_steps**2).sum())


def _zipf_count(exponent: float, mu: float, vocabulary_size: int) -> int:
    """The paper's k, worked out in logarithms, since 2^mu can overflow."""
    excess, log_size = exponent - 1, math.log(vocabulary_size)
    scale = excess / -math.expm1(-excess * log_size) if excess else 1 / log_size
    log_power = math.log(scale) + mu * LN2
    if log_power >= exponent * log_size:
        return vocabulary_size
    return int(math.exp(log_power / exponent)) if log_power > 0 else 1


def mirostat_2(log_probs: Floats, mu: float) -> Mask:
    """True for the tokens that stay."""
    surprise = log_probs / -float(np.log(2))
    return surprise <= mu + ROUNDING


class Mirostat2(Mirostat):
    """Keep the tokens whose surprise is at most mu, and move mu towards a mean surprise of tau."""

    formula = "keep surprise ≤ mu; then mu −= eta (surprise − tau)"
    definition = Definition(mirostat_2, next_mu)

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        context.report(mu=context.state, tau=self.tau)
        mu: float = context.state
        return self.keep_likelier(candidates, 2 ** -max(mu, 0), lambda: mirostat_2(candidates.log_probs, mu))

    def shortfall(self, token: int, context: Context) -> str:
        return (
            f"its surprise of {context.candidates.surprise(token):.2f} bits is above mu, {context.state:.2f}"
        )

    def show_working(self, after: Candidates, context: Context) -> Working:
        surprises = np.abs(context.candidates.ranked_log_probs) / LN2
        return Working(
            f"keep surprise ≤ {context.state:.2f} bits\n{self._update(context)}",
            Curve("surprise, bits", surprises, ("mu", context.state), is_share=False),
        )


def out_of_reach(chain: Chain, steps: Sequence[Step]) -> list[str]:
    """A sentence for each Mirostat in a chain whose mu has been running away over a text's latest steps.

    Cutting is all that it can do. So it is helpless once it cuts nothing, or all but one token.
    """
    latest = steps[-_STEPS_OF_EVIDENCE:]
    if len(latest) < _STEPS_OF_EVIDENCE or any(step.chain != chain for step in latest):
        return []
    sentences = (
        _why_out_of_reach(stage, index, latest)
        for index, stage in enumerate(chain)
        if isinstance(stage, Mirostat) and stage.enabled and stage.eta
    )
    return [sentence for sentence in sentences if sentence]


def _why_out_of_reach(stage: Mirostat, index: int, steps: Sequence[Step]) -> str:
    results = [step.stages for step in steps]
    size = steps[0].situation.vocabulary_size
    came_in = [stages[index - 1].kept if index else size for stages in results]
    kept = [stages[index].kept for stages in results]
    first_mu, mu = (stages[index].figures["mu"] for stages in (results[0], results[-1]))
    drawn = sum(not step.forced for step in steps[:-1])
    if not drawn or abs(mu - first_mu) < stage.eta * drawn / 4:  # within a quarter of a bit of tau
        return ""
    surprise = stage.tau - (mu - first_mu) / (stage.eta * drawn)
    opening = f"{stage.label}: tau is out of reach. The latest tokens average {surprise:.1f} bits"
    if mu < first_mu and set(kept) == {1}:
        return f"{opening}, though it keeps only the favourite, so mu falls ({mu:.1f}). Raise tau."
    cuts = (
        stages[index] for stages, count in zip(results, came_in, strict=True) if stages[index].kept < count
    )
    if mu < first_mu or any(cut.mass_removed > _NEXT_TO_NOTHING for cut in cuts):
        return ""
    opening += f", though it cuts next to nothing, so mu climbs ({mu:.1f})."
    cut_later = any(step.kept < count / 2 for step, count in zip(steps, kept, strict=True))
    if cut_later or max(came_in) < size / 2:  # a ban or two is not the cause
        left = counted(max(step.kept for step in steps), "token")
        return f"{opening} The other stages leave at most {left}. Switch them off, or lower tau."
    return f"{opening} Lower tau, or put a higher temperature before it."
