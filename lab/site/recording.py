"""Records the logits that let the site work before its model has arrived."""

from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np

from lab.generation.run import Run
from lab.model.protocol import LanguageModel, RawLogits, kept
from lab.sampling.arrays import TokenIds
from lab.sampling.chain import Chain
from lab.site.model_card import Recording
from lab.site.tours import Scene

MOST_BYTES = 4_000_000
"""Every visitor waits for them, so there are few: 20 rows of the default model's."""
_STEPS = 4


class _Recorder:
    """A model that notes what it is asked."""

    def __init__(self, model: LanguageModel) -> None:
        self._model, self.recording = model, Recording()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def tokenize(self, text: str) -> list[int]:
        return list(self.recording.tokens.setdefault(text, self._model.tokenize(text)))

    def logits(self, tokens: TokenIds, *, prompt_length: int | None = None) -> RawLogits:
        row = kept(self._model.logits(tokens, prompt_length=prompt_length))
        return self.recording.logits.setdefault(tuple(np.asarray(tokens).tolist()), row)


def record(model: LanguageModel, opening: Scene, others: Sequence[Scene]) -> Recording:
    """Each scene's first step, and then, while there is room, the steps that the opening chain would take."""
    recorder = _Recorder(model)
    recording = cast(LanguageModel, recorder)
    for scene in (opening, *others):
        scene.start(recording).peek()
    prompts = dict.fromkeys(scene.prompt for scene in (opening, *others))
    stages = Chain(*opening.start(model).chain)  # without any decoder, which would ask for many rows a step
    runs = [Run(recording, prompt, stages, seed=opening.seed) for prompt in prompts]
    for run in _in_turns(runs):
        if (len(recorder.recording.logits) + 1) * 4 * model.vocabulary_size > MOST_BYTES:
            break
        run.step()
        if not run.finished:
            run.peek()
    return recorder.recording


def _in_turns(runs: Sequence[Run]) -> Iterator[Run]:
    for _ in range(_STEPS):
        yield from (run for run in runs if not run.finished)
