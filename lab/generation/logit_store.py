"""The logits of every step of a run. Decoding again would give slightly different numbers."""

import tempfile
import threading
import weakref
from collections import deque
from typing import IO, Any

import numpy as np

from lab.errors import LabError
from lab.model.protocol import RawLogits, as_row

MEMORY_BYTES = 64 * 2**20


class StoredLogits:
    """A handle on one row of logits: call it to get them. They are kept for as long as it is."""

    def __init__(self, store: "LogitStore", logits: RawLogits) -> None:
        self._store = store
        self.place: RawLogits | int = logits
        """The array, or its offset in the store's file."""

    def __call__(self) -> RawLogits:
        place = self.place
        return self._store.read(place) if isinstance(place, int) else place

    def __reduce__(self) -> tuple[Any, ...]:
        return self._store.put, (self(),)

    def __deepcopy__(self, memo: dict[int, Any]) -> "StoredLogits":
        """The row never changes, so copies of a run share it."""
        return self


class LogitStore:
    """Keeps the latest logits in memory and spills older ones to a temporary file."""

    def __init__(self, vocabulary_size: int, memory_bytes: int = MEMORY_BYTES) -> None:
        self._row_bytes = 4 * vocabulary_size
        self._capacity = max(memory_bytes // self._row_bytes, 1)
        self._in_memory: deque[weakref.ref[StoredLogits]] = deque()
        self._file: IO[bytes] | None = None
        self._file_size = 0
        self._vacant: list[int] = []
        self._lock = threading.RLock()  # so that an interrupt as it is released can't lock this thread out

    def __reduce__(self) -> tuple[Any, ...]:
        """An empty store. Each row that is pickled puts itself back."""
        return LogitStore, (self._row_bytes // 4, self._capacity * self._row_bytes)

    def put(self, logits: RawLogits) -> StoredLogits:
        if len(self._in_memory) == self._capacity:
            oldest = self._in_memory[0]()
            # A toy's rows are float64, and too short to be worth a file.
            if oldest and not isinstance(oldest.place, int) and oldest.place.dtype == np.float32:
                self._spill(oldest)
            self._in_memory.popleft()
        stored = StoredLogits(self, as_row(logits))
        self._in_memory.append(weakref.ref(stored))
        return stored

    def read(self, offset: int) -> RawLogits:
        with self._lock:
            return np.frombuffer(self._at(offset).read(self._row_bytes), dtype=np.float32)

    def _spill(self, stored: StoredLogits) -> None:
        offset = self._vacant.pop() if self._vacant else self._file_size
        row = np.ascontiguousarray(stored()).data
        try:
            with self._lock:
                if self._at(offset).write(row) != row.nbytes:
                    raise OSError("the disk is full")
        except OSError as error:
            raise LabError(
                f"Can't keep this run's logits in a temporary file: {error}. "
                "Free some space, or set TMPDIR to another folder."
            ) from error
        self._file_size = max(self._file_size, offset + self._row_bytes)
        stored.place = offset
        weakref.finalize(stored, self._vacant.append, offset)

    def _at(self, offset: int) -> IO[bytes]:
        if self._file is None:
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - it lives as long as the store
            weakref.finalize(self, self._file.close)
        self._file.seek(offset)
        return self._file
