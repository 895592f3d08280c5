"""Passing candidates through the stages, keeping what went in and out of each."""

import math
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from lab.errors import LabError, NoTokenLeft, StageError
from lab.sampling.candidates import Candidates
from lab.sampling.context import Context, Outcome, Recordings, Situation
from lab.sampling.declaration.frozen import FrozenMap
from lab.sampling.declaration.return_values import as_candidates
from lab.sampling.stage import Stage
from lab.sampling.stage_errors import errors_naming

State = FrozenMap[Hashable, Any]
"""What each stateful stage carries from one step to the next."""
NO_STATE: State = FrozenMap()

StateKey = tuple[str, int]
"""A stage's class name, and how many of that class come before it."""


class Note(NamedTuple):
    label: str
    """Two words, for the table."""
    sentence: str


@dataclass(frozen=True, eq=False)
class Pass:
    """One stage's work at one step."""

    stage: Stage
    key: Hashable
    """This stage's key in the step's `State`."""
    context: Context
    before: Candidates
    after: Candidates
    unused: Note | None = None
    """Set if the stage ran and its output was ignored, as a grammar's is when it only checks a draw."""

    @property
    def acted(self) -> bool:
        """Whether the distribution changed. Moving every logit by the same amount leaves it as it was."""
        if self.after is self.before:
            return False
        return len(self.after) < len(self.before) or bool(np.ptp(self.after.logits - self.before.logits) > 0)

    @property
    def mass_removed(self) -> float:
        """The probability, as it came in, of the tokens that the stage removed."""
        return self.before.mass_outside(self.after)


@dataclass(frozen=True, eq=False)
class Trace:
    """The candidates before and after every stage."""

    raw: Candidates
    passes: tuple[Pass, ...]

    final_title: ClassVar[str] = "Final"

    @property
    def output(self) -> Candidates:
        """What the last stage passed on."""
        return self.passes[-1].after if self.passes else self.raw

    @property
    def final(self) -> Candidates:
        """The next token's distribution: `output`, or both draws combined if a chain can draw twice."""
        return self.output

    def why_final_differs(self, token: int) -> str:
        """A sentence, if a token is in only one of `output` and `final`."""
        return ""

    @property
    def dictated(self) -> int | None:
        """The token that a stage gave, so that none is drawn."""
        return next((token for done in self.passes for token in done.context.dictated), None)

    @property
    def checksums(self) -> tuple[float, ...]:
        """A checksum of each stage's output."""
        return tuple(done.after.checksum for done in self.passes)

    def check_against(self, checksums: Sequence[float]) -> None:
        """Raise if a stage, run again for a view, gave another output than when the step was taken."""
        for done, now, then in zip(self.passes, self.checksums, checksums, strict=True):
            if not math.isclose(now, then, rel_tol=1e-13, abs_tol=1e-13):
                raise StageError(
                    f"{done.stage.label} gave another result when this step was looked at again. A stage may "
                    "depend only on its parameters, candidates and context: take random numbers from "
                    "context.random, and carry state through accept."
                )

    def state_after(self, token: int, forced: bool) -> State:
        """The state for the next step. A stage that is off keeps the state that it had."""
        states = {done.key: done.context.state for done in self.passes}
        for done in self.passes:
            if done.stage.enabled and type(done.stage).accept is not Stage.accept:
                outcome = Outcome(token, forced, self.raw, done.before, done.after)
                with errors_naming(done.stage):
                    if (state := done.stage.accept(outcome, done.context)) is not None:
                        states[done.key] = state
        return FrozenMap({key: state for key, state in states.items() if state is not None})


def with_keys(stages: Sequence[Stage]) -> list[tuple[StateKey, Stage]]:
    """State is kept by name, so that it follows a stage when the chain is edited or reordered."""
    keyed: list[tuple[StateKey, Stage]] = []
    counts: dict[str, int] = {}
    for stage in stages:
        name = type(stage).__name__
        keyed.append(((name, counts.get(name, 0)), stage))
        counts[name] = counts.get(name, 0) + 1
    return keyed


def run_stages(
    stages: Sequence[tuple[StateKey, Stage]],
    candidates: Candidates,
    situation: Situation,
    state: State | None,
    recordings: Recordings,
    stream: tuple[str, ...] = (),
) -> tuple[Pass, ...]:
    """Stages that run twice in one step name another `stream`, to get other random numbers."""
    return tuple(each_pass(stages, candidates, situation, state, recordings, stream))


def each_pass(
    stages: Sequence[tuple[StateKey, Stage]],
    candidates: Candidates,
    situation: Situation,
    state: State | None,
    recordings: Recordings,
    stream: tuple[str, ...] = (),
) -> Iterator[Pass]:
    passes: list[Pass] = []
    for key, stage in stages:
        context = Context(
            **vars(situation),
            state=own_state(stage, key, situation, state),
            candidates=candidates,
            key=key + stream,
            recordings=recordings,
        )
        after = _apply(stage, context) if stage.enabled else candidates
        if not len(after):
            raise NoTokenLeft(_why_nothing_is_left(stage, context, passes))
        passes.append(Pass(stage, key, context, candidates, after))
        yield passes[-1]
        candidates = after


def _apply(stage: Stage, context: Context) -> Candidates:
    with errors_naming(stage):
        result = stage.apply(context.candidates, context)
        return as_candidates(result, context.candidates, context.vocabulary_size)


def own_state(stage: Stage, key: Hashable, situation: Situation, state: State | None) -> Any:
    """The state with which a stage enters a step."""
    known = state is not None and key in state
    if not stage.enabled or not (known or type(stage).start is not Stage.start):
        return state[key] if known and state else None
    with errors_naming(stage):
        if state is None:
            return stage.start(situation)
        if known:
            return stage.resume(state[key], situation)
        # A stage added mid-run starts there: to it, all the text so far is prompt.
        return stage.start(replace(situation, prompt_length=len(situation.tokens)))


def _why_nothing_is_left(stage: Stage, context: Context, earlier: Sequence[Pass]) -> str:
    for done in reversed(earlier):
        sooner = replace(context, candidates=done.before, recordings=Recordings(), dictated=[])
        with suppress(LabError):
            if len(done.after) < len(done.before) and len(_apply(stage, sooner)):
                return (
                    f"No token is left: {done.stage.label} removed every token that {stage.label} allows. "
                    f"Put {stage.label} before {done.stage.label}, or loosen one of them."
                )
    return f"No token is left: {stage.label} allows none here. Loosen it, or switch it off."
