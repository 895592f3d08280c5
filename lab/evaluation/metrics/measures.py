"""The measures of the summary table: their titles, and how each is pooled over a chain's texts."""

import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from lab.evaluation.metrics import per_prompt
from lab.evaluation.metrics.diversity import NgramPool, distinct, zipf_slope
from lab.evaluation.statistics import bootstrap
from lab.evaluation.statistics.bootstrap import Estimate
from lab.sampling.arrays import Floats, Ids


@dataclass(frozen=True)
class Measure:
    """A column of the summary. Most are a weighted mean of one column of the samples."""

    name: str
    title: str
    format: str = ",.3f"
    of: str = ""
    """The column of the samples that it is computed from, if that has another name."""
    weight: str = ""
    """The column that weights each text. With none, all texts have equal weight."""
    equals: str = ""
    """If set, the measure is the share of texts whose column has this value."""
    scale: Literal["plain", "exponent", "inverse"] = "plain"
    """What is reported: the mean itself, 2 to its power, or its reciprocal."""
    over_samples: Callable[[pd.DataFrame], Floats] | None = None
    """If set, the measure is of each prompt's samples together: see `per_prompt`."""

    @property
    def column(self) -> str:
        return self.of or self.name

    @property
    def lower_is_better(self) -> bool:
        return self.name.startswith("repetition") or self.name in _LOWER_IS_BETTER

    def show(self, value: float) -> str:
        return "–" if math.isnan(value) else format(value, self.format)

    def per_text(self, samples: pd.DataFrame) -> Floats:
        """NaN for a text that has no value."""
        if self.over_samples:
            return self.over_samples(samples)
        values = samples[self.column]
        if self.equals:
            return np.where(
                values.isna().to_numpy(), np.nan, values.to_numpy(object, na_value="") == self.equals
            )
        return values.to_numpy(float, na_value=np.nan)


_SHARE = ".1%"
_LOWER_IS_BETTER = (
    *("perplexity", "cross_entropy", "judge_perplexity", "typicality"),
    *("loops", "self_bleu", "within_self_bleu", "unparsed", "cut_off"),
)
_TEXT_LEVEL = (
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
    Measure("tokens_decoded", "Tokens decoded", ",.1f"),
    Measure("second_model_tokens", "By a second model", ",.1f"),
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
_CORPUS_LEVEL: dict[str, tuple[int, Callable[[Ids], float]]] = {
    **{f"distinct_{n}": (n, distinct) for n in (1, 2, 3)},
    "zipf": (1, zipf_slope),
}
MEASURES = {
    measure.name: measure
    for measure in (
        *_TEXT_LEVEL,
        *(Measure(f"distinct_{n}", f"Distinct {n}-grams", _SHARE, "tokens") for n in (1, 2, 3)),
        Measure("zipf", "Zipf slope", ".2f", "tokens"),
    )
}
"""No user's metric may have one of these names. One with the name of a measure below takes its place."""
_WITHIN_A_PROMPT = (
    Measure("within_self_bleu", "Self-BLEU within a prompt", over_samples=per_prompt.within_self_bleu),
    Measure(
        "within_distinct_2", "Distinct 2-grams within a prompt", _SHARE, over_samples=per_prompt.distinct_2
    ),
    Measure("within_unique", "Unique texts within a prompt", _SHARE, over_samples=per_prompt.unique_texts),
)
OCCASIONAL = {
    measure.name: measure
    for measure in (
        Measure("reached_stop", "Reached a stop string", _SHARE, "stop_reason", equals="stop"),
        Measure("valid", "Valid", _SHARE),
        *_WITHIN_A_PROMPT,
    )
}
AT_K = re.compile(r"(pass|majority)@([1-9]\d{0,8})")
HEADLINE = ("perplexity", "repetition", "typicality")


def named(name: str, own: Collection[str] = ()) -> Measure:
    """The measure with this name. One of `own`, or any other name, is a user's metric, which is averaged."""
    if name not in own:
        if measure := MEASURES.get(name) or OCCASIONAL.get(name):
            return measure
        if at_k := AT_K.fullmatch(name):
            function = per_prompt.pass_at if at_k[1] == "pass" else per_prompt.majority
            return Measure(name, name.capitalize(), _SHARE, over_samples=partial(function, int(at_k[2])))
    return Measure(name, name, ",.4g")


def most_samples(samples: pd.DataFrame) -> int:
    """Of one prompt and chain."""
    return int(samples["sample"].max()) + 1 if "sample" in samples and len(samples) else 1


def available(samples: pd.DataFrame, user_metrics: Collection[str], has_stops: bool = False) -> list[str]:
    """The names of the measures that these samples have. Of pass@k and majority@k, only the largest k."""
    present = [name for name, measure in MEASURES.items() if measure.column in samples]
    if has_stops:
        present.append("reached_stop")
    if "valid" in samples:
        present.append("valid")
    if (most := most_samples(samples)) > 1:
        present += [f"pass@{most}", f"majority@{most}"] if "outcome" in samples else []
        present += [measure.name for measure in _WITHIN_A_PROMPT]
    own = [name for name in user_metrics if name in samples]
    return [name for name in present if name not in own] + own


def costs_to_show(samples: pd.DataFrame) -> list[str]:
    """The measures of cost, if any text took more than one pass for each of its tokens."""
    if "second_model_tokens" in samples:
        return ["tokens_decoded", "second_model_tokens"]
    costs_more = "tokens_decoded" in samples and (samples["tokens_decoded"] > samples["length"]).any()
    return ["tokens_decoded"] if costs_more else []


def values(texts: pd.DataFrame, names: Collection[str], own: Collection[str] = ()) -> dict[str, float]:
    """Each measure's value over one chain's texts, without the cost of bootstrapping."""
    found = {}
    for measure in (named(name, own) for name in names):
        if measure.name in _CORPUS_LEVEL:
            statistic, prompts = _corpus_statistic(texts, measure.name)
            found[measure.name] = statistic(np.ones(prompts))
        else:
            total, count = (part.sum() for part in _weighted(texts, measure))
            found[measure.name] = (
                float(_SCALES[measure.scale](np.array(total / count))) if count else math.nan
            )
    return found


def estimates(texts: pd.DataFrame, names: Collection[str], own: Collection[str] = ()) -> dict[str, Estimate]:
    """Each measure's bootstrap estimate over one chain's texts.

    The estimates of two chains can be paired if both have the same prompts.
    """
    found = {
        name: bootstrap.half_sample_estimate(*_corpus_statistic(texts, name))
        for name in names
        if name in _CORPUS_LEVEL
    }
    if measures := [named(name, own) for name in names if name not in _CORPUS_LEVEL]:
        prompts = texts["prompt_index"].to_numpy()
        totals, counts = (
            # The layout in memory sets the order in which NumPy adds, and so the last digit.
            np.asfortranarray(pd.DataFrame(np.column_stack(parts)).groupby(prompts).sum())
            for parts in zip(*(_weighted(texts, measure) for measure in measures), strict=True)
        )
        for measure, estimate in zip(measures, bootstrap.ratio_estimates(totals, counts), strict=True):
            found[measure.name] = estimate.transformed(_SCALES[measure.scale])
    return {
        one.name: replace(
            found[one.name], is_share=one.format == _SHARE, is_exponential=one.scale == "exponent"
        )
        for one in (named(name, own) for name in names)
    }


def _weighted(texts: pd.DataFrame, measure: Measure) -> tuple[Floats, Floats]:
    """Each text's value times its weight, and the weight. A text with no value has a weight of 0."""
    per_text = measure.per_text(texts)
    known = ~np.isnan(per_text)
    weights = known.astype(float)
    if measure.weight:
        weights *= texts[measure.weight].to_numpy(float, na_value=0)
    return np.where(known, per_text, 0) * weights, weights


def _corpus_statistic(texts: pd.DataFrame, name: str) -> tuple[Callable[[Floats], float], int]:
    """A corpus-level measure as a function of which prompts are included, and the number of prompts.

    The corpus is each prompt's first text, so that it has the same size for every chain and for the human
    text.
    """
    prompts = texts["prompt_index"].to_numpy()
    order = np.lexsort((texts["sample"].to_numpy(), prompts))
    firsts = texts["tokens"].to_numpy()[order[np.unique(prompts[order], return_index=True)[1]]]
    n, statistic = _CORPUS_LEVEL[name]
    pool = NgramPool(firsts.tolist(), n)
    return lambda chosen: statistic(pool.counts(chosen)), len(firsts)


def _inverse(seconds: Floats) -> Floats:
    return 1 / np.maximum(seconds, 1e-12)


_SCALES: dict[str, Callable[[Floats], Floats]] = {
    "plain": lambda mean: mean,
    "exponent": lambda bits: np.exp2(np.minimum(bits, 1000)),
    "inverse": _inverse,
}
