"""A study with every kind of chain whose digest could come to depend on the lab's own code."""

import lab
from tests.released.draws import CHAINS
from tests.released.model import ReleasedModel

# As in a notebook. Being text, it is safe from formatters: a change to this code changes its digests.
CELL = '''
from typing import Literal

import numpy as np

import lab
from lab import TopK
from lab.sampling.thresholds import Threshold

GAP = 3.0
CHAT = lab.Chat("a", system="b")
INNER = lab.TopK(3) | lab.LogitBias({1: 2.0})
RULES = lab.Grammar('root ::= [a-c]+')
RESAMPLED = lab.Resample(RULES, INNER)
CHECKED = RULES.check("ab")
CANDIDATES = lab.Candidates.from_logits(np.zeros(3))
RUN = lab.generate(MODEL, "a", "Greedy", max_tokens=2)
STEP = lab.Greedy().apply([0.0, 0.0])


@lab.stage
def plain(candidates):
    return candidates.keep_top(3)


@lab.stage
def near_top(candidates, context, scale: float = 1.0, mode: Literal["a", "b"] = "a"):
    """Keep the tokens within a gap of the highest logit."""
    context.report(gap=GAP * scale)
    return candidates.logits >= candidates.logits.max() - GAP * scale


@lab.stage
def by_id(logits, weights={1: 0.5}, sizes=[1, 2], times=lab.parameter(2, low=0, help="How often.")):
    return logits * times


@lab.stage
def reads_our_objects(candidates, context):
    held = CHAT, INNER, RULES.matches, RESAMPLED, CHECKED, CANDIDATES, RUN, STEP, MODEL, lab.generate, TopK
    return TopK(len(held)).apply(candidates, context)


class Cooling(lab.Stage):
    """A temperature that falls."""

    rate: float = lab.parameter(0.1, low=0, high=0.9)

    def start(self, situation):
        return 1.5

    def apply(self, candidates, context):
        return candidates.logits / context.state

    def accept(self, outcome, context):
        return context.state * (1 - self.rate)


class CoolingLess(Cooling):
    floor: float = 0.5

    def apply(self, candidates, context):
        return super().apply(candidates, context) * self.floor


class AboveAverage(Threshold):
    reports = {"above_average_threshold": "the probability that a token must reach"}

    times: float = lab.parameter(1.0, low=0)

    def apply(self, candidates, context):
        return self.cut(candidates, context, self.times / len(candidates))


def banning(token):
    return lambda ids, scores: scores - 99 * (np.arange(len(scores)) == token)


def subclass(base):
    class Mine(base):
        note = "unchanged"

    return Mine


def is_short(row):
    return len(row.text) < 3


ARGUMENTS = {
    "Grammar": ['root ::= [a-c]+'],
    "Processor": [banning(2)],
    "AllowedTokens": [[1, 2]],
    "FormatEnforcer": ['{"type": "object"}'],
}
chains = {
    "function": plain(),
    "function with a context": near_top(2) | lab.Temperature(1.2),
    "function of logits": by_id(),
    "function that reads our objects": reads_our_objects(),
    "class": Cooling(0.2),
    "class of a class": CoolingLess(),
    "threshold": AboveAverage(),
    "closure": lab.Processor([banning(1), banning(3)]),
    "all together": RULES | lab.LogitBias({"a": 1}) | near_top(),
    **{f"subclass of {name}": subclass(getattr(lab, name))(*ARGUMENTS.get(name, ())) for name in BASES},
}
'''
BASES = [
    *("AdaptiveP", "AllowedTokens", "Dry", "DynamicTemperature", "Epsilon", "Eta", "FormatEnforcer"),
    *("Grammar", "Greedy", "IgnoreEos", "LogitBias", "MinP", "Mirostat1", "Mirostat2", "NoRepeatNgram"),
    *("PLess", "Penalties", "Processor", "Smoothing", "TailFree", "Temperature", "TopA", "TopH", "TopK"),
    *("TopNSigma", "TopP", "Typical", "Xtc"),
]
CONVERTED = {
    "bundled grammar": lab.Grammar(file="json"),
    "regex": lab.Grammar(regex="[a-c]{2,5}x?"),
    "schema": lab.Grammar(
        schema={
            "$defs": {"name": {"type": "string", "enum": ["a", "ab", "x"], "pattern": "^a"}},
            "type": "array",
            "items": {"$ref": "#/$defs/name"},
        }
    ),
}


def evaluate_bundled(model, store):
    chains = {chain: chain for chain in CHAINS if isinstance(chain, str)} | CONVERTED
    return lab.evaluate(model, chains, ["ab"], max_tokens=3, store=store, progress=False)


def evaluate_own(model, store):
    cell = {"__name__": "__main__", "BASES": BASES, "MODEL": ReleasedModel()}
    exec(CELL, cell)
    return lab.evaluate(
        model, cell["chains"], ["ab"], max_tokens=3, metrics=[cell["is_short"]], store=store, progress=False
    )
