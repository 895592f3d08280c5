"""Passing candidates through the stages, keeping what went in and out of each."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lab.errors import LabError, ParameterError, StageError
from lab.sampling.candidates import Candidates
from lab.sampling.context import Context, Outcome, Situation
from lab.sampling.frozen import FrozenMap
from lab.sampling.stage import Stage

State = FrozenMap[Hashable, Any]
"""What each stateful stage carries from one step to the next."""


@dataclass(frozen=True, eq=False)
class Pass:
    """One stage's work at one step."""

    stage: Stage
    key: Hashable
    context: Context
    before: Candidates
    after: Candidates

    @property
    def mass_removed(self) -> float:
        """The probability, as it came in, of the tokens that the stage removed."""
        if len(self.after) == len(self.before):
            return 0.0
        gone = np.ones(len(self.before), dtype=bool)
        gone[self.before.locate(self.after.ids)[0]] = False
        return float(self.before.probs[gone].sum())


@dataclass(frozen=True, eq=False)
class Trace:
    raw: Candidates
    passes: tuple[Pass, ...]

    @property
    def final(self) -> Candidates:
        return self.passes[-1].after if self.passes else self.raw

    def state_after(self, token: int, forced: bool) -> State:
        """A stage that is off keeps the state that it had."""
        states = {done.key: done.context.state for done in self.passes}
        for done in self.passes:
            if done.stage.enabled:
                outcome = Outcome(token, forced, self.raw, done.before, done.after)
                with _blamed_on(done.stage):
                    states[done.key] = done.stage.accept(outcome, done.context)
        return FrozenMap({key: state for key, state in states.items() if state is not None})


def trace(stages: Sequence[Stage], raw: Candidates, situation: Situation, state: State | None) -> Trace:
    passes: list[Pass] = []
    seen: Counter[str] = Counter()
    candidates = raw
    for stage in stages:
        # By name, so that state follows a stage when the chain is edited or reordered.
        name = type(stage).__name__
        key = name, seen[name]
        seen[name] += 1
        with _blamed_on(stage):
            context = Context(**vars(situation), state=_own_state(stage, key, situation, state))
            after = stage.apply(candidates, context) if stage.enabled else candidates
            if not isinstance(after, Candidates):
                raise TypeError(f"apply must return Candidates, not {type(after).__name__}")
            if not len(after):
                raise StageError(_why_nothing_is_left(stage, context, passes))
        passes.append(Pass(stage, key, context, candidates, after))
        candidates = after
    return Trace(raw, tuple(passes))


def _own_state(stage: Stage, key: Hashable, situation: Situation, state: State | None) -> Any:
    if state is not None and key in state:
        return stage.resume(state[key], situation) if stage.enabled else state[key]
    if not stage.enabled:
        return None
    if state is None:
        return stage.start(situation)
    # A stage added mid-run starts there: to it, all the text so far is prompt.
    return stage.start(replace(situation, prompt_length=len(situation.tokens)))


def _why_nothing_is_left(stage: Stage, context: Context, earlier: Sequence[Pass]) -> str:
    for done in reversed(earlier):
        if len(done.after) < len(done.before) and len(stage.apply(done.before, context)):
            return (
                f"No token is left: {done.stage.label} removed every token that {stage.label} allows. "
                f"Put {stage.label} before {done.stage.label}, or loosen one of them."
            )
    return f"No token is left: {stage.label} allows none here. Loosen it, or switch it off."


@contextmanager
def _blamed_on(stage: Stage) -> Iterator[None]:
    try:
        with np.errstate(over="ignore"):  # an overflow is caught as an infinite logit
            yield
    except ParameterError as error:
        raise ParameterError(f"{stage.label}: {error}") from None
    except LabError:
        raise
    except Exception as error:
        raise StageError(f"{stage.label} failed: {error} ({type(error).__name__}).") from error
