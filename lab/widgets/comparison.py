"""The comparison widget: chains in, an evaluation on a worker thread, tables and texts out."""

import threading
import time
import warnings
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import anywidget
import traitlets

from lab.errors import LabError
from lab.evaluation.evaluate import evaluate
from lab.evaluation.prompts.prompt_sets import PromptSet, bundled_sets
from lab.evaluation.result import Result
from lab.evaluation.study import Chains, distinctly_named, named_chains
from lab.model.protocol import LanguageModel
from lab.plots.comparison import comparison_table
from lab.plots.exporting import side_by_side
from lab.plots.result_charts import result_chart
from lab.sampling.chain import Chain
from lab.sampling.declaration.literals import parse_value
from lab.sampling.declaration.validation import whole_number
from lab.widgets import assets, chain_editor
from lab.widgets.workbench import Workbench

_BASELINE = {"temperature only": "Temperature(0.8)"}
_OWN_PROMPTS = "your own"


class Comparison(anywidget.AnyWidget):
    """Compare chains over many prompts. Show it as the last line of a cell.

    Given a model in place of a workbench, it shows one of its own beneath. Other keywords go to `evaluate`.
    """

    _esm = assets.script("comparison.js")
    _css = assets.stylesheet()

    _form = traitlets.Any().tag(sync=True)
    _status = traitlets.Any().tag(sync=True)
    _findings = traitlets.Any().tag(sync=True)
    _chart = traitlets.Any().tag(sync=True)
    _texts = traitlets.Any().tag(sync=True)
    _errors = traitlets.Any().tag(sync=True)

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
        bench = workbench if isinstance(workbench, Workbench) else Workbench(workbench)
        self._chains = list(
            named_chains(_BASELINE | {"workbench": bench.chain} if chains is None else chains).items()
        )
        self._sets: dict[str, Any] = {name: name for name in bundled_sets()}
        self._prompts = prompts if isinstance(prompts, str) and prompts in self._sets else _OWN_PROMPTS
        self._sets.setdefault(self._prompts, prompts)
        # With a store, Compare goes on after Stop, and after a chain is added.
        self._folder = TemporaryDirectory(prefix="sampling-lab-")
        sizes = {
            "max_tokens": whole_number("max_tokens", max_tokens, 1),
            "samples": whole_number("samples", samples, 1),
        }
        self._settings = {"store": Path(self._folder.name, "texts.db"), **sizes, **settings}
        super().__init__(
            _status={"running": False, "done": 0}, _findings="", _chart={}, _texts={}, _errors={}
        )
        self.workbench = bench
        self.result: Result | None = None
        """Of the latest run, whether or not it was stopped."""
        self._kind, self._page, self._next_frame = "intervals", 0, 0.0
        self._stop, self._runner = threading.Event(), ThreadPoolExecutor(1, "comparison")
        self._publish_form()
        self.on_msg(self._receive)

    @property
    def chains(self) -> dict[str, Chain]:
        return dict(self._chains)

    def close(self) -> None:
        if hasattr(self, "_stop"):  # ipywidgets also closes a widget whose constructor failed
            self._stop.set()
            super().close()

    def _ipython_display_(self) -> None:
        from IPython.display import display

        for widget in (self, self.workbench)[: 1 + self._has_own_workbench]:
            bundle = widget._repr_mimebundle_()
            display(bundle[0] if isinstance(bundle, tuple) else bundle, raw=True)

    def _receive(self, _widget: object, event: dict[str, Any], _buffers: object) -> None:
        if event.get("action") == "plotly":
            self.send({"plotly": True}, [assets.plotly_script()])
            return
        self._errors = {}
        try:
            self._handle(event)
        except LabError as error:
            self._errors = {"form": str(error)}
        finally:
            self._publish_form()
            self.send({"done": event.get("id")})

    def _handle(self, event: Mapping[str, Any]) -> None:
        match event:
            case {"action": "take"}:
                names = {name for name, _ in self._chains}
                name = next(
                    name for number in range(1, len(names) + 2) if (name := f"chain {number}") not in names
                )
                self._chains.append((name, self.workbench.chain))
            case {"action": "edit", "index": int(index), "name": str(name), "text": str(text)} if index < len(
                self._chains
            ):
                chain = chain_editor.edited(self._chains[index][1], {"edit": "text", "text": text})
                self._chains[index] = name.strip() or chain.label, chain
            case {"action": "remove", "index": int(index)}:
                del self._chains[index : index + 1]
            case {"action": "prompts", "value": str(name)} if name in self._sets:
                self._prompts = name
            case {"action": "max_tokens" | "samples" as key, "value": str(text)}:
                self._settings[key] = whole_number(key, parse_value(text or "0", "Type a whole number."), 1)
            case {"action": "run"} if not self._status["running"]:
                chains = distinctly_named(self._chains)
                self._stop.clear()
                self._status = {"running": True, "done": 0}
                self._runner.submit(
                    self._run,
                    chains,
                    self._sets[self._prompts],
                    self._settings | {"progress": self._advanced},
                )
            case {"action": "stop"}:
                self._stop.set()
            case {"action": "chart", "kind": str(kind)}:
                self._kind = kind
                self._publish_chart()
            case {"action": "page", "by": int(by)}:
                self._page += by
                self._publish_texts()
            case {"action": "open", "row": int(row)} if self.result is not None:
                self.workbench.run = self.result.run(self.workbench.run.model, row)

    def _run(self, chains: dict[str, Chain], prompts: PromptSet, settings: dict[str, Any]) -> None:
        try:
            with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
                result = evaluate(self.workbench.run.model, chains, prompts, **settings)
            self._errors = {"form": "\n".join(str(warning.message) for warning in caught)}
            if len(result.samples):
                self.result = result
                self._publish_findings(result)
        except Exception as error:  # it would be lost on this thread
            self._errors = {
                "form": str(error)
                if isinstance(error, LabError)
                else f"Unexpected {type(error).__name__}: {error}"
            }
        finally:
            self._status = {"running": False, "done": self._status["done"], "stopped": self._stop.is_set()}

    def _advanced(self, done: float) -> bool:
        if time.monotonic() >= self._next_frame:
            self._status, self._next_frame = {"running": True, "done": done}, time.monotonic() + 0.25
        return self._stop.is_set()

    def _publish_form(self) -> None:
        self._form = {
            "chains": [{"name": name, "text": chain_editor.as_text(chain)} for name, chain in self._chains],
            **{"sets": list(self._sets), "prompts": self._prompts},
            **{key: str(self._settings[key]) for key in ("max_tokens", "samples")},
        }

    def _publish_findings(self, result: Result) -> None:
        differences = result.shown_differences
        self._findings = comparison_table(result) + (differences._repr_html_() if differences else "")
        self._publish_texts()
        self._publish_chart()

    def _publish_chart(self) -> None:
        self._chart = {}
        if self.result is not None:
            self._chart = result_chart(self.result, self._kind)

    def _publish_texts(self) -> None:
        if self.result is not None:
            pages = list(self.result.samples.groupby(["prompt_index", "sample"]))
            texts = pages[self._page % len(pages)][1]
            title = f"Prompt {texts['prompt_index'].iloc[0] + 1} of {self.result.settings['prompts']}"
            title += f", sample {texts['sample'].iloc[0] + 1}" * (self.result.settings["samples"] > 1)
            self._texts = {"title": title, "html": side_by_side(texts, openable=True)}
