"""The generated text, as a span of HTML for each token."""

from typing import Any

from lab.plots.markup import TokenSpans
from lab.sampling.step import Step

_BLOCK_LENGTH = 128


class TextView:
    """Writes each token's span once, for as long as the text only grows."""

    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self._steps: tuple[Step, ...] = ()
        self._writer = TokenSpans()
        self._spans: list[str] = []
        self._earlier_spans: list[str] = []

    def values(self, steps: tuple[Step, ...]) -> dict[str, Any]:
        """Full blocks of tokens are a trait of their own, so that most frames send only the last few."""
        if steps[: len(self._steps)] != self._steps:
            self._reset()
        for step in steps[len(self._spans) :]:
            self._spans.append(self._writer.next(step))
        self._steps = steps
        earlier = len(steps) - len(steps) % _BLOCK_LENGTH
        if earlier != len(self._earlier_spans):
            self._earlier_spans = self._spans[:earlier]
        return {"earlier_tokens": self._earlier_spans, "tokens": self._spans[earlier:]}
