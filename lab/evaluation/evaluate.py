"""Running several chains over the same prompts with the same luck."""

import itertools
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
from tqdm.auto import tqdm

from lab.errors import ChainError, LabError, ParameterError, PromptError, counted
from lab.evaluation.metrics import measure
from lab.evaluation.prompt_sets import PromptSet, read_prompts
from lab.evaluation.result import Result
from lab.generation.batch import Job, Text, generate_many
from lab.model.prompts import Prompt, encode
from lab.model.protocol import LanguageModel, Sequences
from lab.sampling.arrays import Ids
from lab.sampling.chain import Chain, ChainLike, as_chain
from lab.sampling.luck import derive_key
from lab.sampling.parameters import whole_number
from lab.sampling.vocabulary import checked_vocabulary, text_of

MAX_TEXTS = 1_000_000
_BAR = "{l_bar}{bar}| [{elapsed}<{remaining}]"
_USUAL_SLOTS = 32
_CACHE_IN_CONTEXTS = 2  # by default a batch's cache is at most this many times the model's own


def evaluate(
    model: LanguageModel,
    chains: Mapping[str, ChainLike] | Iterable[ChainLike] | ChainLike,
    prompts: PromptSet = "stories",
    *,
    max_tokens: int = 100,
    samples: int = 1,
    seed: int = 0,
    parallel: int | None = None,
    progress: bool = True,
) -> Result:
    """Generate `samples` texts for each prompt with each chain, and measure them under the raw model.

    chains: by name, or a list, where each is named by its stages.
    prompts: a bundled name, a text file with one prompt a line, a list or a DataFrame.
    parallel: how many texts each decode advances. By default up to 32.
    """
    checked_vocabulary(model)
    named = _named(chains)
    max_tokens = whole_number("max_tokens", max_tokens, 1)
    samples, seed = whole_number("samples", samples, 1), whole_number("seed", seed)
    given = read_prompts(prompts)
    if (count := len(given) * samples * len(named)) > MAX_TEXTS:
        raise ParameterError(f"That is {count:,} texts; the limit is {MAX_TEXTS:,}. Split the evaluation.")
    encoded = [_encode(model, prompt, row) for row, prompt in enumerate(given)]
    length = min(max(map(len, encoded)) + max_tokens, model.context)
    if parallel is None:
        parallel = min(_USUAL_SLOTS, _CACHE_IN_CONTEXTS * model.context // length)
    slots = min(whole_number("parallel", parallel, 1), count)

    plan = list(itertools.product(range(len(given)), range(samples), named))
    jobs = [
        Job(encoded[row], named[name], _seed(seed, row, sample), max_tokens) for row, sample, name in plan
    ]
    with model.sequences(slots, length) as sequences:
        outcomes = _sample(model, sequences, jobs, progress)
    shown = [
        prompt if isinstance(prompt, str) else text_of(model, ids)
        for prompt, ids in zip(given, encoded, strict=True)
    ]
    table = pd.DataFrame(
        {
            "chain": name,
            "prompt": shown[row],
            "sample": sample,
            **outcome,
            "prompt_index": row,
            "seed": job.seed,
        }
        for (row, sample, name), job, outcome in zip(plan, jobs, outcomes, strict=True)
    )
    _warn_of_failures(table)
    sizes = {"prompts": len(given), "samples": samples, "max_tokens": max_tokens, "seed": seed}
    machine = {"model": model.name, "device": model.device, "parallel": sequences.slots}
    return Result(table, named, machine | sizes)


def _seed(seed: int, row: int, sample: int) -> int:
    return derive_key(seed, row, sample) >> 11  # small enough to be exact in JSON


def _sample(
    model: LanguageModel, sequences: Sequences, jobs: list[Job], progress: bool
) -> list[dict[str, Any]]:
    outcomes = {}
    title, budget = f"Sampling {counted(len(jobs), 'text')}", sum(job.max_tokens for job in jobs)
    with tqdm(desc=title, total=budget, bar_format=_BAR, disable=not progress) as bar:
        for advanced in generate_many(model, sequences, jobs):
            bar.update(sum(not text.error for text in advanced))
            for text in advanced:
                if text.stop_reason:
                    outcomes[text.number] = _outcome(text)
                    bar.update(jobs[text.number].max_tokens - len(text.history))  # what it didn't need
    return [outcomes[number] for number in range(len(jobs))]


def _named(chains: Mapping[str, ChainLike] | Iterable[ChainLike] | ChainLike) -> dict[str, Chain]:
    if isinstance(chains, Mapping):
        pairs = [(str(name), as_chain(chain)) for name, chain in chains.items()]
    else:
        listed = [chains] if isinstance(chains, Chain | str) or not isinstance(chains, Iterable) else chains
        pairs = [(chain.label, chain) for chain in map(as_chain, listed)]
    if not pairs:
        raise ChainError(
            'There are no chains to compare. Give some: {"nucleus": TopP(0.9), "greedy": Greedy()}.'
        )
    names = [name for name, _ in pairs]
    if twice := [name for name in dict.fromkeys(names) if names.count(name) > 1]:
        raise ChainError(f"Two chains are named {twice[0]}. Give each its own name.")
    return dict(pairs)


def _encode(model: LanguageModel, prompt: Prompt, row: int) -> Ids:
    try:
        tokens = encode(model, prompt)
    except LabError as error:
        raise PromptError(f"Prompt {row + 1}: {error}") from None
    if len(tokens) == model.context:
        raise PromptError(f"Prompt {row + 1} fills the context, leaving no room for a text. Shorten it.")
    return tokens


def _outcome(text: Text) -> dict[str, Any]:
    tokens = text.history.generated.tolist()
    return {
        "text": text.history.text_bytes().decode(errors="replace"),
        **measure(tokens, text.surprise, text.entropy, text.kept),
        "stop_reason": text.stop_reason,
        "error": text.error,
        "tokens": tokens,
    }


def _warn_of_failures(table: pd.DataFrame) -> None:
    for name, errors in table.dropna(subset="error").groupby("chain", sort=False)["error"]:
        warnings.warn(
            f"An error stopped {counted(len(errors), 'text')} of {name}, measured up to there. "
            f"The first: {errors.iloc[0]}",
            stacklevel=3,
        )
