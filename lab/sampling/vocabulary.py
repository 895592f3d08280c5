"""What sampling needs to know about tokens, and how a token is written for people."""

import unicodedata
from collections.abc import Callable
from functools import wraps
from typing import Protocol, TypeVar
from weakref import WeakKeyDictionary

from lab.errors import ParameterError, shorten
from lab.sampling.arrays import TokenIds, token_ids

Derived = TypeVar("Derived")


class Vocabulary(Protocol):
    """A model's tokens and their texts. Every model is a vocabulary."""

    @property
    def vocabulary_size(self) -> int: ...

    @property
    def end_tokens(self) -> frozenset[int]:
        """The tokens that end a generation."""

    def token_bytes(self, token: int) -> bytes:
        """A token's text, special tokens spelled out. It may hold only part of a character."""

    def tokenize(self, text: str) -> list[int]: ...


def checked_vocabulary(vocabulary: Vocabulary) -> Vocabulary:
    if not hasattr(vocabulary, "token_bytes"):
        raise ParameterError(f"Expected a model from lab.load(); got {shorten(repr(vocabulary))}.")
    return vocabulary


def text_of(vocabulary: Vocabulary, tokens: TokenIds) -> str:
    ids = token_ids(tokens, vocabulary.vocabulary_size).tolist()
    return b"".join(map(vocabulary.token_bytes, ids)).decode(errors="replace")


def per_vocabulary(derive: Callable[[Vocabulary], Derived]) -> Callable[[Vocabulary], Derived]:
    """Cache a function of a vocabulary for as long as that vocabulary lives."""
    cache: WeakKeyDictionary[Vocabulary, Derived] = WeakKeyDictionary()

    @wraps(derive)
    def cached(vocabulary: Vocabulary) -> Derived:
        if vocabulary not in cache:
            cache[vocabulary] = derive(vocabulary)
        return cache[vocabulary]

    return cached


@per_vocabulary
def tokens_by_bytes(vocabulary: Vocabulary) -> dict[bytes, list[int]]:
    """Several ids can share one text: a letter and its byte token, say."""
    index: dict[bytes, list[int]] = {}
    for token in range(vocabulary.vocabulary_size):
        index.setdefault(vocabulary.token_bytes(token), []).append(token)
    return index


def tokens_spelled(vocabulary: Vocabulary, text: str) -> list[int]:
    """The ids of the token whose text is exactly this."""
    if tokens := tokens_by_bytes(vocabulary).get(text.encode(errors="surrogatepass")):
        return tokens
    written = vocabulary.tokenize(text)
    pieces = ", ".join(_named(vocabulary, token) for token in written[:12])
    if len(written) > 12:
        pieces += ", …"
    spellings = dict.fromkeys(
        space + case
        for case in (text.strip(), text.strip().lower(), text.strip().capitalize())
        for space in (" ", "")
    )
    near = [tokens_by_bytes(vocabulary).get(other.encode()) for other in spellings if other.strip()]
    others = " or ".join(_named(vocabulary, tokens[0]) for tokens in near if tokens)
    raise ParameterError(
        f"{shorten(repr(text))} is not one token: this model writes it as {pieces or 'nothing'}. "
        "Name one of those, by text or id." + (f" Or did you mean {others}?" if others else "")
    )


def _named(vocabulary: Vocabulary, token: int) -> str:
    return f"{vocabulary.token_bytes(token).decode(errors='backslashreplace')!r} ({token})"


VISIBLE = {" ": "␣", "\n": "↵", "\t": "⇥", "\r": "␍"}


def show_character(character: str) -> str:
    """A character as it is, or a mark for one that can't be seen."""
    if character in VISIBLE:
        return VISIBLE[character]
    if "\udc80" <= character <= "\udcff":  # a stray byte, as surrogateescape decodes it
        return f"‹{ord(character) - 0xDC00:02X}›"
    if unicodedata.category(character)[0] in "CZ":
        return f"‹U+{ord(character):04X}›"
    return character


def token_label(vocabulary: Vocabulary | None, token: int) -> str:
    """A token with its spaces, line ends and partial characters made visible."""
    text = "" if vocabulary is None else vocabulary.token_bytes(token).decode(errors="surrogateescape")
    return "".join(map(show_character, text)) or f"#{token}"


def continuation(vocabulary: Vocabulary, text: str) -> list[int]:
    """The tokens of a text that follows other text, without the space that SentencePiece puts before one."""
    tokens = vocabulary.tokenize(text)
    if text and text_of(vocabulary, tokens) == f" {text}":
        lead, led = vocabulary.tokenize("\n"), vocabulary.tokenize(f"\n{text}")
        return led[len(lead) :] if led[: len(lead)] == lead else tokens
    return tokens
