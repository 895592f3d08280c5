"""Gumbel-max: the token drawn is the one whose log-probability plus its own noise is highest."""

import numpy as np

from lab.sampling.candidates import Candidates
from lab.sampling.rng import ORDINARY_NOISE, derive_key, gumbel, noisiest, one_gumbel

_FEW = 24  # up to here, Python's own arithmetic is quicker than a dozen calls to NumPy
_MANY, _MANY_OF_THE_VOCABULARY = 4096, 0.2  # above both, it pays to rule most tokens out first


def draw_key(seed: int, position: int, purpose: str = "draw") -> int:
    """For a draw's noise. Draws with different purposes are independent."""
    return derive_key(seed, position, purpose)


def draw(candidates: Candidates, seed: int, position: int, purpose: str = "draw") -> int:
    if len(candidates) == 1:
        return int(candidates.ids[0])
    key, top = draw_key(seed, position, purpose), candidates.top_logit
    if len(candidates) > _MANY and len(candidates) > _MANY_OF_THE_VOCABULARY * candidates.ids[-1]:
        candidates = _possible_winners(candidates, key)
    if len(candidates) > _FEW:
        return int(candidates.ids[(candidates.logits - top + gumbel(key, candidates.ids)).argmax()])
    pairs = zip(candidates.ids.tolist(), candidates.logits.tolist(), strict=True)
    scores: dict[int, float] = {token: logit - top + one_gumbel(key, token) for token, logit in pairs}
    return max(scores, key=scores.__getitem__)


def _possible_winners(candidates: Candidates, key: int) -> Candidates:
    """The noisiest tokens, and those so likely that they could beat them with ordinary noise."""
    ids, logits, top = candidates.ids, candidates.logits, candidates.top_logit
    tokens, noise = noisiest(key, int(ids[-1]) + 1)
    places, present = candidates.locate(tokens)
    favourites_score = one_gumbel(key, int(ids[logits.argmax()]))
    to_beat = np.max(logits[places] - top + noise, where=present, initial=favourites_score)
    possible = logits >= top + (to_beat - ORDINARY_NOISE)
    possible[places[present]] = True
    return candidates.keep(possible)
