"""Telling, at a constant cost for each byte, that no trigger can have fired yet.

A pattern's match may start anywhere, so searching for one reads the whole text. The automaton here
matches all that the patterns do, and perhaps more, and so says at which tokens a search is worth making.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from lab.grammar.regexes.tree import (
    BACK_REFERENCE,
    LOOK_AROUND,
    START,
    CharacterClass,
    Dot,
    Group,
    Item,
    Literal,
    Repeat,
    Unsupported,
    parse_regex,
)
from lab.grammar.trigger_patterns import with_classes_numbered

_MOST_PLACES = 2000
_BEFORE_TEXT = 256  # a symbol beside the bytes, which only ^ takes
_BYTES = frozenset(range(256))
_LOOKS_AHEAD = re.compile(r"\(\?[=!>]|[*+?}]\+")  # so, in effect, do atomic groups and possessive repeats

State = int
"""As bits, the places in the patterns that await a byte."""


class _Unfilterable(Exception):
    """A pattern is too large, or is not regular."""


class TriggerFilter:
    """An automaton over bytes for some trigger words and patterns."""

    def __init__(self, words: Sequence[bytes], patterns: Sequence[str]) -> None:
        self._takes: list[frozenset[int]] = []
        self._leads_to: list[State] = []
        # Whether $ and \b match depends on up to two more bytes, and for a look-ahead on any number.
        self._ended = self._add(_BYTES, self._add(_BYTES, self._add(frozenset(), 0)))
        self._undecided = self._add(_BYTES, 1 << len(self._takes))
        self._due = (1 << len(self._takes)) - 1
        self._openings = 0
        self._flags, self._classes = "", list[frozenset[int]]()  # of the pattern that is being added
        try:
            for word in words:
                self._openings |= self._word(word)
            for pattern in patterns:
                self._openings |= self._pattern(pattern)
        except (_Unfilterable, re.error, RecursionError):
            self._openings = self._undecided
        self._move = lru_cache(4096)(self._find_move)
        self.beginning = self._openings
        while (further := self._find_move(self.beginning, _BEFORE_TEXT)) & ~self.beginning:
            self.beginning |= further

    def read(self, state: State, data: bytes) -> tuple[State, bool]:
        """The state after some bytes, and whether they may have fired a trigger."""
        passed = state
        for byte in data:
            state = self._move(state, byte)
            passed |= state
        return state, bool(passed & self._due)

    def _find_move(self, state: State, symbol: int) -> State:
        after = self._openings
        while state:
            place = state.bit_length() - 1
            if symbol in self._takes[place]:
                after |= self._leads_to[place]
            state ^= 1 << place
        return after

    def _add(self, symbols: frozenset[int], then: State) -> State:
        if len(self._takes) >= _MOST_PLACES:
            raise _Unfilterable
        self._takes.append(symbols)
        self._leads_to.append(then)
        return 1 << (len(self._takes) - 1)

    def _word(self, word: bytes) -> State:
        state = self._ended
        for byte in reversed(word):
            state = self._add(frozenset([byte]), state)
        return state

    def _pattern(self, pattern: str) -> State:
        """A flag that is set anywhere in the pattern widens all of it."""
        self._flags = "".join(re.findall(r"\(\?([a-zA-Z-]+)", pattern))
        numbered, self._classes = with_classes_numbered(pattern, caseless="i" in self._flags)
        looks_ahead = _LOOKS_AHEAD.search(pattern)
        return self._sequence(parse_regex(numbered).items, self._undecided if looks_ahead else self._ended)

    def _sequence(self, items: list[Item], then: State) -> State:
        """The state at the start of these items."""
        for item in reversed(items):
            then = self._item(item, then)
        return then

    def _item(self, item: Item, then: State) -> State:
        match item:
            case Literal(code):
                return self._add(self._bytes_of(code), then)
            case CharacterClass(ranges):  # alternatives of one character each, which the parser has merged
                return self._add(frozenset().union(*(self._bytes_of(code) for code, _ in ranges)), then)
            case Dot():
                return self._add(_BYTES if "s" in self._flags else _BYTES - {ord("\n")}, then)
            case Repeat():
                return self._repeat(item, then)
            case Unsupported(description) if description == BACK_REFERENCE:
                raise _Unfilterable
            case Unsupported(description) if description == LOOK_AROUND:
                return then
            case Group(branches) | Unsupported(_, branches) if branches:
                state = 0
                for branch in branches:
                    state |= self._sequence(branch, then)
                return state
        if item == START and "m" not in self._flags:
            return self._add(frozenset([_BEFORE_TEXT]), then)
        return then

    def _repeat(self, repeat: Repeat, then: State) -> State:
        """More than one optional copy counts as any number."""
        if repeat.most == repeat.least + 1:
            then |= self._sequence(repeat.body, then)
        elif repeat.most > repeat.least:
            again = self._add(frozenset(), 0)  # it marks the body's ends, until its start is known
            then |= self._sequence(repeat.body, then | again)
            for place in range(again.bit_length(), len(self._takes)):
                if self._leads_to[place] & again:
                    self._leads_to[place] |= then
        for _ in range(repeat.least):
            then = self._sequence(repeat.body, then)
        return then

    def _bytes_of(self, code: int) -> frozenset[int]:
        if code >= len(_BYTES):
            return self._classes[code - len(_BYTES)]
        return frozenset([code, *(bytes([code]).swapcase() if "i" in self._flags else b"")])
