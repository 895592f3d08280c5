"""The two halves of a step: what a chain makes of some logits, and then the choice of a token.

A decoder that follows several tokens works out one distribution, and chooses from it several times.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np

from lab.errors import ParameterError
from lab.sampling.arrays import Logits
from lab.sampling.candidates import Candidates
from lab.sampling.context import Recordings, Situation
from lab.sampling.drawing import draw
from lab.sampling.fast.row import LARGE, RowCandidates
from lab.sampling.fast.softmax import Row
from lab.sampling.lazy import lazy
from lab.sampling.trace import State, Trace

if TYPE_CHECKING:
    from lab.sampling.chain import Chain


def raw_candidates(logits: Logits) -> Candidates:
    """A model's logits, checked, as they enter a chain."""
    try:
        is_large = logits.dtype == np.float32 and len(logits) >= LARGE
        raw = RowCandidates.of(cast(Row, logits)) if is_large else Candidates.from_logits(logits)
    except ValueError:
        raise ParameterError("The logits hold NaN or infinity. Only minus infinity is allowed.") from None
    if not len(raw):
        raise ParameterError("Every logit is minus infinity, so there is no token to draw.")
    return raw


@dataclass(frozen=True, eq=False)
class Distribution:
    """What a chain makes of some logits. No token has been chosen, and no state has moved."""

    chain: "Chain"
    situation: Situation
    incoming: State | None
    recordings: Recordings
    trace: Trace

    @property
    def raw(self) -> Candidates:
        return self.trace.raw

    @property
    def final(self) -> Candidates:
        return self.trace.final

    def choose(self, given: int | None = None, *, as_drawn: bool = False) -> "Choice":
        """Draw a token, or take the one given.

        With `as_drawn`, a given token that survives the chain counts as sampled, so it moves state such as
        Mirostat's mu. A token that a stage dictates is always forced.
        """
        trace = self.trace_to(given)
        if (dictated := trace.dictated) is not None:
            return Choice(self, trace, dictated if given is None else given, given, forced=True)
        if given is None:
            return Choice(self, trace, self._draw(trace), given, forced=False)
        return Choice(self, trace, given, given, forced=not (as_drawn and given in self.final))

    def trace_to(self, given: int | None) -> Trace:
        """The trace that gives a token, or the one drawn. A chain that can draw twice has two traces."""
        return self.trace

    def _draw(self, trace: Trace) -> int:
        return draw(trace.output, self.situation.seed, self.situation.position)


@dataclass(frozen=True, eq=False)
class Choice:
    """A token from a distribution. It holds whole-vocabulary arrays, so what is kept of it is a `Step`."""

    distribution: Distribution
    trace: Trace
    token: int
    given: int | None
    """The token that the caller named, if any."""
    forced: bool
    """The token does not count as drawn."""

    @lazy
    def state(self) -> State:
        """For the next step."""
        return self.trace.state_after(self.token, self.forced)
