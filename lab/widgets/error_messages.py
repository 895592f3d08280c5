"""Errors and warnings as a widget shows them. Raised for an event, they would only reach a log."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from lab.errors import LabError

_CATCHING = threading.RLock()  # catch_warnings is process-wide, and each widget has a thread


def message_for(error: Exception) -> str:
    if isinstance(error, LabError):
        return str(error)
    return f"Unexpected {type(error).__name__}: {error}"


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """A list that holds the block's warnings once it has ended. The block must be brief."""
    messages: list[str] = []
    with _CATCHING, warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        yield messages
    messages += dict.fromkeys(str(warning.message) for warning in caught)


class ErrorMessages(dict[str, str]):
    """The messages on show, by the name of the place in the page that shows each."""

    @contextmanager
    def shown_at(self, place: str) -> Iterator[None]:
        """Clear a place, and show there any error that the block raises."""
        self.dismiss(place)
        try:
            yield
        except Exception as error:
            self[place] = message_for(error)

    def dismiss(self, *places: str) -> None:
        for place in places:
            self.pop(place, None)
