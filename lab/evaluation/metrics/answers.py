"""Finding the answer in a text, and marking it."""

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
_HASHED = re.compile(rf"(?m)####[ \t]*(\$?[-−]?{_DECIMAL})(?=\.?[ \t]*$)")
_STATED = re.compile(r"(?i)answer(?: is\b:?|\**:)[\s*]*+([^\n]+?)(?=\.\s|\.$|\n|$)")


def checked_extractor(extract: Extractor) -> Callable[[str], Any] | None:
    """A regex gives its last match, or that match's first group."""
    if extract is None or callable(extract):
        return extract
    try:
        pattern = re.compile(extract)
    except (re.error, TypeError) as error:
        raise ParameterError(
            f"extract must be a function or a regex; got {shorten(repr(extract))}: {error}."
        ) from None
    return lambda text: next(
        (found[min(pattern.groups, 1)] for found in [*pattern.finditer(text)][::-1]), None
    )


def extractor_label(extract: Extractor) -> str | None:
    """For the record of a study: a function's name, or the regex."""
    if callable(extract):
        return getattr(extract, "__name__", type(extract).__name__)
    return None if extract is None else re.compile(extract).pattern


def mark(
    text: str, expected: str, ended: bool, extract: Callable[[str], Any] | None
) -> tuple[str | None, str]:
    """What the text answers, and the outcome: correct, wrong, unparsed or cut_off."""
    expected = next(reversed(_HASHED.findall(expected)), expected)  # the end of a worked solution
    numeric = isinstance(_plain(expected), Decimal)
    try:
        found = extract(text) if extract else _usual(text, numeric, ended)
    except Exception as error:
        raise LabError(f"extract failed on {shorten(text)!r}: {error} ({type(error).__name__}).") from error
    if found is None or not str(found).strip():
        return None, "unparsed" if ended else "cut_off"
    return str(found), "correct" if _plain(str(found)) == _plain(expected) else "wrong"


def _usual(text: str, numeric: bool, ended: bool) -> str | None:
    """A text that was cut off counts only if it marked its answer, and got to the end of it."""
    stated = [*_STATED.finditer(text), *_HASHED.finditer(text)]
    marked = list(_BOXED.finditer(text)) or [found for found in stated if ended or found.end() < len(text)]
    if marked:
        answer = max(marked, key=lambda found: found.start())[1]
        return next(iter(_NUMBER.findall(answer)), None) if numeric else answer
    if not ended:
        return None
    if numeric:
        return next(reversed(_NUMBER.findall(text)), None)
    return None if "\n" in text.strip() else text.strip()


def _plain(answer: str) -> Decimal | str:
    bare = answer.strip().replace("−", "-").lstrip(_WRAPPING).rstrip(f".{_WRAPPING}")
    if re.fullmatch(f"-?{_DECIMAL}", bare):
        return Decimal(bare.replace(",", ""))
    return " ".join(bare.casefold().split())
