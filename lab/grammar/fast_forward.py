"""Fast-forwarding: choosing, without sampling, the next token of a text that the grammar has fixed."""

from collections.abc import Iterator
from contextlib import suppress

from lab.errors import PromptError
from lab.sampling.candidates import Candidates
from lab.sampling.vocabulary import Vocabulary, continuation, tokens_by_bytes


def first_token(vocabulary: Vocabulary, text: bytes, allowed: Candidates) -> int | None:
    """The allowed token with which to start this text; None if there is none."""
    for token in _preferred_tokens(vocabulary, text):
        if token in allowed and text.startswith(vocabulary.token_bytes(token)):
            return token
    return None


def _preferred_tokens(vocabulary: Vocabulary, text: bytes) -> Iterator[int]:
    """The tokenizer's own first token, then every token that starts the text, from the longest."""
    with suppress(PromptError):  # a toy's words may spell only the start of it
        yield from continuation(vocabulary, text.decode(errors="ignore"))[:1]
    for size in range(len(text), 0, -1):
        yield from tokens_by_bytes(vocabulary).get(text[:size], ())
