"""`Grammar.inspect`: a position in a grammar, described in terms of its rules."""

from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING

from lab.errors import shorten
from lab.grammar.analysis.rule_tracking import RuleTracker, rule_tracker
from lab.grammar.gbnf.syntax import Character, RuleReference, TokenReference
from lab.grammar.matching.explanation import Expectation, expectations
from lab.grammar.matching.position import AnyPosition, Position, WaitingPosition
from lab.grammar.matching.reader import Reader
from lab.grammar.matching.stacks import COMPLETE, Stack
from lab.sampling.context import Context
from lab.sampling.vocabulary import Vocabulary, per_vocabulary

if TYPE_CHECKING:
    from lab.grammar.stage import Grammar

_MOST_STACKS = 400
_MOST_SHOWN = 9

_Text = tuple[list[int], list[AnyPosition]]
"""Tokens, the position before each, and the one after the last."""


@dataclass(frozen=True)
class RuleStack:
    """The rules that are open, from root down, and what the innermost expects next."""

    rules: tuple[str, ...]
    expected: tuple[str, ...]


@dataclass(frozen=True)
class Inspection:
    """What a grammar allows after some tokens, and which of its rules are open or out of reach."""

    allowed: int
    """How many tokens may come next."""
    may_stop: bool
    must_stop: bool
    waiting_for: str
    """What would start a lazy grammar. Empty once it has started."""
    expected: tuple[Expectation, ...] = ()
    stacks: tuple[RuleStack, ...] = ()
    spans: tuple[tuple[int, int], ...] = ()
    """Offsets in the source of the characters and classes that could match next."""
    calls: tuple[tuple[int, int], ...] = ()
    """Offsets in the source of the references to the rules that are open."""
    closed: tuple[tuple[str, int], ...] = ()
    """Each rule that can no longer be reached, and the index of the token that closed it off."""

    def __repr__(self) -> str:
        if self.must_stop:
            ending = "must stop"
        elif self.may_stop:
            ending = "may stop"
        else:
            ending = "can't stop yet"
        lines = [f"{self.allowed:,} allowed; {ending}."]
        if self.waiting_for:
            lines.append(f"Waiting for {self.waiting_for}.")
        for stack in self.stacks[:_MOST_SHOWN]:
            rules = shorten(" › ".join(stack.rules), 200)
            lines.append(f"{rules}: {' or '.join(stack.expected[:_MOST_SHOWN])}")
        for rule, index in self.closed[:_MOST_SHOWN]:
            lines.append(f"{rule} can't be reached since token {index + 1}.")
        return "\n".join(lines)


class Inspector:
    """Follows a text through a grammar, keeping track of the open rules, which sampling doesn't.

    It remembers the last text, so another costs only the tokens that differ.
    """

    def __init__(self, sampling_reader: Reader, beginning: AnyPosition, text: _Text | None = None) -> None:
        self.sampling_reader = sampling_reader
        self.tracker: RuleTracker = rule_tracker(sampling_reader.compiled)
        self.reader = Reader(self.tracker.compiled, sampling_reader.triggers, sampling_reader.vocabulary)
        """It reads the tracker's copy of the grammar. Positions don't carry over between the two readers."""
        if isinstance(beginning, Position):
            beginning = replace(beginning, stacks=self.tracker.compiled.beginning.stacks)
        self.text: _Text = text or ([], [beginning])

    @classmethod
    def of(cls, grammar: "Grammar", context: Context) -> "Inspector":
        """For the text that a grammar has been reading at some step."""
        vocabulary = context.require_vocabulary()
        before = context.tokens[: context.state.start]
        return cls(grammar.reader(vocabulary), grammar._beginning(vocabulary, before))

    def positions(self, tokens: Sequence[int]) -> list[AnyPosition]:
        """The position before each token, and the one after the last."""
        tokens, (known, positions) = list(tokens), self.text
        shared = min(len(tokens), len(known))
        if tokens[:shared] != known[:shared]:
            shared = next(index for index in range(shared) if tokens[index] != known[index])
            del known[shared:], positions[shared + 1 :]
        for token in tokens[shared:]:
            positions.append(self.reader.advance(positions[-1], token))
            known.append(token)
        return positions[: len(tokens) + 1]

    def inspect(self, tokens: Sequence[int], sampling_position: AnyPosition) -> Inspection:
        """Describe the position after these tokens. The mask of `sampling_position` is already cached."""
        positions, mask = self.positions(tokens), self.sampling_reader.mask(sampling_position)
        allowed, ends = int(mask.sum()), int(mask[list(self.reader.vocabulary.end_tokens)].sum())
        position = positions[-1]
        if isinstance(position, WaitingPosition):
            waiting_for = str(self.reader.triggers)
            return Inspection(allowed, may_stop=bool(ends), must_stop=False, waiting_for=waiting_for)
        program = self.tracker.compiled.program
        live = sorted(position.stacks - {COMPLETE}, key=lambda stack: self._terminal(stack).offset)
        del live[_MOST_STACKS:]
        by_rules: dict[tuple[str, ...], dict[str, None]] = {}
        for stack in live:
            by_rules.setdefault(self.tracker.rules(stack), {})[self._terminal(stack).spelling] = None
        opened = {program.nodes[at].piece for stack in live for at in self.tracker.path(stack)[:-1]}
        calls = sorted((call.offset, call.end) for call in opened if isinstance(call, RuleReference))
        return Inspection(
            allowed,
            may_stop=position.complete,
            must_stop=position.complete and allowed == ends,
            waiting_for="",
            expected=expectations(program, position.stacks)[0],
            stacks=tuple(RuleStack(rules, tuple(spellings)) for rules, spellings in by_rules.items()),
            spans=tuple(dict.fromkeys((piece.offset, piece.end) for piece in map(self._terminal, live))),
            calls=tuple(calls),
            closed=self.closed_rules(positions),
        )

    def _terminal(self, stack: Stack) -> Character | TokenReference:
        piece = self.tracker.compiled.program.nodes[stack[0]].piece
        assert isinstance(piece, Character | TokenReference)
        return piece

    def closed_rules(self, positions: Sequence[AnyPosition]) -> tuple[tuple[str, int], ...]:
        """Each rule that went out of reach, with the index of the token at which it did, latest first."""
        compiled = self.tracker.compiled

        def reachable_at(index: int) -> frozenset[str]:
            position = positions[index]
            if not isinstance(position, Position):
                position = compiled.beginning
            return self.tracker.reachable_rules(position.stacks)

        # A rule never comes back into reach, so bisection finds each one.
        found, spans = [], [(0, len(positions) - 1)]
        while spans:
            first, last = spans.pop()
            lost = reachable_at(first) - reachable_at(last)
            if lost and last == first + 1:
                found += [(rule, first) for rule in compiled.program.rules if rule in lost]
            elif lost:
                middle = (first + last) // 2
                spans += [(first, middle), (middle, last)]
        return tuple(found)


@per_vocabulary
def _latest_texts(vocabulary: Vocabulary) -> Callable[[Hashable], deque[_Text]]:
    """For a few grammars, the text that was last inspected. The inspector itself would pin the model."""
    return lru_cache(4)(lambda key: deque(maxlen=1))


@contextmanager
def resumed_inspector(reader: Reader) -> Iterator[Inspector]:
    """An inspector that goes on from the last text of this grammar, unless another thread has that."""
    latest = _latest_texts(reader.vocabulary)((reader.compiled.program.source.text, reader.triggers))
    text = None
    with suppress(IndexError):
        text = latest.pop()
    inspector = Inspector(reader, reader.beginning, text)
    yield inspector
    latest.append(inspector.text)
