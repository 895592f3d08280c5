"""The tab that continues the prompt with two chains and the same seed, and says where they first differ."""

from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import Any, cast

from lab.errors import LabError
from lab.generation.decoders.decoder import Decoder
from lab.generation.divergence import divergence
from lab.generation.run import Run
from lab.generation.tree import Node
from lab.plots.markup import TokenSpans, run_status, template
from lab.samplers.temperature import Greedy
from lab.sampling.chain import Chain
from lab.sampling.stage import Stage
from lab.sampling.step import Step
from lab.widgets import Event, chain_text
from lab.widgets.error_messages import collected_warnings
from lab.widgets.workbench import chain_editor
from lab.widgets.workbench.model_change import ModelChange
from lab.widgets.workbench.session import Session
from lab.widgets.workbench.step_view import StepView
from lab.widgets.workbench.tabs.tab import STATIC, LatestValue, Tab


@dataclass(frozen=True)
class _Side:
    """The text of A or of B, which is a branch of the workbench's run."""

    chain: Chain
    head: Node | None = None
    status: str = ""

    @property
    def steps(self) -> list[Step]:
        return [node.step for node in self.head.path] if self.head else []

    def view(self) -> dict[str, str]:
        text = "".join(map(TokenSpans().next, self.steps))
        return {"chain": self.chain.label, "text": text, "status": self.status}


@dataclass(frozen=True)
class _State:
    chain_b: Chain
    sides: tuple[_Side, ...] = ()
    seed: int = 0
    max_tokens: int = 0
    """With `seed`, what the sides were drawn with."""
    finished: bool = False


class ABComparisonTab(Tab):
    """A is the chain on the cards, and B is the tab's own."""

    name = "duel"
    label = "A against B"
    help = "Compare two chains on the same random numbers"
    script = STATIC / "ab_comparison.js"

    state: _State

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.state = _State(Chain(Greedy()))
        self._task: Iterator[object] | None = None
        self._result = LatestValue[dict[str, Any]]()

    def handle(self, event: Event) -> None:
        session, state = self.session, self.state
        match event:
            case {"action": "chain_b", "text": str(text)}:
                with session.errors.shown_at("chain_b"):
                    with collected_warnings() as warnings:
                        chain = chain_text.from_text(text, state.chain_b, session.run.chain)
                    self._set_chain_b(chain)
                    session.notes = warnings
            case {"action": "swap"}:
                self._swap()
            case {"action": "run_both"} if "chain_b" in session.errors:
                session.say("Chain B was refused. Correct it first.")
            case {"action": "run_both"} if not session.prompt_refused:
                self._task = self._run_both(session.run, session.max_tokens)
                session.start(self._task, error_place="run_both")
            case {"action": "side", "index": int(index), "position": int(position)} if state.sides:
                session.go_to(state.sides[index].head, position)

    def on_new_text(self) -> None:
        self.state = _State(self.state.chain_b)
        self.session.errors.dismiss("run_both")

    def on_chain_set(self, old: Chain) -> None:
        self.session.errors.dismiss("run_both")

    def on_model_change(self, change: ModelChange) -> None:
        earlier = len(change.notes)
        self.state = replace(self.state, chain_b=change.chain(self.state.chain_b))
        change.notes[earlier:] = [f"In chain B: {note}" for note in change.notes[earlier:]]
        self._task = None
        self._result.clear()

    def on_stage_declared(self, stage: type[Stage]) -> None:
        self._redeclare(stage)

    def on_decoder_declared(self, decoder: type[Chain]) -> None:
        self._redeclare(decoder)

    def _redeclare(self, kind: type) -> None:
        with suppress(LabError):  # an error at B's box would block Run both until B was typed again
            self.state = replace(self.state, chain_b=chain_editor.redeclared(self.state.chain_b, kind))

    def content(self, shown: StepView | None) -> dict[str, Any]:
        state = self.state
        result = self._result.get((state.sides, state.finished), self._compare)
        return result | {"chain_b": chain_text.as_text(state.chain_b), "caution": self._caution()}

    @property
    def _running(self) -> bool:
        return self._task is not None and self.session.is_doing(self._task)

    def _set_chain_b(self, chain: Chain) -> None:
        self.state = replace(self.state, chain_b=chain)
        self.session.drop_drafts("chain_b")
        self.session.errors.dismiss("chain_b", "run_both")

    def _swap(self) -> None:
        """The texts change sides with their chains, so the verdict is worked out again."""
        if self._running:
            self.session.stop()
        new_a = self.state.chain_b
        self._set_chain_b(self.session.run.chain)
        self.state = replace(self.state, sides=self.state.sides[::-1])
        self.session.set_chain(new_a)

    def _compare(self) -> dict[str, Any]:
        sides = self.state.sides
        found = divergence(sides[0].steps, sides[1].steps) if sides else None
        return {
            "sides": [side.view() for side in sides],
            "position": found.position if found else None,
            "verdict": template("divergence").render(found=found) if found or self.state.finished else "",
        }

    def _caution(self) -> str:
        """Why the texts are not what Run both would give now."""
        state, session = self.state, self.session
        if not state.sides:
            return ""
        changes = {
            "chain A": state.sides[0].chain != session.run.chain,
            "chain B": state.sides[1].chain != state.chain_b,
            "the seed": state.seed != session.run.seed,
            "the token limit": state.max_tokens != session.max_tokens,
        }
        if changed := [name for name, differs in changes.items() if differs]:
            return (
                f"Out of date: these texts were drawn before {' and '.join(changed)} changed. Run both again."
            )
        return (
            "" if state.finished or self._running else "These texts were stopped before they were complete."
        )

    def _run_both(self, run: Run, max_tokens: int) -> Iterator[object]:
        """Generate A's text and then B's. If A fails, B still runs."""
        a, b = run.fork().rewind(0), run.fork().rewind(0)
        b.chain, a.search, b.search = self.state.chain_b, None, None
        self.state = _State(b.chain, (_Side(a.chain), _Side(b.chain)), run.seed, max_tokens)
        errors = []
        for index, side in enumerate((a, b)):
            stream = side.stream_search if isinstance(side.chain, Decoder) else side.stream
            try:
                with closing(cast(Generator[object], stream(max_tokens))) as work:
                    for done in work:
                        self._set_side(index, side)
                        yield done
            except LabError as error:
                errors.append(error)
            self._set_side(index, side)
        if errors:
            raise errors[0]
        self.state = replace(self.state, finished=True)

    def _set_side(self, index: int, run: Run) -> None:
        sides = list(self.state.sides)
        sides[index] = _Side(run.chain, run.head, run_status(run))
        self.state = replace(self.state, sides=tuple(sides))
