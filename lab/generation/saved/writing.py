"""A run and its branches as JSON. docs/sharing.md describes the format."""

import json
import math
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from lab import files
from lab.model.chat import Chat
from lab.sampling.chain import Chain
from lab.sampling.step import Step

if TYPE_CHECKING:
    from lab.generation.run import Run
    from lab.generation.tree import Node

FORMAT, VERSION = "sampling-lab run", 1


def save(run: "Run", path: str | os.PathLike[str]) -> None:
    files.write_whole(path, as_json(run).encode())


def as_json(run: "Run") -> str:
    chains: list[Chain] = [run.chain]
    numbers: dict[Node | None, int | None] = {None: None}
    steps: list[dict[str, Any]] = []
    for node, _ in run.tree.walk(run.head):
        if node.step.chain not in chains:
            chains.append(node.step.chain)
        numbers[node] = len(steps)
        steps.append(
            {"parent": numbers[node.parent], "chain": chains.index(node.step.chain)} | _step(node.step)
        )
    model, used = run.model, {*run.prompt_tokens, *(step["token"] for step in steps)}
    document = {
        "format": FORMAT,
        "version": VERSION,
        "text": run.text,
        "prompt": _prompt(run),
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
        "steps": steps,
    }
    return json.dumps(document, separators=(",", ":"), default=str) + "\n"


def _prompt(run: "Run") -> Any:
    if isinstance(run.prompt, Chat):
        return {"messages": run.prompt.messages, "template_args": run.prompt.template_args}
    return run.prompt if isinstance(run.prompt, str) else None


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
    }


def _finite(figures: Mapping[str, Any]) -> dict[str, Any]:
    """JSON has no infinity."""
    return {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in figures.items()
    }
