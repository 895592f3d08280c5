"""How masking token by token distorts a model's probabilities for whole strings."""

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from lab import display
from lab.errors import GrammarError, ParameterError, StageError, shorten
from lab.generation.decoding import decode
from lab.generation.text import Text
from lab.grammar.stage import Grammar
from lab.model.prompts import Prompt, encode
from lab.model.protocol import LanguageModel, RawLogits
from lab.sampling.chain import Chain
from lab.sampling.declaration.validation import whole_number
from lab.sampling.explanation.formatting import share
from lab.sampling.vocabulary import checked_vocabulary, text_of

if TYPE_CHECKING:
    import pandas as pd

_BRANCHES = 100  # followed from one prefix; the rest are left out
_SUMS = ["masked", "raw", "tokenisations"]


@dataclass(frozen=True, eq=False, repr=False)
class Distortion:
    table: "pd.DataFrame"
    """By text: `masked`; `model`, renormalised over these strings; `raw`; and the `tokenisations` counted."""
    masked_left_out: float
    """The probability under masking of the token sequences that were not followed."""
    model_left_out: float
    """The most that those could hold of the model's renormalised probability."""

    @property
    def distance(self) -> float:
        """Total variation: the share of texts that masking moves to another string."""
        return float((self.table["masked"] - self.table["model"]).abs().sum() / 2)

    @property
    def caption(self) -> str:
        moved = f"Masking moves {share(self.distance)} of the probability."
        if not self.masked_left_out:
            return f"{moved} Every tokenisation is counted."
        return (
            f"{moved} The token sequences not followed hold {share(self.masked_left_out)} under masking, "
            f"and at most {share(self.model_left_out)} under the model."
        )

    def plot(self) -> Any:
        return display.distortion_chart(self)

    def _repr_html_(self) -> str:
        return display.html("distortion", distortion=self)

    def __repr__(self) -> str:
        return f"{self.table.rename(index=repr).head(30)}\n{self.caption}"


@dataclass(eq=False)
class _Prefix:
    tokens: tuple[int, ...]
    raw: float
    masked: float
    """Its probability under the raw model, and under masking."""
    followed: bool = False


def distortion(
    model: LanguageModel, prompt: Prompt, grammar: Grammar, *, max_passes: int = 300
) -> Distortion:
    """Each string of a small grammar, with its probability under masking and under the model itself.

    A string's probability is summed over its tokenisations, and includes that of ending there.
    max_passes: how many prefixes to put through the model, the likeliest first.
    """
    if not isinstance(grammar, Grammar):
        raise ParameterError(f"distortion takes one Grammar; got {shorten(repr(grammar))}.")
    checked_vocabulary(model)
    search = _Search(model, prompt, grammar, whole_number("max_passes", max_passes, 1))
    for _ in decode(search, lambda texts: [model.logits(text.tokens) for text in texts]):
        pass
    return search.result()


class _Search:
    """The driver for a grammar's strings: it follows their prefixes, the likeliest first.

    Masking and the raw model can disagree widely on which those are, so the two take turns.
    """

    def __init__(self, model: LanguageModel, prompt: Prompt, grammar: Grammar, max_passes: int) -> None:
        self._model, self._prompt = model, encode(model, prompt)
        start = {name: getattr(grammar, name) for name in ("after", "triggers", "trigger_patterns")}
        self._masking = Chain(Grammar(grammar.source, **start))  # switched on, and with no fast_forward
        self._turns = iter(range(max_passes))
        self._queues: dict[str, list[tuple[float, int, _Prefix]]] = {"raw": [], "masked": []}
        self._order = count()
        self._strings: dict[str, dict[str, float]] = defaultdict(lambda: dict.fromkeys(_SUMS, 0))
        self._dropped_raw = self._dropped_masked = 0.0
        self._offer(_Prefix((), 1.0, 1.0))

    def waiting(self) -> list[Text] | None:
        for turn in self._turns:
            prefix = self._likeliest("masked" if turn % 2 else "raw")
            if prefix is None:
                break
            prefix.followed = True
            if len(self._prompt) + len(prefix.tokens) <= self._model.context:
                self._prefix, self._text = prefix, Text(self._model, self._prompt, prefix.tokens)
                return [self._text]
            self._dropped_raw += prefix.raw
            self._dropped_masked += prefix.masked
        return None

    def advance(self, logits: Sequence[RawLogits]) -> None:
        prefix = self._prefix
        try:
            distribution = self._text.distribution(self._masking, logits[0], seed=0)
        except StageError:  # a dead end, from which no string of the grammar can be reached
            self._dropped_masked += prefix.masked
            return
        allowed = distribution.final
        raw = prefix.raw * distribution.raw.probs[distribution.raw.among(allowed)]
        masked = prefix.masked * allowed.probs
        ending = np.isin(allowed.ids, list(self._model.end_tokens))
        if ending.any():
            sums = self._strings[text_of(self._model, prefix.tokens)]
            sums["masked"] += masked[ending].sum()
            sums["raw"] += raw[ending].sum()
            sums["tokenisations"] += 1
        onward = [at for at in np.argsort(-masked, kind="stable").tolist() if not ending[at]]
        for at in onward[:_BRANCHES]:
            self._offer(_Prefix((*prefix.tokens, int(allowed.ids[at])), raw[at], masked[at]))
        self._dropped_raw += raw[onward[_BRANCHES:]].sum()
        self._dropped_masked += masked[onward[_BRANCHES:]].sum()

    def _offer(self, prefix: _Prefix) -> None:
        order = next(self._order)
        heapq.heappush(self._queues["raw"], (-prefix.raw, order, prefix))
        heapq.heappush(self._queues["masked"], (-prefix.masked, order, prefix))

    def _likeliest(self, measure: str) -> _Prefix | None:
        queue = self._queues[measure]
        while queue:
            _, _, prefix = heapq.heappop(queue)
            if not prefix.followed:
                return prefix
        return None

    def result(self) -> Distortion:
        import pandas as pd

        table = pd.DataFrame(list(self._strings.values()), index=list(self._strings), columns=_SUMS)
        if not (found := table["raw"].sum()):
            raise GrammarError(
                "No string was finished. Raise max_passes, or use a grammar of a few short strings."
            )
        table.insert(1, "model", table["raw"] / found)
        unfollowed = [prefix for _, _, prefix in self._queues["masked"] if not prefix.followed]
        raw = self._dropped_raw + math.fsum(prefix.raw for prefix in unfollowed)
        masked = self._dropped_masked + math.fsum(prefix.masked for prefix in unfollowed)
        ordered = table.sort_values("masked", ascending=False).rename_axis("text")
        return Distortion(ordered, float(masked), float(raw / (raw + found)))
