"""A stored study as the table of its texts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from lab.evaluation.metrics.diversity import REFERENCES, self_bleu
from lab.evaluation.metrics.per_text import measure
from lab.evaluation.store.database import Store, judge_scorer

_FIRST = (
    "chain",
    "prompt",
    "sample",
    "text",
    *list(measure([], [], [], []))[:6],
    "stop_reason",
    "error",
    "tokens",
    "prompt_index",
    "seed",
)
_NUMBERS = (*measure([], [], [], []), "seconds_per_token", "judge_cross_entropy")


def read_samples(store: Store, number: int, described: Mapping[str, Any]) -> tuple[pd.DataFrame, list[Any]]:
    """A row for each finished text, and its tokens' surprises."""
    settings, prompts, chains = described["settings"], described["prompts"], described["chains"]
    judged = store.scores(judge_scorer(settings)) if settings["judge"] else {}
    coverage = {name: store.scores(chain["digest"]) for name, chain in chains.items()}
    rows, surprises, humans, shared = [], [], {}, dict[int, int]()
    for row in store.rows(number):
        surprises.append(np.frombuffer(row.pop("surprise"), "<f4"))
        row["tokens"] = [shared.setdefault(token, token) for token in row["tokens"]]  # one object for each id
        row |= {"prompt": prompts[row["prompt_index"]]["text"], **judged.get(row["key"], {})}
        if row["seed"] is None:
            humans[row["prompt_index"]] = row["key"], row["length"]
            row |= {"kept": None, "seconds_per_token": None, "stop_reason": None}
        elif chains[row["chain"]]["constrained"]:
            row["completed"] = float(row["stop_reason"] == "end")
        if (answer := prompts[row["prompt_index"]]["answer"]) is not None:
            row["answer"] = answer
        rows.append(row)
    for row in rows:
        key, length = humans.get(row["prompt_index"], ("", 0))
        if row["sample"] == 0 and key in coverage.get(row["chain"], ()):
            row |= coverage[row["chain"]][key] | {"human_length": length}
    table = pd.DataFrame(rows, columns=None if rows else list(_FIRST)).drop(
        columns=["row", "key"], errors="ignore"
    )
    table["seed"] = pd.array([row["seed"] for row in rows], dtype="Int64" if humans else "int64")
    for name in {*_NUMBERS, *settings["metrics"]}.intersection(table) - {"length"}:
        table[name] = table[name].astype(float)
    table["self_bleu"] = _self_bleu(table)
    return table[[*_FIRST, *(name for name in table if name not in _FIRST)]], surprises


def _self_bleu(table: pd.DataFrame) -> "pd.Series[float]":
    """It rises with the number of references, so every row has as many, from other prompts if it can."""
    groups = [
        texts.sort_values(["sample", "prompt_index"]) for _, texts in table.groupby("chain", sort=False)
    ]
    several = table["prompt_index"].nunique() > 1
    others = (
        min((texts["prompt_index"].nunique() if several else len(texts) for texts in groups), default=1) - 1
    )
    scores = pd.Series(np.nan, index=table.index)
    for texts in groups:
        scores[texts.index] = np.fromiter(self_bleu(texts["tokens"].tolist(), min(others, REFERENCES)), float)
    return scores
