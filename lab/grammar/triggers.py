"""Triggers: the words, tokens or patterns that start a lazy grammar partway through a text."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from lab.errors import GrammarError, shorten
from lab.grammar.matching.position import WaitingPosition
from lab.grammar.trigger_patterns import byte_warnings, compile_patterns
from lab.sampling.vocabulary import Vocabulary, per_vocabulary

_TIMEOUT = 1.0  # seconds for one pattern at one token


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
    def warnings(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(note for pattern in self.patterns for note in byte_warnings(pattern)))

    def fired(self, vocabulary: Vocabulary, waiting: WaitingPosition) -> list[tuple[int, int]] | None:
        """If the latest token fires a trigger: the tokens that the grammar reads, each with bytes to skip."""
        if waiting.token is not None and waiting.token in self.words_and_tokens:
            return [(waiting.token, 0)]
        words = [word.encode(errors="replace") for word in self.words_and_tokens if isinstance(word, str)]
        marker = self.after.encode(errors="replace")
        if self.patterns:  # a match may start anywhere
            tokens = list(waiting.backwards())[::-1]
        else:
            tokens = _latest_tokens(vocabulary, waiting, max(map(len, [marker, *words])))
        text = b"".join(map(vocabulary.token_bytes, tokens))
        starts = [*map(text.find, words), *(_start_of_match(pattern, text) for pattern in self.compiled)]
        if marker and marker in text:
            starts.append(text.find(marker) + len(marker))
        if (start := next((start for start in starts if start >= 0), None)) is None:
            return None
        unread = []
        for token in tokens:
            size = len(vocabulary.token_bytes(token))
            if size > start:
                unread.append((token, max(start, 0)))
            start -= size
        return unread

    def overshooting(self, vocabulary: Vocabulary, waiting: WaitingPosition) -> Iterator[tuple[int, int]]:
        """The tokens that would finish `after` and go on, each with its bytes up to that point."""
        marker = self.after.encode(errors="replace")
        recent = b"".join(map(vocabulary.token_bytes, _latest_tokens(vocabulary, waiting, len(marker))))
        for token in _tokens_that_can_finish(vocabulary)(marker):
            text = recent + vocabulary.token_bytes(token)
            if 0 <= (at := text.find(marker)) < len(text) - len(marker):
                yield token, at + len(marker) - len(recent)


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


def _latest_tokens(vocabulary: Vocabulary, waiting: WaitingPosition, size: int) -> list[int]:
    """The last token and enough before it to hold that many bytes."""
    tokens: list[int] = []
    for token in waiting.backwards():
        if size <= 0:
            break
        if tokens:
            size -= len(vocabulary.token_bytes(token))
        tokens.append(token)
    return tokens[::-1]


@per_vocabulary
def _tokens_that_can_finish(vocabulary: Vocabulary) -> Callable[[bytes], list[int]]:
    """A cached function from a marker to the tokens in which it could end."""
    pieces = [vocabulary.token_bytes(token) for token in range(vocabulary.vocabulary_size)]

    @lru_cache(16)
    def find(marker: bytes) -> list[int]:
        endings = tuple(marker[at:] for at in range(len(marker)))
        return [token for token, piece in enumerate(pieces) if piece.startswith(endings) or marker in piece]

    return find
