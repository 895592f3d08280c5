"""What a check prints."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec

from lab.errors import LabError

UNANSWERED = "○ Not answered yet. Replace the three dots, and run the cell again."
RIGHT = "✓ That's right."

_Others = ParamSpec("_Others")


class NotYet(LabError):
    """An answer is wrong. The message gives the case that it fails, or what was measured."""


def exercise(
    judge: Callable[Concatenate[Any, _Others], None],
) -> Callable[Concatenate[Any, _Others], None]:
    """Make a check of a function that raises `NotYet` if its first argument is a wrong answer.

    The check prints its verdict. It never raises, so that Run All Cells gets to the end.
    """

    @wraps(judge)
    def check(answer: Any, /, *others: _Others.args, **keywords: _Others.kwargs) -> None:
        if answer is ...:
            print(UNANSWERED)
            return
        try:
            judge(answer, *others, **keywords)
        except LabError as error:
            print(f"✗ Not yet. {error}")
        except Exception as error:
            print(f"✗ That gave an error: {error} ({type(error).__name__}).")
        else:
            print(RIGHT)

    return check
