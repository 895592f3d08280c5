"""A model's perplexity on a corpus, by a sliding window."""

import os
import re
from collections.abc import Iterator

from lab.errors import ParameterError, PromptError
from lab.evaluation.prompts.human_text import documents
from lab.model.protocol import LanguageModel
from lab.sampling.declaration.validation import whole_number
from lab.sampling.vocabulary import checked_vocabulary, continuation, text_of

_CHUNK_CHARACTERS = 50_000  # tokenised at once
# No token spans the end of a word and the space before the next, so a text can be split there.
_WORD_END = re.compile(r"(?<=\w)(?= \w)")


def perplexity(
    model: LanguageModel, text: str | os.PathLike[str], window: int | None = None, stride: int | None = None
) -> float:
    """The model's perplexity on a text, by a sliding window.

    Every token after the first is scored once, with at least `window − stride` tokens of context.

    text: a text, a file, a folder of .txt files, "wikitext" or "python-docs".
    window: by default 1,024, or the model's context if that is less. stride: by default half of it.
    """
    checked_vocabulary(model)
    window = whole_number("window", min(1024, model.context) if window is None else window, 2)
    if window > model.context:
        raise ParameterError(
            f"window must be at most the model's context, {model.context:,}; got {window:,}."
        )
    stride = whole_number("stride", window // 2 if stride is None else stride, 1, window)
    prefix = [] if model.start_token is None else [model.start_token]
    bits = count = 0.0
    with model.sequences(1, window) as sequences:
        corpus = _tokens(model, "\n\n".join(documents(text)))
        for tokens, first in _windows(corpus, window - len(prefix), stride):
            surprises = sequences.surprises([*prefix, *tokens], max(first + len(prefix), 1))
            bits += surprises.sum()
            count += len(surprises)
    if not count:
        raise PromptError("The text is too short to score: it needs at least two tokens.")
    return float(2 ** (bits / count))


def _tokens(model: LanguageModel, text: str) -> Iterator[int]:
    """The tokens of a long text, tokenised a chunk at a time to bound the memory used."""
    start = 0
    while start < len(text):
        word_end = _WORD_END.search(text, start + _CHUNK_CHARACTERS, start + 2 * _CHUNK_CHARACTERS)
        end = word_end.start() if word_end else start + 2 * _CHUNK_CHARACTERS
        yield from continuation(model, text[start:end]) if start else _opening(model, text[:end])
        start = end


def _opening(model: LanguageModel, text: str) -> list[int]:
    """A text keeps the space that SentencePiece puts before it, and gets none after a special token."""
    tokens = model.tokenize(text)
    spelled = text_of(model, tokens)
    if spelled in (text, f" {text}"):
        return tokens
    spaced = len(spelled) - len(spelled.lstrip(" ")) > len(text) - len(text.lstrip(" "))
    return continuation(model, f" {text}" if spaced else text)


def _windows(tokens: Iterator[int], size: int, stride: int) -> Iterator[tuple[list[int], int]]:
    """Sliding windows over the tokens, each with the index of its first token that is not yet scored.

    Consecutive windows overlap by at least one token, so that the first new token has some context.
    """
    window_tokens: list[int] = []
    scored, overlap = 0, max(size - stride, min(size - 1, 1))
    for token in tokens:
        window_tokens.append(token)
        if len(window_tokens) == size:
            yield window_tokens, scored
            window_tokens, scored = window_tokens[size - overlap :], overlap
    if len(window_tokens) > scored:
        yield window_tokens, scored
