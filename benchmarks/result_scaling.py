"""How the work on a stored study grows with its chains, and with the other studies in its store.

python benchmarks/result_scaling.py
"""

import gc
import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

import lab
from lab.model.protocol import Schedule

FEW, MANY, STUDIES, CHAINS_IN_A_STUDY = 200, 2000, 50, 40
# With a human text, each chain has a score in the store as well as a text.
PROMPTS = pd.DataFrame({"prompt": ["a"], "continuation": [" b"]})


class Bytes:
    """A model that takes no time: a token is a byte, and the logits never change."""

    name, device, context, start_token, chat_template = "bytes", "none", 64, None, None
    vocabulary_size, end_tokens, schedule = 128, frozenset(), Schedule()
    row = np.random.default_rng(0).normal(0, 2, 128).astype(np.float32)

    def token_bytes(self, token):
        return bytes([token])

    def tokenize(self, text):
        return list(text.encode())

    def usual_slots(self, length):
        return 64

    @contextmanager
    def sequences(self, slots, length):
        self.slots = slots
        yield self

    def feed(self, tokens):
        return {slot: self.row.copy() for slot in tokens}

    def clear(self, slot):
        pass

    def copy(self, source, target, length):
        return True


def _stored_study(store, chains, first=1):
    """Puts a study in a store, and gives the ways to work on it."""
    swept = lab.sweep(lab.TopK(), k=range(first, first + chains))

    def evaluate():
        return lab.evaluate(Bytes(), swept, PROMPTS, max_tokens=1, store=store, progress=False)

    result = evaluate()
    return {
        "Result.load": lambda: lab.Result.load(store),
        "Resuming": evaluate,
        "Result.save": lambda: result.save(store),
    }


def _seconds(work, times):
    """The mean CPU time of a run. The collector is off, since it would walk the caller's objects too."""
    gc.disable()
    try:
        started = time.process_time()
        for _ in range(times):
            work()
        return (time.process_time() - started) / times
    finally:
        gc.enable()


def _ratio(work, baseline, rounds, baseline_runs=1):
    """The two take turns, for about as long each, so that a change in the machine's speed touches both."""
    return statistics.median(_seconds(work, 1) / _seconds(baseline, baseline_runs) for _ in range(rounds))


def rows():
    """Yields the work, what it is measured against, and the ratio of their times."""
    with tempfile.TemporaryDirectory() as folder:
        few, many = (_stored_study(Path(folder, f"{chains}.db"), chains) for chains in (FEW, MANY))
        for name in few:
            yield f"{name}, {MANY:,} chains", f"{FEW} chains", _ratio(many[name], few[name], 5, MANY // FEW)
        for number in range(STUDIES):
            latest = _stored_study(Path(folder, "all.db"), CHAINS_IN_A_STUDY, 1 + number * CHAINS_IN_A_STUDY)
        alone = _stored_study(Path(folder, "one.db"), CHAINS_IN_A_STUDY, 1 + number * CHAINS_IN_A_STUDY)
        for name in alone:
            ratio = _ratio(latest[name], alone[name], 15)
            yield f"{name}, the latest of {STUDIES} studies", "that study alone", ratio


if __name__ == "__main__":
    for work, against, value in rows():
        print(f"{work}: {value:.2f} times {against}")
