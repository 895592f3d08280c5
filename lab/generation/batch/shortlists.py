"""The last stages of a chain, and the draw, for many texts at once.

Once a leading cut has left each text a few candidates, a stage costs more in calls than in arithmetic. So the
texts' candidates become the rows of one array. A property test holds this equal to the stages themselves.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lab.samplers.temperature import Greedy, Temperature
from lab.samplers.thresholds import Epsilon, MinP, TopA
from lab.samplers.truncation import TopK, TopP
from lab.sampling.arrays import Floats, Ids, Mask
from lab.sampling.candidates import LARGEST_LOGIT, Candidates
from lab.sampling.declaration.definition import ROUNDING
from lab.sampling.rng import gumbel
from lab.sampling.stage import Stage

WIDEST = 256
"""The most candidates in a shortlist."""


@dataclass(frozen=True, eq=False)
class Shortlists:
    """A row for each text, by ascending id. Padding, and a token that is gone, have minus infinity."""

    ids: Ids
    logits: Floats

    @classmethod
    def of(cls, each: Sequence[Candidates]) -> "Shortlists":
        lengths = np.array([len(candidates) for candidates in each])
        filled = np.arange(lengths.max()) < lengths[:, None]
        ids, logits = np.zeros(filled.shape, np.int64), np.full(filled.shape, -np.inf)
        ids[filled] = np.concatenate([candidates.ids for candidates in each])
        logits[filled] = np.concatenate([candidates.logits for candidates in each])
        return cls(ids, logits)

    @property
    def present(self) -> Mask:
        return self.logits > -np.inf

    @property
    def probs(self) -> Floats:
        weights = np.exp(self.logits - _highest(self.logits))
        probs: Floats = weights / weights.sum(axis=-1, keepdims=True)
        return probs

    def after(self, stage: Stage) -> "Shortlists":
        return _STAGES[type(stage)](stage, self) if stage.enabled and not stage.is_neutral else self

    def keep_top(self, count: int) -> "Shortlists":
        return self._keep(_ranks(self.logits) < count)

    def keep_marked(self, marked: Mask, min_keep: int) -> "Shortlists":
        too_few = (marked & self.present).sum(axis=-1) < min_keep
        marked[too_few] = _ranks(self.logits[too_few]) < min_keep
        return self._keep(marked)

    def _keep(self, marked: Mask) -> "Shortlists":
        return Shortlists(self.ids, np.where(marked, self.logits, -np.inf))

    def draw(self, keys: Sequence[int]) -> list[int]:
        """A token from each row, with the noise of that row's key."""
        noise = gumbel(np.array(keys, np.uint64)[:, None], self.ids)
        winners = (self.logits - _highest(self.logits) + noise).argmax(axis=-1)
        return list(self.ids[np.arange(len(keys)), winners].tolist())


def runs_on_shortlists(stage: Stage) -> bool:
    """A subclass doesn't, since it may do something else."""
    return type(stage) in _STAGES or not stage.enabled


def _highest(values: Floats) -> Floats:
    highest: Floats = values.max(axis=-1, keepdims=True)
    return highest


def _ranks(scores: Floats) -> Ids:
    """From 0, for the highest. Of a tie, the lower ids are ahead."""
    return np.argsort(-scores, kind="stable").argsort()


def _top_k(stage: TopK, lists: Shortlists) -> Shortlists:
    return lists.keep_top(max(stage.k, stage.min_keep))


def _top_p(stage: TopP, lists: Shortlists) -> Shortlists:
    probs = lists.probs
    mass = np.sort(probs)[:, ::-1].cumsum(axis=-1)
    count = (mass < stage.p - ROUNDING).sum(axis=-1, keepdims=True) + 1
    return lists.keep_marked(_ranks(probs) < count, stage.min_keep)


def _min_p(stage: MinP, lists: Shortlists) -> Shortlists:
    probs = lists.probs
    return lists.keep_marked(probs >= stage.p * _highest(probs) * (1 - ROUNDING), stage.min_keep)


def _top_a(stage: TopA, lists: Shortlists) -> Shortlists:
    probs = lists.probs
    return lists.keep_marked(probs >= stage.a * _highest(probs) ** 2 * (1 - ROUNDING), stage.min_keep)


def _epsilon(stage: Epsilon, lists: Shortlists) -> Shortlists:
    return lists.keep_marked(lists.probs >= stage.eps * (1 - ROUNDING), stage.min_keep)


def _temperature(stage: Temperature, lists: Shortlists) -> Shortlists:
    if stage.t == 0:
        return lists.keep_top(1)
    if not float(np.abs(lists.logits[lists.present]).max()) / stage.t < LARGEST_LOGIT:
        raise OverflowError
    return Shortlists(lists.ids, lists.logits / stage.t)


def _greedy(_: Greedy, lists: Shortlists) -> Shortlists:
    return lists.keep_top(1)


_STAGES: dict[type[Stage], Callable[[Any, Shortlists], Shortlists]] = {
    TopK: _top_k,
    TopP: _top_p,
    MinP: _min_p,
    TopA: _top_a,
    Epsilon: _epsilon,
    Temperature: _temperature,
    Greedy: _greedy,
}
