"""The one decoding loop, for one text or many.

A driver says which texts it needs logits for, and what to do with them. A forward function gets those
logits, in whatever way suits the cache. Neither knows the other.

| Driver | Forward function |
| --- | --- |
| `run._Continuation`: one text, with every step kept | The logits kept in the run's tree, or the model's |
| `lookahead.decoder._Lookahead`: one text, a token ahead of its steps | The model's |
| `batch.many_texts.Batch`: many texts, each in a slot | `Slots.forward`: one pass for all |
| `search.searcher.Searcher`: the hypotheses of a decoder such as `Beam` | `PrefixCache.logits`: one pass for all |
| `distortion._Search`: the prefixes of a grammar, best first | The model's, one text at a time |
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, TypeVar

from lab.generation.text import Text
from lab.model.protocol import RawLogits

Round = TypeVar("Round", covariant=True)
Forward = Callable[[Sequence[Text]], Sequence[RawLogits]]
"""For each text, the logits of its next token."""


class Driver(Protocol[Round]):
    def waiting(self) -> Sequence[Text] | None:
        """The texts whose next logits it needs, or None once it has finished."""

    def advance(self, logits: Sequence[RawLogits]) -> Round:
        """Take the logits for those texts, in the same order, and say what came of them."""


def decode(driver: Driver[Round], forward: Forward) -> Iterator[Round]:
    """Yields after each forward pass, so that the caller can show the work or stop it."""
    while (texts := driver.waiting()) is not None:
        yield driver.advance(forward(texts))
