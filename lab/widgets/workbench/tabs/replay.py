"""The tab that forces a pasted text after the prompt, and reports which tokens the chain would forbid."""

from collections import Counter
from collections.abc import Sequence

from lab.plots.markup import template
from lab.sampling.step import Step
from lab.sampling.vocabulary import token_label
from lab.widgets import Event
from lab.widgets.workbench import text_actions
from lab.widgets.workbench.model_change import ModelChange
from lab.widgets.workbench.session import Session
from lab.widgets.workbench.step_view import StepView
from lab.widgets.workbench.tabs.tab import STATIC, LatestValue, Tab

_MOST_TOKENS_LISTED = 300


class ReplayTab(Tab):
    name = "replay"
    label = "Replay"
    help = "Paste a text, and see which of its tokens the chain would allow"
    script = STATIC / "replay.js"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._report = LatestValue[str]()

    def handle(self, event: Event) -> None:
        match event:
            case {"action": "replay", "text": str(text)} if not self.session.prompt_refused:
                text_actions.force_at(self.session, text, position=0, error_place="replay")

    def on_new_text(self) -> None:
        self.session.errors.dismiss("replay")

    def on_model_change(self, change: ModelChange) -> None:
        self._report.clear()

    def content(self, shown: StepView | None) -> str:
        steps = self.session.run.steps
        return self._report.get(steps, lambda: _report(steps))


def _report(steps: Sequence[Step]) -> str:
    given = [step for step in steps if step.forced and step.given]
    if not given:
        return ""
    listed = given[:_MOST_TOKENS_LISTED]
    return template("replay").render(
        steps=given,
        mean=sum(step.surprise for step in given) / len(given),
        tally=Counter(step.forbidden_by for step in given if step.forbidden_by).most_common(),
        chips=[(step, token_label(step.situation.vocabulary, step.token)) for step in listed],
    )
