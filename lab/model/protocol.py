"""What the rest of the lab needs of a model. Importing this loads no llama.cpp."""

import hashlib
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from lab.model.chat import ChatTemplate
from lab.sampling.arrays import Floats, TokenIds
from lab.sampling.vocabulary import Vocabulary

RawLogits = NDArray[np.float32]


class Schedule(NamedTuple):
    """How sampling should share the machine with decoding."""

    threads: int = 1
    """The most that sampling may use."""
    overlap: bool = False
    """Decoding leaves the CPU free, so another thread samples meanwhile, and may call `token_bytes`."""


class Sequences(Protocol):
    """Several texts, each in a numbered slot, decoded together.

    A search is quicker if they also have `feed_rows`, and the model `most_slots` and `branching_sequences`,
    as llama.cpp's do. See `PrefixCache`.
    """

    @property
    def slots(self) -> int: ...

    def feed(self, tokens: Mapping[int, TokenIds]) -> dict[int, RawLogits]:
        """Append tokens to some slots, and return the logits for what follows in each."""

    def surprises(self, tokens: TokenIds, first: int) -> Floats:
        """The surprise in bits of each token from index `first` on. It overwrites the first slot."""

    def copy(self, source: int, target: int, length: int) -> bool:
        """Make a slot hold the first tokens of another, or of itself. If that fails, it is left empty."""

    def clear(self, slot: int) -> None: ...


class LanguageModel(Vocabulary, Protocol):
    """A vocabulary, and logits for one text or for many at once."""

    @property
    def name(self) -> str: ...

    @property
    def device(self) -> str:
        """Where it runs, in words."""

    @property
    def identity(self) -> str:
        """Equal for two models only if they give the same logits. A store keeps texts under it."""

    @property
    def schedule(self) -> Schedule: ...

    @property
    def context(self) -> int:
        """The most tokens that prompt and text may have together."""

    @property
    def start_token(self) -> int | None:
        """The token that this model wants before every prompt, if any."""

    @property
    def chat_template(self) -> ChatTemplate | None: ...

    def logits(self, tokens: TokenIds, *, prompt_length: int | None = None) -> RawLogits:
        """Raw logits for the token after these. With `prompt_length`, they repeat exactly."""

    def usual_slots(self, length: int) -> int:
        """How many texts of this length to have under way at once."""

    def sequences(self, slots: int, length: int) -> AbstractContextManager[Sequences]:
        """Room for up to `slots` texts of `length` tokens. There may be fewer, to fit in memory."""


def kept(logits: RawLogits) -> RawLogits:
    """Logits that outlast the model's next call, which may write to the same array unless it is read-only."""
    row = as_row(logits)
    return row.copy() if row.flags.writeable else row


def as_row(logits: RawLogits) -> RawLogits:
    """Logits in float32. A toy's, which are float64 and read-only, keep their digits."""
    row = np.asarray(logits)
    return row if row.dtype == np.float64 and not row.flags.writeable else row.astype(np.float32, copy=False)


# The first release's protocol had `threads` and `gpu_layers`, and `sha256` if it liked, in place of
# `schedule` and `identity`. Models that users wrote for it keep working, and keep their stores.


def identity_of(model: Any) -> str:
    if declared := getattr(model, "identity", None) or getattr(model, "sha256", None):
        return str(declared)
    return hashlib.sha256(f"{model.name!a};{model.vocabulary_size};".encode()).hexdigest()[:32]


def schedule_of(model: Any) -> Schedule:
    declared: Any = getattr(model, "schedule", None)
    if hasattr(declared, "overlap"):
        return Schedule(declared.threads, declared.overlap)
    return Schedule(getattr(model, "threads", 1), overlap=bool(getattr(model, "gpu_layers", 0)))
