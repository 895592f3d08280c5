"""Where a text stands in a grammar."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from lab.grammar.matching.stacks import COMPLETE, Stacks

_STRIDE = 32


@dataclass(frozen=True)
class Position:
    """Every way to parse the text so far, in a grammar that has started."""

    stacks: Stacks
    pending: bytes = b""
    """The first bytes of a character, which the next token must continue."""

    @property
    def complete(self) -> bool:
        return COMPLETE in self.stacks and not self.pending


@dataclass(frozen=True)
class OpeningPosition(Position):
    """Just after a closing tag such as </think>, where line breaks may come before the grammar's text."""

    line_breaks: int = 0
    """How many more may."""


@dataclass(frozen=True, eq=False)
class WaitingPosition:
    """The position of a lazy grammar before its trigger: the tokens so far, as a linked list."""

    token: int | None = None
    earlier: "WaitingPosition | None" = None
    length: int = 0

    def then(self, token: int) -> "WaitingPosition":
        return WaitingPosition(token, self, self.length + 1)

    def __reduce__(self) -> tuple[Any, ...]:
        """Every `_STRIDE`th link is pickled first, from the oldest, so pickle recurses no deeper."""
        milestones, link = [], None if self.length % _STRIDE else self.earlier
        while link:
            if link.length % _STRIDE == 0:
                milestones.append(link)
            link = link.earlier
        return _linked, (milestones[::-1], self.token, self.earlier, self.length)

    def backwards(self) -> Iterator[int]:
        link: WaitingPosition | None = self
        while link and link.token is not None:
            yield link.token
            link = link.earlier


def _linked(milestones: object, *fields: Any) -> WaitingPosition:
    return WaitingPosition(*fields)


AnyPosition = Position | WaitingPosition
