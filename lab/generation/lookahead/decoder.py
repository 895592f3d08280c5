"""A driver whose text is one token ahead of the run's. The run takes that step during the next decode."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from lab.errors import LabError
from lab.generation.decoding import decode
from lab.generation.lookahead.guesser import Guesser
from lab.generation.lookahead.meanwhile import Meanwhile
from lab.generation.lookahead.winners import Guess
from lab.generation.stops import overshoot
from lab.generation.text import Text
from lab.model.protocol import RawLogits
from lab.sampling.distribution import Choice
from lab.sampling.step import Step

if TYPE_CHECKING:
    from lab.generation.run import Run


def extend_looking_ahead(run: "Run", length: int) -> None:
    """Draw until the text has this many tokens, or stops. No branch may have gone on from where it stands."""
    with Meanwhile[_Taken]() as meanwhile:
        for _ in decode(_Lookahead(run, length, meanwhile), lambda texts: [texts[0].next_logits()]):
            pass


class _Taken(NamedTuple):
    token: int
    guess: Guess | None
    """For the token after it."""


class _Lookahead:
    """The model decodes, and a user's stages run, only on the caller's thread."""

    def __init__(self, run: "Run", length: int, meanwhile: Meanwhile[_Taken]) -> None:
        self._run, self._length, self._meanwhile = run, length, meanwhile
        self._guesser = Guesser(run.chain, run.model)
        self._text, self._guess = self._copy_of_text(), self._next_guess()
        self._awaited: int | None = None
        """The token of the step that is being taken."""

    def waiting(self) -> list[Text] | None:
        if self._is_over(self._text):
            self._catch_up()  # if the last guess was wrong, it may not be over after all
        return None if self._is_over(self._text) else [self._text]

    def advance(self, logits: Sequence[RawLogits]) -> None:
        if not self._catch_up():
            return  # these logits follow a token that was not drawn
        (row,) = logits
        fits = len(row) == self._run.model.vocabulary_size
        choice, token = None, self._guess(row) if self._guess and fits else None
        if token is None:
            choice = self._choose(row)
            token = choice.token
            _ = choice.state  # worked out on this thread, since a user's stage may give it
        self._text.append(token, None)
        self._awaited = token
        self._meanwhile.start(partial(self._take, row, choice))

    def _catch_up(self) -> bool:
        """Wait for the run's step. If it drew another token, go back to its text and return False."""
        awaited, self._awaited = self._awaited, None
        if awaited is None:
            return True
        token, self._guess = self._meanwhile.result()
        if token != awaited:
            self._text = self._copy_of_text()
        return token == awaited

    def _is_over(self, text: Text) -> bool:
        stop = self._run.stop
        return len(text) >= self._length or bool(text.ending or (stop and overshoot(text, stop)))

    def _copy_of_text(self) -> Text:
        return Text(self._run.model, self._run._text.prompt, self._run.tokens)

    def _choose(self, logits: RawLogits) -> Choice:
        return self._run._distribution(self._run.chain, logits).choose()

    def _take(self, logits: RawLogits, choice: Choice | None) -> _Taken:
        run = self._run
        # The run keeps a copy, so that the model's next row can reuse this one's memory. New memory is slow.
        stored = run.tree.prefix_at(run.head).logits = run._store.put(logits.copy())
        step = run._take(Step.from_choice(choice or self._choose(stored()), stored))
        return _Taken(step.token, self._next_guess())

    def _next_guess(self) -> Guess | None:
        text = self._run._text
        if not self._is_over(text):
            with suppress(LabError):  # the step will raise it
                return self._guesser.ready(text.situation(self._run.seed), text.state)
        return None
