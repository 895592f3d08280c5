"""Measuring the probability of an exit, the tokens that would leave a loop, at each stage of the chain."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lab.grammar.constraint import Constraint
from lab.sampling.arrays import Mask
from lab.sampling.step import Step
from lab.sampling.trace import Pass, Trace

WINDOW = 32
"""The most steps over which an exit is measured. Each one costs a run of the chain."""


class Drop(NamedTuple):
    """The exit's probability before and after one stage."""

    stage: str
    before: float
    after: float


@dataclass(frozen=True)
class ExitProbability:
    """The probability of an exit, as a mean over some opportunities. It is empty if there were none."""

    by_stage: dict[str, float] = field(default_factory=dict)
    """Under "Raw", then after each stage, then under "Final"."""
    likeliest: list[int] = field(default_factory=list)
    """Up to three tokens of the exit, by their probability under the raw model."""
    constraints: frozenset[str] = frozenset()
    """The stages that are a `Constraint`, such as a grammar."""

    @property
    def raw(self) -> float:
        return self.by_stage.get("Raw", 0)

    @property
    def final(self) -> float:
        return self.by_stage.get("Final", 0)

    @property
    def forbidden(self) -> Drop | None:
        """The drop to zero, if a constraint forbids the whole exit."""
        for drop in self._drops():
            if drop.before and not drop.after and drop.stage in self.constraints:
                return drop
        return None

    @property
    def largest_drop(self) -> Drop | None:
        """The largest drop among the stages that remove over half of the probability, if any does."""
        halving = [drop for drop in self._drops() if drop.after < drop.before / 2]
        return max(halving, key=lambda drop: drop.before - drop.after, default=None)

    def _drops(self) -> list[Drop]:
        pairs = pairwise(self.by_stage.items())
        return [Drop(stage, before, after) for (_, before), (stage, after) in pairs if stage != "Final"]


def named_passes(trace: Trace) -> dict[str, Pass]:
    """The pass of each enabled stage, by its label. A label that is taken gets a number: "Grammar #2"."""
    named, seen = {}, Counter(["Raw", "Final"])
    for done in trace.passes:
        if done.stage.enabled:
            label = done.stage.label
            seen[label] += 1
            named[label if seen[label] == 1 else f"{label} #{seen[label]}"] = done
    return named


def measure_exit(opportunities: Iterable[tuple[Step, Mask]]) -> ExitProbability:
    """The mean over some steps, each with its exit. If the chain changed, only the last chain counts."""
    listed = [(step, exits) for step, exits in opportunities if exits.any()]
    if not listed:
        return ExitProbability()
    last_step, last_exits = listed[-1]
    listed = [(step, exits) for step, exits in listed if step.chain == last_step.chain]
    totals: dict[str, float] = {}
    by_token = np.zeros(len(last_exits))
    for step, exits in listed:
        trace = step.trace()
        passes = named_passes(trace)
        by_token += trace.raw.by_id(len(exits)) * exits
        stages = [(name, done.after) for name, done in passes.items()]
        for name, candidates in [("Raw", trace.raw), *stages, ("Final", trace.final)]:
            totals[name] = totals.get(name, 0.0) + float(candidates.probs[exits[candidates.ids]].sum())
    top = np.argsort(-by_token)[:3].tolist()
    return ExitProbability(
        by_stage={name: total / len(listed) for name, total in totals.items()},
        likeliest=[token for token in top if by_token[token] > by_token.max() / 100],
        constraints=frozenset(name for name, done in passes.items() if isinstance(done.stage, Constraint)),
    )
