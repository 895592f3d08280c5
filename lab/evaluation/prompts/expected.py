"""The answers that a table accepts for each prompt."""

import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from lab.errors import PromptError, shorten
from lab.evaluation.marking.numerals import AMBIGUOUS, NUMERAL, has_decimal_comma, numeral_value
from lab.evaluation.prompts.cells import LISTS, as_json, list_in, text_in

Expected = str | list[str] | None
_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|NAME\?|(?:DIV/0|VALUE|REF|NUM|NULL)!)|#{3,}")
_ACCOUNTANTS_NEGATIVE = re.compile(r"\(([$€£]?[\d.,]+)\)|([\d.,]+)-")


def expected_answers(cells: Sequence[Any], heading: str, places: Sequence[str]) -> list[Expected]:
    """A list is several accepted answers. Under the heading `answers`, so is a text that spells a list."""
    answers = [
        _accepted(cell, heading == "answers", place) for cell, place in zip(cells, places, strict=True)
    ]
    for answer, place in zip(answers, places, strict=True):
        if isinstance(answer, str) and answer.startswith(("['", '["')) and list_in(answer):
            warnings.warn(
                f"{place}: the answer {shorten(answer)} is taken as one text. If each item is an accepted "
                "answer, name the column answers.",
                stacklevel=3,
            )
            break
    for answer, place in zip(answers, places, strict=True):
        if isinstance(answer, str) and _SPREADSHEET_ERROR.fullmatch(answer):
            warnings.warn(f"{place}: the answer {answer} looks like a spreadsheet's error.", stacklevel=3)
            break
    return answers


def _accepted(cell: Any, is_plural: bool, place: str) -> Expected:
    given = cell
    if isinstance(cell, Mapping) and "text" in cell:  # as in SQuAD
        cell = cell["text"]
    elif isinstance(cell, Mapping) and "aliases" in cell:  # as in TriviaQA
        cell = [cell.get("value"), *cell["aliases"]]
    elif is_plural and isinstance(cell, str):
        listed = list_in(cell)
        cell = [part.strip() for part in cell.split("|")] if listed is None else listed
    if not isinstance(cell, (*LISTS, Mapping)):
        return text_in(cell)
    items = [one.get("text", one) if isinstance(one, dict) else one for one in as_json(cell)]
    if isinstance(cell, Mapping) or any(isinstance(one, list | dict) for one in items):
        raise PromptError(
            f"{place}: its answer must be a text, a number or a list of those; got {shorten(repr(given))}."
        )
    return list(dict.fromkeys(filter(None, map(text_in, items)))) or None


def with_clear_numbers(
    answers: Sequence[Expected], places: Sequence[str], has_semicolons: bool
) -> list[Expected]:
    """The answers of a file, in which the other rows settle how one that has two readings is read.

    With a decimal comma elsewhere, 1.200 is 1200. Among plain numbers, (5) is minus 5. Spreadsheets put
    semicolons between cells where the decimal mark is a comma, so such a file's 1.200 is in doubt.
    """
    texts = [answer for answer in answers if isinstance(answer, str)]
    numerals = [bare for text in texts if re.fullmatch(NUMERAL, bare := _digits(text))]
    commas = [one for one in numerals if has_decimal_comma(one)]
    points = [one for one in numerals if "." in one and one not in commas and not AMBIGUOUS.fullmatch(one)]
    has_plain_numbers = any(re.fullmatch(rf"[$€£]?{NUMERAL}", text) for text in texts)
    if (
        has_semicolons
        and not commas
        and not points
        and (unclear := list(filter(AMBIGUOUS.fullmatch, numerals)))
    ):
        warnings.warn(
            f"The answer {unclear[0]} is read as {numeral_value(unclear[0])}, with a point as the decimal "
            "mark. If the mark is a comma, write the numbers with a point and no thousands separator.",
            stacklevel=3,
        )
    found, changes = [], []
    for answer, place in zip(answers, places, strict=True):
        read = answer
        if isinstance(read, str):
            if commas and not points and AMBIGUOUS.fullmatch(digits := _digits(read)):
                read = read.replace(digits, digits.replace(".", "").replace(",", "."))
            if has_plain_numbers and (negative := _ACCOUNTANTS_NEGATIVE.fullmatch(read)):
                read = f"-{negative[1] or negative[2]}"
        found.append(read)
        if read != answer:
            changes.append(
                f"{place}: the answer {answer} is read as {read}, to agree with the file's others."
            )
    if changes:
        warnings.warn(f"{changes[0]} Answers like it: {len(changes):,}.", stacklevel=3)
    return found


def _digits(text: str) -> str:
    return re.sub(r"[\u00a0\u202f]", " ", text).strip("-−+$€£%() ")
