"""What the user has chosen to look at. None of it changes the text or the chain."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from lab.errors import ParameterError, shorten
from lab.generation.run import Run
from lab.sampling.chain import Chain
from lab.sampling.declaration.validation import whole_number
from lab.sampling.explanation.table import SCALES
from lab.sampling.vocabulary import Vocabulary, tokens_spelled

MOST_PINS = 12

TabGroup = Literal["step", "text"]
"""The tabs beside the table are about the selected step, and those beneath it about the whole text."""


@dataclass
class Selection:
    position: int | None = None
    """The selected step, from which the text would go on. None is the token to come."""
    previewing: bool = False
    """Whether that step is shown under the present chain, and not the one that drew it."""
    stage: int | None = None
    """The selected stage's index in the chain. None is the whole chain."""
    scale: str = SCALES[0]
    pinned: tuple[int, ...] = ()
    """Tokens that have a row in the table whatever their rank."""
    open_tabs: dict[TabGroup, str] = field(default_factory=lambda: {"step": "decision", "text": "surprise"})

    def select(self, position: int | None, length: int) -> None:
        """Select a step of a text of `length` tokens. A position outside it selects the token to come."""
        self.position = position if position in range(length) else None
        self.previewing = False

    def move(self, by: int, length: int) -> None:
        start = length if self.position is None else self.position
        self.select(max(start + by, 0), length)

    def toggle_stage(self, index: int) -> None:
        self.stage = None if index == self.stage else index

    def toggle_pin(self, token: int) -> None:
        """One pin too many replaces the oldest."""
        if token in self.pinned:
            self.pinned = tuple(other for other in self.pinned if other != token)
        else:
            self.pinned = (*self.pinned, token)[-MOST_PINS:]

    def position_shown(self, run: Run) -> int | None:
        """The step in the table. A finished text has no token to come, so its last step is shown instead."""
        length = len(run.steps)
        if self.position in range(length):
            return self.position
        if run.finished and length:
            return length - 1
        return None

    def chain_shown(self, run: Run) -> Chain:
        """The chain in the table."""
        position = self.position_shown(run)
        if position is None or self.previewing:
            return run.chain
        return run.steps[position].chain

    def set_checked(
        self,
        run: Run,
        position: int | None,
        stage: int | None,
        pinned: Iterable[int | str],
        scale: str,
        previewing: bool,
    ) -> None:
        """Take the arguments of `Workbench.show`. If any is refused, nothing changes."""
        if scale not in SCALES:
            raise ParameterError(f"scale must be one of {', '.join(SCALES)}; got {shorten(repr(scale))}.")
        if position is not None:
            position = whole_number("position", position, 0, len(run.steps))
        if stage is not None:
            chain = Selection(position, previewing).chain_shown(run)
            stage = whole_number("stage", stage, 0, len(chain) - 1)
        if isinstance(pinned, str) or not isinstance(pinned, Iterable):
            pinned = [pinned]
        tokens = tuple(_token_id(run.model, token) for token in pinned)
        whole_number("The number of pinned tokens", len(tokens), 0, MOST_PINS)

        self.select(position, len(run.steps))
        self.stage = stage
        self.pinned = tokens
        self.scale = scale
        self.previewing = bool(previewing)


def _token_id(vocabulary: Vocabulary, token: int | str) -> int:
    if isinstance(token, str):
        return tokens_spelled(vocabulary, token)[0]
    return whole_number("A pinned token", token, 0, vocabulary.vocabulary_size - 1)
