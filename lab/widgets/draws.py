"""Many draws from one step's final distribution, for the page to count one by one."""

from typing import Any

import numpy as np

from lab.sampling.candidates import Candidates
from lab.sampling.rng import derive_key
from lab.sampling.step import Step
from lab.sampling.vocabulary import token_label

COUNT = 1000
_ROWS = 8


class Draws:
    def __init__(self) -> None:
        self.wanted = False
        self._final: Candidates | None = None
        self._view: dict[str, Any] = {}

    def view(self, step: Step, final: Candidates) -> dict[str, Any]:
        """The counts start afresh whenever the distribution changes."""
        tokens, old = final.leading(_ROWS).tolist(), self._final
        if not (old and np.array_equal(old.ids, final.ids) and np.array_equal(old.logits, final.logits)):
            rows = [(token_label(step.situation.vocabulary, token), final.prob(token)) for token in tokens]
            if others := len(final) - len(tokens):
                rows.append(
                    (f"{others:,} other{'s' * (others > 1)}", max(1 - sum(prob for _, prob in rows), 0))
                )
            self._final, self._view = final, {"rows": rows, "counts": [0] * len(rows), "latest": []}
        if self.wanted:
            counts = self._view["counts"]
            key = derive_key(step.situation.seed, step.situation.position, "many", sum(counts))
            drawn = np.random.default_rng(key).choice(final.ids, COUNT, p=final.probs).tolist()
            latest = [tokens.index(token) if token in tokens else len(tokens) for token in drawn]
            counts = (counts + np.bincount(latest, minlength=len(counts))).tolist()
            self.wanted, self._view = False, self._view | {"counts": counts, "latest": latest}
        return self._view
