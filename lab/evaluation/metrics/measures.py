"""Each figure of the summary: what it is called, and how it pools over a chain's texts."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from lab.evaluation.metrics.diversity import Pool, distinct, zipf_slope
from lab.evaluation.statistics import bootstrap
from lab.evaluation.statistics.bootstrap import Estimate
from lab.sampling.arrays import Floats, Ids


@dataclass(frozen=True)
class Measure:
    name: str
    title: str
    format: str = ",.3f"
    of: str = ""
    """The column of the samples, if it has another name."""
    weight: str = ""
    """The column that weighs each text. With none, texts count alike."""
    equals: str = ""
    """The value of that column whose share this is."""
    scale: Literal["plain", "exponent", "inverse"] = "plain"

    @property
    def column(self) -> str:
        return self.of or self.name

    @property
    def lower_is_better(self) -> bool:
        return self.name.startswith("repetition") or self.name in _FAULTS

    def show(self, value: float) -> str:
        return "–" if math.isnan(value) else format(value, self.format)

    def per_text(self, samples: pd.DataFrame) -> "pd.Series[float]":
        values = samples[self.column]
        return (
            (values == self.equals).astype(float).where(values.notna())
            if self.equals
            else values.astype(float)
        )


_SHARE = ".1%"
_FAULTS = (
    *("perplexity", "cross_entropy", "judge_perplexity", "typicality"),
    *("loops", "self_bleu", "unparsed", "cut_off"),
)
_BY_TEXT = (
    Measure("perplexity", "Perplexity", ",.2f", "cross_entropy", "length", scale="exponent"),
    Measure("repetition", "Repetition", _SHARE),
    Measure("typicality", "Typicality", ".2f", weight="length"),
    Measure("cross_entropy", "Cross-entropy", ".2f", weight="length"),
    Measure("kept", "Tokens kept", ",.1f", weight="length"),
    Measure("length", "Length", ",.1f"),
    Measure("signed_typicality", "Signed typicality", "+.2f", weight="length"),
    Measure("loops", "Loops", _SHARE),
    *(Measure(f"repetition_{n}", f"Repetition of {n}-grams", _SHARE) for n in (1, 2, 3, 6)),
    Measure("self_bleu", "Self-BLEU"),
    Measure("ended", "Ended", _SHARE, "stop_reason", equals="end"),
    Measure("reached_limit", "Reached the limit", _SHARE, "stop_reason", equals="max_tokens"),
    Measure("filled_context", "Filled the context", _SHARE, "stop_reason", equals="context"),
    Measure("completed", "Grammar completed", _SHARE),
    Measure("tokens_per_second", "Tokens a second", ",.0f", "seconds_per_token", "length", scale="inverse"),
    Measure("coverage", "Coverage", _SHARE, weight="human_length"),
    Measure("kept_on_human", "Kept on human text", ",.1f", weight="human_length"),
    Measure(
        "judge_perplexity",
        "Judge's perplexity",
        ",.2f",
        "judge_cross_entropy",
        "judge_length",
        scale="exponent",
    ),
    Measure("accuracy", "Accuracy", _SHARE, "outcome", equals="correct"),
    Measure("unparsed", "Unparsed", _SHARE, "outcome", equals="unparsed"),
    Measure("cut_off", "Cut off", _SHARE, "outcome", equals="cut_off"),
)
_POOLED: dict[str, tuple[int, Callable[[Ids], float]]] = {
    **{f"distinct_{n}": (n, distinct) for n in (1, 2, 3)},
    "zipf": (1, zipf_slope),
}
MEASURES = {
    measure.name: measure
    for measure in (
        *_BY_TEXT,
        *(Measure(f"distinct_{n}", f"Distinct {n}-grams", _SHARE, "tokens") for n in (1, 2, 3)),
        Measure("zipf", "Zipf slope", ".2f", "tokens"),
    )
}
HEADLINE = ("perplexity", "repetition", "typicality")


def named(name: str) -> Measure:
    """A user's metric is averaged over texts."""
    return MEASURES.get(name) or Measure(name, name, ",.4g")


def available(samples: pd.DataFrame, own: Collection[str]) -> list[str]:
    present = [name for name, measure in MEASURES.items() if measure.column in samples]
    return present + [name for name in own if name in samples]


def values(texts: pd.DataFrame, names: Collection[str]) -> dict[str, float]:
    """For one chain's texts, without the work of resampling."""
    found = {}
    for measure in map(named, names):
        if measure.name in _POOLED:
            statistic, prompts = _pooled(texts, measure.name)
            found[measure.name] = statistic(np.ones(prompts))
        else:
            total, count = (part.sum() for part in _parts(texts, measure))
            found[measure.name] = (
                float(_SCALES[measure.scale](np.array(total / count))) if count else math.nan
            )
    return found


def estimates(texts: pd.DataFrame, names: Collection[str]) -> dict[str, Estimate]:
    """For one chain's texts. Those of two chains can be paired if they have the same prompts."""
    found = {name: bootstrap.pooled(*_pooled(texts, name)) for name in names if name in _POOLED}
    if measures := [named(name) for name in names if name not in _POOLED]:
        parts = [_parts(texts, measure) for measure in measures]
        totals, counts = (
            pd.concat(side, axis=1).groupby(texts["prompt_index"]).sum().to_numpy()
            for side in zip(*parts, strict=True)
        )
        for measure, estimate in zip(measures, bootstrap.ratios(totals, counts), strict=True):
            found[measure.name] = estimate.transformed(_SCALES[measure.scale])
    return {
        one.name: replace(found[one.name], is_share=one.format == _SHARE, is_power=one.scale == "exponent")
        for one in map(named, names)
    }


def _parts(texts: pd.DataFrame, measure: Measure) -> tuple["pd.Series[float]", "pd.Series[float]"]:
    per_text = measure.per_text(texts)
    weights = per_text.notna() * (texts[measure.weight].astype(float).fillna(0) if measure.weight else 1.0)
    return per_text.fillna(0) * weights, weights


def _pooled(texts: pd.DataFrame, name: str) -> tuple[Callable[[Floats], float], int]:
    """One text for each prompt, so that every row, the human one too, has a corpus of the same size."""
    firsts = texts.sort_values(["prompt_index", "sample"]).drop_duplicates("prompt_index")["tokens"]
    n, statistic = _POOLED[name]
    pool = Pool(firsts.tolist(), n)
    return lambda chosen: statistic(pool.counts(chosen)), len(firsts)


def _inverse(seconds: Floats) -> Floats:
    return 1 / np.maximum(seconds, 1e-12)


_SCALES: dict[str, Callable[[Floats], Floats]] = {
    "plain": lambda mean: mean,
    "exponent": lambda bits: np.exp2(np.minimum(bits, 1000)),
    "inverse": _inverse,
}
