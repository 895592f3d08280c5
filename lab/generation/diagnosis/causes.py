"""Deciding from an exit's probability whether the grammar, a sampler or the model keeps a text going."""

from dataclasses import replace
from typing import NamedTuple

from lab.generation.diagnosis.exits import ExitProbability
from lab.generation.diagnosis.result import Diagnosis
from lab.sampling.explanation.formatting import share

LIKELY = 0.1
"""An exit with this probability at each opportunity is soon taken."""

POSSIBLE = 0.01
"""An exit with this probability at each opportunity is taken in the end."""

SEVERE_DROP = 5
"""A stage is at fault for an exit that is only POSSIBLE if its probability ends this many times lower."""


class Advice(NamedTuple):
    """The two cures that a diagnosis chooses from, as sentences with no full stop."""

    stop_sooner: str
    """How to end this kind of loop, such as by bounding a repetition."""
    run_longer: str
    """How to get more tokens."""


def with_cause(found: Diagnosis, exit_: ExitProbability, refusal: str, advice: Advice) -> Diagnosis:
    """Add the cause and the cure to the description of a loop or a repeat. The first that applies counts.

    1. A stage removes an exit that the model would have taken: that stage.
    2. The exit is LIKELY after the chain: nothing, since the text needs only more tokens.
    3. A grammar refused most of the model's probability, as the sentence `refusal` says: the grammar.
    4. The exit is LIKELY under the raw model, and no one stage removes it: unknown.
    5. Otherwise: the model.
    """
    if not exit_.by_stage:
        return inconclusive(found, "No token was found that would have left the loop", advice)
    if by_a_stage := with_stage_as_cause(found, exit_, advice):
        return by_a_stage
    if exit_.final >= LIKELY:
        cause = f"Nothing keeps the text going: it leaves with a mean probability of {share(exit_.final)}."
        return replace(found, cause=cause, cure=f"{advice.run_longer}. Or {_as_clause(advice.stop_sooner)}.")
    if refusal:
        cause = f"The grammar is the cause: it leaves the model little else to write. {refusal}"
        cure = (
            f"{advice.stop_sooner}. Then allow what the model prefers, or describe the format in the prompt."
        )
        return replace(found, holder="grammar", cause=cause, cure=cure)
    if exit_.raw >= LIKELY:
        return inconclusive(found, "No single stage removes most of the exit's probability", advice)
    return _with_model_as_cause(found, exit_, advice)


def with_stage_as_cause(found: Diagnosis, exit_: ExitProbability, advice: Advice) -> Diagnosis | None:
    """The diagnosis if a constraint forbids the whole exit, or a stage halves one that would be taken."""
    drop = exit_.forbidden or exit_.largest_drop
    if not drop or exit_.final >= LIKELY:
        return None
    is_severe = drop.before >= POSSIBLE and exit_.final < drop.before / SEVERE_DROP
    if not (exit_.forbidden or drop.before >= LIKELY or is_severe):
        return None
    effect = f"{drop.stage} takes the exit's probability from {share(drop.before)} to {share(drop.after)}."
    if drop.stage in exit_.constraints:
        cure = f"Change {drop.stage} so that it allows the exit, or remove it."
        return replace(found, holder="grammar", cause=f"A grammar is the cause: {effect}", cure=cure)
    cure = f"Loosen {drop.stage}. Or {_as_clause(advice.stop_sooner)}."
    return replace(found, holder="sampler", cause=f"A sampler is the cause: {effect}", cure=cure)


def inconclusive(found: Diagnosis, because: str, advice: Advice) -> Diagnosis:
    """The diagnosis when the evidence points to no cause."""
    cure = f"{advice.run_longer}. If it still doesn't end, {_as_clause(advice.stop_sooner)}."
    return replace(found, cause=f"{because}, so the diagnosis is inconclusive.", cure=cure)


def _with_model_as_cause(found: Diagnosis, exit_: ExitProbability, advice: Advice) -> Diagnosis:
    cause = f"The model is the cause: it gives the exit only {share(exit_.raw)}"
    if drop := exit_.largest_drop:
        cause += f", and {drop.stage} takes that to {share(drop.after)}"
    cure = f"{advice.stop_sooner}."
    if not found.repeats and found.span.strip():
        run_longer = _as_clause(advice.run_longer)
        cure += f" No span repeats exactly, so if the model just has more to say, {run_longer}."
    elif found.repeats and found.rule:
        cure += " Dry or Penalties would also break the repeat."
    return replace(found, holder="model", cause=f"{cause}.", cure=cure)


def _as_clause(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]
