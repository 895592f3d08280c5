"""lm-format-enforcer's parsers as immutable positions over a vocabulary of bytes.

Its own token enforcer remembers texts by their tokens, and takes one that it hasn't seen for a new
prompt. Here each position is the root of a new enforcer, so any step can be visited in any order.
"""

import json
import re
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from lmformatenforcer import (
    CharacterLevelParser,
    CharacterLevelParserConfig,
    JsonSchemaParser,
    RegexParser,
    TokenEnforcer,
    TokenEnforcerTokenizerData,
)

from lab.errors import GrammarError, shorten
from lab.grammar.matching import utf8
from lab.sampling.arrays import Mask
from lab.sampling.vocabulary import Vocabulary, per_vocabulary

_ANY_OTHER = "\ufffd"  # stands for each character that is not in the alphabet
_LOCK = threading.RLock()  # the parsers of one schema share a pointer to the one in use


class _Tokens:
    """What the library needs of a vocabulary, and the tokens that it would misjudge."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.size, self.ends = vocabulary.vocabulary_size, list(vocabulary.end_tokens)
        whole = []
        self.partial: dict[int, bytes] = {}
        """The tokens that hold part of a character. The lab judges these one by one."""
        for token in set(range(self.size)) - vocabulary.end_tokens:
            data = vocabulary.token_bytes(token)
            decoded = utf8.decode(data)
            if decoded and decoded.text and not decoded.pending:
                whole.append((token, decoded.text, False))
            elif data:
                self.partial[token] = data
        self.alphabet = {character for _, text, _ in whole for character in text} | {_ANY_OTHER}
        self.data = TokenEnforcerTokenizerData(whole, lambda _: "", self.ends, False, self.size)
        self.data.tokenizer_alphabet = "".join(sorted(self.alphabet))


_tokens_of = per_vocabulary(_Tokens)


def make_parser(schema: str, regex: str, alphabet: str = "") -> CharacterLevelParser:
    config = CharacterLevelParserConfig()
    config.alphabet = alphabet or config.alphabet
    with _explaining_failures():
        if regex:
            # It matches the whole text anyway, and knows no anchors.
            return RegexParser(re.sub(r"^\^|(?<!\\)\$$", "", regex), config)
        if not isinstance(described := json.loads(schema or "{}"), dict):
            raise ValueError("a schema is a JSON object")
        return JsonSchemaParser(described, config)


def beginning(schema: str, regex: str, vocabulary: Vocabulary) -> "ParserPosition":
    language = _Language(schema, regex, vocabulary)
    return ParserPosition(language, b"", b"", language.first_parser())


class _Language:
    """A schema or regex over a vocabulary."""

    def __init__(self, schema: str, regex: str, vocabulary: Vocabulary) -> None:
        self._schema, self._regex = schema, regex
        self._vocabulary: Callable[[], Vocabulary | None] = weakref.ref(vocabulary)  # positions are cached
        self._latest: tuple[bytes, CharacterLevelParser] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled_language, (self._schema, self._regex, self._vocabulary())

    @cached_property
    def tokens(self) -> _Tokens:
        vocabulary = self._vocabulary()
        assert vocabulary is not None
        return _tokens_of(vocabulary)

    def first_parser(self) -> CharacterLevelParser:
        return make_parser(self._schema, self._regex, self.tokens.data.tokenizer_alphabet)

    def parser_after(self, taken: bytes) -> CharacterLevelParser:
        """It goes on from the text that it read last if it can, since steps are mostly visited in order."""
        latest = self._latest
        known, parser = latest if latest and taken.startswith(latest[0]) else (b"", self.first_parser())
        with _explaining_failures():
            for character in taken[len(known) :].decode(errors="surrogatepass"):
                parser.get_allowed_characters()  # as in `follow`: it makes this the parser in use
                parser = parser.add_character(character)
        self._latest = taken, parser
        return parser


def _unpickled_language(schema: str, regex: str, vocabulary: Vocabulary) -> _Language:
    """It keeps its vocabulary, which may be a copy that nothing else holds."""
    language = _Language(schema, regex, vocabulary)
    language._vocabulary = lambda: vocabulary
    return language


class ParserPosition:
    """A position in one of the library's parsers, with the first bytes of any partial character."""

    def __init__(
        self, language: _Language, taken: bytes, pending: bytes, parser: CharacterLevelParser | None = None
    ) -> None:
        """`taken` has the characters that the parser was given, in UTF-8."""
        self._language, self._taken, self._pending, self._known = language, taken, pending, parser

    def __reduce__(self) -> tuple[Any, ...]:
        """The library's parser is left out, and made again when it is needed."""
        return ParserPosition, (self._language, self._taken, self._pending)

    @property
    def _parser(self) -> CharacterLevelParser:
        if self._known is None:
            self._known = self._language.parser_after(self._taken)
        return self._known

    @property
    def _tokens(self) -> _Tokens:
        return self._language.tokens

    @property
    def complete(self) -> bool:
        with _explaining_failures():
            return not self._pending and self._parser.can_end()

    @property
    def expected(self) -> str:
        """What could come next, in words."""
        if self._pending:
            return "the rest of a character"
        with _explaining_failures():
            characters = sorted(set(self._parser.get_allowed_characters()))
        if not characters:
            return "the end of the text"
        if len(characters) > 20:
            return f"one of {len(characters):,} characters"
        return f"one of {' '.join(map(repr, characters))}"

    def follow(self, data: bytes) -> "ParserPosition | None":
        """The position after these bytes; None if they don't fit."""
        if not data or not (decoded := utf8.decode(self._pending + data)):
            return None
        parser, taken = self._parser, self._taken
        with _explaining_failures():
            for character in decoded.text:
                allowed = parser.get_allowed_characters()
                if character not in allowed and character not in self._tokens.alphabet and character > "~":
                    character = _ANY_OTHER
                if character not in allowed:
                    return None
                parser = parser.add_character(character)
                taken += character.encode(errors="surrogatepass")
            if decoded.pending and _ANY_OTHER not in (allowed := parser.get_allowed_characters()):
                low, high = decoded.completions
                if not any(low <= ord(character) <= high for character in allowed):
                    return None
        return ParserPosition(self._language, taken, decoded.pending, parser)

    def mask(self) -> Mask:
        """Booleans by token id."""
        return np.unpackbits(self._packed_mask, count=self._tokens.size).view(np.bool_)

    @cached_property
    def _packed_mask(self) -> Any:
        allowed = np.zeros(self._tokens.size, dtype=bool)
        if not self._pending:
            with _explaining_failures():
                allowed[allowed_tokens(self._tokens.data, self._parser)] = True
        for token, data in self._tokens.partial.items():
            allowed[token] = self.follow(data) is not None
        allowed[self._tokens.ends] = self.complete
        return np.packbits(allowed)


def allowed_tokens(data: TokenEnforcerTokenizerData, parser: CharacterLevelParser) -> list[int]:
    """The tokens that a parser allows next, from the library's private walk of its token trie.

    The public `get_allowed_tokens` logs a parser's failure and ends the text, which would hide the cause.
    """
    enforcer = TokenEnforcer(data, parser)
    tokens: Any = []
    enforcer._collect_allowed_tokens(parser, enforcer.tokenizer_tree.root, tokens, parser.shortcut_key())
    return list(tokens)


@contextmanager
def _explaining_failures() -> Iterator[None]:
    try:
        with _LOCK:
            yield
    except Exception as error:
        cause = shorten(" ".join(str(error).split()), 300) or type(error).__name__
        raise GrammarError(f"lm-format-enforcer can't use this schema or regex: {cause}") from None
