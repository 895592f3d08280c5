"""Speculative sampling: a small model guesses ahead, and the large one checks the guesses in one pass."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lab.generation.decoders.decoder import Decoder, Rounds
from lab.generation.search.context import Proposal, SearchContext
from lab.generation.search.hypothesis import Hypothesis
from lab.generation.search.record import Draft, Share
from lab.model.second_model import SecondModel
from lab.sampling.arrays import Floats, Ids
from lab.sampling.candidates import Candidates
from lab.sampling.declaration.parameters import parameter
from lab.sampling.drawing import draw, draw_key
from lab.sampling.rng import uniform

_SHOWN = 6  # leading tokens of each distribution


class Speculative(Decoder):
    """Sample exactly from the chain, with fewer passes through the model, by checking a draft model's tokens.

    The draft proposes x from q. It is accepted with probability min(1, p(x) / q(x)). Otherwise a token is
    drawn from max(0, p − q), and the later drafts are dropped. Both p and q are after the chain.
    """

    citation = "Leviathan et al. 2023; Chen et al. 2023"
    view = "drafts"

    draft: Any = parameter(help="A smaller model with the same vocabulary, or its name for lab.load.")
    lookahead: int = parameter(4, low=1, high=64, slider=(1, 12, 1), help="How many tokens it proposes.")

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self)["draft"] = SecondModel.of(self.draft, "Speculative: draft")

    def search(self, start: Hypothesis, context: SearchContext) -> Rounds:
        draft, text = self.draft.beside(context.model), start
        while not text.finished:
            proposals = context.propose(draft, text, self.lookahead)
            yield [text.ahead([proposal.token for proposal in proposals])]
            text = _check(text, proposals, context)
        return text


def _check(text: Hypothesis, proposals: Sequence[Proposal], context: SearchContext) -> Hypothesis:
    """The text after the drafts that are accepted, and one token more."""
    for number, (token, q) in enumerate(proposals):
        if text.finished or (p := text.candidates) is None:
            return text
        chance = float(uniform(draw_key(text.seed, text.position, "accept"), np.array([token]))[0])
        if chance * q.prob(token) < p.prob(token):
            if context.is_recorded:
                context.show_draft(_described(token, p, q, chance, None))
            text = text.then(token)
            continue
        replacement = draw(residual(p, q), text.seed, text.position, "residual")
        if context.is_recorded:
            context.show_draft(_described(token, p, q, chance, replacement))
            for later in proposals[number + 1 :]:
                context.show_draft(Draft(later.token, "dropped", later.candidates.prob(later.token)))
        return text.then(replacement)
    return text if text.finished else text.draw()


def residual(p: Candidates, q: Candidates) -> Candidates:
    """max(0, p − q): where the draft gives too little. If only rounding sets the two apart, it is p."""
    excess = p.probs - _probs_of(q, p.ids)
    return Candidates(p.ids[excess > 0], np.log(excess[excess > 0])) if (excess > 0).any() else p


def _probs_of(candidates: Candidates, tokens: Ids) -> Floats:
    places, present = candidates.locate(tokens)
    return np.where(present, candidates.probs[places], 0.0)


def _described(token: int, p: Candidates, q: Candidates, chance: float, replacement: int | None) -> Draft:
    leftover = residual(p, q)
    named = [token] if replacement is None else [token, replacement]
    tokens = np.unique(np.concatenate([named, *(one.leading(_SHOWN) for one in (p, q, leftover))]))
    columns = (_probs_of(one, tokens).tolist() for one in (p, q, leftover))
    return Draft(
        token=token,
        fate="accepted" if replacement is None else "rejected",
        q=q.prob(token),
        p=p.prob(token),
        uniform=chance,
        overlap=min(float(np.minimum(p.probs, _probs_of(q, p.ids)).sum()), 1.0),
        replacement=replacement,
        shares=tuple(sorted(map(Share, tokens.tolist(), *columns), key=lambda one: -max(one.p, one.q))),
    )
