"""The texts with which models open and close their reasoning."""

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

from lab.sampling.arrays import Ids
from lab.sampling.vocabulary import Vocabulary


class Markers(NamedTuple):
    start: str
    """If empty, the reasoning starts with the text."""
    end: str
    before_answer: str = ""
    """What the model writes between `end` and its answer."""


KNOWN_MARKERS = (
    Markers("<think>", "</think>"),  # Qwen, DeepSeek, GLM, SmolLM3 and most others
    Markers("[THINK]", "[/THINK]"),  # Mistral
    Markers("<seed:think>", "</seed:think>"),
    Markers("<|channel>thought", "<channel|>"),  # Gemma 4
    Markers("<|START_THINKING|>", "<|END_THINKING|>", "<|START_RESPONSE|>"),  # Command
    Markers("<|channel|>analysis<|message|>", "<|end|>", "<|start|>assistant<|channel|>final<|message|>"),
)
_CLOSING_TAG = re.compile(r"</[^<>]+>|\[/[^\[\]]+\]")


def markers_ending_with(end: str) -> Markers:
    """A known model's markers, or a closing tag with its opening tag. Any other text has no start."""
    end = end.strip()
    for known in KNOWN_MARKERS:
        if known.end == end:
            return known
    return Markers(end.replace("/", "", 1) if _CLOSING_TAG.fullmatch(end) else "", end)


def last_turn(vocabulary: Vocabulary, prompt: Sequence[int] | Ids) -> list[bytes]:
    """The texts of the prompt's tokens since its last end-of-generation token."""
    tokens = takewhile(lambda token: token not in vocabulary.end_tokens, map(int, prompt[::-1]))
    return [vocabulary.token_bytes(token) for token in tokens][::-1]


def reasoning_in_prompt(turn: bytes, markers: Markers) -> bytes | None:
    """The reasoning so far, if the prompt's last turn leaves a block open, as many templates do.

    A marker in mid-sentence is only mentioned, unless the prompt ends with it.
    """
    before, found, since = turn.rpartition(encoded(markers.start)) if markers.start else (b"", b"", b"")
    if not found or encoded(markers.end) in since:
        return None
    stands_apart = not before or before.endswith((b"\n", b">", b"]"))
    return since if stands_apart or not since.strip() else None


def markers_in(text: str, choices: Iterable[Markers] = KNOWN_MARKERS) -> Markers | None:
    """The first markers whose end is in a text, such as a chat template."""
    return next((markers for markers in choices if markers.end in text and markers.start in text), None)


def encoded(marker: str) -> bytes:
    return marker.encode(errors="replace")
