"""llama.cpp's way with a grammar: draw first, and mask only if the token drawn is forbidden."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from lab.errors import ChainError, shorten
from lab.grammar.constraint import Constraint
from lab.sampling.candidates import Candidates
from lab.sampling.chain import Chain, ChainLike, as_chain
from lab.sampling.context import Recordings, Situation
from lab.sampling.declaration.registry import Wrapper, register_wrapper
from lab.sampling.distribution import Distribution
from lab.sampling.drawing import draw
from lab.sampling.explanation.formatting import share
from lab.sampling.lazy import lazy
from lab.sampling.stage import Stage
from lab.sampling.stage_errors import errors_naming
from lab.sampling.trace import Note, Pass, State, Trace, run_stages, with_keys

_REDRAW = "redraw"  # names the second draw's random numbers, so it can't change


class Resample(Chain):
    """Run the chain unmasked; if the grammar forbids the token drawn, mask and run it again.

    With q the unmasked result, g the masked one and R the mass that q puts on forbidden tokens, an
    allowed token gets q + R g. Its stages are the grammar and then the chain's.
    """

    def __init__(self, grammar: Stage, chain: ChainLike = "") -> None:
        inner = as_chain(chain)
        if not isinstance(grammar, Constraint):
            raise ChainError(
                f"Resample takes a grammar and then a plain chain; got {shorten(repr(grammar))} first."
            )
        if isinstance(inner, Resample):
            raise ChainError("Resample takes a grammar and then a plain chain, not another Resample.")
        super().__init__(grammar, *inner._as_tail())

    @property
    def grammar(self) -> Stage:
        return self.stages[0]

    @property
    def chain(self) -> Chain:
        return self[1:]

    def with_stages(self, stages: Iterable[Stage]) -> Chain:
        """Once no grammar comes first, it is a plain chain."""
        listed = Chain(*stages)
        return Resample(listed[0], listed[1:]) if listed and isinstance(listed[0], Constraint) else listed

    def distribution(
        self, raw: Candidates, situation: Situation, state: State | None, recordings: Recordings
    ) -> Distribution:
        stages, inputs = with_keys(self.stages), (situation, state, recordings)
        (check,) = run_stages(stages[:1], raw, *inputs)
        unmasked = Trace(raw, run_stages(stages[1:], raw, *inputs))
        if check.context.dictated or unmasked.dictated is not None:  # nothing is drawn
            return Distribution(self, *inputs, Trace(raw, run_stages(stages, raw, *inputs, (_REDRAW,))))

        free, allowed = unmasked.output, check.after
        redraw_probability = free.mass_outside(allowed)
        mixture, second = free.keep(free.among(allowed)), None
        if redraw_probability:
            masked = run_stages(stages, raw, *inputs, (_REDRAW,))
            mixture = _mixture(free, allowed, redraw_probability, masked[-1].after)
            masked[0].context.report(redraw_chance=redraw_probability, redrawn=True)
            second = _ResampledTrace(raw, masked, mixture)
        if self.grammar.enabled:
            check.context.report(redraw_chance=redraw_probability, redrawn=False)
        first = _ResampledTrace(raw, (_only_checking(check, redraw_probability), *unmasked.passes), mixture)
        return _TwoDraws(self, *inputs, first, second, allowed)

    def _as_tail(self) -> NoReturn:
        raise ChainError("Resample wraps a whole chain. Put every stage inside it: Resample(grammar, a | b).")

    @property
    def label(self) -> str:
        return f"Resample({self[:1].label}, {self.chain.label})"

    def __repr__(self) -> str:
        return f"Resample({self.grammar!r}, {self.chain!r})"


register_wrapper(
    Wrapper(
        name="Resample",
        example="Resample(Grammar(file='json'), TopK(40))",
        build=lambda stages: Resample(stages[0], Chain(*stages[1:])),
    )
)


@dataclass(frozen=True, eq=False)
class _ResampledTrace(Trace):
    """The passes of one of the two draws, and the distribution that the two give together."""

    mixture: Candidates

    final_title = "Final(both passes)"

    @property
    def final(self) -> Candidates:
        return self.mixture

    def why_final_differs(self, token: int) -> str:
        if (token in self.mixture) == (token in self.output):
            return ""
        grammar = self.passes[0]
        if token in self.mixture:
            other = "a redraw under the mask" if grammar.unused else "a first draw"
            return f"{grammar.context.quote(token)} could still have come from {other}."
        with errors_naming(grammar.stage):
            return grammar.stage.why_removed(token, grammar.context)


@dataclass(frozen=True, eq=False)
class _TwoDraws(Distribution):
    """Its `trace` is that of the first draw, which is unmasked."""

    redraw: Trace | None
    """None where the first draw can't give a forbidden token."""
    allowed: Candidates

    def trace_to(self, given: int | None) -> Trace:
        token = self._first_token if given is None else given
        stands = token in self.trace.output and token in self.allowed
        return self.trace if stands or self.redraw is None else self.redraw

    def _draw(self, trace: Trace) -> int:
        if trace is self.trace:
            return self._first_token
        return draw(trace.output, self.situation.seed, self.situation.position, _REDRAW)

    @lazy
    def _first_token(self) -> int:
        return draw(self.trace.output, self.situation.seed, self.situation.position)


def _only_checking(check: Pass, redraw_probability: float) -> Pass:
    sentence = (
        f"{check.stage.label} only checks here, and allows the token drawn. The chance of having to "
        f"redraw was {share(redraw_probability)}."
    )
    return replace(check, after=check.before, unused=Note("checks only", sentence))


def _mixture(
    free: Candidates, allowed: Candidates, redraw_probability: float, masked: Candidates
) -> Candidates:
    """q + R g, in logarithms."""
    logs = np.full(allowed.ids[-1] + 1, -np.inf)
    fitting = free.among(allowed)
    logs[free.ids[fitting]] = free.log_probs[fitting]
    logs[masked.ids] = np.logaddexp(logs[masked.ids], math.log(redraw_probability) + masked.log_probs)
    return Candidates.from_logits(logs)
