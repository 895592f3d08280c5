"""What both widgets have: a script, a scheduler, and the kernel's end of static/kernel_link.js."""

import logging
from collections.abc import Iterable
from queue import SimpleQueue
from typing import Any

import anywidget
import traitlets

from lab.widgets import Event, assets, scheduler
from lab.widgets.error_messages import message_for


class ScheduledWidget(anywidget.AnyWidget):
    """A widget that leaves it to a scheduler when its work is done."""

    _css = assets.stylesheet()
    _has_long_units = False
    """Whether a unit of its work may take minutes."""

    _errors = traitlets.Dict(traitlets.Unicode()).tag(sync=True)
    _awaiting_page = traitlets.Bool(False).tag(sync=True)
    """While it is true, the page sends "advance" whenever it has no other event to send."""

    def __init__(self, script: str, **traits: Any) -> None:
        self._esm = script
        self._scheduler = scheduler.for_this_host(self._has_long_units)
        self._unsent: SimpleQueue[str | Iterable[str] | None] = SimpleQueue()
        super().__init__(**traits)
        self.on_msg(self._receive)

    def close(self) -> None:
        if hasattr(self, "_scheduler"):  # ipywidgets also closes a widget whose constructor failed
            super().close()

    def send_state(self, key: str | Iterable[str] | None = None) -> None:
        """ipywidgets calls this when a trait changes. A polled worker's changes wait for the page to ask."""
        if isinstance(self._scheduler, scheduler.PolledScheduler) and self._scheduler.is_calling:
            self._unsent.put(key)
        else:
            super().send_state(key)

    def _ipython_display_(self, **_: object) -> None:
        """With the metadata that Colab needs, which ipywidgets 7 would leave out."""
        from IPython.display import display

        if self.comm is None:
            print(f"This {type(self).__name__} has been closed.")
            return
        data, metadata = self._repr_mimebundle_()
        display(data, metadata=metadata, raw=True)

    def _on_event(self, event: Event) -> None:
        """Handle what the user did, and then `_acknowledge` it, even if that failed."""
        raise NotImplementedError

    def _acknowledge(self, event: Event) -> None:
        """Let the page send its next event."""
        self.send({"done": event.get("id")})

    def _show_failure(self, message: str) -> None:
        """Show an error that belongs to no place in the page."""
        self._errors = self._errors | {"unexpected": message}

    def _submit(self, job: scheduler.Work) -> None:
        self._scheduler.submit(lambda: self._do(job))

    def _do(self, work: scheduler.Work) -> None:
        """Nobody waits for a job or a unit, so its exception would be lost."""
        try:
            work()
        except Exception as error:
            logging.getLogger(__name__).exception("A widget's work failed.")
            self._show_failure(message_for(error))

    def _schedule(self, unit: scheduler.Work) -> None:
        self._scheduler.schedule(lambda: self._do(unit))
        self._awaiting_page = self._scheduler.awaiting_page

    def _receive(self, _widget: object, event: Event, _buffers: object) -> None:
        match event.get("action"):
            case "plotly":
                self.send({"plotly": True}, [assets.plotly_script()])
            case "advance":
                try:
                    self._scheduler.page_asked()
                finally:
                    while not self._unsent.empty():
                        self.send_state(self._unsent.get())
                    self._awaiting_page = self._scheduler.awaiting_page
                    self._acknowledge(event)
            case _:
                self._on_event(event)
