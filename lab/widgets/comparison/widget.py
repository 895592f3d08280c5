"""The comparison widget: a form, an evaluation, and its tables, charts and texts.

`evaluate` doesn't return between tokens, so a whole evaluation is one unit of work for the scheduler. Events
are handled as they arrive, not as the scheduler's jobs, or Stop would wait behind that unit. So it has a
worker thread even in Colab. With none, no event arrives until the evaluation is over, so it can't be stopped.
"""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import traitlets

from lab.errors import counted
from lab.evaluation.evaluate import evaluate
from lab.evaluation.progress import Panel
from lab.evaluation.prompts.prompt_sets import PromptSet
from lab.evaluation.result import Result
from lab.evaluation.study import Chains, named_chains
from lab.model.protocol import LanguageModel
from lab.plots.comparison import comparison_table
from lab.plots.exporting import side_by_side
from lab.plots.result_charts import available_kinds, result_chart
from lab.sampling.chain import Chain
from lab.sampling.declaration import registry
from lab.widgets import Event
from lab.widgets.base import ScheduledWidget
from lab.widgets.bundler import bundle
from lab.widgets.comparison import transfers
from lab.widgets.comparison.form import Form
from lab.widgets.error_messages import ErrorMessages, collected_warnings
from lab.widgets.scheduler import ThreadScheduler
from lab.widgets.workbench.widget import Workbench

_SCRIPT = Path(__file__).with_name("static") / "comparison.js"
_BASELINE = {"temperature only": "Temperature(0.8)"}
_MOST_CHAINS_LISTED = 6


class Comparison(ScheduledWidget):
    """Compare chains over many prompts. Show it as the last line of a cell.

    Given a model in place of a workbench, it shows a workbench of its own beneath. Other keywords go to
    `evaluate`.
    """

    _has_long_units = True

    _can_stop = traitlets.Bool().tag(sync=True)
    _form = traitlets.Dict().tag(sync=True)
    _status = traitlets.Dict().tag(sync=True)
    _tables = traitlets.Unicode().tag(sync=True)
    _outdated = traitlets.Unicode().tag(sync=True)
    """Why the results on show are not those of the form above them."""
    _chart_menu = traitlets.Dict().tag(sync=True)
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
        """The result on show: that of the latest evaluation that finished any text."""
        self._result_for: object = None
        """What was asked for then. None once a later evaluation has begun."""
        self._last_asked: object = None
        self._messages = ErrorMessages()
        self._uploaded: list[str] = []
        self._chart_kind = "intervals"
        self._text_page = 0
        self._stop_requested = self._is_closed = False
        self._panel = Panel(self._show_progress, lambda: self._stop_requested)
        super().__init__(bundle(_SCRIPT), _form=self._inputs.view(), _status={"running": False, "done": 0})
        self._can_stop = isinstance(self._scheduler, ThreadScheduler)
        registry.watch(self._on_declared)

    @property
    def chains(self) -> dict[str, Chain]:
        """The chains in the form, by name."""
        return {row.name: row.chain for row in self._inputs.rows}

    def close(self) -> None:
        self._stop_requested = self._is_closed = True
        if hasattr(self, "_panel") and not self._status.get("running"):
            self._panel.paused.drop()
        super().close()

    def _ipython_display_(self, **_: object) -> None:
        super()._ipython_display_()
        if self._has_own_workbench and self.workbench.comm is not None:
            self.workbench._ipython_display_()

    def _on_declared(self, kind: type) -> None:
        if not self._is_closed:
            for row in self._inputs.rows:
                row.redeclare(kind)
            self._publish_form()

    def _on_event(self, event: Event) -> None:
        self._messages.dismiss("form", "findings")
        is_below = event.get("action") in ("chart", "page", "open", "export")
        with self._messages.shown_at("findings" if is_below else "form"):
            self._handle(event)
        try:
            self._publish_form()
        finally:
            self._acknowledge(event)

    def _handle(self, event: Event) -> None:
        match event:
            case {"action": "take"}:
                self._inputs.add(self.workbench.chain)
            case {"action": "run"} if not self._status["running"] and not self._inputs.problems:
                self._start()
            case {"action": "upload", "name": str(name), "index": int(index), "data": str(piece)}:
                self._uploaded[index:] = [piece]
                if event.get("last"):
                    self._use_upload(name)
            case {"action": "export", "what": str(what), "name": str(name)}:
                self._export(what, name)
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

    def _use_upload(self, name: str) -> None:
        pieces, self._uploaded = self._uploaded, []
        with collected_warnings() as notes:
            self._inputs.add_prompts(name, transfers.uploaded_prompts(name, pieces))
        self._messages["run"] = "\n".join(notes)

    def _export(self, what: str, name: str) -> None:
        buffers = []  # the page waits for an answer, so a failure is answered too, with no file
        try:
            if self.result is not None:
                name, data = transfers.exported(self.result, what, name, self._chart_kind)
                buffers.append(data)
        finally:
            self.send({"download": name}, buffers)

    def _start(self) -> None:
        """Evaluate the form as it is now. The user may go on editing it."""
        chains, prompts, asked = self._inputs.named_chains(), self._inputs.prompts, self._inputs.state()
        settings = {**self._settings, **self._inputs.sizes, "progress": self._panel}
        goes_on = self._status.get("stopped") and asked == self._last_asked
        self._stop_requested, self._last_asked, self._result_for = False, asked, None
        self._messages.dismiss("run")
        self._status = {"running": True, "done": self._status["done"] if goes_on else 0}
        self._schedule(lambda: self._evaluate(chains, prompts, settings, asked))

    def _evaluate(
        self, chains: dict[str, Chain], prompts: PromptSet, settings: dict[str, Any], asked: object
    ) -> None:
        ending: dict[str, Any] = {"stopped": False}
        with self._messages.shown_at("run"):
            with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
                result = evaluate(self.workbench.run.model, chains, prompts, **settings)
            self._messages["run"] = "\n".join(str(warning.message) for warning in caught)
            if self._stop_requested and len(result.samples) < result.settings["planned"]:
                ending = {"stopped": True, "note": _stop_note(result, self._status["done"])}
            if len(result.samples):
                self.result, self._result_for = result, asked
                self._publish_tables(result)
                self._publish_texts()
                self._publish_chart()
        if self._is_closed:
            self._panel.paused.drop()
        self._status = {"running": False, "done": self._status["done"], **ending}
        self._publish_messages()

    def _show_progress(self, done: float, time_left: str) -> None:
        self._status = {"running": True, "done": done, "time_left": time_left}

    def _publish_form(self) -> None:
        self._form = self._inputs.view()
        self._publish_messages()

    def _publish_messages(self) -> None:
        self._errors = self._messages | {"fields": "\n".join(self._inputs.problems)}
        if self.result is None or self._result_for == self._inputs.state():
            self._outdated = ""
        elif self._result_for is not None:
            self._outdated = "The settings have changed since these results were made. Press Compare."
        elif self._status["running"]:
            self._outdated = "These results are from before this run."
        else:
            self._outdated = "These results are from an earlier comparison. The last one finished no text."

    def _publish_tables(self, result: Result) -> None:
        html = comparison_table(result)
        if differences := result.shown_differences:
            html += differences._repr_html_()
        self._tables = html

    def _publish_chart(self) -> None:
        self._chart = {}  # so that the old chart doesn't stay if this one can't be drawn
        if self.result is not None:
            kinds = available_kinds(self.result)
            if self._chart_kind not in kinds:
                self._chart_kind = kinds[0]
            self._chart_menu = {"kinds": kinds, "chosen": self._chart_kind}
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


def _stop_note(result: Result, done: float) -> str:
    """What a stopped evaluation has finished."""
    planned, counts = counted(result.settings["planned"], "text"), result.samples["chain"].value_counts()
    note = f"Stopped at {done:.0%}, with {len(result.samples):,} of {planned} finished"
    if len(counts) and len(result.descriptions) <= _MOST_CHAINS_LISTED:
        names = dict.fromkeys([*result.descriptions, *result.humans])
        note += f" ({', '.join(f'{name}: {counts.get(name, 0):,}' for name in names)})"
    return f"{note}. Compare goes on from here."
