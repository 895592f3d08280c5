"""A model's perplexity on a corpus, by a sliding window."""

import os
import re
from collections.abc import Iterator

from lab.errors import ParameterError, PromptError
from lab.evaluation.prompts.human_text import documents
from lab.model.protocol import LanguageModel
from lab.sampling.declaration.validation import whole_number
from lab.sampling.vocabulary import checked_vocabulary, continuation

_PIECE = 50_000  # characters tokenised at once
# Between a word and the space before the next, where no tokenizer joins across.
_SEAM = re.compile(r"(?<=\w)(?= \w)")


def perplexity(
    model: LanguageModel, text: str | os.PathLike[str], window: int | None = None, stride: int | None = None
) -> float:
    """Every token after the first is scored once, given at least `window − stride` tokens before it.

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
    lead = [] if model.start_token is None else [model.start_token]
    bits = count = 0.0
    with model.sequences(1, window) as sequences:
        for tokens, first in _windows(
            _tokens(model, "\n\n".join(documents(text))), window - len(lead), stride
        ):
            surprises = sequences.surprises([*lead, *tokens], max(first + len(lead), 1))
            bits, count = bits + surprises.sum(), count + len(surprises)
    if not count:
        raise PromptError("The text is too short to score: it takes two tokens.")
    return float(2 ** (bits / count))


def _tokens(model: LanguageModel, text: str) -> Iterator[int]:
    start = 0
    while start < len(text):
        seam = _SEAM.search(text, start + _PIECE, start + 2 * _PIECE)
        end = seam.start() if seam else start + 2 * _PIECE
        yield from continuation(model, text[start:end]) if start else model.tokenize(text[:end])
        start = end


def _windows(tokens: Iterator[int], size: int, stride: int) -> Iterator[tuple[list[int], int]]:
    """Each with the index of its first token that no earlier one scored. Neighbours share at least one."""
    held: list[int] = []
    scored, overlap = 0, max(size - stride, min(size - 1, 1))
    for token in tokens:
        held.append(token)
        if len(held) == size:
            yield held, scored
            held, scored = held[size - overlap :], overlap
    if len(held) > scored:
        yield held, scored
