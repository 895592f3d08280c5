"""What a stage did at a step, in sentences. The stage supplies the reasons."""

import numpy as np

from lab.errors import counted
from lab.sampling.candidates import Candidates
from lab.sampling.context import Situation
from lab.sampling.explanation.formatting import figure_text, share
from lab.sampling.explanation.working import Working
from lab.sampling.stage import Stage
from lab.sampling.stage_errors import errors_naming
from lab.sampling.trace import Pass, Trace
from lab.sampling.vocabulary import token_label


def summary(done: Pass) -> str:
    """What a stage did to the whole distribution, or why it did nothing."""
    label, before, after = done.stage.label, done.before, done.after
    if not done.stage.enabled:
        return f"{label} is switched off."
    if done.unused:
        return done.unused.sentence
    if not done.acted:
        reason = _why_idle(done)
        return f"{label} does nothing here{': ' if reason else ''}{reason}."
    effects = []
    if len(after) < len(before):
        effects.append(
            f"keeps {len(after):,} of {len(before):,} tokens, removing {share(done.mass_removed)} of the "
            "probability"
        )
    if moved := int(np.count_nonzero(after.logits != before.logits[before.locate(after.ids)[0]])):
        effects.append(
            f"changes {counted(moved, 'logit')}, taking the entropy from {before.entropy:.2f} "
            f"to {after.entropy:.2f} bits"
        )
    return f"{label} {', and '.join(effects)}."


def figures_in_words(done: Pass) -> str:
    """A sentence for each figure that a stage reported, in the words of its `reports`, or else by name."""
    sentences = []
    for name, value in done.context.figures.items():
        meaning = done.stage.reports.get(name) or name.replace("_", " ")
        sentences.append(f"{meaning[:1].upper()}{meaning[1:]}: {figure_text(value)}.")
    return " ".join(sentences)


def working(done: Pass) -> Working:
    if not done.stage.enabled or done.stage.is_neutral or done.unused:
        return Working("")
    with errors_naming(done.stage):
        return done.stage.show_working(done.after, done.context)


def second_opinion(done: Pass) -> tuple[str, Candidates] | None:
    if not done.stage.enabled or done.stage.is_neutral:
        return None
    with errors_naming(done.stage):
        return done.stage.second_opinion(done.context)


def _why_idle(done: Pass) -> str:
    if done.stage.is_neutral:
        return "this setting turns it off"
    if len(done.before) == 1:
        return "only one token came in"
    with errors_naming(done.stage):
        return done.stage.why_idle(done.context) or ""


def reason(done: Pass, token: int) -> str:
    """Why a stage removed a token or changed its logit. Empty if it did neither."""
    old, new = done.before.logit(token), done.after.logit(token)
    if old == new:
        return ""
    stage, context = done.stage, done.context
    with errors_naming(done.stage):
        if token not in done.after:
            return str(stage.why_removed(token, context) or Stage.why_removed(stage, token, context))
        return str(stage.why_changed(token, new, context) or Stage.why_changed(stage, token, new, context))


def why_at_stage(done: Pass, token: int) -> str:
    """What one stage did to a token."""
    quoted, label = done.context.quote(token), done.stage.label
    if token not in done.before:
        return f"{quoted} was already gone before {label}."
    if not done.acted:
        return summary(done)
    return reason(done, token) or (
        f"{label} leaves the logit of {quoted} alone; what it does to other tokens takes its probability "
        f"from {share(done.before.prob(token))} to {share(done.after.prob(token))}."
    )


def why_in_chain(trace: Trace, situation: Situation, token: int) -> str:
    """A sentence from each stage that changed or removed a token."""
    quoted = f"“{token_label(situation.vocabulary, token)}”"
    if token not in trace.raw:
        return f"The model gives {quoted} a logit of minus infinity."
    reasons = [*(reason(done, token) for done in trace.passes if done.acted), trace.why_final_differs(token)]
    return " ".join(filter(None, reasons)) or f"No stage removes {quoted} or changes its logit."
