"""A session as the values that the page draws. Each key is the name of a trait, without its underscore."""

from typing import Any

from lab.grammar.sources import bundled_grammars
from lab.plots.markup import run_status, running_text, surprise_legend
from lab.samplers.mirostat import out_of_reach
from lab.widgets import chain_text
from lab.widgets.workbench import chain_editor, controls
from lab.widgets.workbench.cards import cards, catalogue
from lab.widgets.workbench.decoders import editor as decoder_editor
from lab.widgets.workbench.session import Session
from lab.widgets.workbench.step_view import NO_STEP, StepView
from lab.widgets.workbench.text_view import TextView


class Views:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._text = TextView()
        self._step: StepView | None = None

    def constants(self) -> dict[str, Any]:
        """What is sent only once."""
        return {
            "legend": surprise_legend(),
            "presets": chain_editor.presets(),
            "bundled_grammars": bundled_grammars(),
            "tabs": [
                {"name": tab.name, "label": tab.label, "help": tab.help, "group": tab.group}
                for tab in self._session.tabs.values()
            ],
        }

    def main(self) -> dict[str, Any]:
        """All but the tabs. It has to keep up with a slider, so no earlier token is drawn again."""
        session, run, selection = self._session, self._session.run, self._session.selection
        self._step = None
        step_values = NO_STEP
        with session.errors.shown_at("view"):
            self._step = StepView(session)
            step_values = self._step.values()
        return {
            "controls": controls.view(session),
            "models": session.models.view(),
            "catalogue": catalogue(),
            "selection": {
                "scale": selection.scale,
                "pinned": selection.pinned,
                "tab": selection.tab,
            },
            "rendered_prompt": running_text(run.prompt_text),
            "status": {
                "text": run_status(run),
                "running": session.running,
                "finished": run.finished,
                "searching": session.searching.is_under_way,
                "branches": len(run.tree),
            },
            "editor": {"cards": cards(run.chain), "text": chain_text.as_text(run.chain)},
            "decoder": decoder_editor.view(run.chain),
            "chain_notes": session.chain_notes + out_of_reach(run.chain, run.steps),
            "grammar": chain_editor.grammar_box(run.chain),
            **self.notices(),
            **self._text.values(run.steps),
            **step_values,
        }

    def notices(self) -> dict[str, Any]:
        """The part of `main` that is not about the run, and all that typing a draft can change."""
        session = self._session
        return {
            "errors": self._errors(),
            "drafts": dict(session.drafts),
            "history": session.history.view(),
            "notices": {
                "notes": session.notes,
                "opening": dict(vars(session.opening)) if session.opening else None,
                "waiting": session.waiting.view(),
            },
        }

    def open_tab(self) -> dict[str, Any]:
        """The open tab, for the step that `main` last showed. One that fails shows nothing."""
        session = self._session
        tab = session.tabs[session.selection.tab]
        content, chart = None, {}
        with session.errors.shown_at("tab"):
            content, chart = tab.content(self._step), tab.chart(self._step)
        values: dict[str, Any] = {
            "tab_content": {"tab": tab.name, "value": content},
            "tab_chart": {"tab": tab.name, "value": chart},
        }
        values["errors"] = self._errors()
        return values

    def _errors(self) -> dict[str, str]:
        """A stage that fails stops both the run and the table. Its error is shown only at the table."""
        errors = dict(self._session.errors)
        if errors.get("run") == errors.get("view"):
            errors.pop("run", None)
        return errors
