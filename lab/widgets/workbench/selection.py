"""What the user has chosen to look at. None of it changes the text or the chain."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

from lab.errors import ParameterError, shorten
from lab.generation.run import Run
from lab.sampling.chain import Chain
from lab.sampling.declaration.validation import whole_number
from lab.sampling.explanation.table import SCALES
from lab.sampling.vocabulary import Vocabulary, tokens_spelled

MOST_PINS = 12


@dataclass
class Selection:
    SHOW_ARGUMENTS: ClassVar = ("position", "stage", "pinned", "scale", "previewing")

    position: int | None = None
    """The selected step, from which the text would go on. None is the token to come."""
    previewing: bool = False
    """Whether that step is shown under the present chain, and not the one that drew it."""
    stage: int | None = None
    """The selected stage's index in the chain shown. None is the whole chain."""
    scale: str = SCALES[0]
    pinned: tuple[int, ...] = ()
    """Tokens that have a row in the table whatever their rank."""
    tab: str = "flow"
    """The name of the open tab."""
    earlier_tab: str = "flow"
    """The one that was open before it."""
    _stage_chosen: tuple[Chain, int] | None = None
    """The chain in which the selected stage was last seen, and its index there."""

    def select(self, position: int | None, length: int) -> None:
        """Select a step of a text of `length` tokens. A position outside it selects the token to come."""
        self.position = position if position in range(length) else None
        self.previewing = False

    def move(self, by: int, length: int) -> None:
        start = length if self.position is None else self.position
        self.select(max(start + by, 0), length)

    def select_stage(self, index: int | None, run: Run) -> None:
        """Select a stage of the chain shown, or the whole chain."""
        chain = self.chain_shown(run)
        self.stage = index if index in range(len(chain)) else None
        self._stage_chosen = None if self.stage is None else (chain, self.stage)

    def toggle_stage(self, index: int, run: Run, on_card: bool) -> None:
        """A card's stage belongs to the present chain, so an earlier step is then previewed under that."""
        if on_card and self.chain_shown(run) != run.chain:
            self.previewing = True
            self.select_stage(index, run)
        else:
            self.select_stage(None if index == self.stage else index, run)

    def follow_stage(self, run: Run) -> None:
        """Keep the same stage selected. While the chain shown lacks it, none is."""
        if self._stage_chosen is not None:
            chain = self.chain_shown(run)
            self.stage = _same_stage(*self._stage_chosen, chain)
            if self.stage is not None:
                self._stage_chosen = chain, self.stage

    def card(self, run: Run) -> int | None:
        """The selected stage's index in the chain on the cards, if it is shown and that chain has it."""
        return None if self.stage is None else _same_stage(self.chain_shown(run), self.stage, run.chain)

    def preview(self, run: Run) -> None:
        """Show the chain that has just been edited. A stage that it has lost is no longer selected."""
        self.previewing = True
        self.follow_stage(run)
        self.select_stage(self.stage, run)

    def toggle_pin(self, token: int) -> int | None:
        """One pin too many replaces the oldest, which is returned."""
        old = self.pinned
        if token in old:
            self.pinned = tuple(other for other in old if other != token)
            return None
        self.pinned = (*old, token)[-MOST_PINS:]
        return old[0] if len(old) == MOST_PINS else None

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
        self.pinned = tokens
        self.scale = scale
        self.previewing = bool(previewing)
        self.select_stage(stage, run)


def _same_stage(old: Chain, index: int, new: Chain) -> int | None:
    """Where a stage is in another chain, in which it may have been moved, edited or declared again."""
    stage = old[index]
    if index < len(new) and new[index] is stage:
        return index
    kin = [at for at, one in enumerate(new) if type(one).__name__ == type(stage).__name__]
    others = [one for at, one in enumerate(old) if at != index and one is not stage]
    kin = [at for at in kin if not any(new[at] is other for other in others)]
    if equal := [at for at in kin if new[at] == stage]:
        return min(equal, key=lambda at: (new[at] is not stage, abs(at - index)))
    return min(kin, key=lambda at: abs(at - index), default=None)


def _token_id(vocabulary: Vocabulary, token: int | str) -> int:
    if isinstance(token, str):
        return tokens_spelled(vocabulary, token)[0]
    return whole_number("A pinned token", token, 0, vocabulary.vocabulary_size - 1)
