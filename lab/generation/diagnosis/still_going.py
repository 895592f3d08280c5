"""Diagnosing a text that could end but has not: it is stuck in a grammar, repeats, or is just unfinished."""

from dataclasses import replace

import numpy as np

from lab.errors import counted
from lab.generation.diagnosis.causes import LIKELY, POSSIBLE, inconclusive, with_cause, with_stage_as_cause
from lab.generation.diagnosis.cycles import Cycle
from lab.generation.diagnosis.evidence import FEWEST_OPPORTUNITIES, Evidence
from lab.generation.diagnosis.exits import ExitProbability
from lab.generation.diagnosis.grammar_history import GrammarHistory
from lab.generation.diagnosis.result import Diagnosis
from lab.generation.diagnosis.stuck import Stuck, find_stuck, repeats_are_required
from lab.sampling.arrays import Mask
from lab.sampling.explanation.formatting import share


def diagnose_still_going(evidence: Evidence) -> Diagnosis:
    """Look for a grammar's loop, then an unfinished grammar, then a repeat. Each has its own exit."""
    cycle = evidence.cycle
    started = [grammar for grammar in evidence.grammars if grammar.start is not None]
    # Of several grammars, it is the unfinished ones that keep the text from ending.
    unfinished = [grammar for grammar in started if grammar.unfinished]
    for grammar in unfinished or started:
        if stuck := find_stuck(grammar, evidence.steps, cycle):
            return _stuck_in_a_grammar(evidence, stuck, grammar)
    for grammar in unfinished:
        if not cycle or repeats_are_required(grammar, cycle) or not _saw_two_repeats(grammar, cycle):
            return _unfinished(evidence, grammar)
    return diagnose_repeat(evidence, cycle) if cycle else _no_loop(evidence)


def _saw_two_repeats(grammar: GrammarHistory, cycle: Cycle) -> bool:
    """False for a grammar that started only near the end of a repeat."""
    return grammar.position(cycle.end - 2 * cycle.period) is not None


def _stuck_in_a_grammar(evidence: Evidence, stuck: Stuck, grammar: GrammarHistory) -> Diagnosis:
    """The exit is the tokens that leave the loop, measured where the text went round again."""
    exit_ = evidence.recent_exit(
        [index for index in stuck.opportunities if index >= stuck.start], stuck.exits
    )
    if not exit_.by_stage:  # another iteration and the exit may begin alike, and differ only later
        exit_ = evidence.recent_exit(range(stuck.start + 1, evidence.end), stuck.exits)
    summary = evidence.with_repeat(f"Since token {stuck.start + 1} the text has been {stuck.where}")
    if len(evidence.grammars) > 1:
        refusing = "" if grammar.complete else ", which refuses every end token until it is complete"
        summary += f" That rule is in {grammar.name}{refusing}."
    found = replace(evidence.describe(summary, exit_, stuck.start), rule=stuck.rule, line=stuck.line)
    advice = evidence.advice(stuck.cure)
    if not stuck.conclusive and not exit_.forbidden:
        count = len(stuck.opportunities)
        few = "1 opportunity" if count == 1 else f"{count:,} opportunities"
        return inconclusive(found, f"The text has had only {few} to leave", advice)
    refusal = evidence.grammar_refusal(stuck.start, is_whitespace=stuck.is_whitespace)
    diagnosis = with_cause(found, exit_, refusal, advice)
    if diagnosis.holder == "model" and (deferred := _deferred_probability(evidence, stuck)) >= LIKELY:
        because = f"The model gives {share(deferred)} to tokens after which it could still leave or go on"
        return inconclusive(found, because, advice)
    return diagnosis


def _deferred_probability(evidence: Evidence, stuck: Stuck) -> float:
    """The raw model's probability for tokens that neither leave the loop nor start another iteration.

    Leaving may take several tokens, such as a newline and then "]", and only the first step is measured.
    """
    if not stuck.defers_choice:
        return 0
    latest, total = stuck.opportunities[-FEWEST_OPPORTUNITIES:], 0.0
    for index in latest:
        raw = evidence.steps[index].raw
        plausible = np.flatnonzero(raw > POSSIBLE).tolist()
        total += sum(raw[token] for token in plausible if stuck.defers_choice(index, token))
    return total / len(latest)


def _unfinished(evidence: Evidence, grammar: GrammarHistory) -> Diagnosis:
    """The grammar needs more text, so there is no exit to measure."""
    needed = counted(max(int(grammar.remaining(evidence.end)), 1), "more character")
    found = evidence.describe(evidence.with_repeat("The text is not complete yet"), ExitProbability())
    cause = f"{evidence.name_of(grammar)} needs at least {needed}."
    return replace(found, cause=cause, cure=f"{evidence.run_longer}.")


def diagnose_repeat(
    evidence: Evidence, cycle: Cycle, part: str = "text", cure: str = "Add Dry or Penalties"
) -> Diagnosis:
    """A repeat that is no grammar's loop. The exit is every other allowed token, at each of its steps."""

    def other_tokens(index: int) -> Mask:
        others: Mask = np.arange(evidence.model.vocabulary_size) != evidence.tokens[index]
        for grammar in evidence.grammars:
            others &= grammar.mask(index)
        return others

    first_repeat = cycle.start + cycle.period
    exit_ = evidence.recent_exit(range(first_repeat, evidence.end), other_tokens)
    found = evidence.describe(f"Since token {cycle.start + 1} the {part} {evidence.repeat_clause}.", exit_)
    if not exit_.by_stage:
        return replace(
            found, cause="The grammar has left no choice of token.", cure=f"{evidence.run_longer}."
        )
    refusal = evidence.grammar_refusal(first_repeat)
    return with_cause(found, exit_, refusal, evidence.advice(cure))


def _no_loop(evidence: Evidence) -> Diagnosis:
    """The exit is an end token: at the next step, or else at earlier ones if a stage removed it there."""
    next_step, advice = evidence.next_step, evidence.advice("Give a stop string, or ask for something short")
    if next_step and not next_step.figures.get("may_stop", True) and not evidence.grammars:
        return Diagnosis(
            "The text is not complete yet.", "Its constraint needs more text.", f"{advice.run_longer}."
        )
    if any(grammar.complete for grammar in evidence.grammars):
        summary = "The text is complete, and may stop."
    else:
        summary = "The text does not end in repeated tokens."
    now = evidence.end_token_exit(range(evidence.end, len(evidence.steps)))
    found = evidence.describe(summary, now)
    if now.final >= LIKELY:
        cause = f"Nothing keeps the text going: the next token ends it with probability {share(now.final)}."
        return replace(found, cause=cause, cure=f"{advice.run_longer}.")
    could_stop = [index for index, step in enumerate(evidence.steps) if step.figures.get("may_stop", True)]
    for exit_ in (now, evidence.end_token_exit(could_stop)):
        if by_a_stage := with_stage_as_cause(evidence.describe(summary, exit_), exit_, advice):
            return by_a_stage
    return inconclusive(
        found, "The model may have more to say" if next_step else "The context is full", advice
    )
