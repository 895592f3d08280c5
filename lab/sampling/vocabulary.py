"""What sampling needs to know about tokens, and how a token is written for people."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Protocol, TypeVar
from weakref import WeakKeyDictionary

from lab.errors import ParameterError, PromptError, shorten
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
        raise ParameterError(
            f"Expected a model from lab.load(), or a lab.Toy; got {shorten(repr(vocabulary))}."
        )
    return vocabulary


def utf8_of(text: str) -> bytes:
    """The bytes that a tokenizer is given."""
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise PromptError(f"Character {error.start + 1} of the text is not valid Unicode.") from None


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
    written = continuation(vocabulary, text)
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
    """The tokens that spell a text exactly, for it to follow other text.

    A tokenizer is made for whole prompts. SentencePiece puts a space before the text and after each
    special token, and Phi-3's drops the white space after one. So the parts are tokenised one by one.
    """
    tokens = vocabulary.tokenize(text)
    if text_of(vocabulary, tokens) == text:
        return tokens
    special = {text_of(vocabulary, [one]): one for one in set(tokens) if _starts_afresh(vocabulary, one)}
    return [
        token
        for part in _split(text, special)
        for token in ([special[part]] if part in special else _plain_tokens(vocabulary, part))
    ]


def _starts_afresh(vocabulary: Vocabulary, token: int) -> bool:
    """Whether this is a special token, after which the tokenizer changes the text."""
    name = text_of(vocabulary, [token])
    if vocabulary.tokenize(name) != [token]:
        return False
    return text_of(vocabulary, vocabulary.tokenize(f"{name}\n")) != f"{name}\n"


def _split(text: str, marks: Iterable[str]) -> list[str]:
    """The marks in a text, and the parts between them."""
    pattern = "|".join(map(re.escape, sorted(marks, key=len, reverse=True)))
    return [part for part in (re.split(f"({pattern})", text) if pattern else [text]) if part]


def _plain_tokens(vocabulary: Vocabulary, text: str) -> list[int]:
    """Of a text with no special token. A character that the tokenizer changes, such as ▁, goes by bytes."""
    if tokens := _in_mid_text(vocabulary, text):
        return tokens
    changed = [character for character in set(text) if not _in_mid_text(vocabulary, character)]
    return [
        token
        for part in _split(text, changed)
        for token in _in_mid_text(vocabulary, part) or _by_bytes(vocabulary, part)
    ]


def _in_mid_text(vocabulary: Vocabulary, text: str) -> list[int] | None:
    """The tokenizer's own tokens, if they spell the text. A lead takes the space that it puts first."""
    for lead in ("\n", "\x01"):  # the second is for a text that merges with a line end
        tokens = vocabulary.tokenize(lead + text)[len(vocabulary.tokenize(lead)) :]
        if text_of(vocabulary, tokens) == text:
            return tokens
    return None


def _by_bytes(vocabulary: Vocabulary, text: str) -> list[int]:
    """A token for each byte, or whatever the tokenizer gives if the vocabulary lacks one."""
    found = [tokens_by_bytes(vocabulary).get(bytes([byte])) for byte in text.encode()]
    return [tokens[0] for tokens in found if tokens] if all(found) else vocabulary.tokenize(text)
