"""Two decoders whose text is ahead of the run's: one for a model on a GPU, and one for the CPU."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lab.errors import LabError
from lab.generation.decoding import decode
from lab.generation.lookahead.guesser import Guesser, Standing
from lab.generation.lookahead.meanwhile import Meanwhile
from lab.generation.lookahead.winners import Guess
from lab.generation.stops import overshoot
from lab.generation.text import Text
from lab.model.protocol import RawLogits, schedule_of
from lab.sampling.distribution import Choice
from lab.sampling.fast.row import LARGE
from lab.sampling.step import Step

if TYPE_CHECKING:
    from lab.generation.run import Run

_BURST = 16  # tokens


def lookahead_for(run: "Run", length: int) -> "Lookahead | None":
    """A decoder that extends the run to this many tokens, if one would be quicker than step after step."""
    if length - len(run._text) < 2:
        return None
    try:
        guesser = Guesser(run.chain, run.model, run.seed)
    except LabError:  # the first step will raise it
        return None
    if schedule_of(run.model).overlap:
        return _Overlapping(run, length, guesser)
    return _Bursting(run, length, guesser) if guesser.leaders and run.model.vocabulary_size >= LARGE else None


class Lookahead:
    """The model and a user's stages are called only on the caller's thread."""

    def __init__(self, run: "Run", length: int, guesser: Guesser) -> None:
        self._run, self._length, self._guesser = run, length, guesser

    def finish(self) -> None:
        """Draw until there is a reason to stop. The model is asked, whatever the tree holds."""
        self._go_back()
        for _ in decode(self, self._forward):
            pass

    def waiting(self) -> list[Text] | None:
        if self._is_over() and (self._catch_up() or self._is_over()):
            return None
        return [self._text]

    def advance(self, logits: Sequence[RawLogits]) -> None:
        raise NotImplementedError

    def _catch_up(self) -> bool:
        """Have the run take the steps that it lacks. If it draws other tokens, go back and return False."""
        raise NotImplementedError

    def _go_back(self) -> None:
        self._text = Text(self._run.model, self._run._text.prompt, self._run._text.generated.tolist())

    def _is_over(self) -> bool:
        text, stop = self._text, self._run.stop
        return len(text) >= self._length or bool(text.ending or (stop and overshoot(text, stop)))

    def _forward(self, texts: Sequence[Text]) -> list[RawLogits]:
        return [text.next_logits() for text in texts]

    def _standing(self) -> Standing:
        return self._guesser.standing(self._run._text.situation(self._run.seed), self._run._text.state)

    def _choose(self, logits: RawLogits) -> Choice:
        return self._run._distribution(self._run.chain, logits).choose()

    def _take(self, logits: RawLogits, choice: Choice | None = None) -> int:
        run = self._run
        stored = run.tree.prefix_at(run.head).logits = run._store.put(logits)
        return run._take(Step.from_choice(choice or self._choose(stored()), stored)).token


class _Taken(NamedTuple):
    token: int
    guess: Guess | None
    """For the token after it."""


class _Overlapping(Lookahead):
    """During each decode, another thread takes the last step and gets ready for the next."""

    def __init__(self, run: "Run", length: int, guesser: Guesser) -> None:
        super().__init__(run, length, guesser)
        self._meanwhile = Meanwhile[_Taken]()
        self._guess: Guess | None = None
        self._awaited: int | None = None
        """The token of the step that is being taken."""

    def finish(self) -> None:
        with self._meanwhile:
            super().finish()

    def advance(self, logits: Sequence[RawLogits]) -> None:
        if not self._catch_up():
            return  # these logits follow a token that was not drawn
        (row,) = logits
        choice, token = None, self._guess(row) if self._guess else None
        if token is None:
            choice = self._choose(row)
            token, _ = choice.token, choice.state  # the state may come from a user's stage
        self._text.append(token, None)
        self._awaited = token
        self._meanwhile.start(partial(self._take_and_get_ready, row, choice))

    def _catch_up(self) -> bool:
        awaited, self._awaited = self._awaited, None
        if awaited is None:
            return True
        token, self._guess = self._meanwhile.result()
        if token != awaited:
            self._go_back()
        return token == awaited

    def _take_and_get_ready(self, logits: RawLogits, choice: Choice | None) -> _Taken:
        # The run keeps a copy, so that the model's next row can reuse this one's memory. New memory is slow.
        token = self._take(np.array(logits), choice)
        if len(self._run._text) < self._length and not self._run.finished:
            with suppress(LabError):  # the next step will raise it
                return _Taken(token, self._guesser.ready(self._standing()))
        return _Taken(token, None)


class _Bursting(Lookahead):
    """A decode on the CPU empties its caches, and the first step after one takes three times as long.

    So several tokens are guessed and decoded, and then their steps are taken one after another.
    """

    def __init__(self, run: "Run", length: int, guesser: Guesser) -> None:
        super().__init__(run, length, guesser)
        self._guessed: list[tuple[RawLogits, int | None]] = []
        self._ahead: Standing | None = None

    def finish(self) -> None:
        try:
            super().finish()
        finally:
            self._catch_up()  # a run that is interrupted, or whose model fails, keeps what was decoded

    def advance(self, logits: Sequence[RawLogits]) -> None:
        (row,), token = logits, None
        with suppress(LabError):  # the step will raise it
            standing = self._ahead or self._standing()
            if (guess := self._guesser.ready(standing)) and (guessed := guess(row)) is not None:
                self._ahead, token = self._guesser.after(standing, guessed), guessed
                self._text.append(token, None)
        self._guessed.append((row, token))
        if token is None or len(self._guessed) == _BURST:
            self._catch_up()

    def _catch_up(self) -> bool:
        guessed, self._guessed, self._ahead = self._guessed, [], None
        if all(self._take(row) == token for row, token in guessed):
            return True
        self._go_back()
        return False
