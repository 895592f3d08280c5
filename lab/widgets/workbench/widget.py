"""The workbench widget. It passes events to a session, and the session's views to the page."""

import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import traitlets

from lab.errors import ParameterError
from lab.generation.default_chain import DEFAULT_CHAIN
from lab.generation.run import Run
from lab.generation.saved.placeholders import SavedModel
from lab.model.catalog import Catalog
from lab.model.prompts import Prompt
from lab.model.protocol import LanguageModel
from lab.model.toy import Toy
from lab.sampling.chain import Chain, ChainLike, as_chain
from lab.sampling.declaration import registry
from lab.widgets import Event
from lab.widgets.base import ScheduledWidget
from lab.widgets.bundler import bundle
from lab.widgets.scheduler import Work
from lab.widgets.workbench import events
from lab.widgets.workbench.keeping.autosave import Autosave, WorkFile
from lab.widgets.workbench.session import Session
from lab.widgets.workbench.tabs import TABS
from lab.widgets.workbench.views import Views

_SCRIPT = Path(__file__).with_name("static") / "workbench.js"
_USUAL_PROMPT = "Once upon a time"


def script() -> str:
    """The workbench's JavaScript, as one module."""
    return bundle(_SCRIPT, {tab.name: tab.script for tab in TABS})


class Workbench(ScheduledWidget):
    """A live sampler chain over a model. Show it as the last line of a cell."""

    # From Views.constants
    _legend = traitlets.Unicode().tag(sync=True)
    _presets = traitlets.List(traitlets.List()).tag(sync=True)
    _bundled_grammars = traitlets.Dict(traitlets.Unicode()).tag(sync=True)
    _tabs = traitlets.List(traitlets.Dict()).tag(sync=True)

    # From Views.main
    _controls = traitlets.Dict().tag(sync=True)
    _models = traitlets.Dict().tag(sync=True)
    _status = traitlets.Dict().tag(sync=True)
    _selection = traitlets.Dict().tag(sync=True)
    _catalogue = traitlets.List(traitlets.Dict()).tag(sync=True)
    _editor = traitlets.Dict().tag(sync=True)
    _decoder = traitlets.Dict().tag(sync=True)
    _chain_notes = traitlets.List(traitlets.Unicode()).tag(sync=True)
    _grammar = traitlets.Dict().tag(sync=True)
    _rendered_prompt = traitlets.Unicode().tag(sync=True)
    _earlier_tokens = traitlets.List[str]().tag(sync=True)  # too many to check one by one at every frame
    _tokens = traitlets.List(traitlets.Unicode()).tag(sync=True)
    _inspection = traitlets.Dict().tag(sync=True)
    _working = traitlets.Unicode().tag(sync=True)

    # From Views.notices
    _drafts = traitlets.Dict(traitlets.Unicode()).tag(sync=True)
    _history = traitlets.Dict(traitlets.Unicode()).tag(sync=True)
    _notices = traitlets.Dict().tag(sync=True)

    # From Autosave.view
    _saving = traitlets.Dict(traitlets.Unicode()).tag(sync=True)

    # From Views.open_tab. All the tabs use the same two, so a new tab needs no trait.
    _tab_content = traitlets.Dict().tag(sync=True)
    _tab_chart = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        model: LanguageModel | Run,
        prompt: Prompt = _USUAL_PROMPT,
        chain: ChainLike = DEFAULT_CHAIN,
        *,
        seed: int | None = 0,
        max_tokens: int = 64,
        autosave: str | os.PathLike[str] | None = None,
    ) -> None:
        """Given a run in place of the model, it uses that run's prompt, chain and seed.

        A toy's prompt is by default the first that its table starts from.

        With `autosave`, the work is kept in that file, and any work that is there already is opened.
        """
        if isinstance(model, Run) and isinstance(model.model, SavedModel):
            raise ParameterError(
                "A workbench needs the run's model: lab.Run.load(path, model). Without one, use lab.to_html."
            )
        if isinstance(model, Toy) and prompt is _USUAL_PROMPT:
            prompt = model.prompts[0]
        run = model if isinstance(model, Run) else Run(model, prompt, chain, seed=seed)
        # After this constructor, the session is changed only in work that the scheduler does.
        self._session = Session(run, max_tokens, TABS, self._catalog())
        file = self._work_file(autosave)
        self._autosave = None if file is None else Autosave(self._session, file, self._show_saving)
        views = Views(self._session)
        self._notice_frames = _Frames(views.notices, least_seconds=0.12)
        self._main_frames = _Frames(views.main, least_seconds=0.12)
        self._tab_frames = _Frames(views.open_tab, least_seconds=0.5)
        values = views.constants() | views.main() | views.open_tab()
        super().__init__(script(), **{f"_{name}": value for name, value in values.items()})
        registry.watch(self._on_declared)
        self._show_saving()
        self._scheduler.call(self._carry_on)

    @property
    def run(self) -> Run:
        """The text so far, with every step. After changing it in place, set it again to update the page."""
        return self._opened_session().run

    @run.setter
    def run(self, run: Run) -> None:
        self._change_from_cell(lambda: self._session.set_run(run))

    @property
    def chain(self) -> Chain:
        """The chain on the cards, which draws the next token."""
        return self.run.chain

    @chain.setter
    def chain(self, chain: ChainLike) -> None:
        self._change_from_cell(lambda: self._session.set_chain(as_chain(chain)))

    @property
    def prompt(self) -> Prompt:
        """The prompt. Changing it starts a new text."""
        return self.run.prompt

    @prompt.setter
    def prompt(self, prompt: Prompt) -> None:
        self._change_from_cell(lambda: self._session.set_prompt(prompt))

    @property
    def seed(self) -> int:
        """The seed of the tokens to come. Setting it to None picks a fresh one."""
        return self.run.seed

    @seed.setter
    def seed(self, seed: int | None) -> None:
        self._change_from_cell(lambda: self._session.set_seed(seed))

    @property
    def max_tokens(self) -> int:
        """The most tokens that one press of Run draws."""
        return self._opened_session().max_tokens

    @max_tokens.setter
    def max_tokens(self, count: int) -> None:
        self._change_from_cell(lambda: self._session.set_max_tokens(count))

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
        self._change_from_cell(lambda: self._session.show(position, stage, pinned, scale, previewing, tab))

    def undo(self) -> None:
        """Take back the last change, whether it was made in the page or in a cell."""
        self._change_from_cell(self._session.history.undo)

    def redo(self) -> None:
        """Make the change that was last undone again."""
        self._change_from_cell(self._session.history.redo)

    def close(self) -> None:
        if autosave := getattr(self, "_autosave", None):  # the constructor may have failed
            autosave.close()
        super().close()

    def _catalog(self) -> Catalog | None:
        """For the menu. With None, it offers the models on this machine."""
        return None

    def _work_file(self, autosave: str | os.PathLike[str] | None) -> WorkFile | None:
        from lab.widgets.workbench.keeping.shared_file import SharedFile  # a browser has no file locks

        return None if autosave is None else SharedFile(autosave)

    def _on_event(self, event: Event) -> None:
        self._submit(lambda: self._handle(event))

    def _on_declared(self, kind: type) -> None:
        if self.comm is not None:
            self._submit(lambda: self._change(lambda: self._session.redeclare(kind)))

    def _opened_session(self) -> Session:
        """A cell waits for a run that is being opened, so that it doesn't get the one about to go."""
        # The trait outlasts the session's mark, until the new run is wholly in place.
        if (self._session.opening or self._notices["opening"]) and not self._scheduler.is_calling:
            self._scheduler.call(self._finish_opening)
        return self._session

    def _finish_opening(self) -> None:
        while self._session.opening:
            self._advance()

    def _change_from_cell(self, change: Work) -> None:
        """Wait for the change, so that its error is raised in the cell."""

        def job() -> None:
            self._finish_opening()
            self._session.notes = []
            self._change(change)

        self._scheduler.call(job)

    def _handle(self, event: Event) -> None:
        """The page may send its next event as soon as it has the table. The tabs follow."""
        if self._handled_by_autosave(event):
            self._acknowledge(event)
            return
        only_typing = event.get("action") == "draft" and not event.get("redraws")
        try:
            self._do(lambda: events.handle(self._session, event))  # if it fails, show what it has left
            while self._session.outbox:
                self.send(*self._session.outbox.pop(0))
            self._publish(self._notice_frames if only_typing else self._main_frames)
        finally:
            self._acknowledge(event)
        if not only_typing:
            self._publish(self._tab_frames)
        self._carry_on()

    def _handled_by_autosave(self, event: Event) -> bool:
        action = event.get("action")
        if action not in ("view_opened", "view_closed", "saving_news_read"):
            return False
        if self._autosave and action == "saving_news_read":
            self._autosave.news = ""
            self._show_saving()
        elif self._autosave:
            self._autosave.count_views(1 if action == "view_opened" else -1)
        return True

    def _show_saving(self) -> None:
        """Any thread may call this, since no other work sets that trait."""
        if self._autosave:
            self._saving = self._autosave.view()

    def _change(self, change: Work) -> None:
        change()
        self._session.settle()
        self._publish(self._main_frames)
        self._publish(self._tab_frames)
        self._carry_on()

    def _carry_on(self) -> None:
        """Have the work saved, and the task go on."""
        session, autosave = self._session, self._autosave
        if autosave and not session.opening and autosave.offer(session):
            self._scheduler.defer(autosave.flush)
        if session.running:
            self._schedule(self._advance)

    def _advance(self) -> None:
        """Do one token's work. The page gets a frame if one is due, and always after the last token."""
        session = self._session
        if self.comm is None:  # the widget has been closed
            session.stop()
        if not session.running:
            return
        session.advance()
        for frames in [self._notice_frames] if session.opening else [self._main_frames, self._tab_frames]:
            if frames.due or not session.running:
                self._publish(frames)
        self._carry_on()

    def _show_failure(self, message: str) -> None:
        """A task can't be trusted to go on, and the page must not stay locked for it."""
        self._session.stop()
        self._session.errors["unexpected"] = message
        self._status = self._status | {"running": False}
        self._notices = self._notices | {"opening": None}
        super()._show_failure(message)

    def _publish(self, frames: "_Frames") -> None:
        started = time.monotonic()
        values = frames.values()
        with self.hold_sync():
            for name, value in values.items():
                setattr(self, f"_{name}", value)
        frames.sent(seconds=time.monotonic() - started)


class _Frames:
    """Traits that are sent together, and how often to send them while a text is being generated."""

    _MOST_SHARE_OF_TIME = 0.1

    def __init__(self, values: Callable[[], dict[str, Any]], least_seconds: float) -> None:
        self.values = values
        self._least_seconds = least_seconds
        self._next_time = 0.0

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next_time

    def sent(self, seconds: float) -> None:
        """The longer a frame took, the longer the wait for the next."""
        self._next_time = time.monotonic() + max(self._least_seconds, seconds / self._MOST_SHARE_OF_TIME)
