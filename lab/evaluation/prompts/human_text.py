"""Human text, cut into prompts and their continuations."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from lab import files
from lab.errors import PromptError, shorten
from lab.evaluation.prompts.prompt_files import read_table, text_of_file
from lab.sampling.declaration.validation import whole_number

_WIKITEXT = "Salesforce/wikitext", "wikitext-2-raw-v1/test-00000-of-00001.parquet"
_LIKE_A_PATH = re.compile(r"[^\n]{0,200}\.(txt|md|raw)|\S*/\S*|\S{1,200}\.[a-zA-Z]\w{0,7}")
_SENTENCE_END = re.compile(r"""[.!?]["'\u2019\u201d)]*\s*$""")


def cut_prompts(
    text: str | os.PathLike[str], count: int = 100, *, prompt_words: int = 24, continuation_words: int = 200
) -> pd.DataFrame:
    """Up to `count` prompts with their continuations, evenly spread and not overlapping.

    text: a text, a file, a folder of .txt files, "wikitext" or "python-docs".
    Each prompt starts a sentence. Hard line wraps are undone, and paragraph breaks kept.
    """
    count = whole_number("count", count, 1)
    prompt_words = whole_number("prompt_words", prompt_words, 1)
    size = prompt_words + whole_number("continuation_words", continuation_words, 1)
    passages = [
        passage
        for document in documents(text)
        for passage in _passages(_unwrapped(document), prompt_words, size)
    ]
    if not passages:
        raise PromptError(f"The text is too short: one prompt and its continuation take {size:,} words.")
    chosen = np.unique(np.linspace(0, len(passages) - 1, min(count, len(passages))).round().astype(int))
    table = pd.DataFrame([passages[index] for index in chosen], columns=["prompt", "continuation"])
    table.attrs["files"] = tuple(str(path.absolute()) for path in _files(text))
    return table


def named_source(name: str) -> str | Path:
    """A built-in corpus's name, or else a path. A misspelt name is then an error, not a text to cut."""
    return name if name.lower() in SOURCES else Path(name)


def documents(text: str | os.PathLike[str]) -> list[str]:
    """The documents of a built-in corpus, a folder of .txt files, a file, or the given text itself."""
    if isinstance(text, str) and text.lower() in SOURCES:
        return SOURCES[text.lower()]()
    if not isinstance(text, str | os.PathLike):
        raise PromptError(f"Give a text, a file or a folder; got {shorten(repr(text))}.")
    if found := _files(text):
        return [text_of_file(one) for one in found]
    if not isinstance(text, str) or _LIKE_A_PATH.fullmatch(text):
        raise PromptError(f"There is no file or folder {shorten(str(text), 200)!r}.")
    return [re.sub(r"\r\n?", "\n", text)]


def _files(text: str | os.PathLike[str]) -> list[Path]:
    """The file that it names, or those of the folder. Any other text has none."""
    if isinstance(text, str) and text.lower() in SOURCES:
        return []
    if not text or not files.exists(path := files.expanded(text), PromptError):
        return []
    if not files.is_folder(path, PromptError):
        return [path]
    found = [file for file in files.listed(path, PromptError) if file.suffix.lower() == ".txt"]
    if not found:
        raise PromptError(f"The folder {path} holds no .txt file.")
    return found


def _unwrapped(text: str) -> str:
    """A text with its hard line wraps removed, and one empty line between paragraphs."""
    text = re.sub(r"(?<=[a-z]-)\n(?=[a-z])", "", text)  # a wrap inside "built-in"
    paragraphs = re.split(r"\n\s*\n", text.strip())
    lines = text.split("\n")
    if len(paragraphs) == 1 and max(map(len, lines)) > 100:  # not wrapped, so each line is a paragraph
        paragraphs = lines
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs if paragraph.strip())


def _passages(text: str, prompt_words: int, size: int) -> Iterator[tuple[str, str]]:
    """Passages of `size` words that each start a sentence, split into a prompt and its continuation."""
    words, at = re.findall(r"\s*\S+", text), 0
    while at + size <= len(words):
        if not at or _SENTENCE_END.search(words[at - 1]):
            yield (
                "".join(words[at : at + prompt_words]).lstrip(),
                "".join(words[at + prompt_words : at + size]),
            )
            at += size
        else:
            at += 1


def _python_docs() -> list[str]:
    """The prose of the manual that ships with Python, without headings, code or tables."""
    from pydoc_data.topics import topics

    blocks = (block for topic in topics.values() for block in re.split(r"\n\s*\n", topic))
    prose = (
        block
        for block in blocks
        if re.match(r"[A-Z]", block) and block.rstrip().endswith(".") and "\n  " not in block
    )
    return ["\n\n".join(dict.fromkeys(prose))]


def _wikitext() -> list[str]:
    """The articles of WikiText-2's test split, without the spaces that it has around punctuation."""
    from lab.model.sources.hub import download_data

    text = "".join(read_table(download_data(*_WIKITEXT), ["text"])["text"])
    text = re.sub(r" @(.)@ ", r"\1", text)
    text = re.sub(r" (?=[,.;:!?)\]%]|'s\b)|(?<=[(\[$]) ", "", re.sub(r'" ([^"\n]*?) "', r'"\1"', text))
    articles = re.split(r"(?m)^ ?= [^=\n].* = *$", text)
    return [re.sub(r"(?m)^ ?=.*$", "", article).replace("\n", "\n\n") for article in articles]


SOURCES: dict[str, Callable[[], list[str]]] = {"wikitext": _wikitext, "python-docs": _python_docs}
