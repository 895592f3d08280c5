"""Extracting the answer from a text, and grading it against the expected one."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from lab.errors import LabError, ParameterError, shorten

Extractor = Callable[[str], Any] | str | None
_WRAPPING = "!\"'*()$% "
_DECIMAL = r"(?:(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?|\.\d+)"
# A fraction is taken whole, so that 1/2 passes for neither 1 nor 2.
_NUMBER = re.compile(rf"(?<![\w.])[-−]?{_DECIMAL}(?:/\d+)?|-?\\[dt]?frac(?:\{{[^{{}}]*\}}){{2}}")
_BOXED = re.compile(r"\\boxed\{((?:[^{}\n]|\{(?:[^{}\n]|\{[^{}\n]*\})*\})*)\}")
# As in GSM8K. With anything but a number after them, the hashes are a Markdown heading.
_GSM8K = re.compile(rf"(?m)####[ \t]*(\$?[-−]?{_DECIMAL})(?=\.?[ \t]*$)")
_STATED = re.compile(r"(?i)answer(?: is\b:?|\**:)[\s*]*+([^\n]+?)(?=\.\s|\.$|\n|$)")


def checked_extractor(extract: Extractor) -> Callable[[str], Any] | None:
    """`extract=` as a function. A regex gives its last match, or that match's first group if it has any."""
    if extract is None or callable(extract):
        return extract
    try:
        pattern = re.compile(extract)
    except (re.error, TypeError) as error:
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
    text: str, expected: str, ended: bool, extract: Callable[[str], Any] | None
) -> tuple[str | None, str]:
    """The answer that a text gives, if any, and the outcome: correct, wrong, unparsed or cut_off."""
    if final_answers := _GSM8K.findall(expected):  # it is a worked solution
        expected = final_answers[-1]
    numeric = isinstance(_normalised(expected), Decimal)
    try:
        found = extract(text) if extract else _default_answer(text, numeric, ended)
    except Exception as error:
        raise LabError(f"extract failed on {shorten(text)!r}: {error} ({type(error).__name__}).") from error
    if found is None or not str(found).strip():
        return None, "unparsed" if ended else "cut_off"
    return str(found), "correct" if _normalised(str(found)) == _normalised(expected) else "wrong"


def _default_answer(text: str, numeric: bool, ended: bool) -> str | None:
    """The last answer that a text marks as one, or else its last number or its only line.

    A text that was cut off counts only if it marked an answer, and that answer is complete.
    """
    stated = [*_STATED.finditer(text), *_GSM8K.finditer(text)]
    marked = list(_BOXED.finditer(text)) or [found for found in stated if ended or found.end() < len(text)]
    if marked:
        answer = max(marked, key=lambda found: found.start())[1]
        if not numeric:
            return answer
        number = _NUMBER.search(answer)
        return number[0] if number else None
    if not ended:
        return None
    if numeric:
        numbers = _NUMBER.findall(text)
        return numbers[-1] if numbers else None
    return None if "\n" in text.strip() else text.strip()


def _normalised(answer: str) -> Decimal | str:
    """An answer in comparable form: a decimal number by its value, and anything else in lower case."""
    bare = answer.strip().replace("−", "-").lstrip(_WRAPPING).rstrip(f".{_WRAPPING}")
    if re.fullmatch(f"-?{_DECIMAL}", bare):
        return Decimal(bare.replace(",", ""))
    return " ".join(bare.casefold().split())
