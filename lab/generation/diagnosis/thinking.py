"""Diagnosing a model's reasoning, which has to end before the answer can start."""

from dataclasses import replace

import numpy as np

from lab.errors import counted, shorten
from lab.generation.diagnosis.causes import inconclusive, with_stage_as_cause
from lab.generation.diagnosis.cycles import final_cycle
from lab.generation.diagnosis.evidence import Evidence
from lab.generation.diagnosis.exits import WINDOW, measure_exit
from lab.generation.diagnosis.result import Diagnosis
from lab.generation.diagnosis.still_going import diagnose_repeat
from lab.samplers.thinking.budget import ThinkingBudget
from lab.sampling.vocabulary import continuation, token_label


def diagnose_reasoning(evidence: Evidence) -> Diagnosis | None:
    """The diagnosis if the text ends in its reasoning, and no grammar holds that."""
    markers = evidence.reasoning.markers
    if not (markers and evidence.reasoning.is_open) or any(
        one.start is not None for one in evidence.grammars
    ):
        return None
    budgets = [
        stage for stage in evidence.steps[-1].chain if isinstance(stage, ThinkingBudget) and stage.enabled
    ]
    limit = f"lower the budget of {budgets[0].label}" if budgets else "limit it with ThinkingBudget"
    if evidence.cycle:
        return diagnose_repeat(evidence, evidence.cycle, "reasoning", f"Add Dry or Penalties, or {limit}")
    summary = (
        f"The text is still in its reasoning, after {counted(evidence.end, 'token')}, so it has no answer."
    )
    advice = evidence.advice(limit[0].upper() + limit[1:])
    closing = continuation(evidence.model, markers.end)
    if len(closing) == 1:  # the first of several tokens, such as "</", has other uses
        closes = np.arange(evidence.model.vocabulary_size) == closing[0]
        exit_ = measure_exit((step, closes) for step in evidence.steps[-WINDOW:])
        if by_a_stage := with_stage_as_cause(evidence.describe(summary, exit_), exit_, advice):
            return by_a_stage
    return inconclusive(
        Diagnosis(summary), "No span repeats, and the model may have more to work out", advice
    )


def with_ended_reasoning(found: Diagnosis, evidence: Evidence) -> Diagnosis:
    """Add what went wrong in a reasoning that is over: no answer followed, or it ended in a repeat."""
    reasoning = evidence.reasoning
    if not reasoning.markers:
        return found
    if reasoning.is_open:
        if evidence.next_step or evidence.stop_reason == "context":
            return found
        return replace(found, summary=f"{found.summary} It never left its reasoning, so it has no answer.")
    if not (cycle := final_cycle(_before_closing(evidence))):
        return found
    labels = "".join(token_label(evidence.model, token) for token in evidence.tokens[cycle.span])
    repeat = f"From token {cycle.start + 1} to its end, the reasoning repeats “{shorten(labels, 80)}”"
    return replace(found, summary=f"{found.summary} {repeat} {cycle.repeats:,} times.")


def _before_closing(evidence: Evidence) -> list[int]:
    """The reasoning's tokens, without those that closed it."""
    assert evidence.reasoning.markers
    end = evidence.reasoning.markers.end
    messages = [stage.message for stage in evidence.steps[-1].chain if isinstance(stage, ThinkingBudget)]
    closing = continuation(evidence.model, "".join(messages[:1]) + end)
    return evidence.tokens[: max(evidence.reasoning.length - len(closing), 0)]
