"""A text that a decoder is considering."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from lab.errors import shorten
from lab.generation.text import StopReason, Text
from lab.generation.tree import Node, Prefix
from lab.sampling.arrays import token_ids
from lab.sampling.candidates import LN2, Candidates
from lab.sampling.declaration.validation import whole_number
from lab.sampling.rng import derive_key

if TYPE_CHECKING:
    from lab.generation.search.searcher import Searcher


class TokenFigures(NamedTuple):
    """What `evaluate` measures a text by."""

    surprise: float
    entropy: float
    kept: int


@dataclass(eq=False)
class Place:
    """All of a hypothesis but its seed, score and weight. Its forks share it."""

    number: int
    """In the search's record."""
    text: Text
    prefix: Prefix
    """Hypotheses with the same tokens have the same one, and are decoded once."""
    node: Node | None
    logprob: float = 0.0
    chain_logprob: float = 0.0
    stop_reason: StopReason | None = None
    cut: int = 0
    is_buffer_taken: bool = False
    """A longer text goes on in this one's buffer, so the next needs a copy."""


class Lookahead(NamedTuple):
    """A hypothesis, and tokens after it that are to be decoded in the same pass."""

    hypothesis: "Hypothesis"
    tokens: Sequence[int]


class Hypothesis:
    """Some tokens after the start of a search. Once it has been yielded, it can be extended.

    Extending it gives a new hypothesis, and leaves this one as it was.
    """

    def __init__(self, searcher: "Searcher", place: Place, seed: int) -> None:
        self._searcher, self.place, self.seed = searcher, place, seed
        self.score: float | None = None
        """For the decoder to set. Otherwise it is the decoder's `score_of`."""
        self.weight = 1.0
        """For the decoder to set. The final weights are scaled to sum to 1."""
        self.error: str | None = None
        """Why the chain allows no token after it, once that is known."""

    @property
    def position(self) -> int:
        """How many tokens follow the prompt."""
        return len(self.place.text)

    @property
    def length(self) -> int:
        """How many tokens the search has added, an end token included."""
        return self.position - len(self._searcher.record.before)

    @property
    def tokens(self) -> list[int]:
        return list(self.place.text.generated[self.position - self.length :].tolist())

    @property
    def text(self) -> str:
        data = self.place.text.text_bytes(last=self.length) if self.length else b""
        return data[: max(len(data) - self.place.cut, 0)].decode(errors="replace")

    @property
    def logprob(self) -> float:
        """Of its tokens under the raw model, in nats."""
        return self.place.logprob

    @property
    def chain_logprob(self) -> float:
        """Of its tokens under what the chain left at each step, in nats."""
        return self.place.chain_logprob

    @property
    def stop_reason(self) -> StopReason | None:
        return "error" if self.error else self.place.stop_reason

    @property
    def finished(self) -> bool:
        """It has ended, met a stop string, reached the limit, or is a dead end."""
        return self.stop_reason is not None

    @property
    def candidates(self) -> Candidates | None:
        """What the chain leaves for its next token. None at a dead end."""
        distribution = self._searcher.distribution(self)
        return distribution and distribution.final

    def likeliest(self, count: int) -> list[tuple[int, float]]:
        """The leading next tokens, each with its log-probability under the chain. A dead end has none."""
        if (candidates := self.candidates) is None:
            return []
        leaders = candidates.keep_top(whole_number("count", count, 1))
        order = (-leaders.logits).argsort(kind="stable")
        tokens, logits = leaders.ids[order].tolist(), leaders.logits[order]
        logprobs = logits - logits[0] - LN2 * candidates.quick_surprise(tokens[0])
        return list(zip(tokens, logprobs.tolist(), strict=True))

    def then(self, token: int) -> "Hypothesis":
        """The hypothesis with this token added. A dead end gives itself."""
        size = self._searcher.model.vocabulary_size
        return self._searcher.extend(self, whole_number("token", token, 0, size - 1))

    def draw(self) -> "Hypothesis":
        """The hypothesis with a token that is drawn from the chain. A dead end gives itself."""
        return self._searcher.extend(self, None)

    def fork(self, number: int) -> "Hypothesis":
        """The same text with other random numbers. Fork 0 has those of the run's own seed."""
        seed = self._searcher.seed
        if whole_number("A fork's number", number, 0):
            seed = derive_key(seed, "fork", int(number)) >> 11  # small enough to be exact in JSON
        return Hypothesis(self._searcher, self.place, seed)

    def ahead(self, tokens: Sequence[int]) -> Lookahead:
        """Yield this to decode some guessed tokens too. `then` can follow them with no further pass."""
        return Lookahead(self, token_ids(tokens, self._searcher.model.vocabulary_size).tolist())

    def __repr__(self) -> str:
        return f"<Hypothesis {shorten(self.text)!r}: logprob {self.logprob:.2f}>"
