"""Stages in order."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, cast, overload

import numpy as np
from numpy.typing import ArrayLike

from lab.errors import ChainError, ParameterError, shorten
from lab.sampling.arrays import Logits, TokenIds, read_only, token_ids
from lab.sampling.candidates import Candidates
from lab.sampling.context import Recordings, Situation
from lab.sampling.declaration.frozen import FrozenMap
from lab.sampling.declaration.literals import MAX_CHARACTERS
from lab.sampling.declaration.text_form import parse_parts
from lab.sampling.declaration.validation import whole_number
from lab.sampling.distribution import Distribution
from lab.sampling.stage import Stage
from lab.sampling.step import Step
from lab.sampling.trace import State, Trace, run_stages, with_keys
from lab.sampling.vocabulary import Vocabulary, checked_vocabulary
from lab.sampling.words import numbered

MAX_STAGES = 64


@dataclass(frozen=True, init=False, repr=False)
class Chain:
    """An immutable sequence of stages, usually written `TopK(40) | Temperature(0.8)`.

    `Chain()` has none, and samples from the raw model.
    """

    stages: tuple[Stage, ...] = field(init=False)  # or type checkers would ask for it in Beam(4)

    def __init__(self, *stages: Stage) -> None:
        if len(stages) > MAX_STAGES:
            raise ChainError(f"A chain holds at most {MAX_STAGES} stages; got {len(stages)}.")
        for stage in stages:
            if isinstance(stage, type) and issubclass(stage, Stage | Chain):
                raise ChainError(f"{stage.__name__} is a class. Write {stage.__name__}() in its place.")
            if not isinstance(stage, Stage):
                raise ChainError(f"A chain is made of stages, such as TopK(40); got {shorten(repr(stage))}.")
        active = [stage for stage in stages if stage.enabled]
        for stage in active:
            stage.check_beside(active)
        object.__setattr__(self, "stages", stages)

    @classmethod
    def parse(cls, text: str) -> "Chain":
        """Read the form that `str(chain)` writes. Nothing in the text is executed."""
        return parse_chain(text)

    def with_stages(self, stages: Iterable[Stage]) -> "Chain":
        """A chain of other stages that samples in the same way."""
        return Chain(*stages)

    def distribution(
        self, raw: Candidates, situation: Situation, state: State | None, recordings: Recordings
    ) -> Distribution:
        """Pass the model's candidates through every stage."""
        passes = run_stages(with_keys(self.stages), raw, situation, state, recordings)
        return Distribution(self, situation, state, recordings, Trace(raw, passes))

    def trace(
        self,
        raw: Candidates,
        situation: Situation,
        state: State | None,
        recordings: Recordings,
        force: int | None,
    ) -> Trace:
        """The passes that lead to the token drawn, or to a forced one."""
        return self.distribution(raw, situation, state, recordings).trace_to(force)

    def apply(
        self,
        logits: ArrayLike | Mapping[str, float],
        *,
        prompt: TokenIds | Sequence[str] = (),
        generated: TokenIds | Sequence[str] = (),
        state: State | None = None,
        vocabulary: Vocabulary | None = None,
        seed: int = 0,
    ) -> Step:
        """Pass logits through every stage and draw a token, with the noise for `len(generated)`.

        In place of logits it takes a dict of words and probabilities. The words are then the tokens,
        numbered from 0, and `prompt` and `generated` may list words.
        """
        if isinstance(logits, Mapping):
            if vocabulary is not None:
                raise ParameterError("A dict of words is its own vocabulary. Leave out vocabulary=.")
            vocabulary, logits, (prompt, generated) = numbered(logits, prompt, generated)
        values = _checked_logits(logits)
        size = len(values)
        if vocabulary is not None and checked_vocabulary(vocabulary).vocabulary_size != size:
            raise ParameterError(f"There are {size:,} logits for {vocabulary.vocabulary_size:,} tokens.")
        if state is not None and not isinstance(state, FrozenMap):
            raise ParameterError(f"state must be an earlier step's state; got {shorten(repr(state))}.")
        before = token_ids(cast(TokenIds, prompt), size, "prompt")
        after = token_ids(cast(TokenIds, generated), size, "generated")
        tokens = read_only(np.concatenate([before, after]))
        situation = Situation(tokens, len(before), size, vocabulary, whole_number("seed", seed))
        return Step(self, partial(read_only, values), situation, state)

    @property
    def label(self) -> str:
        """The text form, with any long stage cut down to its label."""
        parts = [repr(stage) if len(repr(stage)) <= 80 else stage.label for stage in self.stages]
        return " | ".join(parts) or "Chain()"

    def __or__(self, other: "Stage | Chain") -> "Chain":
        added = other._as_tail() if isinstance(other, Chain) else (other,)
        return self.with_stages([*self.stages, *added])

    def _as_tail(self) -> tuple[Stage, ...]:
        """Its stages, to follow those of another chain."""
        return self.stages

    def __iter__(self) -> Iterator[Stage]:
        return iter(self.stages)

    def __len__(self) -> int:
        return len(self.stages)

    @overload
    def __getitem__(self, index: int) -> Stage: ...
    @overload
    def __getitem__(self, index: slice) -> "Chain": ...
    def __getitem__(self, index: int | slice) -> "Stage | Chain":
        return Chain(*self.stages[index]) if isinstance(index, slice) else self.stages[index]

    def __repr__(self) -> str:
        return " | ".join(map(repr, self.stages)) or "Chain()"


ChainLike = Chain | Stage | str


def parse_chain(text: str, held: Mapping[str, Any] | None = None, limit: int = MAX_CHARACTERS) -> Chain:
    """`held` has stages, and arguments of a decoder, that the text names and doesn't spell out."""
    stages, wrapper, decoder = parse_parts(text, held, limit)
    chain = wrapper.build(stages) if wrapper else Chain(*stages)
    return decoder(chain=chain) if decoder else chain


def as_chain(chain: ChainLike) -> Chain:
    """A chain from a chain, a lone stage or the text form."""
    if isinstance(chain, Chain):
        return chain
    return Chain.parse(chain) if isinstance(chain, str) else Chain(chain)


def _checked_logits(logits: ArrayLike) -> Logits:
    try:
        values = np.array(logits)
    except ValueError:
        values = np.array(None)
    if values.ndim != 1 or not values.size or values.dtype.kind not in "fiu":
        raise ParameterError(f"logits must be one number for each token; got {shorten(repr(logits))}.")
    return read_only(values if values.dtype == np.float32 else values.astype(np.float64))
