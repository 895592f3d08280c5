"""Running several chains over the same prompts with the same luck."""

import itertools
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
from tqdm.auto import tqdm

from lab.errors import ChainError, LabError, ParameterError, PromptError
from lab.evaluation.metrics import measure
from lab.evaluation.prompt_sets import PromptSet, read_prompts
from lab.evaluation.result import Result
from lab.generation.batch import Job, Text, generate_many
from lab.model.prompts import Prompt, encode
from lab.model.protocol import LanguageModel, require_model
from lab.sampling.arrays import Ids
from lab.sampling.chain import Chain, ChainLike, as_chain
from lab.sampling.luck import derive_key
from lab.sampling.parameters import whole_number

MAX_TEXTS = 10_000_000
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
    require_model(model)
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

    def seed_of(row: int, sample: int) -> int:
        return derive_key(seed, row, sample) >> 11  # small enough to be exact in JSON

    plan = list(itertools.product(range(len(given)), range(samples), named))
    jobs = (Job(encoded[row], named[name], seed_of(row, sample), max_tokens) for row, sample, name in plan)
    prompt_texts = [
        b"".join(map(model.token_bytes, ids.tolist())).decode(errors="replace") for ids in encoded
    ]
    rows: dict[int, dict[str, Any]] = {}
    with (
        model.sequences(slots, length) as sequences,
        tqdm(
            desc=f"Sampling {count:,} texts", total=count * max_tokens, unit=" tokens", disable=not progress
        ) as bar,
    ):
        for advanced in generate_many(model, sequences, jobs):
            bar.update(len(advanced))
            for text in advanced:
                if text.stop_reason:
                    row, sample, name = plan[text.number]
                    shown = given[row] if isinstance(given[row], str) else prompt_texts[row]
                    identity = {"chain": name, "prompt": shown, "sample": sample}
                    rows[text.number] = (
                        identity | _outcome(text) | {"prompt_index": row, "seed": seed_of(row, sample)}
                    )
                    bar.total -= max_tokens - len(text.history) - bool(text.error)
    table = pd.DataFrame([rows[number] for number in range(count)])
    _warn_of_failures(table)
    sizes = {"prompts": len(given), "samples": samples, "max_tokens": max_tokens, "seed": seed}
    machine = {"model": model.name, "device": model.device, "parallel": sequences.slots}
    return Result(table, named, machine | sizes)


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
            f"{len(errors)} texts of {name} stopped on an error, and are measured up to there. "
            f"The first: {errors.iloc[0]}",
            stacklevel=3,
        )
