"""The tab that samples many times from one step's final distribution, and counts the tokens."""

from typing import Any

import numpy as np

from lab.plots.markup import decoder_name
from lab.sampling.candidates import Candidates
from lab.sampling.rng import derive_key
from lab.sampling.step import Step
from lab.sampling.vocabulary import token_label
from lab.widgets import Event
from lab.widgets.workbench.model_change import ModelChange
from lab.widgets.workbench.session import Session
from lab.widgets.workbench.step_view import StepView
from lab.widgets.workbench.tabs.tab import STATIC, Tab

_DRAWS_PER_CLICK = 1000
_TOKENS_LISTED = 8


class DrawsTab(Tab):
    """Its table has a row for each of the likeliest tokens, and one for all the others."""

    name = "draws"
    label = "Many draws"
    help = "Draw 1,000 times from this step"
    group = "step"
    script = STATIC / "draws.js"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._requested = False
        self._distribution: Candidates | None = None
        self._rows: list[tuple[str, float]] = []
        self._counts: list[int] = []
        self._latest: list[int] = []
        """The row of each draw of the last click, for the page to animate."""

    def handle(self, event: Event) -> None:
        if event.get("action") == "draw":
            self._requested = True

    def on_model_change(self, change: ModelChange) -> None:
        self._distribution = None

    def content(self, shown: StepView | None) -> dict[str, Any] | None:
        requested, self._requested = self._requested, False
        if shown is None or shown.failed:
            return None
        final = shown.trace.final
        listed = final.leading(_TOKENS_LISTED).tolist()
        if not self._is_counting(final):
            self._start_counting(shown.step, final, listed)
        if requested:
            self._draw(shown.step, final, listed)
        name = decoder_name(shown.step.chain)
        note = f"These are draws from the chain alone, with no search by {name}." if name else ""
        return {"rows": self._rows, "counts": self._counts, "latest": self._latest, "note": note}

    def _is_counting(self, final: Candidates) -> bool:
        old = self._distribution
        if old is None:
            return False
        return np.array_equal(old.ids, final.ids) and np.array_equal(old.logits, final.logits)

    def _start_counting(self, step: Step, final: Candidates, listed: list[int]) -> None:
        rows = [(token_label(step.situation.vocabulary, token), final.prob(token)) for token in listed]
        if others := len(final) - len(listed):
            label = "1 other" if others == 1 else f"{others:,} others"
            rows.append((label, max(1 - sum(prob for _, prob in rows), 0)))
        self._distribution = final
        self._rows = rows
        self._counts = [0] * len(rows)
        self._latest = []

    def _draw(self, step: Step, final: Candidates, listed: list[int]) -> None:
        key = derive_key(step.situation.seed, step.situation.position, "many", sum(self._counts))
        drawn = np.random.default_rng(key).choice(final.ids, _DRAWS_PER_CLICK, p=final.probs).tolist()
        self._latest = [listed.index(token) if token in listed else len(listed) for token in drawn]
        self._counts = (self._counts + np.bincount(self._latest, minlength=len(self._rows))).tolist()
