"""Extending a run whose model leaves the CPU free while it decodes."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lab.errors import LabError
from lab.generation.decoding import decode
from lab.generation.lookahead.guess import Guess, guesser
from lab.generation.lookahead.meanwhile import Meanwhile
from lab.generation.stops import overshoot
from lab.generation.text import Text
from lab.model.protocol import RawLogits
from lab.sampling.distribution import Choice
from lab.sampling.step import Step

if TYPE_CHECKING:
    from lab.generation.run import Run


def extend_looking_ahead(run: "Run", length: int) -> None:
    """Draw until the text has this many tokens, or stops. No branch may have gone on from where it stands."""

    def forward(texts: Sequence[Text]) -> list[RawLogits]:
        return [run.model.logits(text.tokens, prompt_length=len(text.prompt)) for text in texts]

    with Meanwhile[_Taken]() as meanwhile:
        for _ in decode(_Lookahead(run, length, meanwhile), forward):
            pass


class _Taken(NamedTuple):
    token: int
    guess: Guess | None
    """For the token after it."""


class _Lookahead:
    """A decoder whose text is one token ahead of the run's. The run takes that step during the next decode.

    The model and a user's stages are called only on the caller's thread.
    """

    def __init__(self, run: "Run", length: int, meanwhile: Meanwhile[_Taken]) -> None:
        self._run, self._length, self._meanwhile = run, length, meanwhile
        self._text = self._copy_of_text()
        self._guess: Guess | None = None
        self._awaited: int | None = None
        """The token of the step that is being taken, as guessed or drawn."""

    def waiting(self) -> list[Text] | None:
        if self._is_over() and (self._catch_up() or self._is_over()):
            return None
        return [self._text]

    def advance(self, logits: Sequence[RawLogits]) -> None:
        if not self._catch_up():
            return  # these logits follow a token that was not drawn
        (row,) = logits
        choice, token = None, self._guess(row) if self._guess else None
        if token is None:
            choice = self._choose(row)
            token = choice.token
        self._text.append(token, None)
        self._awaited = token
        self._meanwhile.start(partial(self._take, row, choice))

    def _is_over(self) -> bool:
        text = self._text
        return len(text) >= self._length or bool(text.ending or overshoot(text, self._run.stop))

    def _catch_up(self) -> bool:
        """Wait for the run's step. If it drew another token than was guessed, go back to its text."""
        awaited, self._awaited = self._awaited, None
        if awaited is None:
            return True
        token, self._guess = self._meanwhile.result()
        if token != awaited:
            self._text = self._copy_of_text()
        return token == awaited

    def _copy_of_text(self) -> Text:
        return Text(self._run.model, self._run._text.prompt, self._run.tokens)

    def _choose(self, logits: RawLogits) -> Choice:
        run = self._run
        choice = run._text.distribution(run.chain, logits, run.seed, run._store.put).choose()
        _ = choice.state  # it may call a user's stage
        return choice

    def _take(self, logits: RawLogits, choice: Choice | None) -> _Taken:
        run = self._run
        # A copy is kept, so that the model's next row can reuse this one's memory. New memory is slow.
        stored = run.tree.prefix_at(run.head).logits = run._store.put(np.array(logits))
        step = run._take(Step.from_choice(choice or self._choose(stored()), stored))
        guess = None
        if len(run._text) < self._length and not run.finished:
            with suppress(LabError):  # the next step will raise it
                guess = guesser(run.chain, run._text.situation(run.seed), step.state)
        return _Taken(step.token, guess)
