"""A stored study as the table of its texts."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lab.evaluation.metrics.diversity import REFERENCES, self_bleu
from lab.evaluation.metrics.per_text import measure
from lab.evaluation.store.database import StoredStudy, judge_scorer
from lab.sampling.arrays import Floats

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
_FLOAT_COLUMNS = (*_PER_TEXT_MEASURES, "seconds_per_token", "judge_cross_entropy", "valid")


def read_samples(stored: StoredStudy, description: Mapping[str, Any]) -> tuple[pd.DataFrame, list[Any]]:
    """A row for each finished text, and its tokens' surprises."""
    settings, prompts, chains = description["settings"], description["prompts"], description["chains"]
    scores = {(key, scorer): json.loads(figures) for key, scorer, figures in stored.scores}
    judge = judge_scorer(settings) if settings["judge"] else None
    rows, surprises, humans = [], [], {}
    interned_ids: dict[int, int] = {}  # one int object for each token id, to save memory
    for row in stored.rows():
        surprises.append(np.frombuffer(row.pop("surprise"), "<f4"))
        row["tokens"] = list(map(interned_ids.setdefault, row["tokens"], row["tokens"]))
        row |= {"prompt": prompts[row["prompt_index"]]["text"], **scores.get((row["key"], judge), {})}
        if row["seed"] is None:
            if row["chain"] not in chains:
                humans[row["prompt_index"]] = row["key"], row["length"]
            row |= {"kept": None, "seconds_per_token": None, "stop_reason": None}
        elif chains[row["chain"]]["constrained"]:
            row["completed"] = float(row["stop_reason"] == "end")
        if (answer := prompts[row["prompt_index"]]["answer"]) is not None:
            row["answer"] = answer
        rows.append(row)
    _fill_in_costs(rows)
    # A chain's coverage of a prompt's human text goes in the row of its first sample for that prompt.
    for row in rows:
        if row["sample"] == 0 and row["prompt_index"] in humans and row["chain"] in chains:
            key, length = humans[row["prompt_index"]]
            chain = chains[row["chain"]]  # coverage is measured without the prompt's grammar
            if not chain.get("takes_schemas") and (coverage := scores.get((key, chain["digest"]))):
                row |= coverage | {"human_length": length}
    names = dict.fromkeys([*_LEADING_COLUMNS, *(name for row in rows for name in row)])
    columns: dict[str, Any] = {
        name: [row.get(name, np.nan) for row in rows] if rows else np.array([], dtype=object)
        for name in names
        if name not in ("row", "key")
    }
    for name in {*_FLOAT_COLUMNS, *settings["metrics"]}.intersection(columns) - {"length"}:
        columns[name] = np.array(columns[name], dtype=float)
    all_drawn = all(row["seed"] is not None for row in rows)
    columns["seed"] = pd.array(columns["seed"], dtype="int64" if all_drawn else "Int64")
    columns["self_bleu"] = _self_bleu(rows)
    for name in prompts[0].get("columns", ()):
        cells = pd.Series([prompt["columns"][name] for prompt in prompts])
        columns[name] = cells.iloc[[row["prompt_index"] for row in rows]].reset_index(drop=True)
    return pd.DataFrame(columns), surprises


def _fill_in_costs(rows: Sequence[dict[str, Any]]) -> None:
    """The first release stored none, and decoded each token once. A given text has no cost."""
    has_second_model = any("second_model_tokens" in row for row in rows)
    for row in rows:
        if row["seed"] is None:
            row.pop("tokens_decoded", None)
            continue
        row.setdefault("tokens_decoded", row["length"])
        if has_second_model:
            row.setdefault("second_model_tokens", 0)


def _self_bleu(rows: Sequence[Mapping[str, Any]]) -> Floats:
    """Each text's BLEU against its chain's other texts, which are for other prompts if there are several.

    BLEU rises with the number of references, so every chain gets the same number.
    """
    prompts = [row["prompt_index"] for row in rows]
    by_chain = defaultdict(list)
    for index in sorted(range(len(rows)), key=lambda index: (rows[index]["sample"], prompts[index])):
        by_chain[rows[index]["chain"]].append(index)
    if len(set(prompts)) > 1:
        sizes = [len({prompts[index] for index in indices}) for indices in by_chain.values()]
    else:
        sizes = [len(indices) for indices in by_chain.values()]
    references = min(min(sizes, default=1) - 1, REFERENCES)
    scores = np.empty(len(rows))
    for indices in by_chain.values():
        scores[indices] = list(self_bleu([rows[index]["tokens"] for index in indices], references))
    return scores
