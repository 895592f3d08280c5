"""The logits that a stage asks a model for."""

import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from lab.model.protocol import LanguageModel, RawLogits, kept
from lab.sampling.arrays import Ids

_MOST_BYTES, _MOST_ROWS = 64 * 2**20, 512


class Question(NamedTuple):
    """What follows these tokens, according to this model?"""

    model: LanguageModel
    tokens: Ids
    prompt_length: int

    @property
    def key(self) -> Hashable:
        return id(self.model), self.prompt_length, self.tokens.tobytes()


class _Answers:
    """One model's latest answers, and the KV caches that stages have beside the main text's."""

    def __init__(self, vocabulary_size: int) -> None:
        self.capacity = max(min(_MOST_BYTES // (4 * vocabulary_size), _MOST_ROWS), 2)
        self.rows: OrderedDict[Hashable, RawLogits] = OrderedDict()
        self.twins: dict[Hashable, LanguageModel] = {}


_ANSWERS: WeakKeyDictionary[LanguageModel, _Answers] = WeakKeyDictionary()
_LOCK = threading.RLock()  # a workbench's thread and a cell may ask at once
_ready: ContextVar[Mapping[Hashable, RawLogits]] = ContextVar("ready")


@contextmanager
def answered_already(rows: Mapping[Hashable, RawLogits]) -> Iterator[None]:
    """Logits from a batch, by the questions' keys. They differ a little from a single text's, so none stays."""
    before = _ready.set(rows)
    try:
        yield
    finally:
        _ready.reset(before)


def answer(question: Question, own_cache: Hashable | None) -> RawLogits:
    """Outside a batch, the numbers never depend on what was asked before.

    own_cache: names a KV cache to use in place of the model's own, which the main text needs.
    """
    if (row := _ready.get({}).get(question.key)) is not None:
        return row
    model: Any = question.model
    with _LOCK:
        answers = _ANSWERS.setdefault(model, _Answers(model.vocabulary_size))
        if (row := answers.rows.get(question.key)) is not None:
            answers.rows.move_to_end(question.key)
            return row
        if own_cache is not None and hasattr(model, "with_own_cache"):  # a toy has no cache to keep apart
            if own_cache not in answers.twins:
                answers.twins[own_cache] = model.with_own_cache()
            model = answers.twins[own_cache]
    row = kept(model.logits(question.tokens, prompt_length=question.prompt_length))
    with _LOCK:
        answers.rows[question.key] = row
        while len(answers.rows) > answers.capacity:
            answers.rows.popitem(last=False)
    return row
