"""What the lab computes from a site's recorded logits. It runs both natively and in Pyodide."""

import hashlib
import json
from pathlib import Path

import numpy as np

import lab
from lab.files import bundled
from lab.site.browser.model import BrowserModel
from lab.site.model_card import ModelCard, Recording

STAGES = [
    *["Epsilon(0.001)", "Eta(0.001)", "MinP(0.05)", "PLess", "TailFree(0.9)", "TopA(0.2)", "TopH(0.4)"],
    *["TopK(40)", "TopNSigma(1.0)", "TopP(0.95)", "Typical(0.9)", "Xtc(probability=0.5, threshold=0.02)"],
    *["AllowedTokens([5, 600, 49000])", "IgnoreEos", "LogitBias({49000: 25})", "ThinkingBudget(2)"],
    *["DynamicTemperature", "Greedy", "Smoothing(0.3)", "Temperature(2.0)", "Guidance(1.5, negative='No')"],
    *["AdaptiveP", "Mirostat1", "Mirostat2", "Dry", "NoRepeatNgram(1)", "Penalties(repeat=1.3, frequency=1)"],
]
GRAMMARS = [
    *(f"Grammar(file={name!r})" for name in bundled("grammars", ".gbnf")),
    r"Grammar(regex='[^a-z]{2,300}é\\d+')",
    "Grammar(schema={'type': 'integer', 'minimum': 3000000000, 'maximum': 90000000000})",
    "Grammar(schema={'properties': {'day': {'type': 'string', 'format': 'date'}}, 'required': ['day']})",
]
DECODERS = [
    *(f"{name}(3, chain=TopP(0.9))" for name in ["Beam", "BestOf", "Mbr", "Smc"]),
    "Resample(Grammar(file='json'), TopK(40))",
]


class Letters:
    """Stands in for llama.cpp: a text gets one of the recorded rows, and a character is a token."""

    batch = 1000

    def __init__(self, recording):
        self.rows, self.held = list(recording.logits.values()), []

    def tokenize(self, text):
        return [100 + ord(character) for character in text]

    def truncate(self, length):
        del self.held[length:]
        return length

    def append(self, tokens, wants_logits):
        self.held += tokens

    def logits(self):
        return self.rows[sum(self.held) % len(self.rows)].copy()


def figures(data):
    """For each chain, what must be exact and what may differ by rounding."""
    recording = Recording.load(Path(data))
    model = BrowserModel(ModelCard.load(Path(data)), recording, lambda *_: None)
    model.engine = Letters(recording)
    found = {}
    for number, chain in enumerate([*STAGES, *GRAMMARS, *DECODERS]):
        run = lab.generate(model, "a b a b a", chain, seed=2**40 + number, max_tokens=6)
        kept = [hashlib.sha256(np.packbits(np.isfinite(step.logits))).hexdigest() for step in run.steps]
        numbers = [[step.surprise, float(step.probs @ step.probs)] for step in run.steps]
        found[chain] = [[branch.tokens for branch in run.branches], kept], numbers
    return json.dumps(found)
