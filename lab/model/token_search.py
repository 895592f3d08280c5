"""Finding tokens by their text, and lists of tokens that show their ids."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from lab import display
from lab.errors import ParameterError, shorten
from lab.sampling.vocabulary import VISIBLE, Vocabulary, per_vocabulary, token_label

_UNMARKED = str.maketrans({mark: character for character, mark in VISIBLE.items()})


@dataclass(frozen=True)
class Token:
    id: int
    text: str
    """A byte that is not a whole character is written as `\\xe2`."""
    label: str
    """With spaces and line ends made visible."""


class TokenList(tuple[Token, ...]):
    """A list of tokens. In a notebook it shows each one above its id."""

    @classmethod
    def of(cls, vocabulary: Vocabulary, ids: Iterable[int]) -> "TokenList":
        return cls(
            Token(
                token,
                vocabulary.token_bytes(token).decode(errors="backslashreplace"),
                token_label(vocabulary, token),
            )
            for token in ids
        )

    @property
    def ids(self) -> list[int]:
        return [token.id for token in self]

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return TokenList(found) if isinstance(index, slice) else found

    def _repr_html_(self) -> str:
        return display.html("tokens", tokens=self)

    def __repr__(self) -> str:
        return "\n".join(f"{token.id:>6}  {token.text!r}" for token in self) or "No tokens"


@per_vocabulary
def _texts(vocabulary: Vocabulary) -> list[tuple[str, str]]:
    texts = (
        vocabulary.token_bytes(token).decode(errors="surrogateescape")
        for token in range(vocabulary.vocabulary_size)
    )
    return [(text, text.casefold()) for text in texts]


def find_tokens(vocabulary: Vocabulary, text: str) -> list[int]:
    """The ids of the tokens that contain a text in any case, the closest first. `#13` finds that id."""
    if not isinstance(text, str) or not text:
        raise ParameterError(f"Give some text to look for; got {shorten(repr(text))}.")
    texts, wanted = _texts(vocabulary), text.translate(_UNMARKED)
    spellings = {text.casefold(), wanted.casefold()}
    word = wanted.strip().casefold()

    def distance(token: int) -> tuple[bool, bool, bool, int]:
        own, folded = texts[token]
        return own != wanted, folded.strip() != word, not folded.lstrip().startswith(word), len(own)

    found = {token for spelling in spellings for token, (_, folded) in enumerate(texts) if spelling in folded}
    number = text.strip().removeprefix("#")
    by_id = [int(number)] if number.isdecimal() and len(number) < 10 and int(number) < len(texts) else []
    by_text = sorted(sorted(found), key=distance)
    return list(dict.fromkeys([*by_id, *by_text] if "#" in text else [*by_text, *by_id]))
