"""Remembering the texts that a constraint has read, so that a longer one costs only its new tokens."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from lab.errors import GrammarError
from lab.sampling.arrays import Ids, TokenIds, token_ids
from lab.sampling.vocabulary import Vocabulary, per_vocabulary

_HISTORIES, _TEXTS, _MARKS = 16, 8, 256
_ID_BYTES = 8
_SHORT = 64  # so few tokens are checked as quickly as they are compared


@dataclass
class _Text:
    """Some tokens, and the position after each `stride` of them and after the last."""

    ids: bytes
    marks: list[Any]
    position: Any
    stride: int = 8

    def __len__(self) -> int:
        return len(self.ids) // _ID_BYTES

    def shared_with(self, ids: bytes) -> int:
        """How many of its first tokens are these."""
        if ids.startswith(self.ids):
            return len(self)
        count = min(len(ids), len(self.ids)) // _ID_BYTES
        differing = np.frombuffer(ids, np.int64, count) != np.frombuffer(self.ids, np.int64, count)
        return int(differing.argmax()) if differing.any() else count

    def cut(self, count: int) -> "_Text":
        """A copy that ends at its last mark within so many tokens."""
        marks = self.marks[: count // self.stride + 1]
        return _Text(self.ids[: (len(marks) - 1) * self.stride * _ID_BYTES], marks, marks[-1], self.stride)

    def read_on(self, ids: bytes, advance: Callable[[Any, int], Any]) -> None:
        """To the end of these ids, which start with its own. After an error it holds those that fitted."""
        count = len(self)
        try:
            for token in memoryview(ids).cast("q")[count:]:
                self.position = advance(self.position, token)
                count += 1
                if count % self.stride == 0:
                    self.marks.append(self.position)
                if len(self.marks) > _MARKS:
                    self.marks, self.stride = self.marks[::2], 2 * self.stride
        finally:
            self.ids = ids[: count * _ID_BYTES]


class History:
    """The last few texts that were read from one beginning. Their positions must not hold a model."""

    def __init__(self) -> None:
        self._texts: list[_Text] = []  # the latest last
        self._lock = threading.Lock()

    def position_after(
        self, tokens: Ids, begin: Callable[[], Any], advance: Callable[[Any, int], Any]
    ) -> Any:
        ids = tokens.astype(np.int64, copy=False).tobytes()
        with self._lock:
            text = self._take_nearest(ids)
        if text is None:
            beginning = begin()
            text = _Text(b"", [beginning], beginning)
        try:
            text.read_on(ids, advance)
        except GrammarError:  # what fitted is still worth keeping; an interrupted text may be in pieces
            self._keep(text)
            raise
        position = text.position
        self._keep(text)
        return position

    def _keep(self, text: _Text) -> None:
        with self._lock:
            self._texts.append(text)
            del self._texts[:-_TEXTS]

    def _take_nearest(self, ids: bytes) -> _Text | None:
        """A text that these ids start with. It leaves the history, so one thread has it to itself."""
        if not (texts := self._texts):
            return None
        if len(ids) <= len(texts[-1].ids) + _ID_BYTES and ids.startswith(texts[-1].ids):
            return texts.pop()
        shared, is_whole, index = max(
            (count := text.shared_with(ids), count == len(text), index) for index, text in enumerate(texts)
        )
        return texts.pop(index) if is_whole else texts[index].cut(shared)


@per_vocabulary
def histories(vocabulary: Vocabulary) -> Callable[[Hashable], History]:
    """A function from what determines a beginning to its history."""
    return lru_cache(_HISTORIES)(lambda key: History())


class _CheckedList(threading.local):
    """`token_ids` for a list that grows. Turning a list into an array is slow, and comparing lists quick."""

    def __init__(self, vocabulary_size: int) -> None:
        self._size = vocabulary_size
        self._latest: tuple[list[int], Ids] | None = None

    def __call__(self, tokens: TokenIds) -> Ids:
        if not isinstance(tokens, list) or len(tokens) < _SHORT:
            return token_ids(tokens, self._size)
        latest, self._latest = self._latest, None
        if latest and len(latest[0]) <= len(tokens):
            known, ids = latest
            kept = len(known) - 1  # the last is checked again, since a list of floats can equal one of ids
            known[kept:] = added = tokens[kept:]
            if all(type(token) is int and 0 <= token < self._size for token in added) and known == tokens:
                self._latest = known, np.concatenate([ids[:kept], added])
                return self._latest[1]
        self._latest = tokens.copy(), token_ids(tokens, self._size)
        return self._latest[1]


@per_vocabulary
def id_checker(vocabulary: Vocabulary) -> Callable[[TokenIds], Ids]:
    """A function from tokens, as a user gives them, to checked ids, which must not be changed."""
    return _CheckedList(vocabulary.vocabulary_size)
