"""What `generate` adds to each token of a real model with a 128k vocabulary.

The model is tiny, so that the addition stands out. Its output layer still empties the processor's caches.
"""

import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

import lab
from benchmarks.baselines import bare_passes, bare_seconds
from benchmarks.cases import CHAIN
from benchmarks.stand_in import SIZE
from benchmarks.timing import median_row, seconds
from tests.support.architectures import write_architecture

TURN, TOKENS = 20, 200  # more tokens than a run keeps the logits of in memory


def rows(model, rounds):
    with tempfile.TemporaryDirectory() as folder:
        path = write_architecture("llama", Path(folder), vocabulary_size=SIZE)
        tiny = lab.load(path, gpu_layers=0, threads=model.threads)
        added, plain = np.transpose([_added_and_plain(tiny, seed) for seed in range(2 * rounds)])
    note = f"{1000 * np.median(added):.2f} against {1000 * np.median(plain):.2f} ms"
    yield median_row(
        "time that generate adds, tiny model at 128k", "a float32 softmax and entropy", added / plain, note
    )


def _added_and_plain(tiny, seed):
    run, added, plain = lab.Run(tiny, "Once", CHAIN, seed=seed).extend(1), 0, 0
    with closing(bare_passes(tiny, [run.prompt_tokens], [range(9, 10 + TOKENS)])) as passes:
        bare_seconds(passes, 1)
        while len(run.tokens) <= TOKENS and not run.finished:
            added += seconds(run.extend, TURN) - bare_seconds(passes, TURN)
            row = run.steps[-1].logits
            plain += TURN * np.median([seconds(_entropy, row) for _ in range(9)])
    return added / (len(run.tokens) - 1), plain / (len(run.tokens) - 1)


def _entropy(logits):
    shifted = logits - logits.max()
    weights = np.exp(shifted)
    total = weights.sum()
    return np.log(total) - np.einsum("i,i->", weights, shifted) / total
