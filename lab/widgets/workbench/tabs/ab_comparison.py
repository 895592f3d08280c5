"""The tab that continues the prompt with two chains and the same seed, and says where they first differ."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from lab.errors import LabError
from lab.generation.divergence import Divergence, divergence
from lab.generation.run import Run
from lab.plots.markup import TokenSpans, run_status, template
from lab.samplers.temperature import Greedy
from lab.sampling.chain import Chain
from lab.sampling.stage import Stage
from lab.sampling.step import Step
from lab.widgets import Event, chain_text
from lab.widgets.workbench import chain_editor
from lab.widgets.workbench.model_change import ModelChange
from lab.widgets.workbench.session import Session
from lab.widgets.workbench.step_view import StepView
from lab.widgets.workbench.tabs.tab import STATIC, Tab


@dataclass
class _Side:
    """The text of A or of B, which is a branch of the workbench's run."""

    run: Run
    spans: list[str] = field(default_factory=list)
    """Its tokens as HTML."""

    def view(self) -> dict[str, str]:
        return {"chain": self.run.chain.label, "text": "".join(self.spans), "status": run_status(self.run)}


class ABComparisonTab(Tab):
    """A is the chain on the cards, and B is the tab's own."""

    name = "duel"
    label = "A against B"
    help = "Compare two chains on the same random numbers"
    script = STATIC / "ab_comparison.js"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._chain_b = Chain(Greedy())
        self._clear()

    def handle(self, event: Event) -> None:
        session = self.session
        match event:
            case {"action": "chain_b", "text": str(text)}:
                with session.errors.shown_at("chain_b"):
                    self._chain_b = chain_text.from_text(text, [*self._chain_b, *session.run.chain])
            case {"action": "swap"}:
                new_a, self._chain_b = self._chain_b, session.run.chain
                session.set_chain(new_a)
                session.errors.dismiss("chain_b")
            case {"action": "run_both"} if not session.prompt_refused and "chain_b" not in session.errors:
                session.start(self._run_both(session.run, session.max_tokens), error_place="run_both")
            case {"action": "side", "index": int(index), "position": int(position)} if self._sides:
                session.go_to(self._sides[index].run.head, position)

    def on_new_text(self) -> None:
        self._clear()
        self.session.errors.dismiss("run_both")

    def on_model_change(self, change: ModelChange) -> None:
        earlier = len(change.notes)
        self._chain_b = change.chain(self._chain_b)
        change.notes[earlier:] = [f"In chain B: {note}" for note in change.notes[earlier:]]

    def on_stage_declared(self, stage: type[Stage]) -> None:
        with suppress(LabError):  # an error at B's box would block Run both until B was typed again
            self._chain_b = chain_editor.redeclared(self._chain_b, stage)

    def content(self, shown: StepView | None) -> dict[str, Any]:
        verdict = ""
        if self._divergence or self._finished:
            verdict = template("divergence").render(found=self._divergence)
        return {
            "chain_b": chain_text.as_text(self._chain_b),
            "sides": [side.view() for side in self._sides],
            "position": self._divergence.position if self._divergence else None,
            "verdict": verdict,
        }

    def _clear(self) -> None:
        self._sides: list[_Side] = []
        self._divergence: Divergence | None = None
        self._finished = False

    def _run_both(self, run: Run, max_tokens: int) -> Iterator[Step]:
        """Generate A's text and then B's. If A fails, B still runs."""
        self._clear()
        a, b = run.fork().rewind(0), run.fork().rewind(0)
        b.chain = self._chain_b
        self._sides = [_Side(a), _Side(b)]
        errors = []
        for side in self._sides:
            writer = TokenSpans()
            try:
                for step in side.run.stream(max_tokens):
                    side.spans.append(writer.next(step))
                    if self._divergence is None:
                        self._divergence = divergence(a.steps, b.steps)
                    yield step
            except LabError as error:
                errors.append(error)
        if errors:
            raise errors[0]
        self._finished = True
