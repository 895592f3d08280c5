"""Diagnosing a run that an error stopped, or whose next step fails."""

from typing import TYPE_CHECKING

from lab.errors import GrammarError, LabError, StageError, counted
from lab.generation.diagnosis.result import Culprit, Diagnosis
from lab.grammar.constraint import Constraint
from lab.sampling.chain import Chain

if TYPE_CHECKING:
    from lab.generation.run import Run


def diagnose_failure(run: "Run", chain: Chain, error: LabError | None) -> Diagnosis:
    """`error` is what the next step raises, if anything. A run doesn't keep the error that stopped it."""
    length = counted(len(run.steps), "token")
    if error is None:
        return Diagnosis(
            f"An error stopped the run after {length}.",
            "The chain can draw a token here, so only that error's message can tell why: a token that was "
            "given may have been refused.",
        )
    what = "An error stopped the run" if run.stop_reason == "error" else "The run can't go on"
    cause, cure = str(error), ""
    if isinstance(error, StageError) and cause.startswith("No token is left"):
        cause, _, cure = cause.rpartition(". ")
        cause += "."
    return Diagnosis(f"{what} after {length}.", cause, cure, _culprit(run, chain, error))


def _culprit(run: "Run", chain: Chain, error: LabError) -> Culprit | None:
    """The grammar, if the chain's constraints fail here by themselves; otherwise a sampler."""
    if not isinstance(error, StageError):
        return "grammar" if isinstance(error, GrammarError) else None
    try:
        run.peek(Chain(*(stage for stage in chain if isinstance(stage, Constraint))))
    except LabError:
        return "grammar"
    return "sampler"
