"""The repetition, frequency and presence penalties."""

import numpy as np

from lab.errors import counted
from lab.sampling.arrays import Floats, Ids
from lab.sampling.candidates import Candidates
from lab.sampling.context import Context
from lab.sampling.declaration.definition import Definition
from lab.sampling.declaration.parameters import Tokens, parameter
from lab.sampling.explanation.working import Working
from lab.sampling.stage import Stage
from lab.sampling.vocabulary import tokens_by_bytes


def penalties(logits: Floats, counts: Ids, repeat: float, frequency: float, presence: float) -> Floats:
    """The new logits, given how often each token occurs in the window."""
    scaled = np.where(logits > 0, logits / repeat, logits * repeat)
    return np.where(counts > 0, scaled - counts * frequency - presence, logits)


class Penalties(Stage):
    """Lower the logits of tokens that were used recently.

    `repeat` depends on the logits' zero point, so don't give it log-probabilities.
    """

    family = "Repetition"
    formula = "(logit / repeat if logit > 0, else logit × repeat) − count × frequency − presence"
    citation = "Keskar et al., arXiv 1909.05858"
    definition = Definition(penalties)
    reports = {"penalised": "how many of the tokens that came in are in the window and not spared"}

    repeat: float = parameter(
        default=1.0, above=0, slider=(1, 2, 0.01), help="Scales a used token's logit; 1 is off."
    )
    frequency: float = parameter(default=0.0, slider=(-2, 2, 0.05), help="Subtracted for each use.")
    presence: float = parameter(default=0.0, slider=(-2, 2, 0.05), help="Subtracted once if used at all.")
    last_n: int = parameter(default=64, low=-1, help="How many tokens to look back; -1 is all, 0 is none.")
    include_prompt: bool = parameter(default=True, help="Count the prompt's tokens too.")
    penalize_newline: bool = parameter(default=True, help="Treat the newline token like any other.")
    exempt: Tokens = parameter(default=(), help="Tokens, by id or text, that are never penalised.")

    @property
    def is_neutral(self) -> bool:
        return self.last_n == 0 or (self.repeat, self.frequency, self.presence) == (1, 0, 0)

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        tokens, counts = np.unique(self._window(context), return_counts=True)
        places, penalised = candidates.locate(tokens)
        penalised &= ~np.isin(tokens, self._spared(context))
        places, counts = places[penalised], counts[penalised]
        context.report(penalised=len(places))
        logits = candidates.logits.copy()
        logits[places] = penalties(logits[places], counts, self.repeat, self.frequency, self.presence)
        return candidates.with_logits(logits)

    def why_changed(self, token: int, logit: float, context: Context) -> str:
        window = self._window(context)
        count = int(np.count_nonzero(window == token))
        scaling = "divided" if context.candidates.logit(token) > 0 else "multiplied"
        steps = [f"is {scaling} by {self.repeat:g}"] if self.repeat != 1 else []
        if self.frequency or self.presence:
            steps.append(f"loses {count} × {self.frequency:g} + {self.presence:g}")
        return (
            f"{self._moved(token, logit, context)}: the token occurs {counted(count, 'time')} in the last "
            f"{len(window):,}, so the logit {' and '.join(steps)}."
        )

    def why_idle(self, context: Context) -> str:
        if context.figures["penalised"]:
            return "the penalties leave the gaps between the logits as they were"
        return f"it has nothing to penalise among the last {counted(len(self._window(context)), 'token')}"

    def show_working(self, after: Candidates, context: Context) -> Working:
        window, before = self._window(context), context.candidates
        hit = np.flatnonzero(before.locate(window)[1] & ~np.isin(window, self._spared(context)))
        if not len(hit):
            return Working("")
        token = int(max(window[hit], key=before.logit))
        start = len(context.tokens) - len(window)
        logit, count = before.logit(token), int(np.count_nonzero(window == token))
        return Working(
            f"for {context.quote(token)}: {logit:.2f} {'/' if logit > 0 else '×'} {self.repeat:g} − {count} "
            f"× {self.frequency:g} − {self.presence:g} = {after.logit(token):.2f}",
            echoes={start + int(at): "penalised" if window[at] == token else "counted" for at in hit},
        )

    def _window(self, context: Context) -> Ids:
        return context.latest(self.last_n, include_prompt=self.include_prompt)

    def _spared(self, context: Context) -> list[int]:
        spared = [token for name in self.exempt for token in context.resolve(name)]
        if not self.penalize_newline:
            spared += tokens_by_bytes(context.require_vocabulary()).get(b"\n", [])
        return spared
