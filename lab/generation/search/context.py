"""What a decoder may know of its search, and what it can add to the record."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lab.errors import ModelError, NoTokenLeft
from lab.generation.search.hypothesis import Hypothesis
from lab.generation.search.record import Draft, Particle
from lab.generation.text import Text
from lab.model.protocol import LanguageModel, kept
from lab.sampling.candidates import Candidates
from lab.sampling.rng import derive_key

if TYPE_CHECKING:
    from lab.generation.search.searcher import Searcher


class Proposal(NamedTuple):
    """A token from another model, and what the chain left of that model's distribution."""

    token: int
    candidates: Candidates


class SearchContext:
    def __init__(self, searcher: "Searcher", room: int, is_recorded: bool) -> None:
        self._searcher = searcher
        self.model = searcher.model
        self.room = room
        """How many different texts fit in one forward pass."""
        self.is_recorded = is_recorded
        """False in `evaluate`, where nobody will look at the rounds."""
        self.random = np.random.default_rng(derive_key(searcher.seed, len(searcher.record.before), "search"))
        """The search's own random numbers, the same for the same seed."""
        self.notes: dict[str, Any] = {}
        """The fields of this round's record."""

    def report(self, **figures: float) -> None:
        """Keep numbers with this round."""
        for name, value in figures.items():
            if math.isnan(value):
                raise ValueError(f"report takes numbers; {name} is NaN")
            self.notes.setdefault("figures", {})[name] = float(value)

    def show_particles(
        self, particles: Sequence[Hypothesis], weights: Sequence[float], ancestors: Sequence[int] = ()
    ) -> None:
        """Keep this round's weighted hypotheses, and which of them each resampled one copies."""
        if self.is_recorded:
            numbers = (one.place.number for one in particles)
            self.notes["particles"] = tuple(map(Particle, numbers, map(float, weights)))
            self.notes["ancestors"] = tuple(map(int, ancestors))

    def show_draft(self, draft: Draft) -> None:
        self.notes["drafts"] = (*self.notes.get("drafts", ()), draft)
        self._searcher.name_tokens([draft.token, *(share.token for share in draft.shares)])

    def propose(self, other: LanguageModel, after: Hypothesis, count: int) -> list[Proposal]:
        """Up to `count` tokens that the chain draws from another model, which has the same token ids."""
        searcher, own = self._searcher, after.place.text
        text = Text(self.model, own.prompt, own.generated, own.state)
        proposals: list[Proposal] = []
        with suppress(NoTokenLeft):  # the model itself may yet have a token there
            while len(proposals) < count and not searcher.why_over(text)[0]:
                if len(text.tokens) > other.context:
                    raise ModelError(
                        f"The text has outgrown the context of {other.name}, which holds {other.context:,} "
                        "tokens. Load it with a larger context=."
                    )
                logits = kept(other.logits(text.tokens, prompt_length=len(text.prompt)))
                searcher.record.draft_tokens_decoded += 1
                distribution = text.distribution(searcher.decoder, logits, after.seed)
                choice = distribution.choose()
                proposals.append(Proposal(choice.token, distribution.final))
                text.append(choice.token, choice.state)
        return proposals
