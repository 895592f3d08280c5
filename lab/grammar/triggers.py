"""Triggers: the words, tokens or patterns that start a lazy grammar partway through a text."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from lab.errors import GrammarError, shorten
from lab.grammar.matching.position import WaitingPosition
from lab.grammar.trigger_filter import State, TriggerFilter
from lab.grammar.trigger_patterns import byte_warnings, compile_patterns
from lab.samplers.thinking.markers import markers_ending_with
from lab.sampling.vocabulary import Vocabulary, per_vocabulary

_TIMEOUT = 1.0  # seconds for one pattern at one token
_BLOCK = 512  # bytes
_BLANK_LINE = 2  # line breaks


@dataclass(frozen=True)
class Triggers:
    """What starts a grammar. With none, it starts at once."""

    words_and_tokens: tuple[int | str, ...]
    """Token ids and words that start the grammar, and are the first thing that it reads."""
    patterns: tuple[str, ...]
    after: str
    """A text that starts the grammar, and that it doesn't read."""

    def __bool__(self) -> bool:
        return bool(self.words_and_tokens or self.patterns or self.after)

    def __str__(self) -> str:
        named = [
            f"token {one}" if isinstance(one, int) else repr(one)
            for one in (*self.words_and_tokens, self.after)
            if one != ""
        ]
        return " or ".join([*named, *(f"a match of {shorten(repr(pattern))}" for pattern in self.patterns)])

    @cached_property
    def compiled(self) -> list[Any]:
        return compile_patterns(self.patterns) if self.patterns else []

    @property
    def words(self) -> list[bytes]:
        return [word.encode(errors="replace") for word in self.words_and_tokens if isinstance(word, str)]

    @property
    def marker(self) -> bytes:
        return self.after.encode(errors="replace")

    def line_breaks_after(self, text: str) -> int:
        """How many line breaks may still follow a text that ends with `after`, and perhaps some spacing.

        Models leave a blank line after their reasoning. It is bounded, so that no text gets stuck in it.
        """
        spacing = len(text) - len(text.rstrip())
        return max(_BLANK_LINE - spacing, 0) if markers_ending_with(self.after).start else 0

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(note for pattern in self.patterns for note in byte_warnings(pattern)))

    def fired(self, vocabulary: Vocabulary, waiting: WaitingPosition) -> list[tuple[int, int]] | None:
        """If the latest token fires a trigger: the tokens that the grammar reads, each with bytes to skip."""
        if waiting.token is not None and waiting.token in self.words_and_tokens:
            return [(waiting.token, 0)]
        if self.patterns:  # a match may start anywhere
            text = _watchers(vocabulary)(self).text_if_due(vocabulary, waiting)
        else:
            text = _latest_text(vocabulary, waiting, max(map(len, [self.marker, *self.words])))
        if text is None:
            return None
        starts = [*map(text.find, self.words), *(_start_of_match(pattern, text) for pattern in self.compiled)]
        if self.marker and self.marker in text:
            starts.append(text.find(self.marker) + len(self.marker))
        if (start := next((start for start in starts if start >= 0), None)) is None:
            return None
        unread, left = [], len(text) - start
        for token in waiting.backwards():
            if left <= 0:
                break
            left -= len(vocabulary.token_bytes(token))
            unread.append((token, max(-left, 0)))
        return unread[::-1]

    def overshooting(self, vocabulary: Vocabulary, waiting: WaitingPosition) -> list[tuple[int, int]]:
        """The tokens that would finish `after` and go on, each with its bytes up to that point."""
        marker, recent = self.marker, _latest_text(vocabulary, waiting, len(self.marker))
        begun = next(size for size in reversed(range(len(marker))) if recent.endswith(marker[:size]))
        return _overshooting(vocabulary)(marker, begun)


class _Seen(NamedTuple):
    """A text that a watcher has read. Texts with the same start share its blocks."""

    state: State
    blocks: tuple[bytes, ...] = ()
    rest: bytes = b""


class _Watcher:
    """Runs texts through a `TriggerFilter`, and remembers each for as long as its position lives."""

    def __init__(self, triggers: Triggers) -> None:
        self._filter = TriggerFilter(triggers.words, triggers.patterns)
        self._seen: WeakKeyDictionary[WaitingPosition, _Seen] = WeakKeyDictionary()

    def text_if_due(self, vocabulary: Vocabulary, waiting: WaitingPosition) -> bytes | None:
        """The whole text, unless its new tokens are sure to fire nothing."""
        link, new = waiting, list[bytes]()
        while link.earlier and link.token is not None and (not new or link not in self._seen):
            new.append(vocabulary.token_bytes(link.token))
            link = link.earlier
        data = b"".join(reversed(new))
        state, blocks, rest = self._seen.get(link) or _Seen(self._filter.beginning)
        state, is_due = self._filter.read(state, data)
        rest += data
        if len(rest) > _BLOCK:
            blocks, rest = (*blocks, rest), b""
        self._seen[waiting] = _Seen(state, blocks, rest)
        return b"".join([*blocks, rest]) if is_due else None


@per_vocabulary
def _watchers(vocabulary: Vocabulary) -> Callable[[Triggers], _Watcher]:
    return lru_cache(64)(_Watcher)


def _start_of_match(pattern: Any, text: bytes) -> int:
    """Where the first non-empty group starts, as in llama.cpp, or else the match. With no match, -1."""
    whole = pattern.pattern.startswith(b"^") and pattern.pattern.endswith(b"$")
    try:
        found = (pattern.fullmatch if whole else pattern.search)(text, timeout=_TIMEOUT)
    except TimeoutError:
        raise GrammarError(
            f"The trigger pattern {pattern.pattern.decode()!r} takes too long. Simplify it."
        ) from None
    if not found:
        return -1
    groups = (group for group in range(1, pattern.groups + 1) if found[group])
    return int(found.start(next(groups, 0)))


def _latest_text(vocabulary: Vocabulary, waiting: WaitingPosition, size: int) -> bytes:
    """The text of the last token, and of enough before it to hold that many bytes."""
    pieces: list[bytes] = []
    for piece in map(vocabulary.token_bytes, waiting.backwards()):
        if size <= 0:
            break
        if pieces:
            size -= len(piece)
        pieces.append(piece)
    return b"".join(reversed(pieces))


@per_vocabulary
def _overshooting(vocabulary: Vocabulary) -> Callable[[bytes, int], list[tuple[int, int]]]:
    """`Triggers.overshooting`, cached by the marker and how many of its bytes the text ends with."""
    pieces = [vocabulary.token_bytes(token) for token in range(vocabulary.vocabulary_size)]

    @lru_cache(16)
    def can_finish(marker: bytes) -> list[int]:
        endings = tuple(marker[at:] for at in range(len(marker)))
        return [token for token, piece in enumerate(pieces) if piece.startswith(endings) or marker in piece]

    @lru_cache(64)
    def find(marker: bytes, begun: int) -> list[tuple[int, int]]:
        found = []
        for token in can_finish(marker):
            text = marker[:begun] + pieces[token]
            if 0 <= (at := text.find(marker)) < len(text) - len(marker):
                found.append((token, at + len(marker) - begun))
        return found

    return find
