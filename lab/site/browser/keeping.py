"""The autosave file, in the browser's storage. static/storage.js keeps tabs from overwriting each other."""

import uuid
from collections.abc import Callable
from pathlib import PurePath


class StoredWork:
    path = PurePath("The work in this browser")

    def __init__(
        self, saved: str | None, store: Callable[[str], None], keep_aside: Callable[[], None]
    ) -> None:
        self.writer = self.last_writer = uuid.uuid4().hex
        self._saved, self._store, self._keep_aside = saved, store, keep_aside

    def read(self) -> bytes | None:
        return None if self._saved is None else self._saved.encode()

    def write(self, data: bytes) -> str:
        self._store(data.decode())
        return ""

    def set_aside(self) -> PurePath:
        self._keep_aside()
        return PurePath("an entry under Earlier work")

    def arrive(self) -> None:
        pass

    def leave(self) -> None:
        pass
