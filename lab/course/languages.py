"""Testing a student's grammar against the texts that it should accept."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from string import digits

from lab.course.verdicts import NotYet
from lab.errors import shorten
from lab.grammar.stage import Grammar

_OWN_EXAMPLES = 200


def require_language(grammar: Grammar, is_wanted: Callable[[str], bool], texts: Iterable[str]) -> None:
    """Name the first text that it wrongly refuses, and the first that it wrongly accepts.

    After the given texts come the grammar's own examples, which find what nobody thought to try.
    """
    with warnings.catch_warnings(action="ignore"):
        examples = grammar.examples(_OWN_EXAMPLES)
    cases = dict.fromkeys([*texts, *examples])
    refused = next((text for text in cases if is_wanted(text) and not grammar.matches(text)), None)
    accepted = next((text for text in cases if not is_wanted(text) and grammar.matches(text)), None)
    faults = []
    if accepted is not None:
        faults.append(f"It accepts {_shown(accepted)}, and should not.")
    if refused is not None:
        faults.append(f"It refuses {_shown(refused)}, and should not. {grammar.check(refused)}")
    if faults:
        raise NotYet(" ".join(faults))


def near_misses(text: str) -> Iterator[str]:
    """The text cut short, and with one character dropped, changed or added."""
    for at in range(len(text) + 1):
        yield text[:at]
        yield text[:at] + text[at + 1 :]
        for character in dict.fromkeys(f"{digits}{text} a.-\n"):
            yield text[:at] + character + text[at + 1 :]
            yield text[:at] + character + text[at:]


def _shown(text: str) -> str:
    return shorten(repr(text), 80) if text else "the empty text"
