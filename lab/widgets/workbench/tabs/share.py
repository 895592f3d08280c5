"""The tab that saves, opens and exports a run, and shows the workbench as Python."""

from collections.abc import Iterator
from dataclasses import replace

from lab.generation.run import Run
from lab.generation.saved import reading
from lab.generation.saved.recomputing import recomputing
from lab.generation.saved.writing import as_json
from lab.widgets import Event
from lab.widgets.workbench.html_export import page
from lab.widgets.workbench.session import Session
from lab.widgets.workbench.step_view import StepView
from lab.widgets.workbench.tabs.as_python import as_python
from lab.widgets.workbench.tabs.tab import STATIC, Tab


class ShareTab(Tab):
    name = "share"
    label = "Share"
    help = "Save, open, export, or copy as Python"
    script = STATIC / "share.js"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._uploaded: list[str] = []
        """A file comes in pieces, since Jupyter drops the connection on a large message."""

    def handle(self, event: Event) -> None:
        match event:
            case {"action": "download"}:
                self._download(as_page=event.get("kind") == "page")
            case {"action": "upload", "name": str(name), "index": int(index), "text": str(piece)}:
                self._uploaded[index:] = [piece]
                if event.get("last"):
                    self._open(name)

    def content(self, shown: StepView | None) -> str:
        """The code opens on the view that the user came here from."""
        session = self.session
        return as_python(
            session.run, replace(session.selection, tab=session.selection.earlier_tab), session.max_tokens
        )

    def _download(self, as_page: bool) -> None:
        run = self.session.run
        buffers = []  # the page waits for an answer, so a failure is answered too, with no file
        with self.session.errors.shown_at("share"):
            buffers.append(page(run) if as_page else as_json(run).encode())
        self.session.outbox.append(({"download": "run.html" if as_page else "run.json"}, buffers))

    def _open(self, name: str) -> None:
        pieces, self._uploaded = self._uploaded, []
        with self.session.errors.shown_at("share"):
            saved = reading.read("".join(pieces), name)
            steps = sum(1 for _ in saved.tree.walk(saved.head))
            self.session.start_opening(self._recompute(saved), name, steps, error_place="share")

    def _recompute(self, saved: Run) -> Iterator[Run]:
        """The workbench keeps its own run until the opened one is complete."""
        for run in recomputing(saved, self.session.run.model):
            yield run
        self.session.set_run(run)
