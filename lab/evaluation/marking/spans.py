"""The part of a text that it marks as its answer."""

import re

_BOX = re.compile(r"\\(?:boxed|fbox) *\{")
_BRACES = re.compile(rf"{_BOX.pattern}|\\.|[{{}}]")
# As in GSM8K. With anything but a number after them, the hashes are a Markdown heading.
_HASHES = re.compile(r"(?m)####[ \t]*+([-−$]{0,2}[\d.][\d,./]*+)(?=[ \t]*$)")
_STATEMENT = re.compile(
    r"(?i)(?:answer|(?:correct|right|best) (?:option|choice))(?: is\b\**:?|\**:)"
    r"(?! (?:correct|helpful)\b)(?:\*\*)?\s*+(?:(?:\\\[|\$\$)\s*+)?"
)
_SENTENCE_END = re.compile(r"\.(?=\s|$)|\n|$")
_ABBREVIATION = re.compile(r"(?:\b[A-Z]|\b(?:St|Mt|Mr|Mrs|Ms|Dr|Jr|vs|approx))$")


def boxed(text: str) -> str | None:
    r"""What is inside the last \boxed{…} that is closed and not empty."""
    found = None
    starts: list[int | None] = []  # for each open brace, where its content starts if it is a box's
    for brace in _BRACES.finditer(text):
        if brace[0] == "}":
            if starts and (start := starts.pop()) is not None and start < brace.start():
                found = start, brace.start()
        elif brace[0] == "{" or _BOX.fullmatch(brace[0]):
            starts.append(None if brace[0] == "{" else brace.end())
    return None if found is None else text[found[0] : found[1]]


def final_answer(solution: str) -> str:
    """What a worked solution stands for. Any other expected answer stands for itself."""
    hashed = _HASHES.findall(solution)
    return str(hashed[-1]) if hashed else boxed(solution) or solution


def stated(text: str, ended: bool) -> str | None:
    """The rest of the line after the last "answer is", "Answer:" or "####".

    In a text that was cut off, only a statement whose sentence is complete counts.
    """
    complete = len(text)
    if not ended:
        complete = max((end.start() for end in _SENTENCE_END.finditer(text) if end[0]), default=0)
    starts = [one.end() for one in _STATEMENT.finditer(text)] + [
        one.start(1) for one in _HASHES.finditer(text)
    ]
    start = max((start for start in starts if start < complete), default=None)
    return None if start is None else text[start:].partition("\n")[0]


def first_sentence(line: str, *, abbreviations: bool) -> str:
    """With `abbreviations`, a full stop as in St. Louis or J. K. Rowling doesn't end it."""
    for end in _SENTENCE_END.finditer(line):
        at = end.start()
        if at and not (abbreviations and end[0] and _ABBREVIATION.search(line, max(at - 6, 0), at)):
            return line[:at]
    return line
