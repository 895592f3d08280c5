"""From raters' files to a table of each chain's strength."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from math import comb
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from lab import files
from lab.errors import ParameterError, StoreError, did_you_mean, shorten
from lab.evaluation.rating.bradley_terry import Matches, strengths
from lab.evaluation.rating.entries import Entries, entries_by_prompt
from lab.evaluation.rating.votes import RaterFile, read_votes

if TYPE_CHECKING:
    from lab.evaluation.result import Result

_MATCH_COLUMNS = ["first", "second", "score", "weight", "rater", "prompt", "was_shown"]


def ratings(
    result: "Result", votes: files.FileName | Iterable[files.FileName], baseline: str | None
) -> pd.DataFrame:
    entries, raters = entries_by_prompt(result), read_votes(votes)
    for rater in raters:
        _check_texts(rater, entries)
    if empty := [rater.path.name for rater in raters if not rater.votes]:
        warnings.warn(f"These files hold no votes: {shorten(', '.join(empty), 300)}.", stacklevel=3)
    rows = []
    for ballot in dict.fromkeys(rater.ballot for rater in raters):
        its_raters = [rater for rater in raters if rater.ballot == ballot]
        on_ballot = _chains_on_ballot(its_raters, entries)
        rows += [row for rater in its_raters for row in _matches(rater, entries, on_ballot)]
    table = pd.DataFrame(rows, columns=_MATCH_COLUMNS)
    if not table["was_shown"].any():
        raise StoreError("There are no votes to count.")
    met = {*table["first"], *table["second"]}
    chains = [chain for chain in result.samples["chain"].unique() if chain in met]
    if baseline is not None and baseline not in chains:
        raise ParameterError(
            f"No chain {baseline!r} was rated.{did_you_mean(str(baseline), chains)} Those rated: "
            f"{', '.join(chains)}."
        )
    numbers = {chain: number for number, chain in enumerate(chains)}
    matches = Matches(
        first=table["first"].map(numbers).to_numpy(np.int64),
        second=table["second"].map(numbers).to_numpy(np.int64),
        score=table["score"].to_numpy(),
        weight=table["weight"].to_numpy(),
        rater=pd.factorize(table["rater"])[0],
        prompt=pd.factorize(table["prompt"])[0],
    )
    _check_connected(matches, chains)
    for unit in ("rater", "prompt"):
        if table[unit].nunique() == 1:
            warnings.warn(
                f"There is only one {unit}, so the intervals say nothing of other {unit}s.", stacklevel=3
            )
    values, margins = strengths(matches, len(chains), None if baseline is None else numbers[baseline])
    found = pd.DataFrame(
        {"strength": values, "low": values - margins, "high": values + margins},
        pd.Index(chains, name="chain"),
    )
    return found.join(_counts(table)).sort_values("strength", ascending=False, kind="stable")


def _check_texts(rater: RaterFile, entries: Mapping[int, Entries]) -> None:
    for prompt, ids in rater.offered.items():
        if prompt not in entries or not ids <= entries[prompt].texts.keys():
            raise StoreError(
                f"{rater.path} has votes on texts that this result lacks. Use the result that made the "
                "ballot: Result.load reads it from its store."
            )


def _chains_on_ballot(raters: Sequence[RaterFile], entries: Mapping[int, Entries]) -> set[str]:
    """A chain that was left off may have written some of the same texts, but not all of them."""
    offered = {prompt: ids for rater in raters for prompt, ids in rater.offered.items()}
    texts = [
        (chain, text in ids) for prompt, ids in offered.items() for chain, text in entries[prompt].ids.items()
    ]
    return {chain for chain, _ in texts} - {chain for chain, is_offered in texts if not is_offered}


def _matches(
    rater: RaterFile, entries: Mapping[int, Entries], on_ballot: set[str]
) -> Iterator[tuple[object, ...]]:
    """A vote counts for every chain that wrote one of its two texts.

    Two chains that wrote the same text are never shown together, and leaving that out would exaggerate
    their difference. They tie, as often as any one pair of that prompt is shown.
    """
    for vote in rater.votes:
        writers: dict[str, list[str]] = {text: [] for text in sorted(rater.offered[vote.prompt])}
        for chain, text in entries[vote.prompt].ids.items():
            if chain in on_ballot:
                writers[text].append(chain)
        for first in writers[vote.left]:
            for second in writers[vote.right]:
                yield first, second, vote.left_score, 1.0, rater.rater, vote.prompt, True
        for twins in writers.values():
            for first, second in combinations(twins, 2):
                yield first, second, 0.5, 1 / comb(len(writers), 2), rater.rater, vote.prompt, False


def _check_connected(matches: Matches, chains: Sequence[str]) -> None:
    from scipy.sparse.csgraph import connected_components

    (wins,) = matches.wins(len(chains), np.zeros_like(matches.first))
    count, groups = connected_components(wins, directed=False)
    if count > 1:
        raise StoreError(
            f"No votes link {chains[0]} with {chains[int(groups.argmax())]}, even through other chains, so "
            "their strengths can't be compared. Collect more votes."
        )


def _counts(table: pd.DataFrame) -> pd.DataFrame:
    """For each chain, of the pairs that raters saw."""
    shown = table[table["was_shown"]]
    sides = pd.concat([shown, shown.assign(first=shown["second"], score=1 - shown["score"])])
    outcomes = sides.assign(wins=sides["score"] == 1, ties=sides["score"] == 0.5, losses=sides["score"] == 0)
    counts = outcomes.groupby("first").agg(
        **{name: (name, "sum") for name in ("wins", "ties", "losses")},
        raters=("rater", "nunique"),
        prompts=("prompt", "nunique"),
    )
    return counts.reindex(pd.unique(table[["first", "second"]].to_numpy().ravel()), fill_value=0)
