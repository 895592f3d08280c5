"""The comparison widget: a form, an evaluation, and its tables, charts and texts.

`evaluate` doesn't return between tokens, so a whole evaluation is one unit of work for the scheduler. Events
are handled as they arrive, not as the scheduler's jobs, or Stop would wait behind that unit. Without a worker
thread no event arrives until the evaluation is over, so it can't be stopped.
"""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import traitlets

from lab.errors import LabError
from lab.evaluation.evaluate import evaluate
from lab.evaluation.progress import Panel
from lab.evaluation.prompts.prompt_sets import PromptSet
from lab.evaluation.result import Result
from lab.evaluation.study import Chains, distinctly_named, named_chains
from lab.model.protocol import LanguageModel
from lab.plots.comparison import comparison_table
from lab.plots.exporting import side_by_side
from lab.plots.result_charts import result_chart
from lab.sampling.chain import Chain
from lab.widgets import Event
from lab.widgets.base import ScheduledWidget
from lab.widgets.bundler import bundle
from lab.widgets.comparison.form import Form
from lab.widgets.error_messages import message_for
from lab.widgets.workbench.widget import Workbench

_SCRIPT = Path(__file__).with_name("static") / "comparison.js"
_BASELINE = {"temperature only": "Temperature(0.8)"}


class Comparison(ScheduledWidget):
    """Compare chains over many prompts. Show it as the last line of a cell.

    Given a model in place of a workbench, it shows a workbench of its own beneath. Other keywords go to
    `evaluate`.
    """

    _form = traitlets.Dict().tag(sync=True)
    _status = traitlets.Dict().tag(sync=True)
    _tables = traitlets.Unicode().tag(sync=True)
    _chart = traitlets.Dict().tag(sync=True)
    _texts = traitlets.Dict(traitlets.Unicode()).tag(sync=True)

    def __init__(
        self,
        workbench: Workbench | LanguageModel,
        chains: Chains | None = None,
        prompts: PromptSet = "stories",
        *,
        max_tokens: int = 48,
        samples: int = 1,
        **settings: Any,
    ) -> None:
        self._has_own_workbench = not isinstance(workbench, Workbench)
        self.workbench = workbench if isinstance(workbench, Workbench) else Workbench(workbench)
        if chains is None:
            chains = _BASELINE | {"workbench": self.workbench.chain}
        self._inputs = Form(named_chains(chains), prompts, max_tokens, samples)
        # With a store, Compare resumes after Stop, and after a chain is added.
        self._folder = TemporaryDirectory(prefix="sampling-lab-")
        self._settings = {"store": Path(self._folder.name, "texts.db"), **settings}
        self.result: Result | None = None
        """The result of the latest evaluation, whether or not it was stopped."""
        self._chart_kind = "intervals"
        self._text_page = 0
        self._stop_requested = False
        super().__init__(bundle(_SCRIPT), _form=self._inputs.view(), _status={"running": False, "done": 0})

    @property
    def chains(self) -> dict[str, Chain]:
        """The chains in the form, by name."""
        return dict(self._inputs.chains)

    def close(self) -> None:
        self._stop_requested = True
        super().close()

    def _ipython_display_(self) -> None:
        from IPython.display import display

        widgets = [self, self.workbench] if self._has_own_workbench else [self]
        for widget in widgets:
            data = widget._repr_mimebundle_()
            display(data[0] if isinstance(data, tuple) else data, raw=True)

    def _on_event(self, event: Event) -> None:
        self._errors = {}
        try:
            self._handle(event)
        except LabError as error:
            self._errors = {"form": str(error)}
        finally:
            self._form = self._inputs.view()
            self._acknowledge(event)

    def _handle(self, event: Event) -> None:
        match event:
            case {"action": "take"}:
                self._inputs.add(self.workbench.chain)
            case {"action": "run"} if not self._status["running"]:
                self._start()
            case {"action": "stop"}:
                self._stop_requested = True
            case {"action": "chart", "kind": str(kind)}:
                self._chart_kind = kind
                self._publish_chart()
            case {"action": "page", "by": int(by)}:
                self._text_page += by
                self._publish_texts()
            case {"action": "open", "row": int(row)} if self.result is not None:
                self.workbench.run = self.result.run(self.workbench.run.model, row)
            case _:
                self._inputs.handle(event)

    def _start(self) -> None:
        """Evaluate the form as it is now. The user may go on editing it."""
        chains = distinctly_named(self._inputs.chains)
        prompts = self._inputs.prompts
        panel = Panel(self._show_progress, lambda: self._stop_requested)
        settings = {**self._settings, **self._inputs.sizes, "progress": panel}
        self._stop_requested = False
        self._status = {"running": True, "done": 0}
        self._schedule(lambda: self._evaluate(chains, prompts, settings))

    def _evaluate(self, chains: dict[str, Chain], prompts: PromptSet, settings: dict[str, Any]) -> None:
        try:
            with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
                result = evaluate(self.workbench.run.model, chains, prompts, **settings)
            self._errors = {"form": "\n".join(str(warning.message) for warning in caught)}
            if len(result.samples):
                self.result = result
                self._publish_tables(result)
                self._publish_texts()
                self._publish_chart()
        except Exception as error:
            self._errors = {"form": message_for(error)}
        finally:
            self._status = {"running": False, "done": self._status["done"], "stopped": self._stop_requested}

    def _show_progress(self, done: float, time_left: str) -> None:
        self._status = {"running": True, "done": done, "time_left": time_left}

    def _publish_tables(self, result: Result) -> None:
        html = comparison_table(result)
        if differences := result.shown_differences:
            html += differences._repr_html_()
        self._tables = html

    def _publish_chart(self) -> None:
        self._chart = {}  # so that the old chart doesn't stay if this one can't be drawn
        if self.result is not None:
            self._chart = result_chart(self.result, self._chart_kind)

    def _publish_texts(self) -> None:
        """A page has every chain's text for one sample of one prompt."""
        if self.result is None:
            return
        pages = [texts for _, texts in self.result.samples.groupby(["prompt_index", "sample"])]
        texts = pages[self._text_page % len(pages)]
        title = f"Prompt {texts['prompt_index'].iloc[0] + 1} of {self.result.settings['prompts']}"
        if self.result.settings["samples"] > 1:
            title += f", sample {texts['sample'].iloc[0] + 1}"
        self._texts = {"title": title, "html": side_by_side(texts, openable=True)}
