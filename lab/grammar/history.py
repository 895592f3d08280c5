"""Remembering the texts that a constraint has read, so that a longer one costs only its new tokens."""

import threading
from array import array
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from lab.errors import GrammarError
from lab.sampling.arrays import TokenIds, token_ids
from lab.sampling.vocabulary import Vocabulary, per_vocabulary

_HISTORIES, _TEXTS, _MARKS = 16, 8, 256
_ID_BYTES = 8

PackedIds = bytes
"""Checked token ids, as the bytes of an array of int64, which are quick to compare."""


@dataclass
class _Text:
    """Some tokens, and the position after each `stride` of them and after the last."""

    ids: PackedIds
    marks: list[Any]
    position: Any
    stride: int = 8

    def __len__(self) -> int:
        return len(self.ids) // _ID_BYTES

    def shared_with(self, ids: PackedIds) -> int:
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

    def read_on(self, ids: PackedIds, advance: Callable[[Any, int], Any]) -> None:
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
        self, ids: PackedIds, begin: Callable[[], Any], advance: Callable[[Any, int], Any]
    ) -> Any:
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

    def _take_nearest(self, ids: PackedIds) -> _Text | None:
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


class _Packer(threading.local):
    """Checks and packs token ids. Converting a list is slow, so one that has grown is only compared."""

    def __init__(self, vocabulary_size: int) -> None:
        self._size = vocabulary_size
        self._latest: tuple[list[int], PackedIds] | None = None

    def __call__(self, tokens: TokenIds) -> PackedIds:
        latest, self._latest = self._latest, None
        if type(tokens) is not list or not tokens:
            return token_ids(tokens, self._size).tobytes()
        grown = self._grown(*latest, tokens) if latest else None
        self._latest = grown or (tokens.copy(), token_ids(tokens, self._size).tobytes())
        return self._latest[1]

    def _grown(
        self, known: list[int], ids: PackedIds, tokens: list[Any]
    ) -> tuple[list[int], PackedIds] | None:
        """None unless the tokens are plain ids that go on from the known ones."""
        added = tokens[len(known) :]
        for token in added or tokens[-1:]:
            if type(token) is not int or not 0 <= token < self._size:
                return None
        known += added
        try:
            same = known == tokens and type(sum(tokens)) is int  # 1.0 equals 1, and is no id
        except ValueError:  # it holds an array
            return None
        return (known, ids + array("q", added).tobytes()) if same else None


@per_vocabulary
def packer(vocabulary: Vocabulary) -> Callable[[TokenIds], PackedIds]:
    """A function of tokens as a user gives them. It raises what `token_ids` does."""
    return _Packer(vocabulary.vocabulary_size)
