"""What an evaluation is to do: its prompts as tokens, and a key for each text."""

import importlib.metadata
import platform
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lab.errors import ChainError, LabError, ParameterError, PromptError, shorten
from lab.evaluation.store.database import PlanRow
from lab.evaluation.store.digests import digest
from lab.grammar.constraint import Constraint
from lab.model.chat import Chat
from lab.model.prompts import encode
from lab.model.protocol import LanguageModel, identity_of
from lab.sampling.arrays import Ids
from lab.sampling.chain import Chain, ChainLike, as_chain
from lab.sampling.rng import derive_key
from lab.sampling.vocabulary import continuation, text_of

MAX_TEXTS = 1_000_000
HUMAN = "human"
_FIRST_UNSPACED = "\u0e00"  # Thai: the scripts before it put spaces between words
Chains = Mapping[str, ChainLike] | Iterable[ChainLike] | ChainLike


@dataclass(frozen=True, eq=False)
class Item:
    text: str
    tokens: Ids
    room: int
    """The most tokens that its texts may have."""
    human: tuple[int, ...]
    answer: str | None
    digest: str


class Study:
    def __init__(
        self,
        model: LanguageModel,
        chains: Chains,
        prompts: pd.DataFrame,
        max_tokens: int,
        samples: int,
        seed: int,
    ) -> None:
        self.model, self.chains = model, named_chains(chains)
        self.max_tokens, self.samples, self.seed = max_tokens, samples, seed
        if (count := len(prompts) * samples * len(self.chains)) > MAX_TEXTS:
            raise ParameterError(
                f"That is {count:,} texts; the limit is {MAX_TEXTS:,}. Split the evaluation."
            )
        self._model_identity = identity_of(model)
        self.items = self._items(prompts)
        given = (
            (one.messages, one.template_args) if isinstance(one, Chat) else one for one in prompts["prompt"]
        )
        self._prompts_digest = digest(*map(repr, given))
        if HUMAN in self.chains and any(item.human for item in self.items):
            raise ChainError(f"The name {HUMAN} is for the human continuations. Give that chain another.")
        self.digests = {name: digest(chain) for name, chain in self.chains.items()}

    @property
    def length(self) -> int:
        """Of the longest prompt with its text."""
        return max(len(item.tokens) + item.room for item in self.items)

    def plan(self) -> Iterator[PlanRow]:
        for index, item in enumerate(self.items):
            for sample in range(self.samples):
                seed = derive_key(self.seed, index, sample) >> 11  # small enough to be exact in JSON
                for name, chain in self.digests.items():
                    yield name, index, sample, seed, digest(item.digest, chain, seed, self.max_tokens)
            if item.human:
                yield HUMAN, index, 0, None, digest(item.digest, *item.human)

    def description(self, **settings: Any) -> dict[str, Any]:
        """All that it takes to read the results without the model or the user's code."""
        sizes = {
            "prompts": len(self.items),
            "samples": self.samples,
            "max_tokens": self.max_tokens,
            "seed": self.seed,
            "prompts_digest": self._prompts_digest,
        }
        model = {"model": self.model.name, "model_sha256": self._model_identity, "device": self.model.device}
        humans = sum(bool(item.human) for item in self.items)
        return {
            "settings": model
            | sizes
            | settings
            | {
                "planned": len(self.items) * self.samples * len(self.chains) + humans,
                "versions": _versions(),
            },
            "chains": {
                name: _described(chain) | {"digest": self.digests[name]}
                for name, chain in self.chains.items()
            },
            "prompts": [
                {"text": item.text, "tokens": item.tokens.tolist(), "answer": item.answer}
                for item in self.items
            ],
        }

    def _items(self, prompts: pd.DataFrame) -> list[Item]:
        items, faults = [], []
        for number, (place, row) in enumerate(zip(prompts.index, prompts.to_dict("records"), strict=True), 1):
            name = f"Prompt {number}" + f" ({place})" * isinstance(place, str)
            try:
                tokens = encode(self.model, row["prompt"])
                if len(tokens) < self.model.context:
                    items.append(self._item(row, tokens))
                else:
                    faults.append((name, " fills the context, leaving no room for a text. Shorten it."))
            except LabError as error:
                faults.append((name, f": {error}"))
        if faults:
            others = shorten(", ".join(name.removeprefix("Prompt ") for name, _ in faults[1:]), 300)
            raise PromptError("".join(faults[0]) + f" These can't be used either: {others}." * bool(others))
        return items

    def _item(self, row: Mapping[Any, Any], tokens: Ids) -> Item:
        prompt, human = row["prompt"], row.get("continuation") or ""
        room = min(self.max_tokens, self.model.context - len(tokens))
        if isinstance(prompt, str) and _lacks_a_space(prompt, human):
            human = f" {human}"
        written = tuple(continuation(self.model, human[: 64 * room])[:room])
        mark = digest(self._model_identity, np.asarray(tokens, "<i8").tobytes().hex(), room)
        return Item(
            prompt if isinstance(prompt, str) else text_of(self.model, tokens),
            tokens,
            room,
            written,
            row.get("answer"),
            mark,
        )


def _lacks_a_space(prompt: str, human: str) -> bool:
    """A table's cells lose the space between the two."""
    return human[:1].isalnum() and human[0] < _FIRST_UNSPACED and not prompt[-1].isspace()


def named_chains(chains: Chains) -> dict[str, Chain]:
    if isinstance(chains, Mapping):
        pairs = [(str(name), as_chain(chain)) for name, chain in chains.items()]
    else:
        listed = [chains] if isinstance(chains, Chain | str) or not isinstance(chains, Iterable) else chains
        pairs = [(chain.label, chain) for chain in map(as_chain, listed)]
    return distinctly_named(pairs)


def distinctly_named(pairs: Iterable[tuple[str, Chain]]) -> dict[str, Chain]:
    named: dict[str, Chain] = {}
    for name, chain in pairs:
        if name in named:
            raise ChainError(f"Two chains are named {name}. Give each its own name.")
        named[name] = chain
    if not named:
        raise ChainError(
            'There are no chains to compare. Give some: {"nucleus": TopP(0.9), "greedy": Greedy()}.'
        )
    return named


def _described(chain: Chain) -> dict[str, Any]:
    active = [stage for stage in chain if stage.enabled]
    return {
        "text": str(chain),
        "label": chain.label,
        "family": " | ".join(type(stage).__name__ for stage in active) or "no stages",
        "constrained": any(isinstance(stage, Constraint) for stage in active),
    }


def _versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in ("sampling-lab", "llama-cpp-python", "numpy"):
        with suppress(importlib.metadata.PackageNotFoundError):
            found[package] = importlib.metadata.version(package)
    return found
