"""Stages that sharpen or flatten the distribution."""

from lab.sampling.candidates import Candidates
from lab.sampling.context import Context
from lab.sampling.parameters import parameter
from lab.sampling.stage import Stage


class Temperature(Stage):
    """Sharpen the distribution below 1, flatten it above 1."""

    formula = "logit / t; greedy at t = 0"
    citation = "Ackley, Hinton and Sejnowski, Cognitive Science 9, 1985"

    t: float = parameter(default=0.8, low=0, slider=(0, 3, 0.05), help="Divides each logit; 0 is greedy.")

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        return candidates.with_logits(candidates.logits / self.t) if self.t else candidates.keep_top(1)


class Greedy(Stage):
    """Keep only the most likely token."""

    formula = "keep the first maximum"
    citation = "llama.cpp's greedy sampler"

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        return candidates.keep_top(1)
