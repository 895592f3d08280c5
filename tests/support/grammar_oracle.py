"""Compares our masks with llama.cpp's along seeded random walks. It runs as its own process,
since llama.cpp can abort: reads {"model", "grammars", "steps"} and writes a result for each grammar.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

import lab
from lab.grammar.utf8 import decode
from lab.model.tokenizer import Tokenizer
from lab.model.weights import Weights
from tests.support.native import Native


def compare(path, grammars, steps):
    request = json.dumps({"model": str(path), "grammars": grammars, "steps": steps})
    command = [sys.executable, "-m", "tests.support.grammar_oracle"]
    done = subprocess.run(
        command, input=request, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stderr[-2000:]
    return json.loads(done.stdout)


def walk(vocabulary, source, steps, seed):
    native = Native("grammar", vocabulary._vocab, source.encode(), b"root")
    result = {"native_loads": bool(native.sampler), "compared": 0, "differences": [], "partial": 0}
    try:
        grammar = lab.Grammar(source)
        grammar.mask(vocabulary)
    except lab.GrammarError as error:
        return result | {"loads": False, "error": str(error)}
    result |= {"loads": True, "warned": any("llama.cpp refuses" in warning for warning in grammar.warnings)}
    random, tokens, pending = np.random.default_rng(seed), [], b""
    pieces = [vocabulary.token_bytes(token) for token in range(vocabulary.vocabulary_size)]
    # Short and broken tokens are drawn more often: they reach more of the grammar.
    weights = np.array(
        [(30 if len(piece) == 1 else 1) * (1 if piece.isascii() else 5) for piece in pieces], float
    )
    while native.sampler and len(tokens) < steps:
        ours, theirs = grammar.mask(vocabulary, tokens), np.zeros(len(pieces), bool)
        theirs[native.apply(np.zeros(len(pieces)))["id"]] = True
        result["compared"] += 1
        for token in np.flatnonzero(ours != theirs).tolist():
            ends = token in vocabulary.end_tokens
            not_utf8 = bool(pending) if ends else decode(pending + pieces[token]) is None
            if ours[token] or not not_utf8:  # refusing what is not UTF-8 is our one departure
                result["differences"].append(f"{pieces[token]} after {[pieces[t] for t in tokens]}")
        ours[list(vocabulary.end_tokens)] = False
        if result["differences"] or not ours.any():
            break
        tokens.append(int(random.choice(len(pieces), p=ours * weights / (ours * weights).sum())))
        native.accept(tokens[-1])
        pending = decode(pending + pieces[tokens[-1]]).pending
        result["partial"] += bool(pending)
    return result | {"differences": result["differences"][:5]}


if __name__ == "__main__":
    request = json.load(sys.stdin)
    tokenizer = Tokenizer(Weights(Path(request["model"]), 0, None, vocabulary_only=True))
    json.dump(
        [walk(tokenizer, source, request["steps"], seed) for seed, source in enumerate(request["grammars"])],
        sys.stdout,
    )
