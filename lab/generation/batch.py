"""Many texts at once. Each decode advances all of them, and a slot is refilled as soon as it is free."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lab.errors import GrammarError, StageError
from lab.generation.history import History, StopReason
from lab.model.protocol import LanguageModel, RawLogits, Sequences
from lab.sampling.arrays import Ids
from lab.sampling.chain import Chain
from lab.sampling.step import Step
from lab.sampling.trace import State


@dataclass(frozen=True, eq=False)
class Job:
    prompt: Ids
    chain: Chain
    seed: int
    max_tokens: int


class Text:
    """A job's text. It keeps each step's figures and none of its logits."""

    def __init__(self, model: LanguageModel, number: int, job: Job) -> None:
        self.number = number
        self.history = History(model, job.prompt)
        self.surprise: list[float] = []
        self.entropy: list[float] = []
        self.kept: list[int] = []
        self.error: str | None = None
        self._job = job
        self._state: State | None = None

    @property
    def stop_reason(self) -> StopReason | None:
        if self.error:
            return "error"
        return self.history.ending or ("max_tokens" if len(self.history) >= self._job.max_tokens else None)

    @property
    def unfed(self) -> Ids:
        """The tokens that the model has not seen yet."""
        return self.history.tokens[-1:] if len(self.history) else self.history.tokens

    def draw(self, logits: RawLogits) -> None:
        try:
            step = Step(self._job.chain, lambda: logits, self.history.situation(self._job.seed), self._state)
        except (StageError, GrammarError) as error:  # a dead end in one text must not cost the others
            self.error = str(error)
            return
        self._state = step.state
        self.history.append(step.token)
        self.surprise.append(step.surprise)
        self.entropy.append(step.entropy)
        self.kept.append(step.kept)


def generate_many(model: LanguageModel, sequences: Sequences, jobs: Iterable[Job]) -> Iterator[list[Text]]:
    """After each decode, the texts that advanced by a token. A finished one has a `stop_reason`."""
    waiting = (Text(model, number, job) for number, job in enumerate(jobs))
    active: dict[int, Text] = {}
    while True:
        for slot in range(sequences.slots):
            if slot not in active and (text := next(waiting, None)):
                active[slot] = text
        if not active:
            return
        advanced = list(active.values())
        for slot, logits in sequences.feed({slot: text.unfed for slot, text in active.items()}).items():
            active[slot].draw(logits)
            if active[slot].stop_reason:
                sequences.clear(slot)
                del active[slot]
        yield advanced
