"""The probability of some tokens at each stage, over several steps."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lab.grammar.constraint import Constraint
from lab.sampling.arrays import Mask
from lab.sampling.step import Step
from lab.sampling.trace import Pass, Trace

WINDOW = 32  # the most steps over which a way out is measured


class Cut(NamedTuple):
    stage: str
    before: float
    after: float


@dataclass(frozen=True)
class WayOut:
    chances: dict[str, float]
    """Means over the steps at which there was one: "Raw", then each stage, then "Final"."""
    likeliest: list[int]
    constraints: frozenset[str] = frozenset()
    """Which of the stages are grammars, or the like."""

    @property
    def _cuts(self) -> list[Cut]:
        pairs = pairwise(self.chances.items())
        return [Cut(stage, before, after) for (_, before), (stage, after) in pairs][:-1]

    @property
    def block(self) -> Cut | None:
        """A constraint that leaves nothing of it."""
        shut = (cut for cut in self._cuts if cut.before and not cut.after)
        return next((cut for cut in shut if cut.stage in self.constraints), None)

    @property
    def sharpest_cut(self) -> Cut | None:
        """The stage that takes away most, if any takes away half."""
        halving = (cut for cut in self._cuts if cut.after < cut.before / 2)
        return max(halving, key=lambda cut: cut.before - cut.after, default=None)


def named_passes(trace: Trace) -> dict[str, Pass]:
    """Those of the stages that are on. A label that is taken gets a number."""
    named, seen = {}, Counter(["Raw", "Final"])
    for done in trace.passes:
        if done.stage.enabled:
            seen[label := done.stage.label] += 1
            named[label if seen[label] == 1 else f"{label} #{seen[label]}"] = done
    return named


def measure(openings: Iterable[tuple[Step, Mask]]) -> WayOut:
    """Of steps with different chains, only those with the last one count."""
    listed = [(step, exits) for step, exits in openings if exits.any()]
    listed = [(step, exits) for step, exits in listed if step.chain == listed[-1][0].chain]
    totals: dict[str, float] = {}
    passes: dict[str, Pass] = {}
    by_token = np.zeros(len(listed[0][1]) if listed else 0)
    for step, exits in listed:
        passes = named_passes(trace := step.trace())
        by_token += trace.raw.by_id(len(exits)) * exits
        stages = [(name, done.after) for name, done in passes.items()]
        for name, candidates in [("Raw", trace.raw), *stages, ("Final", trace.final)]:
            totals[name] = totals.get(name, 0.0) + float(candidates.probs[exits[candidates.ids]].sum())
    likeliest = [
        token for token in np.argsort(-by_token)[:3].tolist() if by_token[token] > by_token.max() / 100
    ]
    constraints = frozenset(name for name, done in passes.items() if isinstance(done.stage, Constraint))
    return WayOut({name: total / len(listed) for name, total in totals.items()}, likeliest, constraints)
