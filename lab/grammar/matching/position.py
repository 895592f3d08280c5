"""Where a text stands in a grammar."""

from collections.abc import Iterator
from dataclasses import dataclass

from lab.grammar.matching.stacks import COMPLETE, Stacks


@dataclass(frozen=True)
class Position:
    """Every way to parse the text so far, in a grammar that has started."""

    stacks: Stacks
    pending: bytes = b""
    """The first bytes of a character, which the next token must continue."""

    @property
    def complete(self) -> bool:
        return COMPLETE in self.stacks and not self.pending


@dataclass(frozen=True, eq=False)
class WaitingPosition:
    """The position of a lazy grammar before its trigger: the tokens so far, as a linked list."""

    token: int | None = None
    earlier: "WaitingPosition | None" = None

    def backwards(self) -> Iterator[int]:
        link: WaitingPosition | None = self
        while link and link.token is not None:
            yield link.token
            link = link.earlier


AnyPosition = Position | WaitingPosition
