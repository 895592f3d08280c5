"""Remembering the texts that a constraint has read, so that a longer one costs only its new tokens."""

import threading
from array import array
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any

import numpy as np

from lab.errors import GrammarError
from lab.sampling.arrays import Ids, TokenIds, token_ids
from lab.sampling.vocabulary import Vocabulary, per_vocabulary

_HISTORIES, _TEXTS, _MARKS = 16, 8, 256
_FEW = 8  # tokens that are read without first looking for a nearer text

Advance = Callable[[Any, int], Any]
"""From a position and a token to the next position."""


class _Text:
    """Some tokens, and the position after each `stride` of them and after the last."""

    def __init__(self, tokens: list[int], marks: list[Any], stride: int = 8) -> None:
        """It ends at its last mark."""
        # Converting between the two is slow, and comparing either with its own kind is quick.
        self.tokens, self._ids = tokens, array("q", tokens)
        self._marks, self._stride, self.position = marks, stride, marks[-1]

    def added_in(self, tokens: list[Any], vocabulary_size: int) -> list[int] | None:
        """What a list of plain ids adds to this text. None for any other list."""
        known, count = self.tokens, len(self.tokens)
        added = tokens[count:]
        for token in added or tokens[-1:]:
            if type(token) is not int or not 0 <= token < vocabulary_size:
                return None
        try:
            known += added
            return added if known == tokens and type(sum(tokens)) is int else None  # 1.0 == 1
        except ValueError:  # it holds an array
            return None
        finally:
            del known[count:]

    def shared_with(self, ids: Ids) -> int:
        """How many of its first tokens are these."""
        count = min(len(ids), len(self._ids))
        differing = ids[:count] != np.frombuffer(self._ids[:count], dtype=np.int64)
        return int(differing.argmax()) if differing.any() else count

    def cut(self, count: int) -> "_Text":
        """A copy that ends at its last mark within so many tokens."""
        marks = self._marks[: count // self._stride + 1]
        return _Text(self.tokens[: (len(marks) - 1) * self._stride], marks, self._stride)

    def read(self, added: list[int], advance: Advance) -> None:
        for token in added:
            self.position = advance(self.position, token)
            self.tokens.append(token)
            self._ids.append(token)
            if len(self.tokens) % self._stride == 0:
                self._marks.append(self.position)
                if len(self._marks) > _MARKS:
                    self._marks, self._stride = self._marks[::2], 2 * self._stride


class History:
    """The last few texts that were read from one beginning. Their positions must not hold a model."""

    def __init__(self, vocabulary_size: int) -> None:
        self._size = vocabulary_size
        self._texts: list[_Text] = []  # the latest last
        self._lock = threading.RLock()

    def position_after(self, tokens: TokenIds, begin: Callable[[], Any], advance: Advance) -> Any:
        """It checks the tokens as `token_ids` does."""
        with self._lock:
            texts = self._texts
            added = texts[-1].added_in(tokens, self._size) if texts and type(tokens) is list else None
            if added is None or len(added) > _FEW:
                ids = token_ids(tokens, self._size)
                texts.append(self._take_nearest(ids) if texts else _Text([], [begin()]))
                del texts[:-_TEXTS]
                added = ids[len(texts[-1].tokens) :].tolist()
            try:
                texts[-1].read(added, advance)
            except GrammarError:
                raise
            except BaseException:  # an interrupt may have left the text in pieces
                texts.pop()
                raise
            return texts[-1].position

    def _take_nearest(self, ids: Ids) -> _Text:
        """The text that these ids go on from, or else a copy of the longest start that one shares."""
        texts = self._texts
        if len(ids) - _FEW <= len(texts[-1].tokens) == texts[-1].shared_with(ids):
            return texts.pop()
        shared = [text.shared_with(ids) for text in texts]
        count, is_whole, index = max(
            (count, count == len(texts[index].tokens), index) for index, count in enumerate(shared)
        )
        return texts.pop(index) if is_whole else texts[index].cut(count)


@per_vocabulary
def histories(vocabulary: Vocabulary) -> Callable[[Hashable], History]:
    """A function from what determines a beginning to its history."""
    size = vocabulary.vocabulary_size
    return lru_cache(_HISTORIES)(lambda key: History(size))
