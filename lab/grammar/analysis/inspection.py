"""Where a text stands in a grammar, for people."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from lab.errors import shorten
from lab.grammar.analysis.outline import Outline, outline_of
from lab.grammar.gbnf.syntax import Character, RuleReference, TokenReference
from lab.grammar.matching.explanation import Expectation, expectations
from lab.grammar.matching.masks import Position
from lab.grammar.matching.reader import Place, Reader
from lab.grammar.matching.stacks import COMPLETE, Stack
from lab.grammar.triggers import Waiting
from lab.sampling.context import Context

if TYPE_CHECKING:
    from lab.grammar.stage import Grammar

_MOST_STACKS = 400


@dataclass(frozen=True)
class RuleStack:
    rules: tuple[str, ...]
    """From root down."""
    expected: tuple[str, ...]


@dataclass(frozen=True)
class Inspection:
    allowed: int
    """How many tokens may come next."""
    may_stop: bool
    must_stop: bool
    waiting_for: str
    """What would start a lazy grammar. Empty once it has started."""
    expected: tuple[Expectation, ...] = ()
    stacks: tuple[RuleStack, ...] = ()
    spans: tuple[tuple[int, int], ...] = ()
    """Of the source: the characters and classes that could match next."""
    calls: tuple[tuple[int, int], ...] = ()
    """Of the source: the calls that are open."""
    closed: tuple[tuple[str, int], ...] = ()
    """Each rule that can no longer be reached, and the index of the token that closed it off."""

    def __repr__(self) -> str:
        ending = "must stop" if self.must_stop else "may stop" if self.may_stop else "can't stop yet"
        lines = [f"{self.allowed:,} allowed; {ending}."]
        lines += [f"Waiting for {self.waiting_for}."] if self.waiting_for else []
        lines += [
            f"{shorten(' › '.join(one.rules), 200)}: {' or '.join(one.expected[:9])}"
            for one in self.stacks[:9]
        ]
        lines += [f"{rule} can't be reached since token {index + 1}." for rule, index in self.closed[:9]]
        return "\n".join(lines)


class Trail:
    """A text's places in the outline of a grammar. Another text costs only the part that differs."""

    def __init__(self, plain: Reader, beginning: Place) -> None:
        self.plain = plain
        self.outline: Outline = outline_of(plain.compiled)
        self.reader = Reader(self.outline.compiled, plain.triggers, plain.vocabulary)
        self._tokens: list[int] = []
        self._places = [beginning if isinstance(beginning, Waiting) else self.outline.compiled.beginning]

    @classmethod
    def of(cls, grammar: "Grammar", context: Context) -> "Trail":
        """For the text that a grammar has been reading at some step."""
        vocabulary = context.require_vocabulary()
        return cls(
            grammar.reader(vocabulary), grammar._beginning(vocabulary, context.tokens[: context.state.start])
        )

    def places(self, tokens: Sequence[int]) -> list[Place]:
        """Before each token, and after the last."""
        if list(tokens) != self._tokens[: len(tokens)]:
            pairs = enumerate(zip(tokens, self._tokens, strict=False))
            shared = next((at for at, (new, old) in pairs if new != old), len(self._tokens))
            del self._tokens[shared:], self._places[shared + 1 :]
            for token in tokens[shared:]:
                self._places.append(self.reader.advance(self._places[-1], token))
                self._tokens.append(token)
        return self._places[: len(tokens) + 1]

    def inspect(self, tokens: Sequence[int], plain: Place) -> Inspection:
        """`plain` is the place after these tokens that sampling uses, whose mask is at hand."""
        places, mask = self.places(tokens), self.plain.mask(plain)
        allowed, ends = int(mask.sum()), int(mask[list(self.plain.vocabulary.end_tokens)].sum())
        if isinstance(place := places[-1], Waiting):
            return Inspection(
                allowed, may_stop=bool(ends), must_stop=False, waiting_for=str(self.plain.triggers)
            )
        program = self.outline.compiled.program
        live = sorted(place.stacks - {COMPLETE}, key=lambda stack: self._terminal(stack).offset)
        del live[_MOST_STACKS:]
        by_rules: dict[tuple[str, ...], dict[str, None]] = {}
        for stack in live:
            by_rules.setdefault(self.outline.rules(stack), {})[self._terminal(stack).spelling] = None
        opened = {program.nodes[at].piece for stack in live for at in self.outline.path(stack)[:-1]}
        return Inspection(
            allowed,
            may_stop=place.complete,
            must_stop=place.complete and allowed == ends,
            waiting_for="",
            expected=expectations(program, place.stacks)[0],
            stacks=tuple(RuleStack(rules, tuple(spellings)) for rules, spellings in by_rules.items()),
            spans=tuple(dict.fromkeys((piece.offset, piece.end) for piece in map(self._terminal, live))),
            calls=tuple(
                sorted((call.offset, call.end) for call in opened if isinstance(call, RuleReference))
            ),
            closed=self.closed(places),
        )

    def _terminal(self, stack: Stack) -> Character | TokenReference:
        piece = self.outline.compiled.program.nodes[stack[0]].piece
        assert isinstance(piece, Character | TokenReference)
        return piece

    def closed(self, places: Sequence[Place]) -> tuple[tuple[str, int], ...]:
        """The latest first. A rule never opens again, so halving finds where each one closed."""

        def live(index: int) -> frozenset[str]:
            place = places[index]
            return self.outline.live_rules(
                (place if isinstance(place, Position) else self.outline.compiled.beginning).stacks
            )

        found, spans = [], [(0, len(places) - 1)]
        while spans:
            first, last = spans.pop()
            if (lost := live(first) - live(last)) and last == first + 1:
                found += [(rule, first) for rule in self.outline.compiled.program.rules if rule in lost]
            elif lost:
                spans += [(first, (first + last) // 2), ((first + last) // 2, last)]
        return tuple(found)
