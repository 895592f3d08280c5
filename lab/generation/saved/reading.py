"""A saved run as it was written: its leading tokens and figures, with no model behind them."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from lab import files
from lab.errors import LabError, StoreError, shorten
from lab.generation.run import Run
from lab.generation.saved.placeholders import MissingChain, MissingStage, SavedModel
from lab.generation.saved.reading_steps import read_count, read_step
from lab.generation.saved.searches import read_search
from lab.generation.saved.writing import FORMAT, MAX_BYTES, VERSION
from lab.generation.tree import MAX_BRANCHES, Node
from lab.model.chat import Chat
from lab.model.second_model import without_downloads
from lab.sampling.chain import Chain, parse_chain
from lab.sampling.declaration.validation import whole_number

MAX_CHAIN_CHARACTERS = 10_000_000  # room for a bias on every token of the largest vocabularies


def load(path: str | os.PathLike[str]) -> Run:
    if not isinstance(path, str | os.PathLike):
        raise StoreError(f"Give the path of a saved run; got {shorten(repr(path))}.")
    text = files.read_text(files.find(path, {}, StoreError), MAX_BYTES, StoreError)
    return read(text, str(path))


def read(text: str, name: str) -> Run:
    try:
        document = json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise StoreError(f"{name} is not a saved run: it is not JSON, or was cut short ({error}).") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise StoreError(f"{name} is not a saved run. Make one with run.save(path).")
    try:
        if (version := whole_number("version", document["version"], 1)) <= VERSION:
            return _as_saved(document)
    except (LabError, LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise StoreError(f"{name} is damaged: {cause}") from None
    raise StoreError(f"{name} is a run of version {version}. Upgrade Sampling Lab to open it.")


def _as_saved(document: Mapping[str, Any]) -> Run:
    """Every value is checked or made into text, since the file may have come from anyone."""
    model = _model(document["model"], document["pieces"])
    chains = [_chain(chain) for chain in document["chains"]]
    run = Run(model, list(document["prompt_tokens"]), stop=document["stop"])
    if missing := {*run.prompt_tokens, *(step["token"] for step in document["steps"])} - set(model.pieces):
        raise ValueError(f"it lacks the text of token {missing.pop()}")
    nodes: dict[int | None, Node | None] = {None: None}
    forks, steps = 0, document["steps"]
    run.tree.limit = MAX_BRANCHES + 1  # the text itself may be on a branch that had been dropped
    for number, step in enumerate(steps):
        steps[number] = None  # a large file is not held twice
        if nodes[step["parent"]] is not run.head:
            forks += 1
        if forks > MAX_BRANCHES:
            raise ValueError(f"it has over {MAX_BRANCHES} branches")
        run.move_to(nodes[step["parent"]])
        run._take(read_step(step, chains[read_count(step, "chain")], run._text))
        nodes[number] = run.head
    if (search := document.get("search")) is not None:
        run.search = read_search(search, chains[read_count(search, "chain")], nodes, model.vocabulary_size)
    prompt = prompt_from_json(document["prompt"], document.get("date")) or run.prompt
    return run._restore(nodes[document["head"]], chains[0], document["seed"], prompt, document["stop_reason"])


def _model(saved: Mapping[str, Any], pieces: Mapping[str, str]) -> SavedModel:
    size = read_count(saved, "vocabulary_size")
    return SavedModel(
        name=str(saved["name"]),
        device=str(saved["device"]),
        vocabulary_size=size,
        context=read_count(saved, "context"),
        end_tokens=frozenset(whole_number("an end token", one, 0, size - 1) for one in saved["end_tokens"]),
        pieces={
            whole_number("token", int(token), 0, size - 1): bytes.fromhex(piece)
            for token, piece in pieces.items()
        },
    )


def prompt_from_json(saved: Any, date: Any) -> Chat | str | None:
    """A prompt of token ids is saved as nothing."""
    if isinstance(saved, dict):
        return Chat(**saved, date=date)
    return str(saved) if saved else None


def _chain(saved: Mapping[str, Any]) -> Chain:
    with suppress(LabError), without_downloads():
        if (
            str(chain := parse_chain(saved["text"], limit=MAX_CHAIN_CHARACTERS)) == saved["text"]
        ):  # not one that reads a file
            return chain
    stages = (MissingStage(text, title=title, enabled=on) for text, title, on in saved["stages"])
    return MissingChain(str(saved["text"]), *stages)
