"""A run whose next step fails."""

from typing import TYPE_CHECKING

from lab.errors import GrammarError, LabError, StageError, counted
from lab.generation.diagnosis.verdict import Diagnosis, Holder
from lab.grammar.constraint import Constraint
from lab.sampling.chain import Chain

if TYPE_CHECKING:
    from lab.generation.run import Run


def failed(run: "Run", chain: Chain, error: LabError | None) -> Diagnosis:
    """`error` is what the chain raises at the next step. A run doesn't keep the one that stopped it."""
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
    return Diagnosis(f"{what} after {length}.", cause, cure, _holder(run, chain, error))


def _holder(run: "Run", chain: Chain, error: LabError) -> Holder | None:
    if not isinstance(error, StageError):
        return "grammar" if isinstance(error, GrammarError) else None
    try:
        run.peek(Chain(*(stage for stage in chain if isinstance(stage, Constraint))))
    except LabError:
        return "grammar"
    return "sampler"
