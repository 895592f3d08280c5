"""A file that several workbenches may have open, in one process or many. None overwrites another's work.

Each remembers what it last read or wrote there. One that finds something else moves to a file of its own.
One that replaces the work of a workbench that is still open first copies that work to the other's own file.
"""

import os
import tempfile
import uuid
import weakref
from contextlib import suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from lab import files
from lab.errors import ParameterError, StoreError, shorten

MAX_BYTES = 2**28
_LOCK_SECONDS = 10


class SharedFile:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike) or not Path(path).name:
            raise ParameterError(f"autosave must be the path of a file; got {shorten(repr(path))}.")
        self._given = Path(os.path.realpath(files.expanded(path)))  # a cell may change the working folder
        if os.path.exists(self._given) and not os.path.isfile(self._given):  # noqa: PTH110, PTH113
            raise ParameterError(f"autosave must be the path of a file, and {self._given} is not one.")
        self.path = self._given
        self.writer = uuid.uuid4().hex
        self.last_writer = self.writer
        """Whose work the file held when this workbench last read or wrote it."""
        self._seen: bytes | None = None
        self._presence = _presence_lock(self.writer)
        weakref.finalize(self, _remove, self._presence)

    def read(self) -> bytes | None:
        """None if there is no file yet."""
        try:
            self._seen = _contents(self.path)
        except OSError as error:
            raise StoreError(f"{error.strerror}.") from None
        return self._seen

    def set_aside(self) -> Path:
        """Give the file another name, which is returned. If that fails, the file is never written to."""
        self._seen = None
        with self._locked():
            aside = self._beside("unreadable")
            self.path.rename(aside)
        return aside

    def write(self, data: bytes) -> str:
        """Returns what the user should know of where the work now is, if anything."""
        if len(data) > MAX_BYTES:
            raise StoreError(f"It would take {len(data):,} bytes, and the limit is {MAX_BYTES:,}.")
        self.arrive()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._locked():
            news = self._make_room()
            files.write_whole(self.path, data)
        self._seen, self.last_writer = data, self.writer
        return news

    def arrive(self) -> None:
        """Count as open. The system releases the lock if the process dies."""
        if not self._presence.is_locked:
            self._presence.acquire()

    def leave(self) -> None:
        """Let another workbench go on with this one's work."""
        _remove(self._presence)

    def _make_room(self) -> str:
        found, shared = _contents(self.path), self.path
        if found is None:
            return ""
        if found != self._seen:
            self.path = self._beside(self.writer[:6], may_hold=self._seen)
            return f"Another workbench has written to {shared.name}, so this one now saves to {self.path}."
        if self.last_writer != self.writer and _is_open(self.last_writer):
            copy = self._beside(self.last_writer[:6], may_hold=found)
            files.write_whole(copy, found)
            return f"Another workbench is open on {shared.name}. Its work is now kept in {copy}."
        return ""

    def _beside(self, label: str, may_hold: bytes | None = None) -> Path:
        """A name in the same folder under which nothing would be lost."""
        labels = (label if number == 1 else f"{label}-{number}" for number in count(1))
        paths = (self._given.with_stem(f"{self._given.stem}-{one}") for one in labels)
        return next(path for path in paths if not path.exists() or (may_hold and _contents(path) == may_hold))

    def _locked(self) -> FileLock:
        return FileLock(self.path.with_name(f".{self.path.name}.lock"), timeout=_LOCK_SECONDS)


def _contents(path: Path) -> bytes | None:
    try:
        if (size := path.stat().st_size) > MAX_BYTES:
            raise StoreError(f"It holds {size:,} bytes, and the limit is {MAX_BYTES:,}.")
        return path.read_bytes()
    except FileNotFoundError:
        return None


def _presence_lock(writer: str) -> FileLock:
    return FileLock(Path(tempfile.gettempdir(), f"sampling-lab-{writer}.lock"), timeout=0, thread_local=False)


def _is_open(writer: str) -> bool:
    lock = _presence_lock(writer)
    try:
        lock.acquire()
    except (Timeout, PermissionError):
        return True
    _remove(lock)
    return False


def _remove(lock: FileLock) -> None:
    lock.release()
    with suppress(OSError):
        Path(lock.lock_file).unlink()
