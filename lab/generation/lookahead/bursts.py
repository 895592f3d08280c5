"""On a CPU: decode several guessed tokens in a row, and then take their steps in a row.

Each decode empties the processor's caches, so a step straight after one takes several times as long.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from lab.generation.decoding import decode
from lab.generation.lookahead.guesser import Guesser
from lab.generation.stops import overshoot
from lab.generation.text import Text
from lab.model.protocol import RawLogits

if TYPE_CHECKING:
    from lab.generation.run import Run

_BURST = 16  # tokens


def extend_in_bursts(run: "Run", length: int) -> None:
    """Draw until the text has this many tokens, or stops, or a guess is wrong.

    No branch may have gone on from where it stands.
    """
    guesser = Guesser(run.chain, run.model)
    if not guesser.follows_from_the_text:
        return
    bursts = _Bursts(run, length, guesser)
    try:
        for _ in decode(bursts, lambda texts: [texts[0].next_logits()]):
            pass
    finally:  # an interrupt, or a model that fails, loses no token that was decoded
        bursts.take_steps()


class _Bursts:
    """The driver. Its text is ahead of the run's by the tokens that it has guessed."""

    def __init__(self, run: "Run", length: int, guesser: Guesser) -> None:
        self._run, self._length, self._guesser = run, length, guesser
        self._text = Text(run.model, run._text.prompt, run.tokens)
        self._guessed: list[tuple[RawLogits, int | None]] = []
        self._has_missed = False

    def waiting(self) -> list[Text] | None:
        text, stop = self._text, self._run.stop
        is_over = len(text) >= self._length or text.ending or (stop and overshoot(text, stop))
        return None if is_over or self._has_missed else [text]

    def advance(self, logits: Sequence[RawLogits]) -> None:
        (row,) = logits
        guess = self._guesser.ready(self._text.situation(self._run.seed), None)
        token = guess(row) if guess and len(row) == self._run.model.vocabulary_size else None
        self._guessed.append((row, token))
        if token is None or len(self._guessed) == _BURST:
            self.take_steps()
        self._text.append(self._run.steps[-1].token if token is None else token, None)

    def take_steps(self) -> None:
        run, guessed, self._guessed = self._run, self._guessed, []
        for row, token in guessed:
            run.tree.prefix_at(run.head).logits = run._store.put(row)
            if token not in (None, run._take(run._next_step(run.chain, row)).token):
                self._has_missed = True  # the later rows follow a token that was not drawn
                return
