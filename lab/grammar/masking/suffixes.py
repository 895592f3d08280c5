"""What is left of a vocabulary's tokens after some characters: a trie whose edges are sets of characters.

Its nodes are made when a grammar first needs them, and serve every later grammar. One edge can also
stand for a whole run of characters, such as the inside of a string.
"""

from collections.abc import Hashable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from lab.grammar.masking.alphabet import END, Bits, Symbols
from lab.grammar.masking.token_sets import NO_TOKENS, TokenSet
from lab.grammar.matching.trie import TokenTrie, trie_of
from lab.sampling.arrays import AnyArray, Ids
from lab.sampling.vocabulary import Vocabulary, per_vocabulary

MAX_BYTES = 64_000_000
"""What a vocabulary's cache may hold before it starts again."""

MAX_INSIDE = 30_000
"""How many suffixes inside runs are worth listing."""

_OBJECT_BYTES = 600  # about what an entry takes beside the contents of its arrays
_CALL_WORK = 2000  # the array elements that take as long as NumPy's calls for one step
_SHARED_BELOW = 8192  # equal sets of fewer suffixes are one object, and so share what follows them


class TooTangled(Exception):
    """So many paths are alive that carrying every token down the trie is the quicker way."""


class _Listed(NamedTuple):
    cursors: Ids
    """The index in `TokenTrie.symbols` at which each suffix starts, ascending."""
    heads: Symbols
    """The symbol there."""


class _Inside(NamedTuple):
    """The suffixes after `least` to `most` symbols of some runs, short of each run's end."""

    starts: Ids
    lengths: Ids
    least: int
    most: int

    def cursors(self) -> Ids | None:
        """None if they are too many."""
        counts = (np.minimum(self.lengths - 1, self.most) - self.least + 1).clip(0)
        lows = self.starts + self.least
        # Runs in one token can overlap. Each starts where those before it ended, so no cursor repeats.
        highs = np.maximum.accumulate(np.where(counts, lows + counts, 0))
        lows[1:] = np.maximum(lows[1:], highs[:-1])
        sizes = (highs - lows).clip(0)
        return _ranges(lows, sizes) if sizes.sum() <= MAX_INSIDE else None


class Suffixes:
    """The unread ends of some tokens, none of them empty."""

    __slots__ = ("first", "members", "runs", "steps")

    def __init__(self, first: Bits, members: _Listed | _Inside | None) -> None:
        self.first = first
        """The symbols that they may start with."""
        self.members = members
        """Those inside a run are many and seldom needed, so they are listed late. None if too many."""
        self.steps: dict[Bits, Step] = {}
        self.runs: dict[Bits, Run] = {}


class Step(NamedTuple):
    """What comes of reading on: the tokens that were read to their end, and the rest of the others."""

    finished: TokenSet
    rest: tuple[Suffixes, ...]


class Run:
    """For each suffix that starts with one of some symbols, how many of them it starts with."""

    def __init__(self, bits: Bits, starts: Ids, lengths: Ids, stoppers: Symbols) -> None:
        self.bits, self.starts, self.lengths = bits, starts, lengths
        self.stoppers = stoppers
        """The symbol that ends each run."""
        self.longest = int(lengths.max(initial=0))
        self.spans: dict[tuple[int, int], Step] = {}
        self.by_length: dict[Bits, list[tuple[int, Suffixes]]] = {}


class SuffixCache:
    """The suffixes that grammars have needed so far.

    Threads share it with no lock: an entry never changes, and at worst is worked out twice.
    """

    def __init__(self, trie: TokenTrie) -> None:
        self.trie, self._alphabet, self._size = trie, trie.alphabet, len(trie.readable)
        self.nbytes = 0
        self.work = 0
        """About how many array elements have been handled."""
        self._shared: dict[bytes, Suffixes] = {}
        self._slices: dict[Bits, Step] = {}
        self.notes: WeakKeyDictionary[object, dict[Hashable, Any]] = WeakKeyDictionary()
        """What each user has worked out about these suffixes. It goes when either does."""
        self.root = self._suffixes(trie.starts[trie.readable])

    def step(self, suffixes: Suffixes, bits: Bits) -> Step:
        """After one of these symbols."""
        bits &= suffixes.first
        if (known := suffixes.steps.get(bits)) is None:
            cursors = self._starting_with(suffixes, bits) + 1
            heads = self.trie.symbols.take(cursors)
            known = Step(
                self._tokens(cursors.compress(heads == END)), self._rest(cursors.compress(heads != END))
            )
            suffixes.steps[bits] = known
            self.work += len(cursors) + _CALL_WORK
        return known

    def run(self, suffixes: Suffixes, bits: Bits) -> Run:
        if (known := suffixes.runs.get(bits)) is None:
            trie, starts = self.trie, self._starting_with(suffixes, bits)
            if len(starts) * 32 > len(trie.symbols):
                text, offsets = trie.symbols, starts
            else:  # gathering so few suffixes is quicker than reading every token
                sizes = trie.ends[trie.owner[starts]] - starts + 1
                text, offsets = trie.symbols.take(_ranges(starts, sizes)), sizes.cumsum() - sizes
            stops = np.flatnonzero(~self._alphabet.among(text, bits))
            lengths = stops[stops.searchsorted(offsets)] - offsets
            stoppers = trie.symbols.take(starts + lengths)
            known = Run(bits, self._counted(starts), self._counted(lengths), self._counted(stoppers))
            suffixes.runs[bits] = known
            self.work += len(text) + 10 * _CALL_WORK
        return known

    def span(self, run: Run, least: int, most: int) -> Step:
        """After `least` to `most` symbols of a run. A token may also end before `least`, which is not 0."""
        least, most = key = min(least, run.longest + 1), min(most, run.longest)
        if (known := run.spans.get(key)) is None:
            fitting, whole = run.lengths <= most, run.stoppers == END
            stopped = np.flatnonzero(fitting & ~whole & (run.lengths >= least))
            rest = self._rest(_distinct(run.starts[stopped] + run.lengths[stopped]))
            self.work += len(run.starts) + _CALL_WORK
            if least < run.longest:
                rest += (Suffixes(run.bits, _Inside(run.starts, run.lengths, least, most)),)
            known = run.spans[key] = Step(self._tokens(run.starts.compress(fitting & whole)), rest)
        return known

    def stopped_by(self, run: Run, bits: Bits) -> list[tuple[int, Suffixes]]:
        """The suffixes at which one of these symbols ends a run, by the length of the run."""
        if (known := run.by_length.get(bits)) is None:
            chosen = self._alphabet.among(run.stoppers, bits)
            starts, lengths = run.starts[chosen], run.lengths[chosen]
            known = run.by_length[bits] = [
                (length, self._suffixes(starts[lengths == length] + length))
                for length in set(lengths.tolist())
            ]
        return known

    def slice(self, bits: Bits) -> Step:
        """The tokens that hold only these symbols, and all the others, unread."""
        if (known := self._slices.get(bits)) is None:
            trie = self.trie
            strangers = ~self._alphabet.among(trie.symbols, bits | 1 << END)
            mixed = np.zeros(self._size, dtype=bool)
            mixed[trie.owner.compress(strangers)] = True
            pure = TokenSet.of_mask(trie.readable & ~mixed)
            self.nbytes += pure.nbytes
            known = self._slices[bits] = Step(pure, self._rest(trie.starts[mixed]))
        return known

    def _counted(self, array: AnyArray) -> AnyArray:
        self.nbytes += array.nbytes + _OBJECT_BYTES
        return array

    def _starting_with(self, suffixes: Suffixes, bits: Bits) -> Ids:
        if isinstance(members := suffixes.members, _Inside):
            cursors = members.cursors()
            members = suffixes.members = None if cursors is None else self._listed(cursors)
        if members is None:
            raise TooTangled
        if not suffixes.first & ~bits:
            return members.cursors
        self.work += len(members.heads) // 8
        return members.cursors.compress(self._alphabet.among(members.heads, bits))

    def _listed(self, cursors: Ids) -> _Listed:
        return _Listed(self._counted(cursors), self._counted(self.trie.symbols.take(cursors)))

    def _tokens(self, cursors: Ids) -> TokenSet:
        tokens = NO_TOKENS
        if len(cursors):
            tokens = TokenSet.of_ids(self.trie.owner.take(cursors), self._size)
        self.nbytes += tokens.nbytes + _OBJECT_BYTES
        return tokens

    def _rest(self, cursors: Ids) -> tuple[Suffixes, ...]:
        return (self._suffixes(cursors),) if len(cursors) else ()

    def _suffixes(self, cursors: Ids) -> Suffixes:
        if len(cursors) >= _SHARED_BELOW:
            members = self._listed(cursors)
            return Suffixes(self._alphabet.bits_of(members.heads), members)
        if (key := cursors.tobytes()) not in self._shared:
            members = self._listed(np.frombuffer(key, dtype=cursors.dtype))  # the key's memory serves both
            self._shared[key] = Suffixes(self._alphabet.bits_of(members.heads), members)
        return self._shared[key]


def _distinct(ascending: Ids) -> Ids:
    is_new = np.ones(len(ascending), dtype=bool)
    is_new[1:] = ascending[1:] != ascending[:-1]
    return ascending.compress(is_new)


def _ranges(starts: Ids, sizes: Ids) -> Ids:
    """`arange(start, start + size)` for each pair, joined."""
    indices: Ids = np.repeat(starts - (sizes.cumsum() - sizes), sizes)
    indices += np.arange(len(indices))
    return indices


class BoundedCache:
    """A vocabulary's `SuffixCache`, replaced when it is full. A walk keeps the one that it began with."""

    def __init__(self, trie: TokenTrie) -> None:
        self.trie, self._cache = trie, SuffixCache(trie)

    def current(self) -> SuffixCache:
        if self._cache.nbytes > MAX_BYTES:
            self._cache = SuffixCache(self.trie)
        return self._cache


@per_vocabulary
def suffixes_of(vocabulary: Vocabulary) -> BoundedCache:
    return BoundedCache(trie_of(vocabulary))
