"""Stages that discourage repetition."""

import numpy as np

from lab.sampling.arrays import Ids
from lab.sampling.candidates import Candidates
from lab.sampling.context import Context
from lab.sampling.parameters import Tokens, parameter
from lab.sampling.stage import Stage
from lab.sampling.vocabulary import tokens_by_bytes


class Penalties(Stage):
    """Lower the logits of tokens that were used lately."""

    formula = "(logit / repeat if logit > 0, else logit × repeat) − count × frequency − presence"
    citation = "Keskar et al., arXiv 1909.05858"

    repeat: float = parameter(
        default=1.0, above=0, slider=(1, 2, 0.01), help="Scales a used token's logit; 1 is off."
    )
    frequency: float = parameter(default=0.0, slider=(-2, 2, 0.05), help="Subtracted for each use.")
    presence: float = parameter(default=0.0, slider=(-2, 2, 0.05), help="Subtracted once if used at all.")
    last_n: int = parameter(default=64, low=-1, help="How many tokens to look back; -1 is all, 0 is none.")
    include_prompt: bool = parameter(default=True, help="Count the prompt's tokens too.")
    penalize_newline: bool = parameter(default=True, help="Treat the newline token like any other.")
    exempt: Tokens = parameter(default=(), help="Tokens, by id or text, that are never penalised.")

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        tokens, counts = np.unique(self._window(context), return_counts=True)
        places, penalised = candidates.locate(tokens)
        penalised &= ~np.isin(tokens, self._spared(context))
        places, counts = places[penalised], counts[penalised]
        logits = candidates.logits.copy()
        used = logits[places]
        scaled = np.where(used > 0, used / self.repeat, used * self.repeat)
        logits[places] = scaled - counts * self.frequency - self.presence
        return candidates.with_logits(logits)

    def _window(self, context: Context) -> Ids:
        history = context.tokens if self.include_prompt else context.generated
        return history if self.last_n == -1 else history[max(len(history) - self.last_n, 0) :]

    def _spared(self, context: Context) -> list[int]:
        spared = [token for name in self.exempt for token in context.resolve(name)]
        if not self.penalize_newline:
            spared += tokens_by_bytes(context.require_vocabulary()).get(b"\n", [])
        return spared
