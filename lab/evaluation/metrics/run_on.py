"""Noticing texts that answer, and then go on to make up the prompt's next example."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile

import pandas as pd

from lab.errors import counted, shorten

_LABEL = re.compile(r"(?m)^(?:#+ )?\**[^\W\d][\w ]{0,20}\**:")


def warn_of_run_on(samples: pd.DataFrame, stop: Sequence[str]) -> None:
    """Only of texts that are marked or validated: a story or a dialogue is meant to go on."""
    judged = samples[samples.filter(["outcome", "why_invalid"]).notna().any(axis="columns")]
    found = [
        (text, cure)
        for prompt, text in zip(judged["prompt"], judged["text"], strict=True)
        if (cure := next((cure for sign, cure in _signs(prompt) if sign.search(text.lstrip())), None))
    ]
    if found:
        text, cure = found[0]
        cause = f"The stop strings {list(stop)} did not end them." if stop else "No stop string was given."
        warnings.warn(
            f"{counted(len(found), 'text')} of {len(judged):,} ran on into another example, such as "
            f"{shorten(text, 100)!r}, and may be marked on that. {cause} Give stop={cure!r}.",
            stacklevel=4,
        )


def _shared_words(first: str, second: str) -> str:
    """Those with which two lines both start."""
    pairs = zip(first.split(" "), second.split(" "), strict=False)
    return " ".join(word for word, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


@lru_cache(maxsize=16)
def _signs(prompt: str) -> list[tuple[re.Pattern[str], str]]:
    """What another example would show in a text, each with the stop string that would prevent it."""
    *earlier, last = prompt.rstrip().split("\n")
    signs = []
    # The label that opens each example, such as Q:, and the one that ends the prompt, such as A:.
    labels = Counter(_LABEL.findall(prompt))
    opening = next((label for label, _ in labels.most_common() if "answer" not in label.lower()), None)
    if opening:
        signs.append((rf"\s{re.escape(opening)}", opening))
    if _LABEL.fullmatch(last) and "answer" not in last.lower():
        signs.append((rf"\n{re.escape(last)}", "\n"))
    # Examples with no labels start alike, as in "The capital of", or end alike, as in "->".
    starts = (_shared_words(line, last) for line in earlier)
    if " " in (start := max(starts, key=len, default="")).strip():
        signs.append((rf"\s{re.escape(start)}", "\n"))
    if (cue := re.search(r"(?:[-=]>|[=→:|])$", last)) and not labels.get(last) and cue[0] in "".join(earlier):
        signs.append((rf"\n.+{re.escape(cue[0])}", "\n"))
    return [(re.compile(sign), cure) for sign, cure in signs]
