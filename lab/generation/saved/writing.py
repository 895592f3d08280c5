"""A run and its branches as JSON. docs/sharing.md describes the format."""

import json
import math
import os
import re
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from lab import files
from lab.errors import StoreError, shorten
from lab.generation.saved.searches import write_search
from lab.model.chat import Chat
from lab.model.prompts import Prompt
from lab.sampling.chain import Chain
from lab.sampling.step import Step

if TYPE_CHECKING:
    from lab.generation.run import Run
    from lab.generation.tree import Node

FORMAT, VERSION = "sampling-lab run", 2
"""Version 2 adds a search. A run with none is written as version 1, which every release opens."""
MAX_BYTES = 2 * 2**30
"""No larger file is read, so none is written."""
_TEXT_OR_CONSTANT = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|Infinity')


def save(run: "Run", path: str | os.PathLike[str]) -> None:
    files.write_whole(path, as_json(run).encode())


def as_json(run: "Run") -> str:
    chains: list[Chain] = [run.chain]
    numbers: dict[Node | None, int | None] = {None: None}
    steps: list[str] = []  # each is made into text at once, which takes a fraction of the memory
    model, used, size = run.model, set(run.prompt_tokens), 0
    for node, _ in run.tree.walk(run.head):
        if node.step.chain not in chains:
            chains.append(node.step.chain)
        numbers[node] = len(steps)
        place = {"parent": numbers[node.parent], "chain": chains.index(node.step.chain)}
        steps.append(_json(place | _step(node.step)))
        used.add(node.step.token)
        _check_size(size := size + len(steps[-1]))
    search = run.search
    if search and search.decoder not in chains:
        chains.append(search.decoder)
    document = {
        "format": FORMAT,
        "version": VERSION if search else 1,
        "text": run.text,
        "prompt": prompt_as_json(run.prompt),
        "prompt_tokens": run.prompt_tokens,
        "seed": run.seed,
        "stop": run.stop,
        "stop_reason": run.stop_reason,
        "model": {name: getattr(model, name) for name in ("name", "device", "vocabulary_size", "context")}
        | {"end_tokens": sorted(model.end_tokens)},
        "pieces": {token: model.token_bytes(token).hex() for token in sorted(used)},
        "chains": [
            {"text": str(chain), "stages": [[repr(stage), stage.label, stage.enabled] for stage in chain]}
            for chain in chains
        ],
        "head": numbers[run.head],
    }
    if search:
        document["search"] = write_search(search, numbers) | {"chain": chains.index(search.decoder)}
    if isinstance(run.prompt, Chat) and run.prompt.date:
        document["date"] = str(run.prompt.date)
    text = f'{_json(document)[:-1]},"steps":[{",".join(steps)}]}}\n'
    _check_size(len(text))
    return text


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise StoreError(
            f"This run's file would hold over {MAX_BYTES:,} bytes, which is more than can be loaded. "
            "Pickle it, or replay the branches that you need and save those."
        )


def _json(value: Any) -> str:
    """JSON has no word for infinity, but a number too large for a float is read as that."""
    text = json.dumps(value, separators=(",", ":"), default=str)
    if "Infinity" not in text:
        return text
    return _TEXT_OR_CONSTANT.sub(lambda found: "1e999" if found[0] == "Infinity" else found[0], text)


def prompt_as_json(prompt: Prompt | None) -> Any:
    if isinstance(prompt, Chat):
        return _plain({"messages": prompt.messages, "template_args": prompt.template_args})
    return prompt if isinstance(prompt, str) else None


def _plain(value: Any) -> Any:
    """A part of a chat as JSON can hold it. A template may be given anything."""
    if isinstance(value, Mapping):
        return {key if isinstance(key, str) else _as_text(key): _plain(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, np.generic):
        value = value.item()
    return value if isinstance(value, str | int | float | None) and value == value else _as_text(value)


def _as_text(value: Any) -> str:
    warnings.warn(
        f"JSON can't hold the chat's {shorten(repr(value))}, so it is saved as text. The prompt's tokens "
        "are saved as they are.",
        stacklevel=1,
    )
    return str(value)


def _step(step: Step) -> dict[str, Any]:
    own = ("token", "forced", "recomputed", "forbidden_at", "surprise", "sampled_surprise", "entropy", "kept")
    table = step.table()
    return _finite({name: getattr(step, name) for name in own}) | {
        "seed": step.situation.seed,
        "stages": [{"kept": stage.kept, "figures": _finite(stage.figures)} for stage in step.stages],
        "columns": [vars(column) for column in table.columns],
        "rows": [
            {name: getattr(row, name) for name in ("token", "label", "logits", "log_probs", "reasons")}
            for row in table.rows
        ],
        **({"seconds": [vars(second) for second in table.seconds]} if table.seconds else {}),
    }


def _finite(figures: Mapping[str, Any]) -> dict[str, Any]:
    """JSON has no infinity."""
    return {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in figures.items()
    }
