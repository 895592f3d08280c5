"""A limit on the length of a model's reasoning."""

import codecs
from dataclasses import dataclass, replace

import numpy as np

from lab.errors import ParameterError, counted
from lab.samplers.thinking.markers import (
    Markers,
    encoded,
    last_turn,
    markers_ending_with,
    reasoning_in_prompt,
)
from lab.sampling.arrays import Floats
from lab.sampling.candidates import Candidates
from lab.sampling.context import Context, Outcome, Situation
from lab.sampling.declaration.definition import Definition
from lab.sampling.declaration.parameters import parameter
from lab.sampling.explanation.working import Working
from lab.sampling.stage import Stage
from lab.sampling.vocabulary import Vocabulary, continuation


def thinking_budget(logits: Floats, used: int | None, budget: int, closing_token: int) -> Floats:
    """The new logits, by token id. `used` counts the tokens of the open block, and is None outside one."""
    if used is None or used < budget:
        return logits
    return np.where(np.arange(len(logits)) == closing_token, logits, -np.inf)


@dataclass(frozen=True)
class _Block:
    """Where the text stands after `length` tokens. The indices count the prompt."""

    markers: Markers
    first: int
    """The index of the first generated token."""
    length: int
    used: int | None
    """How many tokens the open block has; None outside one."""
    tail: bytes = b""
    """The latest text, in which a marker may have begun."""
    closed: int = 0
    """How many tokens of the closing text have been written."""


class ThinkingBudget(Stage):
    """Close the model's reasoning once it has this many tokens, so that it must answer.

    Put it first in the chain, where no other stage has removed the tokens that close the block.
    """

    family = "Biases and constraints"
    formula = "once the reasoning has budget tokens, write message and end"
    citation = "llama.cpp's --reasoning-budget"
    definition = Definition(thinking_budget)
    reports = {"reasoning_tokens": "how many tokens the open block of reasoning has so far"}

    budget: int = parameter(
        default=512, low=0, slider=(0, 1024, 1), help="The most tokens in a block of reasoning."
    )
    end: str = parameter(default="</think>", help="The text that closes the block.")
    opening: str = parameter(
        default="", help="The text that opens it. By default, the one that goes with end."
    )
    message: str = parameter(default="", help="Written just before end, such as “Time to answer.”")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.end.strip():
            raise ParameterError(
                "ThinkingBudget: end must be the text that closes the block, as </think> is."
            )

    @property
    def markers(self) -> Markers:
        usual = markers_ending_with(self.end)
        return usual._replace(start=self.opening or usual.start)

    def start(self, situation: Situation) -> _Block:
        return self._read(situation.prompt_length, situation)

    def resume(self, state: _Block, situation: Situation) -> _Block:
        """After being switched off, or given other markers, read the text again."""
        if state.markers == self.markers and state.length == len(situation.tokens):
            return state
        return self._read(state.first, situation)

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        block: _Block = context.state
        context.report(reasoning_tokens=block.used or 0)
        if (token := self._closing_token(block, context.require_vocabulary())) is None:
            return candidates
        context.dictated.append(token)
        return candidates.keep(candidates.ids == token)

    def accept(self, outcome: Outcome, context: Context) -> _Block:
        return self._after(context.state, outcome.token, context.require_vocabulary())

    def _read(self, first: int, situation: Situation) -> _Block:
        """As in llama.cpp and vLLM, the prompt's tokens after the opening text count too."""
        vocabulary, markers = situation.require_vocabulary(), self.markers
        pieces = last_turn(vocabulary, situation.tokens[:first])
        turn, used = b"".join(pieces), None
        if (begun := reasoning_in_prompt(turn, markers)) is not None:
            used = int(np.count_nonzero(np.cumsum([len(piece) for piece in pieces[::-1]]) <= len(begun)))
        elif not markers.start and not turn.rstrip().endswith(encoded(markers.end)):
            used = 0
        block = _Block(markers, first, first, used)
        for token in situation.tokens[first:].tolist():
            block = self._after(block, token, vocabulary)
        return block

    def _after(self, block: _Block, token: int, vocabulary: Vocabulary) -> _Block:
        start, end = encoded(block.markers.start), encoded(block.markers.end)
        text = block.tail + vocabulary.token_bytes(token)
        closed = block.closed + 1 if token == self._closing_token(block, vocabulary) else 0
        used = block.used
        has_ended = closed == len(self._closing_tokens(vocabulary)) if closed else end in text
        if used is None:
            if start and start in text and end not in text.partition(start)[2]:
                used, text = 0, text.partition(start)[2]
        elif has_ended:
            used, text, closed = None, b"", 0
        else:
            used += 1
        tail = text[-max(len(start), len(end), 4) :]
        return replace(block, length=block.length + 1, used=used, tail=tail, closed=closed)

    def _closing_token(self, block: _Block, vocabulary: Vocabulary) -> int | None:
        """The token that must come next, if the budget is spent. A character is finished first."""
        if block.used is None or (not block.closed and (block.used < self.budget or _in_a_character(block))):
            return None
        tokens = self._closing_tokens(vocabulary)
        return tokens[block.closed] if block.closed < len(tokens) else tokens[0]

    def _closing_tokens(self, vocabulary: Vocabulary) -> list[int]:
        return continuation(vocabulary, self.message + self.end)

    def why_removed(self, token: int, context: Context) -> str:
        return (
            f"{self.label} removes {context.quote(token)}: the reasoning has used its "
            f"{counted(self.budget, 'token')}, so {context.quote(*context.dictated)} comes next, to close it."
        )

    def why_idle(self, context: Context) -> str:
        if (used := context.state.used) is None:
            return f"the text is not between {self.markers.start or 'its start'} and {self.markers.end}"
        return f"the reasoning has used {used:,} of its {counted(self.budget, 'token')}"

    def show_working(self, after: Candidates, context: Context) -> Working:
        used = context.state.used
        return Working("no block is open" if used is None else f"{used:,} used of {self.budget:,}")


def _in_a_character(block: _Block) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")("ignore")
    decoder.decode(block.tail)
    return bool(decoder.getstate()[0])
