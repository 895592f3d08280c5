"""The grammar mask: which tokens may come next. For one token, it also gives the reason for a refusal."""

import enum
import weakref
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from lab.grammar.gbnf.ranges import Ranges, contains
from lab.grammar.gbnf.syntax import TokenReference
from lab.grammar.masking.suffixes import suffixes_of
from lab.grammar.masking.token_sets import TokenSet
from lab.grammar.masking.walk import Walker
from lab.grammar.matching.automaton import DEAD, Automaton, Numbers
from lab.grammar.matching.position import Position
from lab.grammar.matching.program import Kind
from lab.grammar.matching.stacks import COMPLETE, Stack, Stacks
from lab.grammar.matching.trie import trie_of
from lab.grammar.matching.utf8 import Decoded, decode
from lab.sampling.arrays import Mask
from lab.sampling.vocabulary import Vocabulary

_CACHED_MASKS = 512


class Fault(enum.Enum):
    """Why a token is refused."""

    UNFINISHED = enum.auto()  # an end token, before the text is complete
    UNSTARTED = enum.auto()  # an end token, before the text that `after=` waits for
    NO_TEXT = enum.auto()
    NOT_UTF8 = enum.auto()
    RESERVED = enum.auto()  # a token reference names it, so its characters don't count
    CHARACTER = enum.auto()


@dataclass(frozen=True)
class Refusal:
    """Why and where a token was refused."""

    fault: Fault
    stacks: Stacks
    """What the grammar expected where the token failed."""
    matched: str = ""
    """The token's characters before the one that failed."""
    failed: str = ""


class Masker:
    """Computes and caches the masks of one grammar over one vocabulary."""

    def __init__(self, automaton: Automaton, vocabulary: Vocabulary) -> None:
        self._automaton = automaton
        self._vocabulary: Vocabulary = weakref.proxy(vocabulary)  # a cached grammar must not pin a model
        self._trie = trie_of(vocabulary)
        self._size, self._end_tokens = vocabulary.vocabulary_size, vocabulary.end_tokens
        self._ends = TokenSet.of_ids(np.array(list(self._end_tokens), dtype=np.int64), self._size)
        self._walker = None if automaton.only else Walker(automaton.program, suffixes_of(vocabulary))
        self._referenced = [self._ids(reference) for reference in automaton.program.token_references]
        self._reserved = self._mask_of([pair for ranges in self._referenced for pair in ranges])
        self._allowed = lru_cache(_CACHED_MASKS)(self._find_allowed)

    def mask(self, position: Position) -> Mask:
        """Booleans by token id: which tokens may come next. The array is the caller's own."""
        return self._allowed(position.stacks, position.pending).mask(self._size)

    def follow(self, position: Position, token: int, skip: int = 0) -> Position | Refusal:
        """The position after a token. `skip` leaves out its first bytes, if the grammar starts inside it."""
        if not (position.pending or self._referenced or token in self._end_tokens):
            data = self._vocabulary.token_bytes(token)[skip:]
            if data and data.isascii() and 0 not in data:  # most tokens are this plain
                stacks, count = self._automaton.read(position.stacks, data.decode())
                if count == len(data):
                    return Position(stacks)
        with self._automaton.working():
            return self._follow(position, token, skip)

    def _find_allowed(self, stacks: Stacks, pending: bytes) -> TokenSet:
        if pending:
            position, continuing = Position(stacks, pending), self._trie.continuing
            with self._automaton.working():
                fitting = [one for one in continuing if isinstance(self._follow(position, one), Position)]
            return TokenSet.of_ids(np.array(fitting, dtype=np.int64), self._size)
        found = self._walker.fitting(stacks) if self._walker else None
        if found is None:
            with self._automaton.working():
                found = {TokenSet.of_mask(self._by_levels(stacks) & self._trie.readable)}
        if self._referenced:
            by_characters = TokenSet.union(found, self._size).mask(self._size) & ~self._reserved
            found = {TokenSet.of_mask(by_characters | self._by_reference(stacks) & self._trie.readable)}
        if COMPLETE in stacks:
            found.add(self._ends)
        return TokenSet.union(found, self._size)

    def _by_reference(self, stacks: Stacks) -> Mask:
        """The tokens that match a token reference that is expected here."""
        references = self._automaton.program.token_references
        awaited = {
            (self._referenced[number], references[number].negated)
            for number, _ in self._awaiting_tokens(stacks)
        }
        allowed = self._mask_of([pair for ranges, negated in awaited if not negated for pair in ranges])
        for ranges, negated in awaited:
            if negated:
                allowed |= ~self._mask_of(ranges)
        return allowed

    @cached_property
    def _classes(self) -> Numbers:
        """The character class that leads to each node of the trie."""
        classes: Numbers = self._automaton.classes_of(self._trie.alphabet.code_points).take(self._trie.symbol)
        return classes

    def _by_levels(self, stacks: Stacks) -> Mask:
        """The tokens whose text fits. All go down the trie together, so ambiguity costs little."""
        automaton, trie = self._automaton, self._trie
        states = np.zeros(len(trie.parent), dtype=np.int32)  # all DEAD
        states[0] = automaton.number(stacks)
        for level in trie.levels:
            before = states.take(trie.parent[level])
            if not (alive := np.count_nonzero(before)):
                break
            # Picking out the live nodes pays only when they are few.
            live = before.nonzero()[0] if 4 * alive < len(before) else slice(None)
            states[level][live] = automaton.move_all(before[live], self._classes[level][live])
        ends = states.take(trie.node_of_token)
        allowed: Mask = ends != DEAD
        for token, completions in trie.partial.items():
            if allowed[token]:
                allowed[token] = automaton.may_complete(ends[token], *completions)
        return allowed

    def _follow(self, position: Position, token: int, skip: int = 0) -> Position | Refusal:
        if token in self._end_tokens:
            return position if position.complete else Refusal(Fault.UNFINISHED, position.stacks)
        if not (data := self._vocabulary.token_bytes(token)[skip:]):
            return Refusal(Fault.NO_TEXT, position.stacks)
        if not (decoded := decode(position.pending + data)):
            return Refusal(Fault.NOT_UTF8, position.stacks)
        # A token can match by its characters, by a token reference, or both.
        if self._reserved[token]:
            by_text: Stacks | Refusal = Refusal(Fault.RESERVED, position.stacks)
        else:
            by_text = self._follow_text(position.stacks, decoded)
        named = [
            stack for number, stack in self._awaiting_tokens(position.stacks) if self._fits(number, token)
        ]
        by_reference = self._automaton.settle(named)
        if isinstance(by_text, Refusal):
            return Position(by_reference, decoded.pending) if by_reference else by_text
        return Position(by_reference | by_text, decoded.pending)

    def _follow_text(self, stacks: Stacks, decoded: Decoded) -> Stacks | Refusal:
        automaton, text = self._automaton, decoded.text
        stacks, count = automaton.read_working(stacks, text)
        if count < len(text):
            return Refusal(Fault.CHARACTER, stacks, text[:count], text[count])
        if not decoded.pending:
            return stacks
        if not automaton.may_complete(automaton.number(stacks), *decoded.completions):
            return Refusal(Fault.CHARACTER, stacks, text, decoded.pending.decode(errors="surrogateescape"))
        return frozenset(
            stack for stack in stacks if automaton.program.nodes[stack[0]].kind is Kind.CHARACTER
        )

    def _awaiting_tokens(self, stacks: Stacks) -> list[tuple[int, Stack]]:
        """The number of each token reference that is expected, and its stack once it has matched."""
        if not self._referenced:
            return []
        tops = [(self._automaton.program.nodes[at], frame) for at, frame in stacks]
        return [(node.operand, (node.following[0], frame)) for node, frame in tops if node.kind is Kind.TOKEN]

    def _fits(self, number: int, token: int) -> bool:
        named = contains(self._referenced[number], token)
        return named != self._automaton.program.token_references[number].negated

    def _mask_of(self, ranges: Ranges | list[tuple[int, int]]) -> Mask:
        named = np.zeros_like(self._trie.readable)
        for first, last in ranges:
            named[first : last + 1] = True
        return named

    def _ids(self, reference: TokenReference) -> Ranges:
        if reference.ranges:
            return reference.ranges
        text = reference.spelling.removeprefix("!")
        if len(tokens := self._vocabulary.tokenize(text)) != 1:
            raise self._automaton.program.source.error(
                reference.offset,
                f"{text} is not one token of this model. Put plain text in double quotes, "
                "and write a rule's name without angle brackets.",
            )
        return ((tokens[0], tokens[0]),)
