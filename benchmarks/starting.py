"""How long it takes to begin."""

import subprocess
import sys

import numpy as np

from benchmarks.timing import Row

PROGRAM = """
import sys, time
started = time.perf_counter()
import lab
imported = time.perf_counter()
lab.generate(lab.load(sys.argv[1]), "A", max_tokens=1)
print(imported - started, time.perf_counter() - imported)
"""


def rows(model, rounds):
    runs = [
        subprocess.check_output([sys.executable, "-c", PROGRAM, model.origin[0]]).split()
        for _ in range(rounds)
    ]
    importing, loading = np.median(np.array(runs, dtype=float), axis=0)
    yield Row("import lab", "a second", importing)
    yield Row("loading the model, and a first token", "a second", loading)
