"""A saved run on logits that a model computes again, so that it can be inspected and continued."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import cast

from lab.errors import LabError, ModelError, StoreError
from lab.generation.run import Run
from lab.generation.saved.placeholders import MissingChain, SavedModel
from lab.generation.tree import MAX_BRANCHES, Node
from lab.model.chat import Chat
from lab.model.prompts import date_behind
from lab.model.protocol import LanguageModel
from lab.sampling.chain import Chain
from lab.sampling.step import Step
from lab.sampling.vocabulary import checked_vocabulary


def recomputed(saved: Run, model: LanguageModel) -> Run:
    *_, whole = recomputing(saved, model)
    return whole


def recomputing(saved: Run, model: LanguageModel) -> Iterator[Run]:
    """Yields the new run after each step. It is whole after the last."""
    nodes = [node for node, _ in saved.tree.walk(saved.head)]
    _check_model(saved, nodes, model)
    _check_chains([saved.chain, *(node.step.chain for node in nodes)])
    run = Run(model, list(saved.prompt_tokens), stop=saved.stop)
    run.tree.limit = MAX_BRANCHES + 1  # as in reading
    new_nodes: dict[Node | None, Node | None] = {None: None}
    for node in nodes:
        run.move_to(new_nodes[node.parent])
        _take_again(run, node.step)
        new_nodes[node] = run.head
        yield run
    prompt = saved.prompt
    # The first release saved no date.
    if isinstance(prompt, Chat) and (date := date_behind(model, prompt, saved.prompt_tokens)):
        prompt = prompt.on(date)
    yield run._restore(new_nodes[saved.head], saved.chain, saved.seed, prompt, saved.stop_reason)


def _take_again(run: Run, saved: Step) -> None:
    run.chain, run.seed = saved.chain, saved.situation.seed
    # Drawn again if it can be: a chain may have several ways to a token, and a given one doesn't say which.
    drawn = None
    with suppress(LabError):  # a stage may refuse the token that it draws, and accept the one that was given
        drawn = run.peek()
    if drawn and (drawn.token, drawn.forced) == (saved.token, saved.forced):
        run._take(drawn)
    elif saved.forced:
        run.force([saved.token])
    else:
        run.retrace([saved.token])
    cast(Node, run.head).step.recomputed = True


def _check_model(saved: Run, nodes: Sequence[Node], model: LanguageModel) -> None:
    checked_vocabulary(model)
    original = cast(SavedModel, saved.model)
    if model.vocabulary_size != original.vocabulary_size or any(
        model.token_bytes(token) != piece for token, piece in original.pieces.items()
    ):
        raise ModelError(f"This run is from {original.name}, and {model.name} has other tokens.")
    length = max((len(node.step.situation.tokens) + 1 for node in nodes), default=0)
    if length > model.context:
        raise ModelError(
            f"This run has {length:,} tokens with its prompt, but the context holds {model.context:,}. "
            f"Load the model with context={length} or more."
        )


def _check_chains(chains: Sequence[Chain]) -> None:
    for chain in chains:
        if isinstance(chain, MissingChain):
            raise StoreError(
                f"Can't compute {chain.label} again: a stage is not declared, held a function, or is too "
                "long. Declare it first, or load the run without a model."
            )
