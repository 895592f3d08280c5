"""`Run.diagnose`: the checks, in order."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from lab.errors import LabError, counted
from lab.generation.diagnosis.closed_rules import with_closed_rules
from lab.generation.diagnosis.evidence import Evidence
from lab.generation.diagnosis.exits import WINDOW
from lab.generation.diagnosis.failure import diagnose_failure
from lab.generation.diagnosis.result import Diagnosis
from lab.generation.diagnosis.still_going import diagnose_still_going
from lab.generation.diagnosis.thinking import diagnose_reasoning, with_ended_reasoning

if TYPE_CHECKING:
    from lab.generation.run import Run


def diagnose(run: "Run", *, logged_end: bool = False, exact_chain: bool = True) -> Diagnosis:
    """Why a run's text doesn't end. The first of these that applies is the answer.

    1. Its next step fails.
    2. It did end, or only an end token can follow.
    3. It is still in its reasoning, where no grammar has started: repeating, or just not finished.
    4. A grammar forbids every end token: in a rule that can never finish, or while it waits for `after=`.
    5. It could end, but is still going: stuck in a grammar, repeating, or just not finished.

    In 2 and 5, a rule that the grammar closed off and the model then tried to start overrides the cause.
    With `logged_end`, the engine that wrote the text says that it ended, though it has no end token.
    Without `exact_chain`, that engine's chain is known to differ, so the text needn't fit this one.
    """
    stopped_by_error = run.stop_reason == "error"
    if not run.steps and not stopped_by_error:
        if logged_end:
            return Diagnosis("The response is empty, and says that the text ended.")
        return Diagnosis("There is no text yet. Generate some, or bring it in with lab.replay.")
    if run.steps:
        run.steps[-1].fetch_logits()  # a run without its model is refused, not diagnosed as having failed
    chain = run.chain if stopped_by_error else run.steps[-1].chain
    next_step = None
    try:
        if not (run.finished or logged_end or run.stop_reason == "stop"):
            next_step = run.peek(chain)
    except LabError as error:
        return diagnose_failure(run, chain, error)
    if stopped_by_error:
        return diagnose_failure(run, chain, None)
    evidence = Evidence(run, next_step)
    found = with_ended_reasoning(_diagnose_text(evidence, logged_end), evidence)
    return _with_replay_warning(found, run) if exact_chain else found


def _diagnose_text(evidence: Evidence, logged_end: bool) -> Diagnosis:
    found = _has_ended(evidence, logged_end) or diagnose_reasoning(evidence)
    if found is None:
        if forbidden := _end_is_forbidden(evidence):
            return forbidden
        found = diagnose_still_going(evidence)
    for grammar in evidence.grammars:
        found = with_closed_rules(found, grammar, evidence.steps)
        if grammar.start is None:
            triggers = grammar.inspector.reader.triggers
            waiting = f"{evidence.name_of(grammar)} has not started: it is waiting for {triggers}."
            found = replace(found, summary=f"{found.summary} {waiting}")
    return found


def _has_ended(evidence: Evidence, logged_end: bool) -> Diagnosis | None:
    """The diagnosis if the text did end, or must end at the next token."""
    ended = f"The text did end, after {counted(evidence.end, 'token')}"
    if evidence.stop_reason == "end":
        return Diagnosis(f"{ended}: the model ended it.")
    if evidence.stop_reason == "stop":
        return Diagnosis(f"{ended}: it met a stop string.")
    unfinished = [grammar for grammar in evidence.grammars if grammar.unfinished]
    if not unfinished and any(grammar.must_stop for grammar in evidence.grammars):
        return Diagnosis(
            "The text is complete, and must stop: only an end token can follow.",
            "Nothing keeps the text going.",
        )
    if logged_end and unfinished:
        return Diagnosis(
            f"{ended}: the response says so.",
            f"{evidence.name_of(unfinished[0])} is not complete, so it would have refused an end token.",
            "Look for a stop string in the request, and check that the engine used this grammar.",
        )
    return Diagnosis(f"{ended}: the response says so.") if logged_end else None


def _end_is_forbidden(evidence: Evidence) -> Diagnosis | None:
    """The diagnosis if a grammar allows no end token, whatever the model and the samplers do."""
    for grammar in evidence.grammars:
        is_the_cause = f"{evidence.name_of(grammar)} is the cause"
        if grammar.remaining(evidence.end) == math.inf:
            warnings = [warning for warning in grammar.stage.warnings if "never finish" in warning]
            return Diagnosis(
                "No text can complete the grammar from here.",
                f"{is_the_cause}: the text has entered a rule that can never finish.",
                " ".join(warnings[:3]),
                holder="grammar",
            )
        if grammar.start is None and (after := grammar.stage.after):
            exit_ = evidence.end_token_exit(range(grammar.first, len(evidence.steps)))
            return replace(
                evidence.describe(evidence.with_repeat(f"The text has not reached {after!r}"), exit_),
                holder="grammar",
                cause=f"{is_the_cause}: it is waiting for {after!r}, and refuses every end token until then.",
                cure=f"If this model doesn't write {after!r}, remove after= from the grammar. "
                f"If it does so later, {evidence.run_longer.lower()}.",
            )
    return None


def _with_replay_warning(found: Diagnosis, run: "Run") -> Diagnosis:
    """Add a warning if the chain could not have drawn some of the last tokens that were given."""
    forced = [step for step in run.steps[-WINDOW:] if step.forced or step.given]
    impossible = sum(step.token not in step.trace().final for step in forced)
    if not impossible:
        return found
    warning = (
        f"This chain could not have drawn {impossible} of the last {len(forced)} tokens given: check the "
        "model and settings."
    )
    return replace(found, summary=f"{found.summary} {warning}")
