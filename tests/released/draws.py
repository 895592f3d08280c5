"""The tokens that each stage draws from seeded logits."""

import lab
from tests.released.model import ReleasedModel

GRAMMAR = """Grammar('root ::= ([a-c] | "w" [0-9]+ | "a yx")+ [ x]*')"""
ENDLESS = 'Grammar(\'root ::= ([a-c] | "w" [0-9]+ | "a yx"){200}\''
CHAINS = [
    "Chain()",
    "Greedy()",
    "TopK(5)",
    "TopK(2, min_keep=4)",
    "TopP(0.5)",
    "TopP(0.95)",
    "TopP(0, min_keep=3)",
    "Typical(0.3)",
    "Typical(0.9)",
    "Typical(0, min_keep=3)",
    "TailFree(0.9)",
    "TopH(0.6)",
    "MinP(0.1)",
    "MinP(0.9, min_keep=2)",
    "TopA(0.5)",
    "Epsilon(0.01)",
    "Eta(0.02)",
    "PLess()",
    "TopNSigma(1.5)",
    "Xtc(0.5, threshold=0.03)",
    "Temperature(0)",
    "Temperature(1.7)",
    "DynamicTemperature(1, range=0.8, exponent=2)",
    "Smoothing(0.3, curve=1.5)",
    "Mirostat1(3)",
    "Mirostat2(3)",
    "Mirostat2(3, eta=1, feedback='model')",
    "MinP(0.01) | AdaptiveP(0.2)",
    "Penalties(1.5, frequency=0.3, presence=0.2, last_n=10) | TopK(4)",
    "Penalties(3, include_prompt=False, penalize_newline=False, exempt=['a']) | TopK(4)",
    "Dry(2, allowed_length=1) | TopK(2)",
    "Dry(2, breakers=['x', 3]) | Greedy()",
    "NoRepeatNgram(2) | Greedy()",
    "LogitBias({'a': 4, 2: -inf, 'yes': -1.5})",
    "LogitBias({0: 40}) | IgnoreEos()",
    "AllowedTokens([1, 2, 5, 8])",
    "TopK(40) | TopP(0.95) | MinP(0.05) | Temperature(0.8)",
    f"{GRAMMAR} | TopP(0.9)",
    f"{ENDLESS}, fast_forward=True) | Mirostat2(3)",
    f"Resample({ENDLESS}), TopK(8) | Xtc(0.5, threshold=0.05) | Mirostat2(4))",
    f"Resample({ENDLESS}, fast_forward=True), TopP(0.9))",
    "FormatEnforcer(regex='[a-c0-2]{60}')",
    lab.Processor(lambda ids, scores: scores * (1 + len(ids) % 3)),
]
# Some stages take a faster path on a large vocabulary.
VOCABULARY_SIZES = (21, 6000)


def drawn(chain):
    """For each vocabulary, the tokens and how many survived at each step."""
    runs = (
        lab.generate(ReleasedModel(size), "ab", chain, max_tokens=40, seed=size) for size in VOCABULARY_SIZES
    )
    return [{"tokens": run.tokens, "kept": [step.kept for step in run.steps]} for run in runs]
