"""A stored study as the table of its texts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from lab.evaluation.metrics.diversity import REFERENCES, self_bleu
from lab.evaluation.metrics.per_text import measure
from lab.evaluation.store.database import Store, judge_scorer

_PER_TEXT_MEASURES = list(measure([], [], [], []))
_LEADING_COLUMNS = (
    "chain",
    "prompt",
    "sample",
    "text",
    *_PER_TEXT_MEASURES[:6],
    "stop_reason",
    "error",
    "tokens",
    "prompt_index",
    "seed",
)
_FLOAT_COLUMNS = (*_PER_TEXT_MEASURES, "seconds_per_token", "judge_cross_entropy")


def read_samples(
    store: Store, study_id: int, description: Mapping[str, Any]
) -> tuple[pd.DataFrame, list[Any]]:
    """A row for each finished text, and its tokens' surprises."""
    settings, prompts, chains = description["settings"], description["prompts"], description["chains"]
    judged = store.scores(judge_scorer(settings)) if settings["judge"] else {}
    coverage = {name: store.scores(chain["digest"]) for name, chain in chains.items()}
    rows, surprises, humans = [], [], {}
    interned_ids: dict[int, int] = {}  # one int object for each token id, to save memory
    for row in store.rows(study_id):
        surprises.append(np.frombuffer(row.pop("surprise"), "<f4"))
        row["tokens"] = [interned_ids.setdefault(token, token) for token in row["tokens"]]
        row |= {"prompt": prompts[row["prompt_index"]]["text"], **judged.get(row["key"], {})}
        if row["seed"] is None:
            humans[row["prompt_index"]] = row["key"], row["length"]
            row |= {"kept": None, "seconds_per_token": None, "stop_reason": None}
        elif chains[row["chain"]]["constrained"]:
            row["completed"] = float(row["stop_reason"] == "end")
        if (answer := prompts[row["prompt_index"]]["answer"]) is not None:
            row["answer"] = answer
        rows.append(row)
    # A chain's coverage of a prompt's human text goes in the row of its first sample for that prompt.
    for row in rows:
        key, length = humans.get(row["prompt_index"], ("", 0))
        if row["sample"] == 0 and key in coverage.get(row["chain"], ()):
            row |= coverage[row["chain"]][key] | {"human_length": length}
    table = pd.DataFrame(rows, columns=None if rows else list(_LEADING_COLUMNS)).drop(
        columns=["row", "key"], errors="ignore"
    )
    table["seed"] = pd.array([row["seed"] for row in rows], dtype="Int64" if humans else "int64")
    for name in {*_FLOAT_COLUMNS, *settings["metrics"]}.intersection(table) - {"length"}:
        table[name] = table[name].astype(float)
    table["self_bleu"] = _self_bleu(table)
    return table[[*_LEADING_COLUMNS, *(name for name in table if name not in _LEADING_COLUMNS)]], surprises


def _self_bleu(table: pd.DataFrame) -> "pd.Series[float]":
    """Each text's BLEU against its chain's other texts, which are for other prompts if there are several.

    BLEU rises with the number of references, so every chain gets the same number.
    """
    groups = [
        texts.sort_values(["sample", "prompt_index"]) for _, texts in table.groupby("chain", sort=False)
    ]
    if table["prompt_index"].nunique() > 1:
        sizes = [texts["prompt_index"].nunique() for texts in groups]
    else:
        sizes = [len(texts) for texts in groups]
    references = min(min(sizes, default=1) - 1, REFERENCES)
    scores = pd.Series(np.nan, index=table.index)
    for texts in groups:
        scores[texts.index] = np.fromiter(self_bleu(texts["tokens"].tolist(), references), float)
    return scores
