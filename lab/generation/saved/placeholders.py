"""Placeholders for the model, the stages and the logits of a run that was loaded without them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from lab.errors import LabError, StageError, shorten
from lab.model.protocol import Schedule
from lab.sampling.chain import Chain
from lab.sampling.context import Situation
from lab.sampling.explanation.table import Table
from lab.sampling.stage import Stage
from lab.sampling.step import Step


def _needs_the_model(*_: Any, **__: Any) -> NoReturn:
    raise LabError(
        "This run was loaded without its model, so it has only the leading tokens of each step. "
        "Load it with one: lab.Run.load(path, model)."
    )


@dataclass(frozen=True, eq=False)
class SavedModel:
    """A model that knows only the texts of the tokens in the run."""

    name: str
    device: str
    vocabulary_size: int
    context: int
    end_tokens: frozenset[int]
    pieces: Mapping[int, bytes]

    start_token = chat_template = None
    identity, schedule = "saved", Schedule()
    tokenize = logits = usual_slots = sequences = _needs_the_model

    def token_bytes(self, token: int) -> bytes:
        return self.pieces[token] if token in self.pieces else _needs_the_model()


class MissingStage(Stage):
    """A saved stage whose class is not declared, or that held a function."""

    text: str
    title: str

    def start(self, situation: Situation) -> NoReturn:
        raise StageError(f"The saved stage {self.title} is not declared, or held a function.")

    @property
    def label(self) -> str:
        return self.title

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True, init=False, repr=False)
class MissingChain(Chain):
    """A saved chain whose text form can't be parsed here. It keeps that text, to be saved again as it was."""

    text: str

    def __init__(self, text: str, *stages: MissingStage) -> None:
        super().__init__(*stages)
        object.__setattr__(self, "text", text)

    @property
    def label(self) -> str:
        """Its stages' labels, unless they stand in a decoder, which only the text names."""
        is_plain = self.text == " | ".join(map(repr, self.stages))
        return super().label if is_plain else shorten(self.text, 200)

    def __repr__(self) -> str:
        return self.text


class SavedStep(Step):
    """A step that has its figures and its table, and no logits."""

    def __init__(self, chain: Chain, situation: Situation, table: Table, **figures: Any) -> None:
        vars(self).update(figures, chain=chain, situation=situation, fetch_logits=_needs_the_model)
        self._table, self._incoming = table, None

    def table(self, pinned: Sequence[int] = ()) -> Table:
        return self._table

    def repeats(self, other: Step) -> bool:
        return False
