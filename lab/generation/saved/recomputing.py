"""A saved run on logits that a model computes again, so that it can be inspected and continued."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import cast

from lab.errors import LabError, ModelError, StoreError
from lab.generation.run import Run
from lab.generation.saved.placeholders import MissingChain, SavedModel
from lab.generation.tree import MAX_BRANCHES, Node
from lab.model.chat import Chat
from lab.model.prompts import date_behind
from lab.model.protocol import LanguageModel
from lab.sampling.chain import Chain
from lab.sampling.vocabulary import checked_vocabulary


def recomputed(saved: Run, model: LanguageModel) -> Run:
    *_, whole = recomputing(saved, model)
    return whole


def recomputing(saved: Run, model: LanguageModel) -> Iterator[Run]:
    """Yields the new run after each step. It is whole after the last."""
    check_can_recompute(saved, model)
    run = Run(model, list(saved.prompt_tokens), stop=saved.stop)
    run.tree.limit = MAX_BRANCHES + 1  # as in reading
    new_nodes: dict[Node | None, Node | None] = {None: None}
    for node, _ in saved.tree.walk(saved.head):
        step = node.step
        run.move_to(new_nodes[node.parent])
        run.chain, run.seed = step.chain, step.situation.seed
        take_again(run, step.token, step.forced)
        new_nodes[node] = run.head
        yield run
    if search := saved.search:
        kept = {number: new for number, node in search.nodes.items() if (new := new_nodes.get(node))}
        run.search = replace(search, nodes=kept)
    prompt = saved.prompt
    # The first release saved no date.
    if isinstance(prompt, Chat) and (date := date_behind(model, prompt, saved.prompt_tokens)):
        prompt = prompt.on(date)
    yield run._restore(new_nodes[saved.head], saved.chain, saved.seed, prompt, saved.stop_reason)


def take_again(run: Run, token: int, forced: bool) -> None:
    """Append a saved step's token, under the run's chain and seed."""
    # Drawn again if it can be: a chain may have several ways to a token, and a given one doesn't say which.
    drawn = None
    with suppress(LabError):  # a stage may refuse the token that it draws, and accept the one that was given
        drawn = run.peek()
    if drawn and (drawn.token, drawn.forced) == (token, forced):
        run._take(drawn)
    elif forced:
        run.force([token])
    else:
        run.retrace([token])
    cast(Node, run.head).step.recomputed = True


def check_can_recompute(saved: Run, model: LanguageModel) -> None:
    """Raise what `recomputing` would, if the model or a stage doesn't fit. It needs no forward pass."""
    steps = [node.step for node, _ in saved.tree.walk(saved.head)]
    original = cast(SavedModel, saved.model)
    check_tokens(model, original.name, original.vocabulary_size, original.pieces)
    check_context(model, max((len(step.situation.tokens) + 1 for step in steps), default=0))
    _check_chains([saved.chain, *(step.chain for step in steps)])
    Run(model, list(saved.prompt_tokens))  # the prompt alone may be too long


def check_tokens(model: LanguageModel, name: str, size: int, pieces: Mapping[int, bytes]) -> None:
    """Whether a model has the tokens of the one, called `name`, that a saved run is from."""
    checked_vocabulary(model)
    if model.vocabulary_size != size or any(
        model.token_bytes(token) != piece for token, piece in pieces.items()
    ):
        raise ModelError(f"This run is from {name}, and {model.name} has other tokens.")


def check_context(model: LanguageModel, length: int) -> None:
    if length > model.context:
        raise ModelError(
            f"This run has {length:,} tokens with its prompt, but the context holds {model.context:,}. "
            f"Load the model with context={length} or more."
        )


def _check_chains(chains: Sequence[Chain]) -> None:
    for chain in chains:
        if isinstance(chain, MissingChain):
            raise StoreError(
                f"Can't compute {chain.label} again: a stage or decoder is not declared, held a function, or "
                "is too long. Declare it first, or load the run without a model."
            )
