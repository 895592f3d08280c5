"""Tries the model in the browser's llama.cpp, which is older than the lab's, before a class downloads it."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lab.errors import ModelError, shorten
from lab.model.protocol import LanguageModel, RawLogits
from lab.site import runtimes
from lab.site.model_card import Recording
from lab.widgets.bundler import bundle

_MOST_NATS = 0.3
"""A KL that rounding can't explain. The default model's is about a hundredth of it."""
_CURE = "It is older than the lab's. Choose another model."


def try_model(
    model: LanguageModel, files: Sequence[Path], recording: Recording, runtime: Path, scratch: Path
) -> None:
    """It must load, and agree with the native recording on each text's tokens and on one step."""
    tokens = min(recording.logits, key=len)
    question = {
        "binary": str(runtime / "wllama.wasm"),
        "files": [str(file.absolute()) for file in files],
        "context": model.context,
        "texts": list(recording.tokens),
        "tokens": tokens,
    }
    (scratch / "question.json").write_text(json.dumps(question), encoding="utf-8")
    (scratch / "try_model.mjs").write_text(
        bundle(Path(__file__).with_name("static") / "try_model.js"), encoding="utf-8"
    )
    shutil.copyfile(runtime / "wllama.js", scratch / "wllama.mjs")
    failure = f"The browser's llama.cpp can't run {model.name}. {_CURE} It says:"
    runtimes.run([runtimes.program("node"), "try_model.mjs"], failure, scratch)

    split = json.loads((scratch / "tokens.json").read_bytes())
    for (text, native), theirs in zip(recording.tokens.items(), split, strict=True):
        if theirs != native:
            raise ModelError(f"The browser's llama.cpp splits {shorten(text)!r} into other tokens. {_CURE}")
    nats = _divergence(recording.logits[tokens], np.fromfile(scratch / "logits.bin", "<f4"))
    if not nats <= _MOST_NATS:
        raise ModelError(
            f"The browser's llama.cpp gives {model.name} other probabilities, by a KL of {nats:.2f} nats. "
            f"{_CURE}"
        )


def _divergence(native: RawLogits, other: RawLogits) -> float:
    log_p, log_q = (row - np.logaddexp.reduce(row, dtype=np.float64) for row in (native, other))
    possible = np.isfinite(log_p)
    return float(np.exp(log_p[possible]) @ (log_p[possible] - log_q[possible]))
