"""A chain's exact distribution over a toy's whole texts."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from lab import display
from lab.errors import ChainError, NoTokenLeft, ParameterError, counted, shorten
from lab.generation.decoders.decoder import Decoder
from lab.generation.decoding import decode
from lab.generation.text import Text
from lab.grammar.resample import Resample
from lab.model.prompts import Prompt, encode
from lab.model.protocol import RawLogits
from lab.model.toy import Toy
from lab.samplers.xtc import Xtc
from lab.sampling.arrays import Ids
from lab.sampling.chain import Chain, ChainLike, as_chain
from lab.sampling.declaration.validation import whole_number
from lab.sampling.distribution import Distribution
from lab.sampling.explanation.formatting import share
from lab.sampling.stage import Stage

if TYPE_CHECKING:
    import pandas as pd

MAX_PREFIXES = 20_000


@dataclass(frozen=True, eq=False, repr=False)
class TextDistribution:
    table: "pd.DataFrame"
    """By text, the likeliest first: its probability under the `chain`, and under the raw `model`."""
    label: str
    dead_ends: float
    """The probability that the chain leaves no token, so that no text is finished."""
    first_error: str

    @property
    def distance(self) -> float:
        """Total variation: the share of the model's texts that the chain turns into something else."""
        return float(((self.table["chain"] - self.table["model"]).abs().sum() + self.dead_ends) / 2)

    @property
    def caption(self) -> str:
        caption = (
            f"The chain can write {int((self.table['chain'] > 0).sum()):,} of "
            f"{counted(len(self.table), 'text')}, and moves {share(round(self.distance, 12))} of the "
            "probability."
        )
        if self.dead_ends:
            caption += f" Dead ends hold {share(self.dead_ends)}. The first: {self.first_error}"
        return caption

    def plot(self) -> Any:
        """A Plotly chart of the likeliest texts, under the chain and under the model."""
        return display.text_distribution_chart(self)

    def _repr_html_(self) -> str:
        return display.html("text_distribution", texts=self)

    def __repr__(self) -> str:
        return f"{self.table.rename(index=repr).head(30)}\n{self.caption}"


def text_distribution(
    toy: Toy, prompt: Prompt, chain: ChainLike = "", *, max_tokens: int | None = None
) -> TextDistribution:
    """The probability of each text that `generate` can give, summed over the ways to spell it.

    max_tokens: texts are cut there. By default each goes on to its end.
    """
    import pandas as pd

    if not isinstance(toy, Toy):
        raise ParameterError(
            f"Only a lab.Toy has few enough texts to list; got {shorten(repr(toy))}. For a grammar on a "
            "real model, use lab.distortion."
        )
    chain, tokens = as_chain(chain), encode(toy, prompt)
    _check_can_be_followed(chain)
    longest = toy.context if max_tokens is None else whole_number("max_tokens", max_tokens, 1)
    raw, ours = (_Walk(toy, tokens, one, longest) for one in (Chain(), chain))
    for walk in (raw, ours):
        for _ in decode(walk, lambda texts: [text.next_logits() for text in texts]):
            pass
    texts = list(dict.fromkeys([*raw.texts, *ours.texts]))
    columns = {name: [walk.texts.get(text, 0.0) for text in texts] for name, walk in [("chain", ours), ("model", raw)]}
    table = pd.DataFrame(columns, pd.Index(texts, name="text"))
    ordered = table.loc[table.round(12).sort_values(["chain", "model"], ascending=False, kind="stable").index]
    return TextDistribution(ordered, chain.label, ours.dead_ends, ours.first_error)


def _check_can_be_followed(chain: Chain) -> None:
    if isinstance(chain, Decoder):
        raise ChainError(
            f"{type(chain).__name__} chooses among whole texts, so its distribution can't be worked out "
            "token by token. Give its .chain, or count the texts of lab.evaluate(..., samples=1000)."
        )
    if isinstance(chain, Resample):
        for stage in chain.chain:
            if stage.enabled and (isinstance(stage, Xtc) or type(stage).accept is not Stage.accept):
                raise ChainError(
                    f"Under Resample, {stage.label} depends on which of the two draws gave the token, which "
                    "this can't follow. Count the texts of lab.evaluate(..., samples=1000) instead."
                )


def _with_each_coin(chain: Chain) -> list[tuple[Chain, float]]:
    """The chain with each `Xtc`'s coin settled, in every way, and the probability of that way."""
    ways: list[tuple[list[Stage], float]] = [([], 1.0)]
    for stage in chain:
        sides: list[tuple[Stage, float]] = [(stage, 1.0)]
        if type(stage) is Xtc and stage.enabled and 0 < stage.probability < 1:
            sides = [(replace(stage, probability=1), stage.probability)]
            sides += [(replace(stage, probability=0), 1 - stage.probability)]
        ways = [([*stages, side], so_far * chance) for stages, so_far in ways for side, chance in sides]
        _check_size(len(ways))
    return [(chain.with_stages(stages), chance) for stages, chance in ways]


def _check_size(prefixes: int) -> None:
    if prefixes > MAX_PREFIXES:
        raise ParameterError(
            f"There are over {MAX_PREFIXES:,} unfinished texts to follow. Use a smaller toy, or max_tokens=."
        )


class _Prefix(NamedTuple):
    text: Text
    probability: float


class _Walk:
    """The driver that follows every token that the chain leaves, one length at a time."""

    def __init__(self, toy: Toy, prompt: Ids, chain: Chain, max_tokens: int) -> None:
        self.texts: dict[str, float] = defaultdict(float)
        self.dead_ends, self.first_error = 0.0, ""
        self._toy, self._max_tokens, self._ways = toy, max_tokens, _with_each_coin(chain)
        self._open, self._followed = [_Prefix(Text(toy, prompt), 1.0)], 0

    def waiting(self) -> list[Text] | None:
        return [prefix.text for prefix in self._open] or None

    def advance(self, logits: Sequence[RawLogits]) -> None:
        prefixes, self._open = self._open, []
        for prefix, row in zip(prefixes, logits, strict=True):
            for longer in self._after(prefix, row):
                if longer.text.ending or len(longer.text) == self._max_tokens:
                    self.texts[longer.text.text_bytes().decode()] += longer.probability
                else:
                    self._open.append(longer)
                    self._followed += len(self._ways)
                    _check_size(self._followed)

    def _after(self, prefix: _Prefix, logits: RawLogits) -> Iterator[_Prefix]:
        """Coins that lead to the same token and state are followed together."""
        text = prefix.text
        found: dict[int, list[tuple[Any, list[float]]]] = defaultdict(list)
        for chain, chance in self._ways:
            try:
                distribution = text.distribution(chain, logits, seed=0)
                tokens = distribution.final.ids.tolist()
                states = [distribution.choose(token, as_drawn=True).state for token in tokens]
            except NoTokenLeft as error:
                self.dead_ends += prefix.probability * chance
                self.first_error = self.first_error or str(error)
                continue
            _check_not_random(distribution)
            for token, state, prob in zip(tokens, states, distribution.final.probs.tolist(), strict=True):
                same = next((parts for other, parts in found[token] if _is_same(other, state)), None)
                if same is None:
                    found[token].append((state, same := []))
                same.append(chance * prob)
        for token, outcomes in found.items():
            for state, parts in outcomes:
                longer = Text(self._toy, text.prompt, [*text.generated.tolist(), token], state)
                yield _Prefix(longer, prefix.probability * math.fsum(parts))


def _is_same(state: Any, other: Any) -> bool:
    try:
        return bool(state == other)
    except ValueError:  # a user's state holds an array
        return False


def _check_not_random(distribution: Distribution) -> None:
    for done in distribution.trace.passes:
        if "random" in vars(done.context) and type(done.stage) is not Xtc:
            raise ChainError(
                f"{done.stage.label} uses random numbers of its own, which can't be listed. Count the texts "
                "of lab.evaluate(..., samples=1000) instead."
            )
