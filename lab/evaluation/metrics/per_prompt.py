"""The measures of one prompt's samples together.

Each takes a chain's texts, and returns a value in the row of each prompt's first, with NaN in the others.
So a mean over the texts is a mean over the prompts.
"""

from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd

from lab.evaluation.marking.forms import form_of
from lab.evaluation.metrics.diversity import REFERENCES, self_bleu
from lab.evaluation.statistics import voting
from lab.sampling.arrays import Floats, Ids


def pass_at(k: int, texts: pd.DataFrame) -> Floats:
    values, correct = np.full(len(texts), np.nan), _is_correct(texts)
    for rows in _graded(texts, k):
        values[rows[0]] = voting.pass_at(len(rows), int(correct[rows].sum()), k)
    return values


def majority(k: int, texts: pd.DataFrame) -> Floats:
    """Two accepted answers are two candidates: a vote doesn't know which answers are correct."""
    values, correct = np.full(len(texts), np.nan), _is_correct(texts)
    answers = texts["extracted"].to_numpy(object, na_value="")
    for rows in _graded(texts, k):
        votes = Counter((form_of(answers[row]).vote, correct[row]) for row in rows if answers[row])
        right = tuple(sorted(count for (_, is_right), count in votes.items() if is_right))
        wrong = tuple(sorted(count for (_, is_right), count in votes.items() if not is_right))
        values[rows[0]] = voting.majority(right, wrong, len(rows) - votes.total(), k)
    return values


def unique_texts(texts: pd.DataFrame) -> Floats:
    values, written = np.full(len(texts), np.nan), texts["text"].to_numpy()
    for rows in _complete(texts):
        values[rows[0]] = len(set(written[rows])) / len(rows)
    return values


def distinct_2(texts: pd.DataFrame) -> Floats:
    values, tokens = np.full(len(texts), np.nan), texts["tokens"].to_numpy()
    for rows in _complete(texts):
        if pairs := [pair for text in tokens[rows] for pair in pairwise(text)]:
            values[rows[0]] = len(set(pairs)) / len(pairs)
    return values


def within_self_bleu(texts: pd.DataFrame) -> Floats:
    values, tokens = np.full(len(texts), np.nan), texts["tokens"].to_numpy()
    if groups := _complete(texts):
        size = len(groups[0])
        references = min(size - 1, REFERENCES)
        # Each prompt's texts are followed by its first ones again, so all their references are its own.
        wrapped = [text for rows in groups for text in (*tokens[rows], *tokens[rows[:references]])]
        scores = np.reshape(list(self_bleu(wrapped, references)), (len(groups), -1))[:, :size]
        values[[rows[0] for rows in groups]] = pd.DataFrame(scores).mean(axis="columns")
    return values


def _by_prompt(texts: pd.DataFrame, rows: Ids) -> list[Ids]:
    rows = rows[np.argsort(texts["prompt_index"].to_numpy()[rows], kind="stable")]
    starts = np.flatnonzero(np.diff(texts["prompt_index"].to_numpy()[rows])) + 1
    return np.split(rows, starts)


def _complete(texts: pd.DataFrame) -> list[Ids]:
    """The rows of each prompt that has all its samples, since diversity depends on their number."""
    size = max(texts["sample"].max() + 1, 2)
    return [rows for rows in _by_prompt(texts, np.arange(len(texts))) if len(rows) == size]


def _graded(texts: pd.DataFrame, k: int) -> list[Ids]:
    """The graded rows of each prompt that has at least k."""
    return [rows for rows in _by_prompt(texts, np.flatnonzero(texts["outcome"].notna())) if len(rows) >= k]


def _is_correct(texts: pd.DataFrame) -> Ids:
    return np.asarray(texts["outcome"].to_numpy(object, na_value="") == "correct", dtype=np.int64)
