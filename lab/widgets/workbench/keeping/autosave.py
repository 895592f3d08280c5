"""Keeps a session's work in a file, a moment after each change."""

import threading
import weakref
from collections.abc import Callable
from pathlib import PurePath
from typing import TYPE_CHECKING, Protocol

from lab.errors import StoreError
from lab.widgets.error_messages import message_for
from lab.widgets.workbench.keeping import work_format
from lab.widgets.workbench.keeping.work_format import Contents

if TYPE_CHECKING:
    from lab.widgets.workbench.session import Session

_ALL: "weakref.WeakSet[Autosave]" = weakref.WeakSet()


class WorkFile(Protocol):
    """Where the work is kept: a `SharedFile`, which explains each member, or a browser's storage."""

    writer: str
    last_writer: str

    @property
    def path(self) -> PurePath: ...

    def read(self) -> bytes | None: ...

    def write(self, data: bytes) -> str: ...

    def set_aside(self) -> PurePath: ...

    def arrive(self) -> None: ...

    def leave(self) -> None: ...


class Autosave:
    """`offer` is called with the session's other work. `flush` may be called on any thread."""

    def __init__(self, session: "Session", file: WorkFile, on_news: Callable[[], None]) -> None:
        """Start opening the file's work in the session. `on_news` is called when `view` has changed."""
        self._file = file
        self._on_news = on_news
        start = work_format.Start.of(session.history.present)
        self._writer = work_format.Writer(self._file.writer, start)
        self._pending: Contents | None = None
        self._written: bytes | None = None
        self._handing_over, self._writing = threading.Lock(), threading.Lock()
        self._views = 0
        self.news = ""
        """Where the work has gone, until the user has read it."""
        self._failure = ""
        for other in list(_ALL):  # the cell may have been run again right after a change
            other.flush()
        _ALL.add(self)
        if document := self._read():
            self._file.last_writer = document.writer
            session.waiting.resume(document, start)

    def view(self) -> dict[str, str]:
        return {"file": str(self._file.path), "news": self.news, "failure": self._failure}

    def offer(self, session: "Session") -> bool:
        """Make its work the next to be written. True if a call of `flush` has yet to be arranged."""
        contents = Contents(
            session.history.present, session.history.last_replaced() or session.waiting.replaced
        )
        if self._written is None:  # a workbench that is only opened leaves the file alone
            self._written = self._writer.write(contents)
            return False
        with self._handing_over:
            earlier, self._pending = self._pending, contents
        return earlier is None

    def flush(self) -> None:
        with self._writing:
            with self._handing_over:
                contents, self._pending = self._pending, None
            before = self.view()
            if contents is not None:
                self._write(contents)
            has_news = self.view() != before
        if has_news:
            self._on_news()

    def count_views(self, change: int) -> None:
        """Running a cell again removes its workbench from the page, but doesn't close it."""
        self._views = max(self._views + change, 0)
        if not self._views:
            self.close()
        elif self._file.last_writer == self._file.writer:
            with self._writing:
                self._file.arrive()

    def close(self) -> None:
        self.flush()
        with self._writing:
            self._file.leave()

    def _read(self) -> work_format.Document | None:
        try:
            data = self._file.read()
            return None if data is None else work_format.read(data)
        except StoreError as error:
            self.news = f"{self._file.path.name} can't be opened. {error} {self._set_aside()}"
            return None

    def _set_aside(self) -> str:
        try:
            return f"It is kept as {self._file.set_aside()}."
        except OSError as error:
            return f"It can't be renamed ({error.strerror}), and is left as it is."

    def _write(self, contents: Contents) -> None:
        try:
            if (data := self._writer.write(contents)) != self._written:
                self.news = self._file.write(data) or self.news
                self._written = data
            self._failure = ""
        except Exception as error:  # on this thread nobody else would hear of it
            cause = f"{error.strerror or error}." if isinstance(error, OSError) else message_for(error)
            self._failure = f"Your work is not being saved to {self._file.path}. {cause}"
