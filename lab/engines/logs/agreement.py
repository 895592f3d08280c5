"""How well a replay's log-probabilities agree with the log's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from lab.engines.logs.logged_tokens import LoggedToken
from lab.errors import counted
from lab.sampling.step import Step

ROUNDING, SCATTER = 0.13, 0.33
"""Two builds differ on one 8-bit file by up to ROUNDING d + SCATTER sqrt(d) nats in all, for a doubt of d.

A token's doubt is 1 - p. Rounding hardly moves a token that is sure, so a long loop excuses nothing.
"""

CLOSE = 2
"""Up to this many times that, another quantisation or a small change to the prompt may explain it."""

_FLOOR = -20.0  # for a token that the chain removes, so that one of them doesn't make the mean infinite


@dataclass(frozen=True)
class Agreement:
    """Absolute differences between the two log-probabilities of each token, in nats."""

    tokens: int
    mean: float
    largest: float
    position: int
    """The index of the token with the largest difference."""
    after_samplers: bool
    verdict: str
    """ "match", "close" or "differ"."""

    def __str__(self) -> str:
        meaning = {
            "match": "They match, as far as rounding allows",
            "close": "They are close, but further apart than rounding explains: the server may have had "
            "another quantisation of the model, or a slightly different prompt",
            "differ": "They differ: the model, its quantisation or the chat template is not the one served",
        }[self.verdict]
        if self.after_samplers and self.verdict != "match":
            meaning += ". The log's were taken after the samplers, so other settings would explain it too"
        return (
            f"Over {counted(self.tokens, 'token')}, our log-probabilities are {self.mean:.3f} nats from the "
            f"log's on average, and {self.largest:.3f} at most (token {self.position + 1}). {meaning}."
        )


def our_logprob(step: Step, logged: LoggedToken) -> float:
    """The figure that the log has for this step's token."""
    if not logged.after_samplers:
        return -step.surprise * math.log(2)
    drawn_from = step.trace().output
    return -drawn_from.quick_surprise(step.token) * math.log(2) if step.token in drawn_from else _FLOOR


def agreement(steps: Sequence[Step], logged: Sequence[LoggedToken]) -> Agreement | None:
    """None if the log has no log-probabilities."""
    pairs = {
        position: (our_logprob(step, token), token.logprob)
        for position, (step, token) in enumerate(zip(steps, logged, strict=False))
        if token.logprob is not None
    }
    if not pairs:
        return None
    differences = {position: abs(ours - theirs) for position, (ours, theirs) in pairs.items()}
    total, worst = sum(differences.values()), max(differences, key=differences.__getitem__)
    doubt = sum(1 - math.exp(min(*pair, 0)) for pair in pairs.values())
    rounding = ROUNDING * doubt + SCATTER * math.sqrt(doubt)
    verdict = "match" if total <= rounding else "close" if total <= CLOSE * rounding else "differ"
    mean = total / len(pairs)
    return Agreement(len(pairs), mean, differences[worst], worst, logged[worst].after_samplers, verdict)
