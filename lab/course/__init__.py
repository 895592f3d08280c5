"""How the lessons' exercises check themselves. Each lesson's checks are in a module of their own."""

from collections.abc import Callable
from typing import Any

from lab.course.verdicts import RIGHT, UNANSWERED, NotYet, exercise

__all__ = ["NotYet", "check", "exercise"]


def check(answer: Any, holds: Callable[[Any], object], hint: str) -> None:
    """Say whether an answer has a property, with one hint for any wrong answer. Older lessons call this."""
    if answer is ...:
        print(UNANSWERED)
        return
    try:
        print(RIGHT if holds(answer) else f"✗ Not yet. {hint}")
    except Exception as error:
        print(f"✗ That gave an error: {error} ({type(error).__name__}). {hint}")
