"""Finding a rule that a grammar closed off and the model then tried to start, as in `turn* | answer`."""

from collections.abc import Sequence
from dataclasses import replace

from lab.generation.diagnosis.causes import LIKELY
from lab.generation.diagnosis.exits import WINDOW
from lab.generation.diagnosis.grammar_history import GrammarHistory
from lab.generation.diagnosis.loops import in_a_list
from lab.generation.diagnosis.result import Diagnosis
from lab.sampling.explanation.formatting import share
from lab.sampling.step import Step
from lab.sampling.vocabulary import text_of, token_label


def with_closed_rules(found: Diagnosis, grammar: GrammarHistory, steps: Sequence[Step]) -> Diagnosis:
    """List the rules that are out of reach. The grammar is the cause if the model was LIKELY to start one.

    `steps` may end with the one that would come next.
    """
    closed = [(rule, grammar.first + at) for rule, at in grammar.inspector.closed_rules(grammar.positions)]
    found = replace(found, closed=(*found.closed, *closed))
    if not closed:
        return found
    list_ends = _list_ends(grammar, len(steps))
    for rule, closed_at in closed[::-1][:WINDOW]:
        later = {index: steps[index] for index in list_ends if index > closed_at}
        probabilities = _probability_of_starting(rule, grammar, later)
        if not probabilities or max(probabilities.values()) < LIKELY:
            continue
        index = max(probabilities, key=probabilities.__getitem__)
        label = token_label(grammar.vocabulary, steps[closed_at].token)
        cause = (
            f"The grammar is the cause: token {closed_at + 1}, “{label}”, closed off the rule {rule}. "
            f"At token {index + 1} the model gave {share(probabilities[index])} to starting it."
        )
        cure = f"Let the rule {rule} follow what comes first, not replace it: write a b in place of a | b."
        return replace(found, holder="grammar", cause=cause, cure=cure)
    return found


def _list_ends(grammar: GrammarHistory, step_count: int) -> list[int]:
    """The steps at which the text could only stop or add another item to a list.

    Only these count, because any plain choice between two answers closes one of them off.
    """
    complete = []
    for index in range(step_count):
        position = grammar.position(index)
        if position and position.complete:
            complete.append((index, position.stacks))
    return [index for index, stacks in complete[-WINDOW:] if in_a_list(grammar.inspector.tracker, stacks)]


def _probability_of_starting(rule: str, grammar: GrammarHistory, steps: dict[int, Step]) -> dict[int, float]:
    """At each of these steps, the raw model's probability for the refused tokens that would start a rule."""
    reader = grammar.inspector.sampling_reader
    start = reader.compiled.start_of(rule)
    opening = reader.compiled.fixed_text(start).decode(errors="ignore")
    if len(opening) < 2 or opening in text_of(grammar.vocabulary, grammar.tokens):
        return {}  # no fixed text marks its start, or the text has already used it
    starts = reader.mask(start)
    return {index: float(step.raw[starts & ~grammar.mask(index)].sum()) for index, step in steps.items()}
