"""Stages that favour or ban particular tokens."""

import numpy as np

from lab.sampling.candidates import Candidates
from lab.sampling.context import Context
from lab.sampling.frozen import FrozenMap
from lab.sampling.parameters import Biases, parameter
from lab.sampling.stage import Stage


class LogitBias(Stage):
    """Add a number to the logits of chosen tokens. Minus infinity bans one."""

    formula = "logit + bias"
    citation = "llama.cpp's --logit-bias"

    biases: Biases = parameter(default=FrozenMap(), help="Each token, by id or text, and its bias.")

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        pairs = [(token, bias) for name, bias in self.biases.items() for token in context.resolve(name)]
        if not pairs:
            return candidates
        tokens, biases = map(np.array, zip(*pairs, strict=True))
        places, present = candidates.locate(tokens)
        logits = candidates.logits.copy()
        np.add.at(logits, places[present], biases[present])
        return candidates.with_logits(logits)


class IgnoreEos(Stage):
    """Ban every end-of-generation token, so that the text goes on."""

    formula = "remove each end-of-generation token"
    citation = "llama.cpp's --ignore-eos"

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        return candidates.keep(~np.isin(candidates.ids, list(context.require_vocabulary().end_tokens)))
