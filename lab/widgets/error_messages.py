"""Errors as a widget shows them. An exception raised for an event would only reach a log."""

from collections.abc import Iterator
from contextlib import contextmanager

from lab.errors import LabError


def message_for(error: Exception) -> str:
    if isinstance(error, LabError):
        return str(error)
    return f"Unexpected {type(error).__name__}: {error}"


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
