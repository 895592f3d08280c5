"""The result of an evaluation: its texts, their measures, and comparisons between the chains."""

import json
import math
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any

import pandas as pd

from lab import display
from lab.errors import LabError, ModelError, ParameterError, PromptError, StoreError, did_you_mean
from lab.evaluation.figures.curves import Curve, group_into_curves
from lab.evaluation.figures.parameters import Parameters
from lab.evaluation.metrics.measures import (
    AT_K,
    HEADLINE,
    Measure,
    available,
    estimates,
    most_samples,
    named,
    values,
)
from lab.evaluation.prompts.constraints import under_grammar
from lab.evaluation.rating.ratings import ratings
from lab.evaluation.statistics import curves
from lab.evaluation.statistics.differences import Differences, differences
from lab.evaluation.store.database import Store, StoredStudy
from lab.evaluation.store.digests import digest
from lab.evaluation.store.samples_table import read_samples
from lab.evaluation.study import HUMAN
from lab.generation.run import Run
from lab.grammar.stage import Grammar
from lab.model.prompts import Prompt, encode
from lab.model.protocol import LanguageModel, identity_of
from lab.sampling.chain import Chain
from lab.sampling.declaration.validation import whole_number

File = str | os.PathLike[str]
_MOST_ROWS_FOR_ALL_PAIRS = 6


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The texts that `evaluate` generated, with their measures, intervals, charts and exports."""

    samples: pd.DataFrame
    """A row for each text: chain, prompt, sample, text and its measures."""
    chains: Mapping[str, Chain]
    """The chains by name. A loaded result lacks any whose stages are undeclared or have changed since."""
    settings: Mapping[str, Any]
    """What is needed to repeat the evaluation: model, device, seed, sizes and versions."""
    descriptions: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The `text`, `label` and `family` of every chain, by name."""
    surprises: Sequence[Any] = ()
    """For each row of the samples, an array of its tokens' surprises."""
    prompt_tokens: Sequence[Sequence[int]] = ()
    """The token ids of each prompt."""
    parts: Mapping[str, "Result"] = field(default_factory=dict)
    """In a combined result, the results that it was made from, by name and in the order of `samples`."""
    _stored: StoredStudy | None = field(default=None, init=False)
    """What `save` writes. The table of samples lacks the keys, and the texts that are still to come."""

    @classmethod
    def load(cls, path: File, study: int | None = None) -> "Result":
        """The finished texts of a store's latest study, or of one that `Result.studies` lists."""
        with closing(Store(path, create=False)) as store:
            numbers = store.numbers()
            if not numbers or study not in (None, *numbers):
                asked = "yet" if study is None else study
                raise StoreError(f"{path} has no study {asked}. Its studies are {sorted(numbers)}.")
            return cls.from_store(store, numbers[-1] if study is None else study)

    @staticmethod
    def studies(path: File) -> pd.DataFrame:
        """A row for each study in a store, with the latest last. A study is one distinct `evaluate` call."""
        with closing(Store(path, create=False)) as store:
            found = store.studies()
        shown = ("model", "prompts", "samples", "max_tokens", "seed")
        rows = [
            {name: one["settings"][name] for name in shown} | {"chains": list(one["chains"])}
            for one in found.values()
        ]
        return pd.DataFrame(rows, index=pd.Index(found, name="study"))

    @classmethod
    def from_store(cls, store: Store, number: int, chains: Mapping[str, Chain] | None = None) -> "Result":
        """The study with this number in an open store. Without `chains`, they are parsed from their text."""
        return cls._from_stored(store.copy_out(number), chains)

    @classmethod
    def _from_stored(cls, stored: StoredStudy, chains: Mapping[str, Chain] | None) -> "Result":
        description = json.loads(stored.description)
        samples, surprises = read_samples(stored, description)
        settings = dict(description["settings"])
        if len(samples):  # take these from the texts, which may have been generated on other machines
            settings["device"] = "; ".join(samples.pop("device").unique())
            settings["parallel"] = int(samples.pop("parallel").max())
        if chains is None:
            chains = _unchanged_chains(description["chains"])
        prompt_tokens = [prompt["tokens"] for prompt in description["prompts"]]
        result = cls(samples, chains, settings, description["chains"], surprises, prompt_tokens)
        object.__setattr__(result, "_stored", stored)
        for name, column in result.parameters.items():
            samples[name] = samples["chain"].map(column)
        return result

    def save(self, path: File) -> int:
        """Add it to a store, which is made if need be, as the latest study. Returns the study's number.

        `Result.load` reads it back, and `evaluate(store=path)` resumes from it.
        """
        if self.parts:
            raise StoreError(
                "A combined result is several studies. Save each of result.parts.values(), and combine "
                "them again after loading."
            )
        if self._stored is None:
            raise StoreError(
                "Only a result from evaluate or Result.load can be saved. Use export for this one."
            )
        if path is None:
            raise StoreError("Give the path of a store.")
        if not self._from_stored(self._stored, {}).samples.equals(self.samples):
            warnings.warn(
                "The store gets the texts as they were evaluated, without your changes to samples. To keep "
                "those, use export(path, samples=True).",
                stacklevel=2,
            )
        with closing(Store(path, create=True)) as store:
            return store.copy_in(self._stored)

    @classmethod
    def combine(cls, results: Mapping[str, "Result"] | Sequence["Result"]) -> "Result":
        """One table from several results over the same prompts. Each row is named "model: chain"."""
        from lab.evaluation.combining import combine

        return combine(results)

    @cached_property
    def measures(self) -> list[str]:
        """The names of the measures that this result has."""
        return available(self.samples, self._own, bool(self.settings.get("stop")))

    @property
    def _own(self) -> Sequence[str]:
        return list(self.settings.get("metrics", ()))

    def measure(self, name: str) -> Measure:
        """A measure's title and format."""
        return named(name, self._own)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each chain. Per-token measures are pooled over its tokens, not averaged over texts."""
        rows = {
            name: values(texts, self.measures, self._own)
            | {"texts": len(texts), "failed": texts["error"].count()}
            for name, texts in self._by_chain.items()
        }
        columns = [*self.measures[:6], "texts", "failed", *self.measures[6:]]
        table = pd.DataFrame(list(rows.values()), index=pd.Index(rows, name="chain"), columns=columns)
        return table.assign(**{str(name): one.reindex(table.index) for name, one in self.parameters.items()})

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """A row for each chain, and a column for each parameter that varies between chains of one family."""
        if self.parts:
            tables = (part.parameters.add_prefix(f"{name}: ", axis=0) for name, part in self.parts.items())
            return pd.concat(tables).drop(columns=self.measures, errors="ignore")
        others = self.samples.columns if self._stored else ()
        return self._parameters.table(taken={"chain", "texts", "failed", "model", *self.measures, *others})

    @cached_property
    def _parameters(self) -> Parameters:
        if self.parts:
            return Parameters.combined({f"{name}: ": part._parameters for name, part in self.parts.items()})
        if "parameters" in self._description:
            return Parameters.from_json(self._description["parameters"])
        # The earliest stores have only each chain's text.
        return Parameters.of(_unchanged_chains(self.descriptions) if self._stored else self.chains)

    @cached_property
    def _description(self) -> Mapping[str, Any]:
        """What is stored of the study, without its prompts."""
        return json.loads(self._stored.description) | {"prompts": None} if self._stored else {}

    @property
    def input_files(self) -> list[str]:
        """The files that its prompts were read from. No export replaces one."""
        theirs = (file for part in self.parts.values() for file in part.input_files)
        return [*self._description.get("input_files", ()), *theirs]

    def curves(self, x: str | None = None) -> list[Curve]:
        """The chains in groups, in each of which only the parameter `x` changes."""
        if x is not None:
            self._parameters.check_axis(x, self.measures)
        return group_into_curves(self._parameters, self.descriptions, x)

    @cached_property
    def intervals(self) -> pd.DataFrame:
        """By chain and measure: `value`, and the `low` and `high` ends of its 95% interval."""
        return self._estimated(self.measures)

    def intervals_of(self, measures: str | Sequence[str]) -> pd.DataFrame:
        """As `intervals`, for these measures. They may include pass@k and majority@k for any k."""
        names = self.checked_measures(measures, ())
        if set(names) <= set(self.measures):
            return self.intervals.reindex(
                pd.MultiIndex.from_product([list(self._by_chain), names], names=["chain", "measure"])
            )
        return self._estimated(names)

    def pass_at(self, k: int | Iterable[int] | None = None) -> pd.DataFrame:
        """By chain and k, the chance that k samples include a correct one: `value`, `low` and `high`.

        By default k is 1, 2, 4 and so on, and the number of samples.
        """
        return self._at("pass", k)

    def majority(self, k: int | Iterable[int] | None = None) -> pd.DataFrame:
        """By chain and k, the accuracy of the commonest answer among k samples. See `pass_at`."""
        return self._at("majority", k)

    def _at(self, kind: str, k: int | Iterable[int] | None) -> pd.DataFrame:
        if k is None:
            most = most_samples(self.samples)
            k = sorted({*(2**power for power in range(most.bit_length())), most})
        sizes = {
            f"{kind}@{size}": size
            for one in (k if isinstance(k, Iterable) else [k])
            if (size := whole_number("k", one, 1))
        }
        if not sizes:
            raise ParameterError("Give k at least one value.")
        table = self._estimated(self.checked_measures(list(sizes), ())).drop(self.humans, level="chain")
        return table.rename(index=sizes, level="measure").rename_axis(["chain", "k"])

    def _estimated(self, names: Sequence[str]) -> pd.DataFrame:
        rows = [
            (chain, name, estimate.value, *estimate.interval())
            for chain, texts in self._by_chain.items()
            for name, estimate in estimates(texts, names, self._own).items()
        ]
        return pd.DataFrame(rows, columns=["chain", "measure", "value", "low", "high"]).set_index(
            ["chain", "measure"]
        )

    @cached_property
    def _by_chain(self) -> dict[str, pd.DataFrame]:
        groups = {str(name): texts for name, texts in self.samples.groupby("chain", sort=False)}
        return {name: groups[name] for name in dict.fromkeys([*self.descriptions, *groups]) if name in groups}

    @property
    def humans(self) -> list[str]:
        """The names of the rows of human text: one for each model that scored it."""
        return list(self._humans)

    @cached_property
    def _humans(self) -> list[str]:
        return [
            name
            for name, texts in self._by_chain.items()
            if name.endswith(HUMAN) and texts["seed"].isna().all()
        ]

    @cached_property
    def shown_differences(self) -> Differences | None:
        """The differences that reports show, or None if there is nothing to compare.

        With many rows, each is compared only with the human text, or else with the first row.
        """
        baseline = None
        if len(self._by_chain) > _MOST_ROWS_FOR_ALL_PAIRS:
            baseline = self.humans[0] if self.humans else next(iter(self._by_chain))
        try:
            return self.compare(baseline=baseline)
        except ParameterError:
            return None

    def checked_measures(self, names: str | Sequence[str] | None, usual: Sequence[str]) -> list[str]:
        """The given measure names, checked and without repeats. By default, those of `usual` it has."""
        if names is None or not len(names):
            names = [name for name in usual if name in self.measures]
        listed = list(dict.fromkeys([names] if isinstance(names, str) else names))
        for name in listed:
            if name in self.measures:
                continue
            if at_k := AT_K.fullmatch(str(name)):
                self._check_k(name, int(at_k[2]))
            else:
                raise ParameterError(
                    f"This result has no measure {name}.{did_you_mean(str(name), self.measures)} It has "
                    f"{', '.join(self.measures)}."
                )
        return listed

    def _check_k(self, name: str, k: int) -> None:
        if "outcome" not in self.samples:
            raise ParameterError(f"{name} needs prompts with answers, and these have none.")
        if k > (most := most_samples(self.samples)):
            raise ParameterError(
                f"{name} needs {k:,} samples for each prompt, and there are {most:,}. Give samples={k}."
            )

    def compare(
        self, measures: str | Sequence[str] | None = None, *, baseline: str | None = None
    ) -> Differences:
        """Test the differences between all pairs of rows, or between each row and a baseline.

        The tests are paired by prompt, with Bonferroni's correction for their number.
        """
        names = self.checked_measures(measures, (*HEADLINE, "accuracy", "valid", *self._own))
        rows = list(self._by_chain)
        if baseline is not None and baseline not in rows:
            raise ParameterError(f"There is no chain {baseline!r}. There are: {', '.join(rows)}.")
        if baseline is None:
            pairs = list(combinations(rows, 2))
        else:
            pairs = [(row, baseline) for row in rows if row != baseline]
        found = differences(self.samples, pairs, names, self._own)
        if found.table.empty:
            raise ParameterError(
                "There is nothing to compare: that needs two chains with texts for the same prompts."
            )
        return found

    def by_position(self, width: int | None = None) -> pd.DataFrame:
        """Cross-entropy and its interval in bins of `width` positions. By default there are about 20 bins."""
        if width is None:
            width = max(math.ceil(self.settings["max_tokens"] / 20), 1)
        return curves.by_position(self.samples, self.surprises, whole_number("width", width, 1))

    def tuning_curve(self, measure: str | None = None, *, highest: bool | None = None) -> pd.DataFrame:
        """For each family of chains, the expected best score among n of its settings, chosen at random.

        By default the score is accuracy, or else nearness to the human cross-entropy.
        highest: whether more is better. By default it is, except for perplexity, repetition and their like.
        """
        if measure is not None or "accuracy" in self.measures:
            name = self.checked_measures(measure, ["accuracy"])[0]
            scores = (
                self.summary[name]
                if name in self.measures
                else self._estimated([name])["value"].droplevel("measure")
            )
            if highest is None:
                highest = not self.measure(name).lower_is_better
        elif self.humans:
            scores, highest = self._bits_from_human(), False
        else:
            raise ParameterError("With no answers and no human text, name a measure: tuning_curve('loops').")
        families = {name: one["family"] for name, one in self.descriptions.items() if name in scores}
        return curves.best_of_n(scores, families, highest)

    best_of_n = tuning_curve  # its earlier name

    def _bits_from_human(self) -> "pd.Series[float]":
        """Each chain's distance from the cross-entropy of the human text under the same model."""
        if self.parts:
            return pd.concat(
                one._bits_from_human().add_prefix(f"{name}: ") for name, one in self.parts.items()
            )
        bits = self.summary["cross_entropy"]
        return (bits - (bits[self.humans[0]] if self.humans else math.nan)).abs()

    def run(self, model: LanguageModel, row: int) -> Run:
        """A row of `samples` as a `Run`. Its logits are computed again, so the last digits may differ."""
        row = whole_number("row", row, 0, len(self.samples) - 1)
        for part in self.parts.values():
            if row < len(part.samples):
                return part.run(model, row)
            row -= len(part.samples)
        text = self.samples.iloc[row]
        if identity_of(model) != self.settings["model_sha256"]:
            raise ModelError(
                f"These texts are from {self.settings['model']}. Load the same file to open one."
            )
        tokens = list(self.prompt_tokens[text["prompt_index"]])
        # Prefer the prompt's text, which can be read and edited, if it gives the same tokens.
        prompt: Prompt = tokens
        with suppress(PromptError):  # as text it may have more tokens, and not fit
            if encode(model, text["prompt"]).tolist() == tokens:
                prompt = text["prompt"]
        if pd.isna(text["seed"]):  # it was given, not drawn
            return Run(model, prompt, Chain()).force(text["tokens"])
        if text["chain"] not in self.chains:
            raise ParameterError(
                f"Declare the stages of {text['chain']} as they were, then load the result again."
            )
        chain = self.chains[text["chain"]]
        if self._stored and self.descriptions.get(text["chain"], {}).get("takes_schemas"):
            schema = json.loads(self._stored.description)["prompts"][text["prompt_index"]]["schema"]
            chain = under_grammar(chain, Grammar(schema=schema))
        run = Run(model, prompt, chain, seed=int(text["seed"]), stop=self.settings.get("stop"))
        return run.retrace(text["tokens"])

    def plot(
        self,
        kind: str = "intervals",
        measures: str | Sequence[str] | None = None,
        *,
        x: str | None = None,
        y: str | None = None,
    ) -> Any:
        """A Plotly chart: "intervals", "sweep", "tradeoff", "position" or "tuning".

        x, y: draw the measure `y` against a parameter or another measure, with a line for each family.
        """
        return display.result_chart(self, kind, measures, x, y)

    def to_markdown(self, measures: str | Sequence[str] | None = None) -> str:
        """The summary as a Markdown table, with intervals and a caption."""
        return display.result_markdown(self, measures)

    def to_latex(self, measures: str | Sequence[str] | None = None) -> str:
        """The summary as a LaTeX tabular, with intervals. It needs the booktabs package."""
        return display.result_latex(self, measures)

    def export(
        self,
        path: File,
        *,
        samples: bool = False,
        kind: str | None = None,
        x: str | None = None,
        y: str | None = None,
    ) -> None:
        """Write a table (.csv, .parquet, .md, .tex), a report (.html) or a chart (.pdf, .svg, .png).

        samples: write every text in place of the summary. Only for .csv and .parquet.
        kind, x, y: which chart, as for `plot`. With any of them, an .html file gets only that chart.
        """
        chart = self.plot(kind or "intervals", x=x, y=y) if kind or x or y else None
        display.export_result(self, path, samples, chart)

    def ballot(
        self,
        path: File,
        chains: Sequence[str] | None = None,
        *,
        pairs: int = 20,
        question: str = "Which text is better?",
    ) -> None:
        """Write one page, which needs no server, on which people choose between unnamed pairs of texts.

        chains: the rows to rate, by name. By default all, with the human text.
        pairs: how many each rater gets. They are drawn at random, and differ from one rater to the next.
        """
        display.write_ballot(self, path, chains, pairs, question)

    def ratings(self, votes: File | Iterable[File], *, baseline: str | None = None) -> pd.DataFrame:
        """Each chain's Bradley–Terry `strength`, in log-odds, with the `low` and `high` ends of its interval.

        votes: the files that raters saved from this result's ballot, or a folder of them.
        baseline: the chain whose strength is 0. By default the mean strength is.
        """
        return ratings(self, votes, baseline)

    def _repr_html_(self) -> str:
        return display.result_html(self)

    def _ipython_display_(self) -> None:
        from IPython.display import display as show

        show({"text/html": self._repr_html_(), "text/plain": repr(self)}, raw=True)
        show(self.plot())

    def __repr__(self) -> str:
        shown = [
            *self.summary.columns[:8],
            *(name for name in ("accuracy", "valid") if name in self.measures),
        ]
        return self.summary[list(dict.fromkeys(shown))].to_string(float_format=lambda value: f"{value:,.3f}")


def _unchanged_chains(descriptions: Mapping[str, Mapping[str, Any]]) -> dict[str, Chain]:
    """The stored chains whose text can be parsed now, and still gives the same digest."""
    chains = {}
    for name, description in descriptions.items():
        with suppress(LabError):
            chain = Chain.parse(description["text"])
            if digest(chain) == description["digest"]:
                chains[name] = chain
    return chains
