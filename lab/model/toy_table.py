"""Reading a table of words and probabilities, as a teacher writes one."""

import warnings
from collections.abc import Mapping
from typing import Any

from lab.errors import ParameterError, shorten
from lab.sampling.words import END, is_unicode, read_row

MAX_ENTRIES = 100_000
Table = dict[str, dict[str, float]]
"""For each text, the probability of each word that can follow it."""


def read_table(table: Any) -> Table:
    if not isinstance(table, Mapping) or not table:
        raise ParameterError(
            "A toy is a dict from the text so far to the next word's probabilities, such as "
            f"{{'The': {{' dog': 0.6, ' cat': 0.4}}}}; got {shorten(repr(table))}."
        )
    if (size := sum(len(row) for row in table.values() if isinstance(row, Mapping))) > MAX_ENTRIES:
        raise ParameterError(f"The table has {size:,} probabilities; the limit is {MAX_ENTRIES:,}.")
    rows: Table = {}
    for key, row in table.items():
        if not isinstance(key, str) or not is_unicode(key):
            raise ParameterError(f"Each key of a toy is the text so far; got {shorten(repr(key))}.")
        if not isinstance(row, Mapping):
            raise ParameterError(
                f"After {shorten(repr(key))}, give a dict of words and probabilities, such as "
                f"{{' dog': 0.6, ' cat': 0.4}}; got {shorten(repr(row))}."
            )
        rows[key] = read_row(row or {END: 1}, f"after {shorten(repr(key))}")
    _check_reach(rows)
    return rows


def continuations(table: Table) -> dict[str, tuple[str, str]]:
    """Each text that a word leads to, with the key and the word."""
    return {key + word: (key, word) for key, row in table.items() for word in row if word != END}


def starts(table: Table) -> list[str]:
    """The keys that no word leads to, which can only be prompts."""
    reached = continuations(table)
    return [key for key in table if key not in reached]


def _check_reach(table: Table) -> None:
    """A table may have several prompts. A key that looks meant to continue another is named."""
    dead_ends = {_loosely(text): way for text, way in continuations(table).items() if text not in table}
    words = {_loosely(word) for row in table.values() for word in row}
    keys = {_loosely(key): key for key in table}
    lengths = sorted({len(loose) for loose in keys}, reverse=True)
    doubts = []
    for key in starts(table):
        loose, shown = _loosely(key), shorten(repr(key))
        if loose in dead_ends and key != dead_ends[loose][0]:
            before, word = dead_ends[loose]
            raise ParameterError(
                f"No word leads to the key {shown}: {shorten(repr(before))} and {shorten(repr(word))} make "
                f"{shorten(repr(before + word))}. Spaces and capitals count, and a word carries the space "
                "before it, as in ' dog'."
            )
        earlier = (keys.get(loose[:length]) for length in lengths if length < len(loose))
        if (stem := next(filter(None, earlier), None)) is not None:
            doubts.append(f"{shown} starts with the key {shorten(repr(stem))}, but no word leads to it")
        elif loose in words and key != next(iter(table)):
            doubts.append(f"{shown} is a word, but a key is the whole text so far")
    if doubts:
        more = f"; and {len(doubts) - 3:,} more" if len(doubts) > 3 else ""
        warnings.warn(f"These keys can be used only as prompts: {'; '.join(doubts[:3])}{more}.", stacklevel=4)


def _loosely(text: str) -> str:
    return "".join(text.casefold().split())
