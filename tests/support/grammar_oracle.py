"""Compares our masks with llama.cpp's along seeded random walks. It runs as its own process,
since llama.cpp can abort: reads {"model", "grammars", "steps"} and writes a result for each grammar.
"""

import ctypes
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

import lab
from lab.grammar.matching.utf8 import decode
from lab.model.llamacpp.tokenizer import Tokenizer
from lab.model.llamacpp.weights import Weights
from tests.support.native import Native


def compare(path, grammars, steps):
    request = json.dumps({"model": str(path), "grammars": grammars, "steps": steps})
    command = [sys.executable, "-m", "tests.support.grammar_oracle"]
    done = subprocess.run(
        command, input=request, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stderr[-2000:]
    return json.loads(done.stdout)


def native_grammar(vocabulary, source, triggers=(), trigger_patterns=()):
    if not (triggers or trigger_patterns):
        return Native("grammar", vocabulary._vocab, source.encode(), b"root")
    ids = [one for one in triggers if isinstance(one, int)]
    patterns = [*(re.escape(one) for one in triggers if isinstance(one, str)), *trigger_patterns]
    listed = (ctypes.c_char_p * len(patterns))(*(pattern.encode() for pattern in patterns))
    arguments = listed, len(patterns), (ctypes.c_int32 * len(ids))(*ids), len(ids)
    return Native("grammar_lazy_patterns", vocabulary._vocab, source.encode(), b"root", *arguments)


def walk(vocabulary, given, steps, seed):
    """`given` is GBNF, or a lazy grammar's settings with the `lead`, the tokens that the walk starts with."""
    settings = {"source": given} if isinstance(given, str) else dict(given)
    lead = settings.pop("lead", [])
    native = native_grammar(vocabulary, **settings)
    result = {
        "native_loads": bool(native.sampler),
        "compared": 0,
        "differences": [],
        "partial": 0,
        "masked": 0,
    }
    try:
        grammar = lab.Grammar(**settings)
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
        drawn = int(random.choice(len(pieces), p=ours * weights / (ours * weights).sum()))
        tokens.append(lead[len(tokens)] if len(tokens) < len(lead) else drawn)
        result["masked"] += not ours[[1000, 2000, 3000]].all()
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
