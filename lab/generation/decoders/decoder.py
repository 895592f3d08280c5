"""The base of every decoder. As for a stage, its checks, text form and controls derive from its fields."""

import inspect
from collections.abc import Generator, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

from lab.errors import ChainError, ParameterError, shorten
from lab.generation.search.record import View
from lab.sampling.candidates import Candidates
from lab.sampling.chain import Chain, as_chain
from lab.sampling.context import Recordings, Situation
from lab.sampling.declaration.declared import HOW_TO_DECLARE, Declared
from lab.sampling.declaration.parameters import parameter
from lab.sampling.declaration.registry import DECODERS
from lab.sampling.distribution import Distribution
from lab.sampling.stage import Stage
from lab.sampling.trace import State

if TYPE_CHECKING:
    from lab.generation.search.context import SearchContext
    from lab.generation.search.hypothesis import Hypothesis, Lookahead

MAX_WIDTH = 4096
Rounds = Generator[Sequence["Hypothesis | Lookahead"], None, "Hypothesis | Sequence[Hypothesis]"]
"""What `Decoder.search` is: it yields for each forward pass, and returns its texts."""


class Decoder(Declared, Chain):
    """A way to choose a whole text. A subclass declares its parameters as fields and defines `search`.

    It stands wherever a chain does. Its stages are those of the chain that it wraps.
    """

    stages: ClassVar[tuple[Stage, ...]] = ()  # type: ignore[misc]  # they are set from `chain`
    citation: ClassVar[str] = ""
    view: ClassVar[View] = "tree"
    """How its search is drawn."""

    chain: Any = parameter(Chain(), help="The stages that every hypothesis goes through.", kw_only=True)

    def __init_subclass__(cls) -> None:
        if taken := [name for name in inspect.get_annotations(cls) if name in _RESERVED_NAMES]:
            raise ParameterError(
                f"{cls.__name__}: every decoder needs the name {taken[0]!r}. Rename that parameter."
            )
        try:
            super().__init_subclass__()
        except (TypeError, ValueError, NameError) as error:
            raise ParameterError(f"{cls.__name__} can't be declared: {error}. {HOW_TO_DECLARE}") from None
        if not inspect.isgeneratorfunction(cls.search):
            raise ParameterError(
                f"{cls.__name__} needs a method search(self, start, context) that yields the hypotheses "
                "whose next token it wants, and returns its texts."
            )
        DECODERS[cls.__name__] = cls

    def __post_init__(self) -> None:
        super().__post_init__()
        chain = Chain() if self.chain is None else as_chain(self.chain)
        if isinstance(chain, Decoder):
            raise ChainError(f"{type(self).__name__} takes a chain of stages, not another decoder.")
        vars(self).update(chain=chain, stages=chain.stages)

    def search(self, start: "Hypothesis", context: "SearchContext") -> Rounds:
        """Yield a list of hypotheses to have them decoded together. Return the final ones, the chosen first.

        `start` stands for the text so far.
        """
        raise NotImplementedError(f"{type(self).__name__} defines no search method")

    def score_of(self, hypothesis: "Hypothesis") -> float:
        """The score that is shown for a hypothesis whose own `score` has not been set."""
        return hypothesis.logprob

    @property
    def slots(self) -> int:
        """How many texts it expects to decode at once. If it asks for more, the cache is made again."""
        first = self.parameters[0]
        return max(int(getattr(self, first.name)), 1) if first.kind == "int" else 1

    def with_stages(self, stages: Iterable[Stage]) -> "Decoder":
        return replace(self, chain=self.chain.with_stages(stages))

    def distribution(
        self, raw: Candidates, situation: Situation, state: State | None, recordings: Recordings
    ) -> Distribution:
        inner: Distribution = self.chain.distribution(raw, situation, state, recordings)
        return replace(inner, chain=self)

    def apply(self, *_: Any, **__: Any) -> NoReturn:
        raise ChainError(
            f"{type(self).__name__} chooses a whole text, so it needs a model: use lab.generate. For one "
            "step, apply its .chain."
        )

    def _as_tail(self) -> NoReturn:
        name = type(self).__name__
        raise ChainError(f"{name} wraps a whole chain. Put every stage inside it: {name}(…, chain=a | b).")

    @property
    def label(self) -> str:
        arguments = [shorten(text) for name, text in self._written_arguments().items() if name != "chain"]
        if self.chain.stages:
            arguments.append(f"chain={self.chain.label}")
        return f"{type(self).__name__}({', '.join(arguments)})"


_RESERVED_NAMES = {name for name in dir(Decoder) if not name.startswith("_")}
