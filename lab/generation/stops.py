"""The strings at which a run stops."""

from collections.abc import Iterable

from lab.errors import ParameterError, shorten
from lab.generation.text import Text


def stop_strings(stop: str | Iterable[str] | None) -> tuple[str, ...]:
    if stop is None:
        return ()
    stops = [stop] if isinstance(stop, str) or not isinstance(stop, Iterable) else list(stop)
    if not all(isinstance(text, str) and text for text in stops):
        raise ParameterError(
            f"stop must be a text or a list of texts, none empty; got {shorten(repr(stop))}."
        )
    return tuple(stops)


def overshoot(text: Text, strings: Iterable[str]) -> int:
    """The bytes from the start of a stop string that the last token completed to the text's end."""
    if not (stops := [string.encode(errors="replace") for string in strings]):
        return 0
    tail = text.text_bytes(last=max(map(len, stops)) + 1)
    earlier = len(tail) - len(text.text_bytes(last=1))
    starts = [tail.find(stop, max(earlier - len(stop) + 1, 0)) for stop in stops]
    return max((len(tail) - start for start in starts if start >= 0), default=0)
