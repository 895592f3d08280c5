"""Telling a text's reasoning from its answer."""

from collections.abc import Iterable, Iterator, Sequence

from lab.grammar.stage import Grammar
from lab.samplers.thinking.budget import ThinkingBudget
from lab.samplers.thinking.markers import (
    KNOWN_MARKERS,
    Markers,
    encoded,
    last_turn,
    markers_ending_with,
    reasoning_in_prompt,
)
from lab.sampling.arrays import Ids
from lab.sampling.stage import Stage
from lab.sampling.step import Step
from lab.sampling.vocabulary import Vocabulary


class Reasoning:
    """Follows a text token by token. The prompt opens its reasoning, or else its own first words do."""

    def __init__(self, vocabulary: Vocabulary, prompt: Sequence[int] | Ids, chain: Iterable[Stage]) -> None:
        self._vocabulary, self._text = vocabulary, bytearray()
        self._choices = [*_declared_markers(chain), *KNOWN_MARKERS]
        self._begins = 0  # the offset in the text at which the reasoning does
        self.markers: Markers | None = None
        """None unless the text has reasoning."""
        self.length = 0
        """How many tokens there are up to the end of the reasoning, with its markers."""
        self.is_open = False
        turn = b"".join(last_turn(vocabulary, prompt))
        for markers in self._choices:
            is_implicit = not markers.start and not turn.rstrip().endswith(encoded(markers.end))
            if is_implicit or reasoning_in_prompt(turn, markers) is not None:
                self.markers, self.is_open, self._choices = markers, True, []
                break

    @classmethod
    def before(cls, first: Step) -> "Reasoning":
        """Ready to read the text that starts with this step."""
        return cls(first.situation.require_vocabulary(), first.situation.prompt, first.chain)

    @classmethod
    def of(cls, steps: Sequence[Step]) -> "Reasoning":
        """Having read a text of one step or more."""
        reasoning = cls.before(steps[0])
        for step in steps:
            reasoning.read(step.token)
        return reasoning

    def read(self, token: int) -> bool:
        """Take the next token, and say whether it belongs to the reasoning."""
        if token in self._vocabulary.end_tokens:
            return False
        seen = len(self._text)
        self._text += self._vocabulary.token_bytes(token)
        if self._choices or self.is_open:
            self.length += 1
        if self._choices:
            self._look_for_start()
        if self.markers is None or not self.is_open:
            return False
        end = encoded(self.markers.end)
        self.is_open = self._text.find(end, max(seen - len(end), self._begins)) < 0
        return True

    def _look_for_start(self) -> None:
        words = bytes(self._text.lstrip())
        for markers in self._choices:
            if markers.start and words.startswith(start := encoded(markers.start)):
                self._begins = len(self._text) - len(words) + len(start)
                self.markers, self.is_open, self._choices = markers, True, []
                return
        self._choices = [markers for markers in self._choices if encoded(markers.start).startswith(words)]

    def split(self, text: str) -> tuple[str, str]:
        """The reasoning and the answer in the text that was read, which a stop string may have shortened."""
        if self.markers is None:
            return "", text
        inside = text.lstrip()[len(self.markers.start) :] if self._begins else text
        reasoning, _, answer = inside.partition(self.markers.end)
        return reasoning.strip(), answer.lstrip().removeprefix(self.markers.before_answer)


def reasoning_and_answer(steps: Sequence[Step], text: str) -> tuple[str, str]:
    return Reasoning.of(steps).split(text) if steps else ("", "")


def _declared_markers(chain: Iterable[Stage]) -> Iterator[Markers]:
    for stage in chain:
        if isinstance(stage, ThinkingBudget):
            yield stage.markers
        elif isinstance(stage, Grammar) and (markers := markers_ending_with(stage.after)).start:
            yield markers
