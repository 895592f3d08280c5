"""The errors that a user's mistake raises. Each message names the cause and the fix."""

import difflib
from collections.abc import Iterable
from typing import Any


class LabError(Exception):
    """Base of every error that the lab raises on purpose."""

    run: Any = None
    """The `Run` so far, when the error stopped one."""
    result: Any = None
    """The `Result` of the texts that were finished, when the error stopped an evaluation."""


class ParameterError(LabError, ValueError, TypeError):
    """A value has the wrong type or is out of range."""


class ChainError(LabError, ValueError):
    """A chain can't be read, or its stages can't work together."""


class StageError(LabError):
    """A stage failed at one step, or left no token to draw."""


class NoTokenLeft(StageError):
    """A dead end: the chain allows no next token. A search drops that hypothesis, and goes on."""


class GrammarError(LabError, ValueError):
    """A grammar can't be read, or can't go on."""

    line: int | None = None
    column: int | None = None


class ModelError(LabError):
    """A model can't be found, converted, loaded or run."""


class PromptError(LabError, ValueError):
    """A prompt is empty, too long or can't be read."""


class StoreError(LabError):
    """A store of results, or a saved run, can't be read or written."""


class EngineWarning(UserWarning):
    """Something does not carry over between a chain and another engine."""


def did_you_mean(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A sentence suggesting the nearest known word, with a leading space, or nothing."""
    by_lowercase = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), by_lowercase, n=1, cutoff=cutoff)
    return f" Did you mean {by_lowercase[close[0]]}?" if close else ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shorten(text: str, width: int = 60) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"
