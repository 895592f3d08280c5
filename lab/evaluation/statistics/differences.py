"""Which chains differ, prompt by prompt."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache

import pandas as pd

from lab import display
from lab.errors import counted
from lab.evaluation.metrics import measures
from lab.evaluation.statistics import bootstrap

NO_VERDICT = "can't tell"
_COLUMNS = ["first", "second", "measure", "difference", "low", "high", "p", "prompts", "verdict"]


@dataclass(frozen=True, eq=False, repr=False)
class Differences:
    table: pd.DataFrame
    """For each pair and measure: first minus second, its corrected interval and p, and the verdict."""

    @property
    def sentences(self) -> list[str]:
        """One for each pair."""
        found = []
        for _, rows in self.table.groupby(["first", "second"], sort=False):
            first, second = rows["first"].iloc[0], rows["second"].iloc[0]
            told = rows[rows["verdict"] != NO_VERDICT]
            untold = _listed([_title(name) for name in rows["measure"][rows["verdict"] == NO_VERDICT]], "or")
            clauses = [
                f"{verdict} {_title(name)}"
                for name, verdict in zip(told["measure"], told["verdict"], strict=True)
            ]
            if clauses:
                rest = f" The data can't tell them apart on {untold}." if untold else ""
                found.append(f"{first} has {_listed(clauses, 'and')} than {second}.{rest}")
            else:
                found.append(f"The data can't tell {first} from {second} on {untold}.")
        return found

    @property
    def method(self) -> str:
        prompts, comparisons = int(self.table["prompts"].max()), len(self.table)
        sentences = [
            f"Paired over {counted(prompts, 'prompt')}, at the 5% level, with Bonferroni's correction for "
            f"{counted(comparisons, 'comparison')}. “Can't tell” does not mean equal."
        ]
        if prompts < (needed := bootstrap.fewest_prompts(comparisons)):
            sentences.append(f"It takes at least {needed} prompts to tell any difference.")
        if "typicality" in set(self.table["measure"]):
            sentences.append("Lower typicality is more typical.")
        return " ".join(sentences)

    def _repr_html_(self) -> str:
        return display.html("differences", differences=self, named=measures.named)

    def __repr__(self) -> str:
        return "\n".join([*self.sentences, self.method])


def _listed(items: list[str], word: str) -> str:
    return f" {word} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _title(name: str) -> str:
    title = measures.named(name).title
    return title if name in ("zipf", title) else title[0].lower() + title[1:]


def differences(samples: pd.DataFrame, pairs: Sequence[tuple[str, str]], names: Sequence[str]) -> Differences:
    by_chain = dict(list(samples.groupby("chain", sort=False)))
    prompts = {name: frozenset(texts["prompt_index"]) for name, texts in by_chain.items()}

    @cache
    def estimated(chain: str, shared: frozenset[int]) -> dict[str, bootstrap.Estimate]:
        return measures.estimates(by_chain[chain][by_chain[chain]["prompt_index"].isin(shared)], names)

    # A measure that one side lacks, such as the human row's accuracy, is no comparison.
    tests = [
        (first, second, name, estimated(first, shared)[name], estimated(second, shared)[name])
        for first, second in pairs
        if (shared := prompts[first] & prompts[second])
        for name in names
        if pd.notna(estimated(first, shared)[name].value - estimated(second, shared)[name].value)
    ]
    rows = []
    for first, second, name, ours, theirs in tests:
        found = bootstrap.paired(ours, theirs, len(tests))
        verdict = ("higher" if found.difference > 0 else "lower") if found.p < bootstrap.LEVEL else NO_VERDICT
        rows.append(
            [first, second, name, *asdict(found).values(), min(ours.prompts, theirs.prompts), verdict]
        )
    return Differences(pd.DataFrame(rows, columns=_COLUMNS))
