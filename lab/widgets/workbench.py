"""The workbench widget: events in, one worker thread, traits out."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import anywidget
import traitlets

from lab.errors import ParameterError
from lab.generation.default_chain import DEFAULT_CHAIN
from lab.generation.run import Run
from lab.generation.saved.placeholders import SavedModel
from lab.generation.saved.writing import as_json
from lab.grammar.sources import bundled_grammars
from lab.model.prompts import Prompt
from lab.model.protocol import LanguageModel
from lab.plots.markup import surprise_legend
from lab.sampling.chain import Chain, ChainLike, as_chain
from lab.sampling.declaration import registry
from lab.sampling.stage import Stage
from lab.widgets import assets
from lab.widgets.chain_editor import presets
from lab.widgets.page import page
from lab.widgets.session import Session
from lab.widgets.views import Views

_FRAME_SECONDS = {"at_once": 0.12, "afterwards": 0.5}
_DRAWING_SHARE = 0.1  # of a run's time, at most, for each of those
_TRAITS = (
    *("legend", "presets", "bundled", "catalogue", "controls", "status", "errors", "lens", "editor"),
    *("rendered_prompt", "earlier_tokens", "tokens", "inspection", "working", "stage_chart", "draws"),
    *("trace_chart", "branches", "duel", "replay", "finder", "python"),
    *("grammar", "microscope", "diagnosis", "mask_chart"),
)
_Traits: Any = type(
    "_Traits", (anywidget.AnyWidget,), {f"_{name}": traitlets.Any().tag(sync=True) for name in _TRAITS}
)


class Workbench(_Traits):
    """A live sampler chain over a model. Show it as the last line of a cell."""

    _esm = assets.script("workbench.js")
    _css = assets.stylesheet()

    def __init__(
        self,
        model: LanguageModel | Run,
        prompt: Prompt = "Once upon a time",
        chain: ChainLike = DEFAULT_CHAIN,
        *,
        seed: int = 0,
        max_tokens: int = 64,
    ) -> None:
        """A run in place of the model brings its own prompt, chain and seed."""
        if isinstance(model, Run) and isinstance(model.model, SavedModel):
            raise ParameterError(
                "A workbench needs the run's model: lab.Run.load(path, model). Without one, use lab.to_html."
            )
        session = Session(
            model if isinstance(model, Run) else Run(model, prompt, chain, seed=seed), max_tokens
        )
        views = Views(session)
        fixed = {"legend": surprise_legend(), "presets": presets(), "bundled": bundled_grammars()}
        super().__init__(**_as_traits(fixed | views.at_once() | views.afterwards()))
        self._session, self._views = session, views
        # Only this thread touches the session, and a run yields to it after every token.
        self._worker = ThreadPoolExecutor(max_workers=1, thread_name_prefix="workbench")
        self._advancing = False
        self._due = {"at_once": 0.0, "afterwards": 0.0}
        self.on_msg(self._receive)
        registry.watch(self._redeclare)

    @property
    def run(self) -> Run:
        """The text so far, with every step. The page follows a change to it only if it is set again."""
        return self._session.run

    @run.setter
    def run(self, run: Run) -> None:
        self._change_and_wait(lambda: self._session.set_run(run))

    @property
    def chain(self) -> Chain:
        return self._session.run.chain

    @chain.setter
    def chain(self, chain: ChainLike) -> None:
        self._change_and_wait(lambda: self._session.set_chain(as_chain(chain)))

    @property
    def prompt(self) -> Prompt:
        """Changing it starts a new text."""
        return self._session.run.prompt

    @prompt.setter
    def prompt(self, prompt: Prompt) -> None:
        self._change_and_wait(lambda: self._session.set_prompt(prompt))

    @property
    def seed(self) -> int:
        return self._session.run.seed

    @seed.setter
    def seed(self, seed: int) -> None:
        self._change_and_wait(lambda: self._session.set_seed(seed))

    @property
    def max_tokens(self) -> int:
        return self._session.max_tokens

    @max_tokens.setter
    def max_tokens(self, count: int) -> None:
        self._change_and_wait(lambda: self._session.set_max_tokens(count))

    def show(
        self,
        position: int | None = None,
        *,
        stage: int | None = None,
        pinned: Iterable[int | str] = (),
        scale: str = "probability",
        previewing: bool = False,
        tab: str | None = None,
    ) -> None:
        """Select a step and a stage, both counted from 0, pin tokens by id or text, and open a tab."""
        self._change_and_wait(
            lambda: self._session.lens.show(self.run, position, stage, pinned, scale, previewing, tab)
        )

    def close(self) -> None:
        if hasattr(self, "_session"):  # ipywidgets also closes a widget whose constructor failed
            super().close()

    def _redeclare(self, stage: type[Stage]) -> None:
        if self.comm is not None:
            self._worker.submit(self._change, lambda: self._session.redeclare(stage))

    def _receive(self, _widget: object, event: dict[str, Any], _buffers: object) -> None:
        if event.get("action") == "plotly":
            self.send({"plotly": True}, [assets.plotly_script()])
        else:
            self._worker.submit(self._handle, event)

    def _handle(self, event: dict[str, Any]) -> None:
        """The page may send its next event as soon as it has the table. The charts follow."""
        try:
            if event.get("action") == "download":
                self._send_file(event.get("kind") == "page")
            self._session.handle(event)
            self._publish("at_once")
        finally:
            self.send({"done": event.get("id")})
        self._publish("afterwards")
        self._keep_running()

    def _send_file(self, as_page: bool) -> None:
        files = []  # none, if it fails: the page is waiting either way
        with self._session.reporting("share"):
            files.append(page(self.run) if as_page else as_json(self.run).encode())
        self.send({"download": "run.html" if as_page else "run.json"}, files)

    def _change_and_wait(self, change: Callable[[], None]) -> None:
        """For a change made in a cell, so that its error is raised there."""
        self._worker.submit(self._change, change).result()

    def _change(self, change: Callable[[], None]) -> None:
        change()
        for part in self._due:
            self._publish(part)
        self._keep_running()

    def _keep_running(self) -> None:
        if self._session.running and not self._advancing:
            self._advancing = True
            self._worker.submit(self._advance)

    def _advance(self) -> None:
        self._advancing = False
        if self.comm is None:  # it has been closed
            self._session.handle({"action": "stop"})
        if self._session.running:
            self._session.advance()
            for part, due in self._due.items():
                if not self._session.running or time.monotonic() >= due:
                    self._publish(part)
            self._keep_running()

    def _publish(self, part: str) -> None:
        started = time.monotonic()
        values = _as_traits(getattr(self._views, part)())
        with self.hold_sync():
            for name, value in values.items():
                setattr(self, name, value)
        finished = time.monotonic()
        self._due[part] = finished + max(_FRAME_SECONDS[part], (finished - started) / _DRAWING_SHARE)


def _as_traits(values: dict[str, Any]) -> dict[str, Any]:
    return {f"_{name}": value for name, value in values.items()}
