"""A search that goes on from a run's text. Its hypotheses' steps join the run's tree."""

import warnings
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from lab.errors import ModelError, ParameterError
from lab.generation.decoders.decoder import Decoder
from lab.generation.decoding import decode
from lab.generation.search.record import Search
from lab.generation.search.searcher import MAX_STEP_BYTES, Goal, Keeping, Searcher
from lab.generation.second_passes import SecondPasses, WithSecondPasses
from lab.generation.tree import Node
from lab.model.prefix_cache import PrefixCache

if TYPE_CHECKING:
    from lab.generation.run import Run


def search_rounds(run: "Run", decoder: Decoder, max_tokens: int) -> Iterator[Search]:
    """Yields after each forward pass, with the run standing at the leading hypothesis."""
    text, start = run._open_text(), run.head
    length = len(text.tokens)
    with closing(PrefixCache(run.model, decoder.slots, length + max_tokens, shared=length - 1)) as cache:
        goal = Goal(decoder, text, run.seed, max_tokens, run.stop)
        searcher = Searcher(run.model, goal, cache.room, Keeping(run.tree, start, run._store))
        search = run.search = searcher.record
        search.nodes |= {0: start} if start else {}
        second_passes = SecondPasses(decoder.slots)
        driver = WithSecondPasses(searcher, second_passes, decoder, len(text) + max_tokens)
        try:
            for _ in decode(driver, lambda texts: cache.logits([one.tokens for one in texts])):
                run.move_to(searcher.leader.place.node or run.head)
                if not search.finished:
                    search.finals = searcher.standings()
                    yield search
        except ModelError as error:
            raise ModelError(f"{decoder.label}: {error}") from None
        finally:
            searcher.close()
            second_passes.close()
            _keep_as_branches(run, search)
    chosen = searcher.leader
    if chosen.length and chosen.place.node is None:
        warnings.warn(
            f"The steps of this search took over {MAX_STEP_BYTES // 2**30} GiB, so not all were kept. The "
            "chosen text's are computed again. run.hypothesis(number) does that for any other.",
            stacklevel=4,
        )
    for _ in go_to_hypothesis(run, chosen.place.number):
        yield search
    if chosen.stop_reason == "max_tokens":
        run._paused = "max_tokens"
    yield search


def _keep_as_branches(run: "Run", search: Search) -> None:
    """The final hypotheses, as far as the tree has room. The chosen one is the last to be dropped."""
    nodes = (search.nodes.get(final.hypothesis) for final in search.finals)
    run.tree.keep_branches(list(dict.fromkeys(filter(None, nodes)))[: run.tree.limit][::-1])


def go_to_hypothesis(run: "Run", number: int) -> Iterator[Node]:
    """Make a hypothesis of the run's search its text. Yields after each step that is computed again."""
    if (search := run.search) is None:
        raise ParameterError("This run has no hypotheses, since no decoder such as lab.Beam has run on it.")
    path = search.path(number)
    kept = [at for at in [0, *path] if at in search.nodes]
    run.move_to(search.nodes[kept[-1]] if kept else None)
    tokens = [*search.before, *search.tokens(number)]
    numbers = [None] * len(search.before) + path
    chain, seed = run.chain, run.seed
    for token, at in list(zip(tokens, numbers, strict=True))[len(run.steps) :]:
        try:
            run.chain, run.seed = search.decoder, search.entries[at or 0].seed
            run.retrace([token])
        finally:
            run.chain, run.seed = chain, seed
        assert run.head is not None
        run.head.step.recomputed = True
        search.nodes |= {at: run.head} if at else {}
        yield run.head
