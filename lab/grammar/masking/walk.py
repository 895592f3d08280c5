"""Finding the tokens whose text fits, by walking a grammar's nodes and the tokens' suffixes together.

The work follows the suffixes that are alive, and not the size of the vocabulary.
"""

from collections.abc import Hashable, Iterable
from typing import Any

from lab.grammar.gbnf.syntax import Repetition
from lab.grammar.masking.alphabet import Bits
from lab.grammar.masking.shortcuts import Repeat, Shortcuts
from lab.grammar.masking.suffixes import BoundedCache, Step, SuffixCache, Suffixes, TooTangled
from lab.grammar.masking.token_sets import TokenSet
from lab.grammar.matching.program import RETURN, Kind, Program
from lab.grammar.matching.stacks import Stacks

MAX_VISITS = 20_000
MAX_ARRAY_WORK = 2_500_000
"""Past either of these, carrying every token down the trie is the quicker way."""

_MAX_DEPTH = 100  # calls inside calls, which Python's own stack holds
_MAX_NOTES = 20_000
_CHARACTER, _FORK, _CALL = Kind.CHARACTER, Kind.FORK, Kind.CALL

Visit = tuple[Suffixes, int]
"""Some suffixes, and the node that they have reached."""

Outcome = tuple[set[TokenSet], list[Suffixes]]
"""The tokens that end inside a routine, and the suffixes that are left when it returns."""


class Walker:
    """Walks one grammar over one vocabulary."""

    def __init__(self, program: Program, suffixes: BoundedCache) -> None:
        self._program, self._suffixes = program, suffixes
        self._shortcuts = Shortcuts(program, suffixes.trie)

    def fitting(self, stacks: Stacks) -> set[TokenSet] | None:
        """The tokens whose characters can follow these stacks. None if too many paths are alive."""
        cache = self._suffixes.current()
        notes = cache.notes.get(self)
        if notes is None or len(notes) > _MAX_NOTES:
            notes = cache.notes[self] = {}
        try:
            return _Walk(self._program, self._shortcuts, cache, notes).fitting(stacks)
        except TooTangled:
            return None


class _Walk:
    """The work for one mask."""

    def __init__(
        self, program: Program, shortcuts: Shortcuts, cache: SuffixCache, notes: dict[Hashable, Any]
    ) -> None:
        self._nodes, self._entries, self._shortcuts = program.nodes, program.entries, shortcuts
        self._cache, self._notes = cache, notes
        self._visits, self._work_limit = 0, cache.work + MAX_ARRAY_WORK

    def fitting(self, stacks: Stacks) -> set[TokenSet]:
        found: set[TokenSet] = set()
        unread: Iterable[Suffixes] = [self._cache.root]
        if free := self._free_symbols(stacks):
            plain, unread = self._cache.slice(free)
            found.add(plain)
        waiting = [(suffixes, at, frame) for suffixes in unread for at, frame in stacks]
        returned = set()
        while waiting:
            suffixes, at, frame = waiting.pop()
            finished, left = self._notes.get((suffixes, at)) or self._explore(suffixes, at, 0)
            found |= finished
            for rest in left:
                if (rest, frame) not in returned:
                    returned.add((rest, frame))
                    self._spend(len(frame.returns))
                    waiting += [(rest, back, under) for back, under in frame.returns]
        return found

    def _spend(self, visits: int) -> None:
        self._visits += visits
        if self._visits > MAX_VISITS or self._cache.work > self._work_limit:
            raise TooTangled

    def _explore(self, suffixes: Suffixes, at: int, depth: int) -> Outcome:
        """From a node to the end of its routine. That is the same whatever called it, so it is noted."""
        if depth > _MAX_DEPTH:
            raise TooTangled
        nodes, bits_of, repeats = self._nodes, self._shortcuts.bits, self._shortcuts.repeats
        found: set[TokenSet] = set()
        left: list[Suffixes] = []
        seen: set[Visit] = set()
        waiting = [start := (suffixes, at)]
        while waiting:
            suffixes, at = visit = waiting.pop()
            kind, operand, following, piece, _ = nodes[at]
            if kind is _CHARACTER:
                if bits := bits_of[operand] & suffixes.first:
                    finished, rests = suffixes.steps.get(bits) or self._new_step(suffixes, bits)
                    found.add(finished)
                    for rest in rests:
                        waiting.append((rest, following[0]))
                continue
            if visit in seen:
                continue
            seen.add(visit)
            self._spend(1 + len(following))
            if at == RETURN:
                left.append(suffixes)
            elif type(piece) is Repetition and piece.most != 1 and (repeat := repeats[at]):
                waiting += self._repeat(visit, repeat, found, seen, depth)
            elif kind is _FORK:
                for onward in following:
                    waiting.append((suffixes, onward))
            elif kind is _CALL and following[0] == RETURN and depth > _MAX_DEPTH // 2:
                waiting.append((suffixes, self._entries[operand]))  # a tail call can do without a note
            elif kind is _CALL:
                waiting += self._call(suffixes, self._entries[operand], following[0], found, depth)
        outcome = self._notes[start] = found, left
        return outcome

    def _new_step(self, suffixes: Suffixes, bits: Bits) -> Step:
        self._spend(1)
        return self._cache.step(suffixes, bits)

    def _call(
        self, suffixes: Suffixes, entry: int, then: int, found: set[TokenSet], depth: int
    ) -> list[Visit]:
        """Add the tokens that end in a routine to `found`, and give the visits that follow it."""
        finished, left = self._notes.get((suffixes, entry)) or self._explore(suffixes, entry, depth + 1)
        found |= finished
        return [(rest, then) for rest in left]

    def _repeat(
        self, visit: Visit, repeat: Repeat, found: set[TokenSet], seen: set[Visit], depth: int
    ) -> list[Visit]:
        """As `_call`, for a repetition. A run of single characters is taken in one step."""
        suffixes, at = visit
        (single, inline, called), least, most, then, copies, others, alike = repeat
        if alike:
            return self._call(suffixes, alike, RETURN, found, depth)
        visits = [] if least else [(suffixes, then)]
        between = [(0, suffixes)]  # where another item can start, and how many came before it
        if suffixes.first & single:
            run = self._cache.run(suffixes, single)
            finished, rests = self._cache.span(run, max(least, 1), most)
            found.add(finished)
            visits += [(rest, then) for rest in rests]
            if not copies:
                between += [(0, rest) for rest in rests]
                seen.update((rest, at) for rest in rests)  # they have been round this loop
            elif others:
                between += self._cache.stopped_by(run, others)
        for count, rest in between:
            for start in inline:
                visits.append((rest, start))
            for start in called if count < most else ():
                visits += self._call(rest, start, copies[most - count - 1] if copies else at, found, depth)
        return visits

    def _free_symbols(self, stacks: Stacks) -> Bits:
        """Most of the alphabet, if every token made of it is sure to fit, as in a string. Otherwise none."""
        nodes, bits_of, half = self._nodes, self._shortcuts.bits, self._cache.trie.alphabet.size // 2
        for at, _ in stacks:
            if nodes[at].kind is _CHARACTER and bits_of[nodes[at].operand].bit_count() > half:
                break
        else:
            return 0
        moves = []
        for at, frame in stacks:
            kind, operand, following, _, _ = nodes[at]
            if kind is _CHARACTER:
                onward = [back for back, _ in frame.returns] if following[0] == RETURN else following
                moves += [(bits_of[operand], then) for then in onward]
        for then in (then for bits, then in moves if bits.bit_count() > half):
            for loop in self._shortcuts.openings[then].loops:
                if loop.bit_count() > half and self._take_all(moves, self._cache.root, loop, 0):
                    return loop
        return 0

    def _take_all(self, moves: list[tuple[Bits, int]], suffixes: Suffixes, free: Bits, depth: int) -> bool:
        """Whether each suffix made of `free` symbols surely fits, by one of these first moves."""
        self._spend(len(moves))
        untaken = suffixes.first & free
        for bits, then in moves:
            if bits & untaken and self._leads_on(suffixes, bits, then, free, depth):
                untaken &= ~bits
        return not untaken

    def _leads_on(self, suffixes: Suffixes, bits: Bits, then: int, free: Bits, depth: int) -> bool:
        """Whether a move leads to a loop over `free`, at once or through words that are spelled out."""
        key = suffixes, bits, then, free
        if key not in self._notes:
            loops, moves = self._shortcuts.openings[then]
            if any(not free & ~loop for loop in loops):
                self._notes[key] = True
            elif bits.bit_count() > 1 or depth > _MAX_DEPTH:
                self._notes[key] = False
            else:
                rests = self._cache.step(suffixes, bits).rest
                self._notes[key] = all(self._take_all(moves, rest, free, depth + 1) for rest in rests)
        return bool(self._notes[key])
