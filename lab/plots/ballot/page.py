"""A ballot as one HTML file. It holds prompts and texts, and nothing about the chains."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lab import files
from lab.errors import ParameterError, did_you_mean, shorten
from lab.evaluation.rating import votes
from lab.evaluation.rating.entries import entries_by_prompt, short_hash
from lab.plots.markup import template
from lab.sampling.declaration.validation import whole_number

if TYPE_CHECKING:
    from lab.evaluation.result import Result

MAX_CHAINS, MAX_TEXTS = 20, 20_000


def write(
    result: "Result", path: str | os.PathLike[str], chains: Sequence[str] | None, pairs: int, question: str
) -> None:
    target = files.checked_output(path, (".html", ".htm"), result.input_files)
    if not isinstance(question, str) or not question.strip():
        raise ParameterError(f"question must be a text; got {shorten(repr(question))}.")
    prompts = _prompts(result, _chosen(result, chains))
    contents = {"question": question, "pairs": whole_number("pairs", pairs, 1), "prompts": prompts}
    ballot = contents | {"id": short_hash(contents), "format": votes.FORMAT, "version": votes.VERSION}
    style, script = (Path(__file__).with_name(f"ballot.{kind}").read_text("utf-8") for kind in ("css", "js"))
    page = template("ballot").render(ballot=ballot, style=style, script=script)
    files.write_whole(target, page.encode(errors="replace"))


def _chosen(result: "Result", chains: Sequence[str] | None) -> set[str]:
    rows = list(result.samples["chain"].unique())
    chosen = rows if chains is None else chains
    if isinstance(chosen, str) or not isinstance(chosen, Iterable):
        raise ParameterError(f"chains must be a list of names; got {shorten(repr(chains))}.")
    chosen = list(chosen)
    for name in chosen:
        if name not in rows:
            raise ParameterError(
                f"There is no chain {name!r}.{did_you_mean(str(name), rows)} There are: "
                f"{shorten(', '.join(rows), 300)}."
            )
    if not 2 <= len(set(chosen)) <= MAX_CHAINS:
        raise ParameterError(
            f"A ballot compares from 2 to {MAX_CHAINS} chains, not {len(set(chosen)):,}. Give chains=."
        )
    return set(chosen)


def _prompts(result: "Result", chains: set[str]) -> list[dict[str, Any]]:
    """Each prompt that has two different texts. They are in the order of their ids, which tells nothing."""
    prompts: list[dict[str, Any]] = []
    for index, entries in entries_by_prompt(result).items():
        ids = sorted({text for chain, text in entries.ids.items() if chain in chains})
        if len(ids) > 1:
            texts = [{"id": one, "text": entries.texts[one]} for one in ids]
            prompts.append({"index": index, "prompt": entries.prompt, "texts": texts})
    if not prompts:
        raise ParameterError("No prompt has two different texts, so there is nothing to choose between.")
    if (count := sum(len(prompt["texts"]) for prompt in prompts)) > MAX_TEXTS:
        raise ParameterError(
            f"That is {count:,} texts, and a ballot holds at most {MAX_TEXTS:,}. Use fewer chains or prompts."
        )
    return prompts
