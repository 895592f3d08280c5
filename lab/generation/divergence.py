"""Where two texts that were drawn with the same random numbers first differ, and why."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lab.generation.decoders.decoder import Decoder
from lab.sampling.drawing import draw_key
from lab.sampling.explanation.sentences import reason
from lab.sampling.rng import gumbel
from lab.sampling.step import Step
from lab.sampling.trace import Trace
from lab.sampling.vocabulary import token_label


@dataclass(frozen=True)
class Divergence:
    position: int
    labels: tuple[str, str]
    """The labels of the token that A drew and of the one that B drew."""
    probs: tuple[tuple[float, float], ...]
    """The probabilities of those two tokens: under the raw model, under A and under B."""
    explanation: str


def divergence(a: Sequence[Step], b: Sequence[Step]) -> Divergence | None:
    """None if neither text has a token that differs from the other's."""
    pair = next((pair for pair in zip(a, b, strict=False) if pair[0].token != pair[1].token), None)
    if pair is None:
        return None
    situation, tokens = pair[0].situation, (pair[0].token, pair[1].token)
    traces = pair[0].trace(), pair[1].trace()
    labels = token_label(situation.vocabulary, tokens[0]), token_label(situation.vocabulary, tokens[1])
    reasons = [
        f"{name} could not draw “{label}”. {_why_gone(trace, token)}"
        for name, trace, token, label in zip("BA", traces[::-1], tokens, labels, strict=True)
        if token not in trace.final
    ]
    sides = (traces[0].raw, traces[0].final, traces[1].final)
    return Divergence(
        situation.position,
        labels,
        tuple((side.prob(tokens[0]), side.prob(tokens[1])) for side in sides),
        " ".join(reasons) or _by_noise(pair, traces, labels),
    )


def _why_gone(trace: Trace, token: int) -> str:
    removals = (reason(done, token) for done in trace.passes if token not in done.after)
    return next(removals, "") or trace.why_final_differs(token)


def _by_noise(pair: tuple[Step, Step], traces: tuple[Trace, Trace], labels: tuple[str, str]) -> str:
    """Gumbel-max takes the highest log-probability plus noise, so the odds of two tokens say which wins."""
    for name, step in zip("AB", pair, strict=True):
        if step.forced:
            return f"Both chains allow both tokens, but {name} was given its token."
        if isinstance(step.chain, Decoder):
            decoder = type(step.chain).__name__
            return (
                f"Both chains allow both tokens, but {name}'s came from a search by {decoder}, not one draw."
            )
    for name, step in zip("AB", pair, strict=True):
        if step.figures.get("redrawn"):
            return (
                f"Both chains allow both tokens, but {name} drew a forbidden token, and drew again with "
                "new random numbers."
            )
    tokens, situation = np.array([step.token for step in pair]), pair[0].situation
    drawn_from = [trace.output for trace in traces]
    for side, other_side in ((0, 1), (1, 0)):
        if (token := int(tokens[other_side])) not in drawn_from[side]:
            return (
                f"{'AB'[side]} could have drawn “{labels[other_side]}” only in a redraw, and needed none. "
                + _why_gone(traces[side], token)
            )
    noise = gumbel(draw_key(situation.seed, situation.position), tokens)
    favoured, other = (0, 1) if noise[0] >= noise[1] else (1, 0)
    odds = [one.logit(tokens[other]) - one.logit(tokens[favoured]) for one in drawn_from]
    return (
        "Both chains allow both tokens, and draw with the same random numbers. With those, "
        f"“{labels[other]}” wins only if it is over {_times(noise[favoured] - noise[other])} as likely as "
        f"“{labels[favoured]}”. {'AB'[other]} makes it {_times(odds[other])} as likely, and "
        f"{'AB'[favoured]} only {_times(odds[favoured])}."
    )


def _times(log_ratio: float) -> str:
    return f"{math.exp(min(log_ratio, 700)):.3g} times"
