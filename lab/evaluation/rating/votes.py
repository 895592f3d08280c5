"""The files that raters save from a ballot. docs/ratings.md describes them."""

import json
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from lab import files
from lab.errors import LabError, ParameterError, StoreError, shorten

FORMAT, VERSION = "sampling-lab votes", 1
_MAX_BYTES = 20_000_000
_LEFT_SCORES = {"left": 1.0, "tie": 0.5, "right": 0.0}


class Vote(NamedTuple):
    prompt: int
    left: str
    right: str
    """The ids of the two texts."""
    left_score: float


@dataclass(frozen=True)
class RaterFile:
    path: Path
    ballot: str
    rater: str
    saved: str
    """In UTC and ISO 8601, so that a later time sorts later."""
    votes: list[Vote]
    offered: Mapping[int, frozenset[str]]
    """For each prompt that was voted on, the ids of all its texts on the ballot."""


def read_votes(given: files.FileName | Iterable[files.FileName]) -> list[RaterFile]:
    """Where a rater saved more than once, only the last file counts."""
    every = sorted(map(_read, _paths(given)), key=lambda one: (one.saved, len(one.votes)))
    latest = {(one.ballot, one.rater): one for one in every}
    if earlier := [one.path.name for one in every if latest[one.ballot, one.rater] is not one]:
        warnings.warn(
            "Where a rater has several files, only the last one saved counts. Left out: "
            f"{shorten(', '.join(earlier), 300)}.",
            stacklevel=4,
        )
    return [latest[key] for key in sorted(latest)]


def _paths(given: files.FileName | Iterable[files.FileName]) -> Iterator[Path]:
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not listed or not all(isinstance(one, str | os.PathLike) for one in listed):
        raise ParameterError(f"Give the raters' files, or their folder; got {shorten(repr(given))}.")
    for one in listed:
        if not files.is_folder(path := files.expanded(one), StoreError):
            yield files.find(path, {}, StoreError)
            continue
        # A course's site puts each student's file in a folder, and macOS adds hidden copies to an archive.
        found = sorted(file for file in path.rglob("*.[jJ][sS][oO][nN]") if not _is_hidden(file, path))
        if not found:
            raise StoreError(f"The folder {path} holds no .json file that can be read.")
        yield from found


def _is_hidden(file: Path, folder: Path) -> bool:
    return any(part.startswith(".") for part in file.relative_to(folder).parts)


def _read(path: Path) -> RaterFile:
    text = files.read_text(path, _MAX_BYTES, StoreError).removeprefix("\ufeff")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise StoreError(f"{path} is not a whole file of votes: {error}. Have it saved again.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise StoreError(f"{path} is not a file of votes. A ballot's button Save my votes writes one.")
    if (version := document.get("version")) != VERSION:
        raise StoreError(
            f"{path} holds votes of version {shorten(repr(version))}. Upgrade Sampling Lab to read it."
        )
    try:
        return _parsed(path, document)
    except LabError as error:
        raise StoreError(f"{path} is damaged: {error}. Have it saved again.") from None


def _parsed(path: Path, document: Mapping[str, Any]) -> RaterFile:
    match document:
        case {
            "ballot": str(ballot),
            "rater": str(rater),
            "saved": str(saved),
            "votes": list(rows),
            "texts": dict(texts),
        }:
            offered = dict(map(_offered, texts.items()))
            votes = [_vote(number, row, offered) for number, row in enumerate(rows, 1)]
        case _:
            raise LabError("it must have a ballot, a rater, a time saved, votes and texts")
    if len({(vote.prompt, frozenset((vote.left, vote.right))) for vote in votes}) < len(votes):
        raise LabError("it has two votes on one pair")
    return RaterFile(path, ballot, rater, saved, votes, offered)


def _offered(item: tuple[str, Any]) -> tuple[int, frozenset[str]]:
    prompt, ids = item
    if (
        prompt.isdecimal()
        and len(prompt) < 10
        and isinstance(ids, list)
        and all(isinstance(one, str) for one in ids)
    ):
        return int(prompt), frozenset(ids)
    raise LabError(f"the texts of prompt {shorten(prompt)} can't be read")


def _vote(number: int, row: Any, offered: Mapping[int, frozenset[str]]) -> Vote:
    match row:
        case {"prompt": int(prompt), "left": str(left), "right": str(right), "choice": str(choice)} if (
            choice in _LEFT_SCORES and left != right and {left, right} <= offered.get(prompt, frozenset())
        ):
            return Vote(prompt, left, right, _LEFT_SCORES[choice])
    raise LabError(f"vote {number} can't be read")
