"""What a decoder did, as plain values: every hypothesis, each round, and the final texts."""

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from lab import display
from lab.errors import counted
from lab.generation.text import StopReason
from lab.generation.tree import Node
from lab.sampling.chain import Chain
from lab.sampling.declaration.validation import whole_number

if TYPE_CHECKING:
    import pandas as pd

View = Literal["tree", "particles", "drafts", "candidates"]


class Entry(NamedTuple):
    """A hypothesis. Its number is its place in `Search.entries`, where 0 is the start."""

    parent: int | None
    token: int | None
    seed: int
    logprob: float
    """Of all its tokens under the raw model, in nats."""
    score: float
    is_favourite: bool = False
    """The chain gave no token here a higher probability."""
    stop_reason: StopReason | None = None
    error: str | None = None
    """Why it is a dead end."""
    cut: int = 0
    """The bytes at its end that a stop string takes off."""


class Particle(NamedTuple):
    hypothesis: int
    weight: float
    """Its share, before any resampling."""


class Share(NamedTuple):
    """A token's probability under the model, under the draft, and after a rejection."""

    token: int
    p: float
    q: float
    residual: float


class Draft(NamedTuple):
    """A proposed token. One that is dropped came after a rejection, and has only `q`."""

    token: int
    fate: Literal["accepted", "rejected", "dropped"]
    q: float
    p: float | None = None
    uniform: float | None = None
    """It is accepted if this random number is under p / q."""
    overlap: float | None = None
    """Σ min(p, q): the probability that a draft is accepted at this position."""
    replacement: int | None = None
    shares: tuple[Share, ...] = ()


class Round(NamedTuple):
    """One forward pass, and what the decoder made of it."""

    decoded: tuple[int, ...]
    """The hypotheses that it asked for."""
    created: tuple[int, ...]
    figures: dict[str, float]
    particles: tuple[Particle, ...] = ()
    ancestors: tuple[int, ...] = ()
    """If the particles were then resampled: for each new one, the index of the one that it copies."""
    drafts: tuple[Draft, ...] = ()


class Final(NamedTuple):
    hypothesis: int
    score: float
    weight: float | None
    """None if the search was stopped."""


@dataclass(eq=False, repr=False)
class Search:
    """The record of a search. Its texts and figures begin where it did, after the tokens `before`."""

    decoder: Chain
    view: View
    before: tuple[int, ...]
    """The run's generated tokens when it began."""
    entries: list[Entry] = field(default_factory=list)
    rounds: list[Round] = field(default_factory=list)
    finals: list[Final] = field(default_factory=list)
    """The chosen one first. Until the search is finished: those under way, and then those that ended."""
    finished: bool = False
    tokens_decoded: int = 0
    """How many rows of logits the model gave."""
    draft_tokens_decoded: int = 0
    pieces: dict[int, bytes] = field(default_factory=dict)
    """The text of each token that it names."""
    nodes: dict[int, Node] = field(default_factory=dict)
    """Where a hypothesis is in the run's tree, if its steps were kept."""

    def path(self, hypothesis: int) -> list[int]:
        """The hypotheses that lead to one, from the first token to itself."""
        number, path = whole_number("hypothesis", hypothesis, 0, len(self.entries) - 1), []
        while (parent := self.entries[number].parent) is not None:
            path.append(number)
            number = parent
        return path[::-1]

    def tokens(self, hypothesis: int) -> list[int]:
        return [token for at in self.path(hypothesis) if (token := self.entries[at].token) is not None]

    def text(self, hypothesis: int) -> str:
        tokens, entry = self.tokens(hypothesis), self.entries[hypothesis]
        data = b"".join(self.pieces[token] for token in (tokens[:-1] if entry.stop_reason == "end" else tokens))
        return data[: max(len(data) - entry.cut, 0)].decode(errors="replace")

    @property
    def greedy_path(self) -> list[int]:
        """The hypotheses that take the chain's favourite each time, as far as the search followed them."""
        path = [0]
        for number, entry in enumerate(self.entries):
            if entry.parent == path[-1] and entry.is_favourite:
                path.append(number)
        return path[1:]

    @property
    def acceptance_rate(self) -> float | None:
        """The share of the drafts that were checked that were accepted."""
        fates = Counter(draft.fate for one in self.rounds for draft in one.drafts)
        checked = fates["accepted"] + fates["rejected"]
        return fates["accepted"] / checked if checked else None

    def to_frame(self) -> "pd.DataFrame":
        """A row for each final hypothesis, by its number. The chosen one is first."""
        import pandas as pd

        rows = [
            {
                "text": self.text(number),
                "logprob": self.entries[number].logprob,
                "score": score,
                "weight": weight,
                "length": len(self.path(number)),
                "stop_reason": self.entries[number].stop_reason,
            }
            for number, score, weight in self.finals
        ]
        index = pd.Index([final.hypothesis for final in self.finals], name="hypothesis")
        return pd.DataFrame(rows, index).astype({"weight": float})

    def plot(self) -> Any:
        """A Plotly chart of the search, with a slider for its rounds."""
        return display.search_chart(self)

    def __repr__(self) -> str:
        rounds, decoded = counted(len(self.rounds), "round"), counted(self.tokens_decoded, "token")
        state = counted(len(self.finals), "text") if self.finished else "unfinished"
        return f"<Search by {self.decoder.label}: {rounds}, {decoded} decoded, {state}>"
