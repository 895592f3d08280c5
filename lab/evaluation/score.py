"""Measuring texts that were made elsewhere, as `evaluate` measures its own."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from lab.errors import ChainError, ParameterError, counted, shorten
from lab.evaluation.evaluate import carry_out
from lab.evaluation.metrics.answers import Extractor
from lab.evaluation.metrics.per_text import measure
from lab.evaluation.metrics.scoring import Metrics, Scoring
from lab.evaluation.progress import Progress
from lab.evaluation.prompts.prompt_sets import STOP, PromptSet, load_prompts
from lab.evaluation.result import Result
from lab.evaluation.store.database import PlanRow
from lab.evaluation.store.digests import digest
from lab.evaluation.store.study_dates import Dating
from lab.evaluation.study import HUMAN, DatedPrompts, Study, check_count
from lab.evaluation.work import Record
from lab.generation.batch.jobs import Job
from lab.generation.stops import stop_strings
from lab.model.dates import DateLike
from lab.model.prompts import MAX_CHARACTERS_PER_TOKEN
from lab.model.protocol import LanguageModel
from lab.sampling.chain import Chain
from lab.sampling.declaration.validation import whole_number
from lab.sampling.vocabulary import checked_vocabulary, continuation

Texts = Iterable[str | Iterable[str]]
"""For each prompt a text, or a list of samples."""
_Tokens = list[list[list[int]]]  # by prompt and sample


def score(
    model: LanguageModel,
    texts: Mapping[str, Texts] | Texts,
    prompts: PromptSet,
    *,
    stop: str | Iterable[str] | None = None,
    parallel: int | None = None,
    progress: bool | Progress = True,
    store: str | os.PathLike[str] | None = None,
    metrics: Metrics = (),
    group_metrics: Metrics = (),
    extract: Extractor = None,
    validate: Any = None,
    judge: LanguageModel | None = None,
    date: DateLike | None = None,
) -> Result:
    """A `Result` for texts that were made elsewhere, scored under the raw model.

    texts: by name, a list that has for each prompt a text, or a list of samples. A text is what followed the
        prompt, exactly, with any space at its start.
    The keywords are as for `evaluate`.
    """
    for one in (model, judge or model):
        checked_vocabulary(one)
    table = load_prompts(prompts)
    scoring = Scoring(table, metrics, group_metrics, extract, validate)
    stops = stop_strings(table.attrs.get(STOP) if stop is None else stop)
    slots = None if parallel is None else whole_number("parallel", parallel, 1)
    named = dict(texts.items()) if isinstance(texts, Mapping | pd.DataFrame) else {"texts": texts}
    if not named:
        raise ParameterError('There are no texts to score. Give some: {"theirs": texts}.')
    given = {str(name): _by_prompt(str(name), listed, len(table)) for name, listed in named.items()}
    check_count(sum(len(samples) for listed in given.values() for samples in listed))
    tokens = {name: _tokenized(model, name, listed, stops) for name, listed in given.items()}
    call: dict[str, Any] = {"chains": set(), "seed": None, "max_tokens": None, "samples": None}
    dated = Dating(model, judge, table["prompt"].tolist()).settle(date, store, call)
    return carry_out(GivenTexts(model, tokens, table, dated, stops), scoring, store, judge, progress, slots)


def _by_prompt(name: str, texts: Any, prompts: int) -> list[list[str]]:
    def is_list(value: Any) -> bool:
        return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | pd.DataFrame)

    if not is_list(texts):
        raise ParameterError(
            f"{name} must be a list with a text for each prompt; got {shorten(repr(texts))}."
        )
    listed = [list(entry) if is_list(entry) else [entry] for entry in texts]
    if len(listed) != prompts:
        raise ParameterError(
            f"{name} has {counted(len(listed), 'item')} for {counted(prompts, 'prompt')}. Give each prompt a "
            "text, or a list of samples."
        )
    for number, samples in enumerate(listed, 1):
        if not samples or not all(isinstance(text, str) for text in samples):
            raise ParameterError(
                f"For prompt {number}, {name} has {shorten(repr(samples))}. Give texts; an empty one is ''."
            )
        if len(samples) != len(listed[0]):
            raise ParameterError(
                f"{name} has {counted(len(listed[0]), 'sample')} for prompt 1, and {len(samples):,} for "
                f"prompt {number}. Give each the same number."
            )
    return listed


def _tokenized(model: LanguageModel, name: str, texts: list[list[str]], stops: Sequence[str]) -> _Tokens:
    def tokens_of(text: str, number: int) -> list[int]:
        text = text[: min((at for stop in stops if (at := text.find(stop)) >= 0), default=len(text))]
        if len(text) > model.context * MAX_CHARACTERS_PER_TOKEN:
            raise _too_long(name, number, model)
        tokens = continuation(model, text) if text else []
        if not model.end_tokens.isdisjoint(tokens[:-1]):
            raise ParameterError(
                f"A text of {name} for prompt {number} goes on after the model's end token. Cut it there, or "
                "give that token as stop=."
            )
        return tokens

    return [[tokens_of(text, number) for text in samples] for number, samples in enumerate(texts, 1)]


def _too_long(name: str, number: int, model: LanguageModel) -> ParameterError:
    return ParameterError(
        f"Prompt {number} and a text of {name} don't fit the context of {model.context:,} tokens. Shorten "
        "the text, or load the model with a larger context=."
    )


class GivenTexts(Study):
    """A study with no chains. Its texts are given, as human continuations are."""

    def __init__(
        self,
        model: LanguageModel,
        tokens: Mapping[str, _Tokens],
        prompts: pd.DataFrame,
        dated: DatedPrompts,
        stop: tuple[str, ...],
    ) -> None:
        longest = max(len(text) for texts in tokens.values() for samples in texts for text in samples)
        most_samples = max(len(texts[0]) for texts in tokens.values())
        super().__init__(model, {}, prompts, max(longest, 1), most_samples, 0, dated, stop)
        self._tokens = tokens
        self.digests = {name: digest(repr(texts)) for name, texts in tokens.items()}
        if HUMAN in tokens and any(item.human for item in self.items):
            raise ChainError(f"The name {HUMAN} is reserved for the human continuations. Rename those texts.")
        for name, texts in tokens.items():
            for number, (samples, item) in enumerate(zip(texts, self.items, strict=True), 1):
                if max(map(len, samples)) > item.room:
                    raise _too_long(name, number, model)

    def _texts_of(self, index: int) -> Iterator[PlanRow]:
        for sample in range(self.samples):
            for name, texts in self._tokens.items():
                if sample < len(texts[index]):
                    yield name, index, sample, None, digest(self.items[index].digest, *texts[index][sample])

    def samples_of(self, name: str) -> int:
        return len(self._tokens[name][0])

    def job(self, name: str, index: int, sample: int, seed: int | None) -> Job:
        if name not in self._tokens:
            return super().job(name, index, sample, seed)
        given = self._tokens[name][index][sample]
        return Job(self.items[index].tokens, Chain(), index, len(given), given)

    def ready_records(self) -> list[Record]:
        figures = measure([], [], [], []) | dict.fromkeys(["stop_reason", "error", "seconds_per_token"])
        return [
            Record(key, "", [], b"", {**figures, "device": self.model.device, "parallel": 1})
            for name, index, sample, _, key in self.plan
            if name in self._tokens and not self._tokens[name][index][sample]
        ]

    def description(self, **extra_settings: Any) -> dict[str, Any]:
        description = super().description(**extra_settings)
        description["settings"] |= {"seed": None, "given": True}
        description["chains"] = {
            name: {
                "text": "",
                "label": "made elsewhere",
                "family": name,
                "constrained": False,
                "digest": digested,
            }
            | {"given": True}
            for name, digested in self.digests.items()
        }
        return description
