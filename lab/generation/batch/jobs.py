"""One text of a batch: what is asked for, and what has come of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lab.errors import GrammarError, StageError
from lab.generation.stops import overshoot
from lab.generation.text import StopReason, Text
from lab.model.protocol import LanguageModel, RawLogits
from lab.sampling.arrays import Ids
from lab.sampling.candidates import Candidates
from lab.sampling.chain import Chain
from lab.sampling.context import Recordings, Situation
from lab.sampling.declaration.registry import is_bundled
from lab.sampling.trace import State

DEAD_ENDS = (StageError, GrammarError)
"""These stop one text, and must not cost the others."""


@dataclass(frozen=True, eq=False)
class Job:
    """A text to draw, or to score."""

    prompt: Ids
    chain: Chain
    seed: int
    max_tokens: int
    given: Sequence[int] = ()
    """Tokens to score, in place of drawing any."""
    watchers: Mapping[str, Chain] = field(default_factory=dict)
    """Other chains, by name, whose coverage of the given tokens is to be measured."""
    stop: tuple[str, ...] = ()
    """The text ends with the token that completes one of these."""


class Finished(NamedTuple):
    text: str
    """Without any stop string."""
    tokens: list[int]
    """With those of the stop string, as with an end token."""
    stop_reason: StopReason | None
    error: str | None


class Watcher:
    """Follows a given text with another chain, and counts the tokens that this chain could have drawn."""

    def __init__(self, chain: Chain) -> None:
        self.covered = self.kept = 0
        self._chain: Chain | None = chain
        self._state: State | None = None

    def watch(self, raw: Candidates, situation: Situation, token: int) -> None:
        if self._chain is None:
            return
        try:
            distribution = self._chain.distribution(raw, situation, self._state, Recordings())
            choice = distribution.choose(token, as_drawn=True)
            self._state = choice.state
        except DEAD_ENDS:  # the text has left its grammar, so no later token counts
            self._chain = None
            return
        final = distribution.final
        fast_forwarded = len(final) == 1 and token in final
        if fast_forwarded or not choice.forced:
            self.covered += 1
        self.kept += len(final)


class Sample:
    """A job's text. It keeps a few figures for each token, and neither steps nor logits."""

    def __init__(self, model: LanguageModel, number: int, job: Job) -> None:
        self.number, self._model = number, model
        self.text = Text(model, job.prompt)
        self.surprise: list[float] = []
        self.entropy: list[float] = []
        self.kept: list[int] = []
        self.error: str | None = None
        self.stop_reason: StopReason | None = None
        self.seconds = 0.0
        """Its share of each decode, and its own sampling."""
        self.watchers = {name: Watcher(chain) for name, chain in job.watchers.items()}
        stages = (stage for chain in (job.chain, *job.watchers.values()) for stage in chain)
        self.is_thread_safe = all(is_bundled(type(stage)) and not stage.calls_out for stage in stages)
        """A user's code is never called from two threads."""
        self.job = job

    def advance(self, logits: RawLogits) -> None:
        job = self.job
        try:
            distribution = self.text.distribution(job.chain, logits, job.seed)
            choice = distribution.choose(job.given[len(self.text)] if job.given else None)
            self.take(choice.token, choice.state, distribution.raw, len(distribution.final))
        except DEAD_ENDS as error:
            self.fail(error)
            return
        for watcher in self.watchers.values():
            watcher.watch(distribution.raw, distribution.situation, choice.token)

    def take(self, token: int, state: State, raw: Candidates, kept: int) -> None:
        self.text.append(token, state)
        self.surprise.append(raw.quick_surprise(token))
        self.entropy.append(raw.quick_entropy)
        self.kept.append(kept)
        if self.job.stop and overshoot(self.text, self.job.stop):
            self.stop_reason = "stop"
        else:
            is_long_enough = len(self.kept) >= self.job.max_tokens
            self.stop_reason = self.text.ending or ("max_tokens" if is_long_enough else None)

    def fail(self, error: Exception) -> None:
        self.error, self.stop_reason = str(error), "error"

    def finished(self) -> Finished:
        """What counts of it. That ends at the first stop string, even if a decoder has gone past one."""
        text, tokens = self.text.text_bytes(), self.text.generated.tolist()
        if not any(stop.encode(errors="replace") in text for stop in self.job.stop):
            return Finished(text.decode(errors="replace"), tokens, self.stop_reason, self.error)
        growing = Text(self._model, self.job.prompt)
        for token in tokens:
            growing.append(token, None)
            if cut := overshoot(growing, self.job.stop):
                text = growing.text_bytes()[:-cut]
                break
        return Finished(text.decode(errors="replace"), tokens[: len(growing)], "stop", None)
