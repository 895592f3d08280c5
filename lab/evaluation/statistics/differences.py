"""Paired tests of the differences between chains, as a table and in sentences."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from functools import cache, partial

import pandas as pd

from lab import display
from lab.errors import counted
from lab.evaluation.metrics import measures
from lab.evaluation.statistics import bootstrap

NO_VERDICT = "can't tell"
_COLUMNS = ["first", "second", "measure", "difference", "low", "high", "p", "prompts", "verdict"]


@dataclass(frozen=True, eq=False, repr=False)
class Differences:
    """What `Result.compare` returns."""

    table: pd.DataFrame
    """For each pair and measure: first minus second, its corrected interval and p, and the verdict."""
    own: Collection[str] = ()
    """The names of the user's metrics."""

    @property
    def sentences(self) -> list[str]:
        """A sentence or two for each pair of chains, saying on which measures they differ."""
        sentences = []
        for (first, second), rows in self.table.groupby(["first", "second"], sort=False):
            significant, undecided = [], []
            for name, verdict in zip(rows["measure"], rows["verdict"], strict=True):
                if verdict == NO_VERDICT:
                    undecided.append(_title(name, self.own))
                else:
                    significant.append(f"{verdict} {_title(name, self.own)}")
            if significant:
                sentence = f"{first} has {_listed(significant, 'and')} than {second}."
                if undecided:
                    sentence += f" The data can't tell them apart on {_listed(undecided, 'or')}."
            else:
                sentence = f"The data can't tell {first} from {second} on {_listed(undecided, 'or')}."
            sentences.append(sentence)
        return sentences

    @property
    def method(self) -> str:
        """The caption that says how the differences were tested."""
        prompts, comparisons = int(self.table["prompts"].max()), len(self.table)
        sentences = [
            f"Paired over {counted(prompts, 'prompt')}, at the 5% level, with Bonferroni's correction for "
            f"{counted(comparisons, 'comparison')}. “Can't tell” does not mean equal."
        ]
        if prompts < (needed := bootstrap.fewest_prompts(comparisons)):
            sentences.append(f"No difference can be significant without at least {needed} prompts.")
        if "typicality" in set(self.table["measure"]):
            sentences.append("Lower typicality is more typical.")
        return " ".join(sentences)

    def _repr_html_(self) -> str:
        return display.html("differences", differences=self, named=partial(measures.named, own=self.own))

    def __repr__(self) -> str:
        return "\n".join([*self.sentences, self.method])


def _listed(items: list[str], conjunction: str) -> str:
    """Such as "a, b and c"."""
    if len(items) == 1:
        return items[0]
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}"


def _title(name: str, own: Collection[str]) -> str:
    """A measure's title for the middle of a sentence. Zipf and a user's metric keep their capitals."""
    title = measures.named(name, own).title
    if name in ("zipf", title):
        return title
    if name == "valid":
        return "validity"
    return title[0].lower() + title[1:]


def differences(
    samples: pd.DataFrame, pairs: Sequence[tuple[str, str]], names: Sequence[str], own: Collection[str] = ()
) -> Differences:
    """Test each pair of chains on each named measure, over the prompts that both have."""
    by_chain = dict(list(samples.groupby("chain", sort=False)))
    prompts = {name: frozenset(texts["prompt_index"]) for name, texts in by_chain.items()}

    @cache
    def estimates(chain: str, shared: frozenset[int]) -> dict[str, bootstrap.Estimate]:
        texts = by_chain[chain]
        return measures.estimates(texts[texts["prompt_index"].isin(shared)], names, own)

    tests = []
    for first, second in pairs:
        shared = prompts[first] & prompts[second]
        if not shared:
            continue
        for name in names:
            a, b = estimates(first, shared)[name], estimates(second, shared)[name]
            if pd.notna(a.value - b.value):  # one side may lack a measure, as human text lacks accuracy
                tests.append((first, second, name, a, b))

    rows = []
    for first, second, name, a, b in tests:
        test = bootstrap.paired(a, b, len(tests))
        verdict = NO_VERDICT
        if test.p < bootstrap.LEVEL:
            verdict = "higher" if test.difference > 0 else "lower"
        rows.append([first, second, name, *asdict(test).values(), min(a.prompts, b.prompts), verdict])
    return Differences(pd.DataFrame(rows, columns=_COLUMNS), own)
