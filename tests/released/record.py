"""Record what a release does, for the tests beside this file.

Copy this folder into a checkout of the release, run `python -m tests.released.record` there, and copy
samples/ back. The samples are from commit 79cbf7b, on Python 3.11.
"""

import json
from pathlib import Path

import lab
from lab import files
from tests.released import draws, interface, lessons, study
from tests.released.model import ReleasedModel

SAMPLES = Path(__file__).with_name("samples")


def write(name, entries):
    """A line for each entry."""
    lines = (
        f"{json.dumps(key)}: {json.dumps(value, ensure_ascii=False, separators=(',', ':'))}"
        for key, value in entries.items()
    )
    (SAMPLES / name).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    paths = [*(f"lab:{name}" for name in lab.__all__), *interface.IMPORTED]
    write("names.json", {path: interface.described(path) for path in paths})
    write("flags.json", interface.commands())
    write("draws.json", {str(chain): draws.drawn(chain) for chain in draws.CHAINS})
    notebooks = files.bundled("notebooks", ".ipynb")
    write("lessons.json", {name: lessons.code_of(path) for name, path in notebooks.items()})
    (store := SAMPLES / "store-1.db").unlink(missing_ok=True)
    study.evaluate_bundled(ReleasedModel(), store)
    study.evaluate_own(ReleasedModel(), store)
