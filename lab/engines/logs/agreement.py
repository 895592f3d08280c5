"""How well a replay's log-probabilities agree with the log's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from lab.engines.logs.logged_tokens import LoggedToken
from lab.errors import counted
from lab.sampling.step import Step

ROUNDING, ROUNDING_PER_NAT = 0.04, 0.05
"""The mean difference that two builds give on one quantised file, in nats: it grows with the surprise."""

CLOSE = 4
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
    differences = {
        position: abs(our_logprob(step, token) - token.logprob)
        for position, (step, token) in enumerate(zip(steps, logged, strict=False))
        if token.logprob is not None
    }
    if not differences:
        return None
    mean, worst = sum(differences.values()) / len(differences), max(differences, key=differences.__getitem__)
    surprise = -sum(logged[position].logprob or 0 for position in differences) / len(differences)
    rounding = ROUNDING + ROUNDING_PER_NAT * surprise
    verdict = "match" if mean <= rounding else "close" if mean <= CLOSE * rounding else "differ"
    return Agreement(len(differences), mean, differences[worst], worst, logged[worst].after_samplers, verdict)
