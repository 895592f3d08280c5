"""The tab that replays a pasted text or a server's log, and reports which tokens the chain would forbid."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from lab.engines.logs import Log, LogReplay
from lab.errors import LabError
from lab.generation.tree import Node
from lab.plots.markup import template
from lab.sampling.chain import Chain
from lab.sampling.step import Step
from lab.sampling.vocabulary import token_label
from lab.widgets import Event
from lab.widgets.workbench import text_actions
from lab.widgets.workbench.model_change import ModelChange
from lab.widgets.workbench.session import Session
from lab.widgets.workbench.step_view import StepView
from lab.widgets.workbench.tabs.tab import STATIC, Tab

_MOST_TOKENS_LISTED = 300


@dataclass(frozen=True)
class _Replay:
    """The latest replay, as far as it has come."""

    text: str = ""
    length: int = 0
    """How many tokens the text has. It is 0 before the first replay."""
    chain: Chain | None = None
    head: Node | None = None
    refused: str = ""
    """The label of the token that ended it, if one did."""
    refusal: str = ""
    from_log: bool = False
    findings: tuple[str, ...] = ()
    """For a log: what was assumed, where our grammar differs, and how well the figures agree."""
    differences: tuple[int, ...] = ()
    """The positions of the tokens at which our grammar differs."""
    diagnosis: str = ""


class ReplayTab(Tab):
    name = "replay"
    label = "Replay"
    help = "Paste a text or a server's log, and see which of its tokens the chain would allow"
    script = STATIC / "replay.js"

    state: _Replay

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.state = _Replay()
        self._task: Iterator[object] | None = None

    def handle(self, event: Event) -> None:
        session = self.session
        match event:
            case {"action": "replay", "text": str(text)} if not session.prompt_refused:
                session.drafts["replay"] = text
                with session.errors.shown_at("replay"):
                    self._task = self._replay(text, text_actions.tokenize(session, text, position=0))
                    session.start(self._task, error_place="replay")
            case {"action": "replay_log", "request": str(request), "response": str(response)}:
                session.drafts |= {"log_request": request, "log_response": response}
                with session.errors.shown_at("replay"):
                    replay = LogReplay(session.run.model, Log(request, response), seed=session.run.seed)
                    session.set_run(replay.run)
                    self._task = self._replay_log(replay)
                    session.start(self._task, error_place="replay")
            case {"action": "replayed_token", "position": int(position)}:
                self._select(position)

    def on_new_text(self) -> None:
        self.state = _Replay()
        self.session.errors.dismiss("replay")

    def on_chain_set(self, old: Chain) -> None:
        self.session.errors.dismiss("replay")

    def on_model_change(self, change: ModelChange) -> None:
        self._task = None

    def content(self, shown: StepView | None) -> str:
        state, steps = self.state, self._steps()
        if not (steps or state.refused or state.diagnosis):
            return ""
        selected = self._selected(steps)
        return template("replay").render(
            steps=steps,
            mean=sum(step.surprise for step in steps) / max(len(steps), 1),
            tally=Counter(step.forbidden_by for step in steps if step.forbidden_by).most_common(),
            chips=[
                (step, token_label(step.situation.vocabulary, step.token))
                for step in steps[:_MOST_TOKENS_LISTED]
            ],
            selected=selected,
            refused=state.refused,
            refusal=state.refusal,
            length=state.length,
            caution=self._caution(steps),
            reason=self._reason(selected),
            findings=state.findings,
            differences=state.differences,
            diagnosis=state.diagnosis,
        )

    def _replay(self, text: str, tokens: list[int]) -> Iterator[object]:
        session = self.session
        self.state = _Replay(text, len(tokens), session.run.chain)
        task = text_actions.forcing(session, tokens, position=0)
        for token in tokens:
            try:
                next(task)
            except LabError as error:
                label = token_label(session.run.model, token)
                self.state = replace(self.state, refused=label, refusal=str(error))
                raise
            self.state = replace(self.state, head=session.run.head)
            yield token

    def _replay_log(self, replay: LogReplay) -> Iterator[object]:
        """The log brings its own prompt and chain, so its run has taken the place of the old one."""
        self.state = _Replay(length=len(replay.tokens), chain=replay.chain, from_log=True)
        for step in replay.steps():
            marked = tuple(difference.position for difference in replay.differences)
            self.state = replace(self.state, head=replay.run.head, chain=step.chain, differences=marked)
            yield step
        report = replay.report()
        self.state = replace(self.state, findings=tuple(report.findings), diagnosis=str(report.diagnosis))

    def _steps(self) -> list[Step]:
        """Before the first replay, those of the text that were given and not drawn."""
        if not self.state.length:
            return [step for step in self.session.run.steps if step.forced and step.given]
        return [node.step for node in self.state.head.path] if self.state.head else []

    def _select(self, position: int) -> None:
        """The text may have left the replay's branch since."""
        session, head = self.session, self.state.head
        on_its_branch = session.run.head is not None and head in session.run.head.path
        if self.state.length and not (on_its_branch and position < len(self._steps())):
            session.go_to(head, position)
        session.selection.select(position, len(session.run.steps))
        session.errors.dismiss("replay")

    def _selected(self, steps: Sequence[Step]) -> Step | None:
        run = self.session.run
        position = self.session.selection.position_shown(run)
        shown = None if position is None else run.steps[position]
        return shown if shown in steps else None

    def _reason(self, selected: Step | None) -> str:
        """Why the selected token is marked, or else the refused one."""
        if selected is not None:
            return selected.why(selected.token) if selected.forbidden_by else ""
        return "" if self.session.errors.get("replay") == self.state.refusal else self.state.refusal

    def _caution(self, steps: Sequence[Step]) -> str:
        state, session = self.state, self.session
        # A log's replay changes the chain itself, where our grammar differs.
        chains = [step.chain for step in steps if not state.from_log]
        chains += [] if state.chain is None else [state.chain]
        if any(chain != session.run.chain for chain in chains):
            return "Out of date: the chain has changed since. Replay again."
        if state.length and not state.from_log and session.drafts.get("replay", state.text) != state.text:
            return "Out of date: this report is of another text than the one in the box."
        running = self._task is not None and session.is_doing(self._task)
        if len(steps) < state.length and not (running or state.refused):
            return f"The replay was stopped after {len(steps):,} of {state.length:,} tokens."
        return ""
