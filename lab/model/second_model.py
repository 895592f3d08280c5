"""A parameter that is a second model, such as an amateur or a draft."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, cast
from weakref import WeakKeyDictionary

import numpy as np

from lab.errors import LabError, ModelError, ParameterError, shorten
from lab.model import loading
from lab.model.protocol import LanguageModel, RawLogits, Sequences, identity_of
from lab.model.toy import Toy
from lab.sampling.arrays import Floats, TokenIds
from lab.sampling.chain import Chain
from lab.sampling.vocabulary import Vocabulary, token_label

_Origin = tuple[str, str | None]
"""The source and dtype that `lab.load` takes."""
_PADDING = re.compile(rb"|\[PAD\d+\]")
_may_download = ContextVar("may_download", default=True)


@contextmanager
def without_downloads() -> Iterator[None]:
    """For reading a file that may be anyone's. A model that is named meanwhile is never downloaded."""
    before = _may_download.set(False)
    try:
        yield
    finally:
        _may_download.reset(before)


class SecondModel:
    """A model as a parameter's value. Its `repr` is its spelling in the text form."""

    def __init__(self, model: LanguageModel | None, origin: _Origin | None) -> None:
        self._model, self._origin = model, origin
        self._may_download = _may_download.get()
        self._beside: WeakKeyDictionary[Vocabulary, LanguageModel] = WeakKeyDictionary()
        self._spelling: str | None = None
        if isinstance(model, Toy):
            self._spelling = repr(model.table)
        elif origin:
            self._spelling = repr(origin if origin[1] else origin[0])

    @classmethod
    def of(cls, value: Any, owner_name: str) -> "SecondModel":
        """From a model, a toy's table, a name for `lab.load`, or such a name and a dtype."""
        match value:
            case SecondModel():
                return value
            case Mapping():
                return cls(Toy(value), None)
            case str() | os.PathLike() if str(value).strip():
                return cls(None, (str(value), None))
            case (str(source), str(dtype)):
                return cls(None, (source, dtype))
            case _ if hasattr(value, "token_bytes") and hasattr(value, "sequences"):
                return cls(value, getattr(value, "origin", None))
        raise ParameterError(
            f"{owner_name} takes a second model: one from lab.load, its name in quotes, or a lab.Toy; "
            f"got {shorten(repr(value))}."
        )

    @property
    def model(self) -> LanguageModel:
        """One that was only named is loaded now."""
        if self._model is None:
            self._model = self._load(*cast(_Origin, self._origin))
        return self._model

    def _load(self, source: str, dtype: str | None) -> LanguageModel:
        from lab.model.sources import resolve

        if not self._may_download and resolve.needs_the_hub(source, dtype):
            arguments = f"{source!r}, dtype={dtype!r}" if dtype else repr(source)
            raise ModelError(
                f"The file names a second model that is not on this machine, and opening a file downloads "
                f"nothing. If you want that model, run lab.load({shorten(arguments, 200)}) first."
            )
        try:
            return loading.load(source, dtype=dtype)
        except LabError as error:
            raise ModelError(f"The second model can't be loaded. {error}") from None

    @property
    def name(self) -> str:
        """A short name, which needs no loading."""
        return re.split(r"[/\\]", self._origin[0].rstrip("/\\"))[-1] if self._origin else self.model.name

    @property
    def identity(self) -> str:
        return identity_of(self.model)

    def beside(self, model: Vocabulary) -> LanguageModel:
        """The second model with the token ids of `model`. It is the same object each time."""
        if model not in self._beside:
            self._beside[model] = _aligned(self.model, model)
        return self._beside[model]

    @property
    def _key(self) -> str | int:
        return self._spelling or id(self._model)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SecondModel) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_beside": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _beside=WeakKeyDictionary())

    def __deepcopy__(self, _memo: object) -> "SecondModel":
        return self

    def __repr__(self) -> str:
        return self._spelling or f"<{re.sub(r'[^0-9A-Za-z]+', '_', self.name)}>"


def check_second_models(chain: Chain, model: Vocabulary) -> None:
    """Refuse a draft or an amateur with another vocabulary now, and not when its turn comes."""
    for part in (chain, *(stage for stage in chain if stage.enabled)):
        for value in vars(part).values():
            if isinstance(value, SecondModel):
                value.beside(model)


def _aligned(second: LanguageModel, first: Vocabulary) -> LanguageModel:
    if second is first:
        return second
    if isinstance(second, Toy) and isinstance(first, Toy):
        return second.numbered_like(first)
    sizes = first.vocabulary_size, second.vocabulary_size
    for token in range(max(sizes)):
        pieces = [one.token_bytes(token) for one in (first, second) if token < one.vocabulary_size]
        if not (token < min(sizes) and pieces[0] == pieces[1]) and not all(map(_PADDING.fullmatch, pieces)):
            mine, theirs = (
                f"“{token_label(one, token)}”" if token < one.vocabulary_size else "missing"
                for one in (first, second)
            )
            raise ModelError(
                f"{getattr(first, 'name', 'The model')} and {second.name} have different vocabularies, of "
                f"{sizes[0]:,} and {sizes[1]:,} tokens: token {token} is {mine} in the first and {theirs} in "
                "the second. Choose a second model of the same family."
            )
    return second if sizes[0] == sizes[1] else cast(LanguageModel, _Resized(second, sizes[0]))


class _Resized:
    """A model whose output layer is cut or padded to another's size. All else is the model's own."""

    def __init__(self, model: LanguageModel, vocabulary_size: int) -> None:
        self._model, self.vocabulary_size = model, vocabulary_size

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def token_bytes(self, token: int) -> bytes:
        return self._model.token_bytes(token) if token < self._model.vocabulary_size else b""

    def logits(self, tokens: TokenIds, *, prompt_length: int | None = None) -> RawLogits:
        return _resized(self._model.logits(tokens, prompt_length=prompt_length), self.vocabulary_size)

    @contextmanager
    def sequences(self, slots: int, length: int) -> Iterator[Sequences]:
        with self._model.sequences(slots, length) as sequences:
            yield _ResizedSequences(sequences, self.vocabulary_size)


class _ResizedSequences:
    def __init__(self, sequences: Sequences, vocabulary_size: int) -> None:
        self._sequences, self._size = sequences, vocabulary_size
        self.slots = sequences.slots

    def feed(self, tokens: Mapping[int, TokenIds]) -> dict[int, RawLogits]:
        return {slot: _resized(row, self._size) for slot, row in self._sequences.feed(tokens).items()}

    def surprises(self, tokens: TokenIds, first: int) -> Floats:
        return self._sequences.surprises(tokens, first)

    def copy(self, source: int, target: int, length: int) -> bool:
        return self._sequences.copy(source, target, length)

    def clear(self, slot: int) -> None:
        self._sequences.clear(slot)


def _resized(logits: RawLogits, size: int) -> RawLogits:
    row = np.full(size, -np.inf, dtype=np.float32)
    row[: len(logits)] = logits[:size]
    return row
