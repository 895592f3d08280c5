"""The leading tokens of a step, followed through every stage."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest

import numpy as np

from lab.sampling.arrays import Ids
from lab.sampling.candidates import Candidates
from lab.sampling.explanation.sentences import figures_in_words, reason, second_opinion, summary
from lab.sampling.trace import Pass, Trace
from lab.sampling.vocabulary import Vocabulary, token_label

ROWS = 10
_ARRAYS = {"probability": "probs", "log-probability": "log_probs", "logit": "logits"}
SCALES = tuple(_ARRAYS)


@dataclass(frozen=True)
class Column:
    """The distribution at one point of the chain: raw, after a stage, or final."""

    title: str
    stage: int | None
    """Its index in the chain; None for the raw and final columns."""
    enabled: bool
    kept: int
    mass_removed: float | None
    entropy: float
    rest: float
    """The probability of the tokens that have no row."""
    rest_count: int
    idle: str
    """Two words for a stage that is on and changed nothing."""
    summary: str


@dataclass(frozen=True)
class Row:
    """One token, across the columns."""

    token: int
    label: str
    logits: list[float | None]
    """One for each column; None once the token is gone."""
    log_probs: list[float | None]
    reasons: list[str]
    """For each column, why its stage removed the token or changed its logit, if it did."""
    ranks: list[int] | None = None
    """Its rank in each column, if the token is pinned."""

    @property
    def probs(self) -> list[float | None]:
        return [None if value is None else math.exp(value) for value in self.log_probs]

    @property
    def removed_at(self) -> int | None:
        """The column of the stage that removed it."""
        return self.logits.index(None) if self.logits[0] is not None and None in self.logits else None

    @property
    def why(self) -> str:
        return self.reasons[self.removed_at] if self.removed_at else ""


@dataclass(frozen=True)
class SecondColumn:
    """A distribution that a stage weighs the model's against. It stands beside the raw one."""

    title: str
    stage: int
    logits: list[float | None]
    """One for each row; None for a token that it rules out."""
    log_probs: list[float | None]
    rest: float
    entropy: float

    @property
    def probs(self) -> list[float]:
        return [0.0 if value is None else math.exp(value) for value in self.log_probs]


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    rows: list[Row]
    seconds: list[SecondColumn] = field(default_factory=list)


def leading_tokens(before: Candidates, after: Candidates, count: int, always: Sequence[int] = ()) -> Ids:
    """The likeliest tokens before and after, half from each, since a grammar can make the two differ."""
    pairs = zip_longest(after.leading(count).tolist(), before.leading(count).tolist())
    in_turn = dict.fromkeys([*always, *(token for pair in pairs for token in pair)])
    tokens = np.array([token for token in in_turn if token is not None][:count])
    return tokens[np.argsort([before.surprise(token) for token in tokens], kind="stable")]


def values_of(candidates: Candidates, tokens: Ids, scale: str = "probability") -> list[float | None]:
    places, present = candidates.locate(tokens)
    values = getattr(candidates, _ARRAYS[scale])[places]
    return [value if there else None for value, there in zip(values.tolist(), present, strict=True)]


def tabulate(trace: Trace, vocabulary: Vocabulary | None, drawn: int, pinned: Sequence[int] = ()) -> Table:
    opinions = {index: found for index, done in enumerate(trace.passes) if (found := second_opinion(done))}
    favourites = [int(second.leading(1)[0]) for _, second in opinions.values()]
    count = max(ROWS, len(pinned) + len(favourites) + ROWS // 2)
    tokens = leading_tokens(trace.raw, trace.final, count, always=[drawn, *pinned, *favourites])
    columns = [
        _column("Raw", trace.raw, tokens),
        *(_stage_column(index, done, tokens) for index, done in enumerate(trace.passes)),
        _column(trace.final_title, trace.final, tokens),
    ]
    along_chain = [trace.raw, *(done.after for done in trace.passes), trace.final]
    logits = [values_of(candidates, tokens, "logit") for candidates in along_chain]
    log_probs = [values_of(candidates, tokens, "log-probability") for candidates in along_chain]
    rows = [
        Row(
            token,
            token_label(vocabulary, token),
            [column[place] for column in logits],
            [column[place] for column in log_probs],
            ["", *(reason(done, token) for done in trace.passes), trace.why_final_differs(token)],
            [candidates.rank(token) for candidates in along_chain] if token in pinned else None,
        )
        for place, token in enumerate(tokens.tolist())
    ]
    return Table(
        columns, rows, [_second_column(index, *opinion, tokens) for index, opinion in opinions.items()]
    )


def _second_column(stage: int, title: str, second: Candidates, tokens: Ids) -> SecondColumn:
    whole = _column(title, second, tokens)
    logits, log_probs = (values_of(second, tokens, scale) for scale in ("logit", "log-probability"))
    return SecondColumn(title, stage, logits, log_probs, whole.rest, whole.entropy)


def _column(title: str, candidates: Candidates, tokens: Ids) -> Column:
    places, present = candidates.locate(tokens)
    rest = np.delete(candidates.probs, places[present])
    return Column(
        title=title,
        stage=None,
        enabled=True,
        kept=len(candidates),
        mass_removed=None,
        entropy=candidates.entropy,
        rest=float(rest.sum()),
        rest_count=len(rest),
        idle="",
        summary="",
    )


def _stage_column(index: int, done: Pass, tokens: Ids) -> Column:
    return replace(
        _column(done.stage.label, done.after, tokens),
        stage=index,
        enabled=done.stage.enabled,
        mass_removed=done.mass_removed,
        idle=_idle(done),
        summary=f"{summary(done)}\n{figures_in_words(done)}".strip(),
    )


def _idle(done: Pass) -> str:
    if not done.stage.enabled or done.acted:
        return ""
    return done.unused.label if done.unused else "no effect"
