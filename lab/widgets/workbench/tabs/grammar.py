"""The tab in which a grammar is edited and debugged. grammar_view.py reads the grammar's state for it."""

from typing import Any

from lab.plots.grammar_charts import masked_mass
from lab.plots.markup import template
from lab.sampling.chain import Chain
from lab.widgets import Event
from lab.widgets.workbench import chain_editor
from lab.widgets.workbench.model_change import ModelChange
from lab.widgets.workbench.session import Session
from lab.widgets.workbench.step_view import StepView
from lab.widgets.workbench.tabs.grammar_view import GrammarView, Questions
from lab.widgets.workbench.tabs.tab import STATIC, Chart, LatestValue, Tab


class GrammarTab(Tab):
    name = "grammar"
    label = "Grammar"
    help = "Constrain the text with a grammar, and see why a token is masked"
    script = STATIC / "grammar.js"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._questions = Questions()
        self._view = GrammarView(self._questions)
        self._chart = LatestValue[Chart]()
        self._diagnosis = LatestValue[str]()

    def handle(self, event: Event) -> None:
        session = self.session
        match event:
            case {"action": "grammar", "source": str(source)}:
                with session.errors.shown_at("grammar"):
                    session.set_chain(chain_editor.with_grammar(session.run.chain, source))
                    self._questions.draft = None
            case {"action": "masking", "resample": bool(resample)}:
                session.set_chain(chain_editor.with_masking(session.run.chain, resample))
            case {"action": "ask", "about": "draft" | "test" | "token" | "rule" | "diagnosing" as about}:
                setattr(self._questions, about, event.get("value"))
                session.errors.dismiss("grammar")

    def on_model_change(self, change: ModelChange) -> None:
        if isinstance(self._questions.token, int):
            self._questions.token = ""
        self._view = GrammarView(self._questions)
        self._chart.clear()
        self._diagnosis.clear()

    def on_run_set(self) -> None:
        self._questions.draft = None

    def on_chain_set(self, old: Chain) -> None:
        new = self.session.run.chain
        if chain_editor.grammar_box(new)["source"] != chain_editor.grammar_box(old)["source"]:
            self._questions.draft = None
            self.session.errors.dismiss("grammar")

    def content(self, shown: StepView | None) -> dict[str, Any]:
        in_use = chain_editor.first_grammar(self.session.run.chain)
        content = self._view.current(in_use, (shown.step, shown.trace) if shown else None)
        return content | {"diagnosis": self._diagnosis_html()}

    def chart(self, shown: StepView | None) -> Chart:
        steps = self.session.run.steps
        return self._chart.get(steps, lambda: masked_mass(steps))

    def _diagnosis_html(self) -> str:
        run = self.session.run
        if not self._questions.diagnosing or self.session.running:
            return ""
        # A diagnosis is about the chains that drew the text. After an error, it is about the present one.
        failed_chain = run.chain if run.stop_reason == "error" else None
        return self._diagnosis.get(
            (run.steps, run.stop_reason, failed_chain),
            lambda: template("diagnosis").render(diagnosis=run.diagnose()),
        )
