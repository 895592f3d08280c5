"""The tab in which a grammar is edited and debugged. grammar_view.py reads the grammar's state for it."""

from typing import Any

from lab.errors import GrammarError
from lab.generation.parsing import violations
from lab.grammar.schema.documents import is_json_text
from lab.grammar.stage import Grammar
from lab.plots.grammar_charts import masked_mass
from lab.plots.markup import template
from lab.sampling.chain import Chain
from lab.widgets import Event
from lab.widgets.workbench import chain_editor
from lab.widgets.workbench.model_change import ModelChange
from lab.widgets.workbench.session import Session
from lab.widgets.workbench.step_view import StepView
from lab.widgets.workbench.tabs.grammar_texts import GrammarTexts, compiled, gives
from lab.widgets.workbench.tabs.grammar_view import GrammarView, Questions
from lab.widgets.workbench.tabs.tab import STATIC, Chart, LatestValue, Tab


class GrammarTab(Tab):
    name = "grammar"
    label = "Grammar"
    help = "Constrain the text with a grammar, and see why a token is masked"
    script = STATIC / "grammar.js"

    state: GrammarTexts

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.state = GrammarTexts().showing(self._in_use)
        self._questions = Questions()
        self._view = GrammarView(self._questions)
        self._chart = LatestValue[Chart]()
        self._diagnosis = LatestValue[str]()
        self._violations = LatestValue[str]()

    @property
    def _in_use(self) -> Grammar | None:
        return chain_editor.first_grammar(self.session.run.chain)

    @property
    def _is_applied(self) -> bool:
        return gives(self.state.text, self._in_use)

    def handle(self, event: Event) -> None:
        session = self.session
        match event:
            case {"action": "grammar_draft", "text": str(text)}:
                self.state = self.state.with_typed(text)
                session.errors.dismiss("grammar")
            case {"action": "grammar", "source": str(source)}:
                self.state = self.state.with_typed(source)
                self._apply()
            case {"action": "choose_grammar", "name": str(name)}:
                self.state = self.state.choosing(name)
                self._apply()
            case {"action": "show_grammar_in_use"}:
                self._show_in_use()
            case {"action": "masking", "resample": bool(resample)}:
                session.set_chain(chain_editor.with_masking(session.run.chain, resample))
            case {"action": "ask", "about": "test", "value": str(text)}:
                session.drafts["test"] = text
            case {"action": "ask", "about": "token" | "rule" | "diagnosing" as about}:
                setattr(self._questions, about, event.get("value"))
            case {"action": "step" | "run" | "run_both" | "replay"} if not self._is_applied:
                used = "the rules that were applied before" if self._in_use else "no grammar"
                session.say(f"The rules in the grammar editor are not applied, so this follows {used}.")

    def on_model_change(self, change: ModelChange) -> None:
        if isinstance(self._questions.token, int):
            self._questions.token = ""
        self._view = GrammarView(self._questions)
        self._chart.clear()
        self._diagnosis.clear()
        self._violations.clear()

    def on_run_set(self) -> None:
        self._show_in_use()

    def on_chain_set(self, old: Chain) -> None:
        before, now = chain_editor.first_grammar(old), self._in_use
        if (before and before.source) != (now and now.source):
            self._show_in_use()

    def content(self, shown: StepView | None) -> dict[str, Any]:
        text = self.state.text
        editor = compiled(text)
        self._questions.test = self.session.drafts.get("test", "")
        looked_at = (shown.step, shown.trace) if shown else None
        return self._view.current(editor, self._in_use if self._is_applied else None, looked_at) | {
            "editor": {
                "choices": self.state.choices(),
                "chosen": self.state.chosen,
                "text": text,
                "rules": editor.grammar.source if editor.grammar and is_json_text(text) else "",
                "applied": self._is_applied,
                "caution": self._caution(),
            },
            "violation": self._violation(),
            "rule_asked": self._questions.rule,
            "diagnosing": self._questions.diagnosing,
            "diagnosis": self._diagnosis_html(),
        }

    def _apply(self) -> None:
        session, editor = self.session, compiled(self.state.text)
        with session.errors.shown_at("grammar"):
            if editor.error:
                raise GrammarError(str(editor.error))
            session.set_chain(chain_editor.with_grammar(session.run.chain, editor.grammar))

    def _show_in_use(self) -> None:
        self.state = self.state.showing(self._in_use)
        self.session.errors.dismiss("grammar")

    def _caution(self) -> str:
        """How the rules in force differ from those in the editor."""
        in_use = self._in_use
        if not self._is_applied:
            in_force = "The rules applied before are" if in_use and in_use.enabled else "No grammar is"
            return f"Not applied. {in_force} in force."
        return "This grammar is switched off on its card." if in_use and not in_use.enabled else ""

    def _violation(self) -> str:
        """How the finished text breaks a keyword that its grammar doesn't enforce."""
        run = self.session.run
        if self.session.running:
            return ""
        try:
            return self._violations.get(run.steps, lambda: "\n".join(violations(run)))
        except GrammarError as error:
            return str(error)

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
