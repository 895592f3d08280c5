"""The dates that chat templates print: checking one that is given, and finding one in a prompt."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from itertools import islice, product

from lab.errors import ParameterError, shorten

DateLike = datetime | date | str

_MOST_TRIED = 100
_SHORTHANDS = {
    "%F": "%Y-%m-%d",
    "%T": "%H:%M:%S",
    "%X": "%H:%M:%S",
    "%R": "%H:%M",
    "%D": "%m/%d/%y",
    "%x": "%m/%d/%y",
    "%c": "%a %b %e %H:%M:%S %Y",
    "%e": "%d",
}
_FIELDS = {
    "Y": r"\d{4}",
    "f": r"\d{6}",
    "j": r"\d{1,3}",
    **dict.fromkeys("ymdHIMS", r"\d{1,2}"),
    **dict.fromkeys("BbAap", r"[^\W\d_]+"),
}


def as_moment(given: DateLike) -> datetime:
    """A date alone is taken at midnight."""
    if isinstance(given, datetime):
        return given
    if isinstance(given, date):
        return datetime.combine(given, time())
    try:
        return datetime.fromisoformat(given)
    except (TypeError, ValueError):
        raise ParameterError(
            f'date must be a date or a time, such as "2025-03-31" or "2025-03-31 14:00"; got '
            f"{shorten(repr(given))}."
        ) from None


def moments_in(text: str, formats: Sequence[str], today: datetime) -> Iterator[datetime]:
    """The moments at which these formats may have been printed in a text. What they omit is today's.

    A message may hold dates too, so each is a guess, to be checked by rendering the prompt.
    """
    found = [_readings(text, form) or [{}] for form in formats]
    for readings in islice(product(*found), _MOST_TRIED):
        if not (fields := {name: value for reading in readings for name, value in reading.items()}):
            continue
        for default, spellings in (("Y", "Yy"), ("m", "mBbj"), ("d", "dj")):
            if fields.keys().isdisjoint(spellings):
                fields[default] = today.strftime(f"%{default}")
        with suppress(ValueError):
            yield datetime.strptime("|".join(fields.values()), "|".join(f"%{name}" for name in fields))


def _readings(text: str, form: str) -> list[dict[str, str]]:
    """Each place where a format fits the text, as values by directive."""
    pattern, names = "", []
    for part in re.split(r"(%[-_#]?.)", re.sub("%.", lambda one: _SHORTHANDS.get(one[0], one[0]), form)):
        if not part.startswith("%"):
            pattern += re.escape(part)
        elif (name := part[-1].replace("e", "d")) in _FIELDS:
            pattern += f" ?({_FIELDS[name]})"
            names.append(name)
        else:
            pattern += r"\S*?"
    matches = dict.fromkeys(match.groups() for match in re.finditer(pattern, text))
    return [dict(zip(names, values, strict=True)) for values in matches]
