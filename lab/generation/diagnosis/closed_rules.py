"""A rule that a grammar closed off, and that the model then wanted."""

from collections.abc import Sequence
from dataclasses import replace

from lab.generation.diagnosis.exits import WINDOW
from lab.generation.diagnosis.loops import in_a_list
from lab.generation.diagnosis.reading import Reading
from lab.generation.diagnosis.verdict import GOOD_CHANCE, Diagnosis
from lab.sampling.explanation.formatting import share
from lab.sampling.step import Step
from lab.sampling.vocabulary import text_of, token_label


def with_closed(found: Diagnosis, reading: Reading, steps: Sequence[Step]) -> Diagnosis:
    """`steps` may end with the one that would come next."""
    closed = [(rule, reading.first + index) for rule, index in reading.trail.closed(reading.places)]
    found = replace(found, closed=(*found.closed, *closed))
    stops = _stops(reading, len(steps)) if closed else []
    for rule, index in closed[::-1][:WINDOW]:
        if wish := _wish_for(rule, reading, {at: steps[at] for at in stops if at > index}):
            label = token_label(reading.trail.reader.vocabulary, steps[index].token)
            cause = (
                f"The grammar is the cause: token {index + 1}, “{label}”, closed off the rule {rule}. "
                f"At token {wish[0] + 1} the model gave {share(wish[1])} to starting it."
            )
            cure = (
                f"Let the rule {rule} follow what comes first, not replace it: write a b in place of a | b."
            )
            return replace(found, holder="grammar", cause=cause, cure=cure)
    return found


def _stops(reading: Reading, count: int) -> list[int]:
    """Where the text could only stop or go round a list again.

    Only there is a wish a sign of a mistake: any choice between two answers closes one of them off.
    """
    complete = [(index, at) for index in range(count) if (at := reading.position(index)) and at.complete]
    return [index for index, at in complete[-WINDOW:] if in_a_list(reading.trail.outline, at.stacks)]


def _wish_for(rule: str, reading: Reading, stops: dict[int, Step]) -> tuple[int, float] | None:
    """The stop at which the model most wanted to start that rule, and how much."""
    plain = reading.trail.plain
    start = plain.compiled.start_of(rule)
    opening = plain.compiled.fixed(start).decode(errors="ignore")
    if len(opening) < 2 or opening in text_of(plain.vocabulary, reading.tokens):
        return None  # it has no words of its own, or has had its turn
    starts = plain.mask(start)
    wishes = [(index, float(step.raw[starts & ~reading.mask(index)].sum())) for index, step in stops.items()]
    return max((wish for wish in wishes if wish[1] >= GOOD_CHANCE), key=lambda wish: wish[1], default=None)
