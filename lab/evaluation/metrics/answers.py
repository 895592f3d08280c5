"""Extracting the answer from a text, and grading it against the accepted ones."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from lab.errors import LabError, ParameterError, shorten
from lab.evaluation.marking import readings, spans
from lab.evaluation.marking.forms import Form, form_of
from lab.evaluation.marking.notation import plain

Extractor = Callable[[str], Any] | str | None
_LONGEST_READ = 2000  # characters of one sentence that are searched for a number or a reason


def checked_extractor(extract: Extractor) -> Callable[[str], Any] | None:
    """`extract=` as a function. A regex gives its last match, or that match's first group if it has any."""
    if extract is None or callable(extract):
        return extract
    try:
        pattern = re.compile(extract)
        pattern.search("")  # one for bytes fails only now
    except (re.error, TypeError, ValueError, OverflowError, RecursionError, MemoryError) as error:
        raise ParameterError(
            f"extract must be a function or a regex; got {shorten(repr(extract))}: {error}."
        ) from None

    def last_match(text: str) -> str | None:
        matches = list(pattern.finditer(text))
        if not matches:
            return None
        return matches[-1].group(1 if pattern.groups else 0)

    return last_match


def extractor_label(extract: Extractor) -> str | None:
    """How a study's settings record `extract=`: the function's name, or the regex."""
    if callable(extract):
        return getattr(extract, "__name__", type(extract).__name__)
    return None if extract is None else re.compile(extract).pattern


def grade(
    text: str, expected: str | Sequence[str], ended: bool, extract: Callable[[str], Any] | None
) -> tuple[str | None, str]:
    """The answer that a text gives, if any, and the outcome: correct, wrong, unparsed or cut_off."""
    accepted = _accepted([expected] if isinstance(expected, str) else expected)
    found = _extracted(text, extract) if extract else _answers(text, accepted, ended)
    found = [answer.strip() for answer in found if answer.strip()]
    if not found:
        return None, "unparsed" if ended else "cut_off"
    for answer in found:
        if any(map(form_of(answer).equals, accepted)):
            return answer, "correct"
    return found[0], "wrong"


def _accepted(expected: Sequence[str]) -> list[Form]:
    """A worked solution stands for its final answer, and x = 3 also for 3."""
    finals = [spans.final_answer(answer) for answer in expected]
    values = [solved[1] for answer in finals if (solved := re.fullmatch(r"[\s$]*[a-z] *=([^=]+)", answer))]
    return [form_of(answer) for answer in (*finals, *values)]


def _extracted(text: str, extract: Callable[[str], Any]) -> list[str]:
    try:
        found = extract(text)
    except Exception as error:
        raise LabError(f"extract failed on {shorten(text)!r}: {error} ({type(error).__name__}).") from error
    return [] if found is None else [str(found)]


def _answers(text: str, accepted: Sequence[Form], ended: bool) -> list[str]:
    """The ways to read a text's answer, with the likeliest first."""
    if (box := spans.boxed(text)) is not None:
        if re.search(r"\d!", box):  # a factorial; in a sentence it is an exclamation
            return [readings.right_side(box), box]
        return [*_marked(box, accepted), box]
    if (line := spans.stated(text, ended)) is not None:
        return _marked(line, accepted)
    found = []
    if any(answer.is_choice for answer in accepted):
        # In a text that was cut off, B may be the start of Berlin.
        found.append(readings.the_choice(text[:_LONGEST_READ] + ("" if ended else "x")))
    if ended and any(answer.is_number for answer in accepted):
        found.append(_unmarked_number(text))
    if ended and "\n" not in text.strip():
        if all(answer.is_number for answer in accepted) and not any(found):
            return [text] if form_of(text).is_number else []  # a number in words
        found += _phrases(text.strip(), accepted)
    return [answer for answer in found if answer]


def _marked(line: str, accepted: Sequence[Form]) -> list[str]:
    """The ways to read a line that starts with the answer."""
    found, start = [], line[:_LONGEST_READ]
    if any(answer.is_choice for answer in accepted):
        found.append(readings.the_choice(start))
    if any(answer.is_number for answer in accepted):
        sentence = spans.first_sentence(start, abbreviations=False)
        found += map(readings.the_number, plain(sentence).split("≈"))
        if not any(found) and all(answer.is_number for answer in accepted):
            return []
    return [answer for answer in found if answer] + _phrases(line, accepted)


def _phrases(line: str, accepted: Sequence[Form]) -> list[str]:
    """The first sentence without its reason, and then longer parts, which an expected answer may be."""
    sentences = [spans.first_sentence(line, abbreviations=allowed) for allowed in (True, False)]
    if any(answer.is_choice for answer in accepted):
        sentences.pop()  # or the A of "A. Madrid B. Lisbon" would count
    if len(line) > _LONGEST_READ:
        return [*sentences, line]
    found = [*map(readings.without_reason, sentences), *sentences, line]
    if any(answer.value is not None for answer in accepted):
        found.insert(0, readings.right_side(found[0]))
    return found


def _unmarked_number(text: str) -> str | None:
    """The last number, unless the text starts with one and then gives its reason."""
    if opening := re.match(r"\s*([^\s,]*\d(?: [a-z]+)?),? (?:because|since) ", text[:_LONGEST_READ]):
        return readings.the_number(opening[1])
    for line in reversed(text.split("\n")):
        if re.search(r"\d|\\pi|[^\x00-\x7f]", line) and (numbers := readings.numbers_in(line)):
            return numbers[-1]
    return None
