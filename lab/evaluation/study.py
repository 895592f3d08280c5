"""The plan of one evaluation: its prompts as tokens, and a seed and a store key for each text."""

import importlib.metadata
import platform
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lab.errors import ChainError, LabError, ParameterError, PromptError, shorten
from lab.evaluation.figures.parameters import Parameters
from lab.evaluation.prompts.constraints import Constraints
from lab.evaluation.store.database import PlanRow
from lab.evaluation.store.digests import digest
from lab.evaluation.work import Record
from lab.generation.batch.jobs import Job
from lab.grammar.constraint import Constraint
from lab.model.chat import Chat
from lab.model.prompts import Prompt, encode
from lab.model.protocol import LanguageModel, identity_of
from lab.sampling.arrays import Ids
from lab.sampling.chain import Chain, ChainLike, as_chain
from lab.sampling.rng import derive_key
from lab.sampling.vocabulary import continuation, text_of

MAX_TEXTS = 1_000_000
HUMAN = "human"
_FIRST_SCRIPT_WITHOUT_SPACES = "\u0e00"  # Thai: the scripts before it put spaces between words
Chains = Mapping[str, ChainLike] | Iterable[ChainLike] | ChainLike


@dataclass(frozen=True, eq=False)
class EncodedPrompt:
    """A prompt as the model sees it, with its human continuation and expected answer, if it has them."""

    text: str
    tokens: Ids
    room: int
    """The most tokens that can follow it: `max_tokens`, or what is left of the context."""
    human: tuple[int, ...]
    """The tokens of the human continuation, cut to `room`. Empty if there is none."""
    answer: str | list[str] | None
    """A list has several that are accepted."""
    digest: str
    """Covers the model, the prompt's tokens and `room`."""


class DatedPrompts(NamedTuple):
    """A study's prompts, with a date on each chat whose template prints one."""

    prompts: Sequence[Prompt]
    settings: Mapping[str, str]
    """What the study records of that. It is empty if no date is printed."""


class Study:
    """Everything that one call of `evaluate` generates: `samples` texts for each prompt and chain."""

    def __init__(
        self,
        model: LanguageModel,
        chains: Mapping[str, Chain],
        prompts: pd.DataFrame,
        max_tokens: int,
        samples: int,
        seed: int,
        dated: DatedPrompts | None = None,
        stop: tuple[str, ...] = (),
        constraints: Constraints | None = None,
    ) -> None:
        self._constraints = constraints or Constraints(False, chains, [None] * len(prompts))
        self.model, self.chains = model, chains
        self.max_tokens, self.samples, self.seed, self.stop = max_tokens, samples, seed, stop
        check_count(len(prompts) * samples * len(self.chains))
        self._model_digest = identity_of(model)
        self.dated = dated or DatedPrompts(prompts["prompt"].tolist(), {})
        self.items = self._encode_prompts(prompts)
        self._prompts_digest = prompts_digest(prompts["prompt"])
        self._input_files = list(prompts.attrs.get("files", ()))
        if HUMAN in self.chains and any(item.human for item in self.items):
            raise ChainError(f"The name {HUMAN} is reserved for the human continuations. Rename that chain.")
        self.digests = {name: digest(chain) for name, chain in self.chains.items()}

    @property
    def length(self) -> int:
        """The most tokens that any prompt and its text can have together."""
        return max(len(item.tokens) + item.room for item in self.items)

    @cached_property
    def plan(self) -> list[PlanRow]:
        """A row for each text. All chains get the same seed for a given prompt and sample number."""
        return list(self._planned())

    def _planned(self) -> Iterator[PlanRow]:
        for index, item in enumerate(self.items):
            yield from self._texts_of(index)
            if item.human:
                yield HUMAN, index, 0, None, digest(item.digest, *item.human, *self._stops_in_key)

    def _texts_of(self, index: int) -> Iterator[PlanRow]:
        item = self.items[index]
        own = {name: digest(self._constraints.chain(name, index)) for name in self._constraints.names}
        digests = self.digests | own
        for sample in range(self.samples):
            seed = derive_key(self.seed, index, sample) >> 11  # small enough to be exact in JSON
            for name, chain_digest in digests.items():
                key = digest(item.digest, chain_digest, seed, self.max_tokens, *self._stops_in_key)
                yield name, index, sample, seed, key

    @cached_property
    def _stops_in_key(self) -> list[str]:
        """With none, a key is what it was before a study could have any."""
        return sorted(set(self.stop))

    def job(self, name: str, index: int, sample: int, seed: int | None) -> Job:
        """For a row of the plan."""
        item = self.items[index]
        if seed is None:
            return Job(item.tokens, Chain(), index, len(item.human), item.human, stop=self.stop)
        constrained = self._constraints.chain(name, index)
        chain = self.chains[name] if constrained is None else constrained
        return Job(item.tokens, chain, seed, self.max_tokens, stop=self.stop)

    def samples_of(self, name: str) -> int:
        """How many texts a chain has for each prompt."""
        return self.samples

    def ready_records(self) -> list[Record]:
        """Of the texts that need no decoding."""
        return []

    def description(self, **extra_settings: Any) -> dict[str, Any]:
        """What the store records of the study, so that it can be read without the model or user's code."""
        settings = {
            "model": self.model.name,
            "model_sha256": self._model_digest,
            "device": self.model.device,
            "prompts": len(self.items),
            "samples": self.samples,
            "max_tokens": self.max_tokens,
            "seed": self.seed,
            **({"stop": list(self.stop)} if self.stop else {}),
            "prompts_digest": self._prompts_digest,
            **self.dated.settings,
            **extra_settings,
            "planned": len(self.plan),
            "versions": _versions(),
        }
        chains = {
            name: _chain_description(chain) | {"digest": self.digests[name]}
            for name, chain in self.chains.items()
        }
        prompts = [
            record | ({"date": str(prompt.date)} if isinstance(prompt, Chat) and prompt.date else {})
            for record, prompt in zip(self.prompt_records(), self.dated.prompts, strict=True)
        ]
        for name in self._constraints.names:
            chains[name] |= {
                "label": f"Grammar(the prompt's schema) | {chains[name]['label']}",
                "family": f"Grammar | {chains[name]['family']}",
                "constrained": True,
                "takes_schemas": True,
            }
        if self._constraints.names:
            settings["constrain"] = self._constraints.names
            for prompt, schema in zip(prompts, self._constraints.schemas, strict=True):
                prompt["schema"] = schema
        extras = {"parameters": Parameters.of(self.chains).to_json(), "input_files": self._input_files}
        return {"settings": settings, "chains": chains, "prompts": prompts, **extras}

    def prompt_records(self) -> list[dict[str, Any]]:
        """The prompts as the study's digest holds them."""
        return [
            {"text": item.text, "tokens": item.tokens.tolist(), "answer": item.answer} for item in self.items
        ]

    def _encode_prompts(self, prompts: pd.DataFrame) -> list[EncodedPrompt]:
        """Encode every prompt. One error explains the first that can't be used, and lists the others."""
        items, problems = [], []
        for number, (place, row) in enumerate(zip(prompts.index, prompts.to_dict("records"), strict=True), 1):
            name = f"{number} ({place})" if isinstance(place, str) else str(number)
            try:
                tokens = encode(self.model, self.dated.prompts[number - 1])
                if len(tokens) < self.model.context:
                    items.append(self._encode_prompt(row, tokens))
                else:
                    problems.append((name, " fills the context, leaving no room for a text. Shorten it."))
            except LabError as error:
                problems.append((name, f": {error}"))
        if problems:
            name, problem = problems[0]
            message = f"Prompt {name}{problem}"
            if len(problems) > 1:
                others = shorten(", ".join(other for other, _ in problems[1:]), 300)
                message += f" These can't be used either: {others}."
            raise PromptError(message)
        return items

    def _encode_prompt(self, row: Mapping[Any, Any], tokens: Ids) -> EncodedPrompt:
        prompt, human = row["prompt"], row.get("continuation") or ""
        room = min(self.max_tokens, self.model.context - len(tokens))
        if isinstance(prompt, str) and _lacks_a_space(prompt, human):
            human = f" {human}"
        human = human[: 64 * room]  # enough characters for `room` tokens, without tokenising a whole book
        return EncodedPrompt(
            text=prompt if isinstance(prompt, str) else text_of(self.model, tokens),
            tokens=tokens,
            room=room,
            human=tuple(continuation(self.model, human)[:room]),
            answer=row.get("answer"),
            digest=digest(self._model_digest, np.asarray(tokens, "<i8").tobytes().hex(), room),
        )


def check_count(texts: int) -> None:
    if texts > MAX_TEXTS:
        raise ParameterError(f"That is {texts:,} texts; the limit is {MAX_TEXTS:,}. Split the evaluation.")


def prompts_digest(prompts: Iterable[Prompt]) -> str:
    """Of the prompts as they were given, before any template."""
    given = (
        (one.messages, one.template_args, *([str(one.date)] if one.date else []))
        if isinstance(one, Chat)
        else one
        for one in prompts
    )
    return digest(*map(repr, given))


def _lacks_a_space(prompt: str, human: str) -> bool:
    """Whether the space between a prompt and its continuation was lost, as it is in a table's cells."""
    return human[:1].isalnum() and human[0] < _FIRST_SCRIPT_WITHOUT_SPACES and not prompt[-1].isspace()


def named_chains(chains: Chains) -> dict[str, Chain]:
    """One chain, a list or a dict of them as a dict. A chain with no name takes its label."""
    if isinstance(chains, Mapping):
        pairs = [(str(name), as_chain(chain)) for name, chain in chains.items()]
    else:
        listed = [chains] if isinstance(chains, Chain | str) or not isinstance(chains, Iterable) else chains
        pairs = [(chain.label, chain) for chain in map(as_chain, listed)]
    return distinctly_named(pairs)


def distinctly_named(pairs: Iterable[tuple[str, Chain]]) -> dict[str, Chain]:
    """Named chains as a dict. It is an error if there are none, or if two have the same name."""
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


def _chain_description(chain: Chain) -> dict[str, Any]:
    active = [stage for stage in chain if stage.enabled]
    return {
        "text": str(chain),
        "label": chain.label,
        "family": " | ".join(type(stage).__name__ for stage in active) or "no stages",
        "constrained": any(isinstance(stage, Constraint) for stage in active),
    }


@cache
def _versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in ("sampling-lab", "llama-cpp-python", "numpy"):
        with suppress(importlib.metadata.PackageNotFoundError):
            found[package] = importlib.metadata.version(package)
    return found
