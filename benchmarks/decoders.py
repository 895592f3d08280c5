"""Guidance against a plain `generate`, and beam search against a bare decode of as many sequences."""

from contextlib import closing
from itertools import islice

import lab
from benchmarks.baselines import bare_passes, bare_seconds
from benchmarks.cases import CHAIN, STORY, TOKENS
from benchmarks.timing import median_row, seconds

TURN, WIDTH = 10, 8


def rows(model, rounds):
    guided = [_guidance_in_turns(model, seed) for seed in range(2 * rounds)]
    yield _time_row("generate, Guidance before the default chain", "generate, default chain", guided)
    searched = [_beam_in_turns(model) for _ in range(rounds)]
    yield _time_row(f"generate, Beam({WIDTH})", f"bare decode of {WIDTH} sequences", searched)


def _time_row(work, against, rounds):
    ours, theirs = sorted(rounds)[len(rounds) // 2]
    note = f"{1000 * ours:.3g} against {1000 * theirs:.3g} ms a token"
    return median_row(work, against, [one / other for one, other in rounds], note)


def _guidance_in_turns(model, seed):
    """Seconds for a token, prompts included. Each side has a copy of the model with an empty cache."""
    plain = lab.IgnoreEos() | CHAIN
    chains = lab.Guidance(1.5, negative="A dull report:") | plain, plain
    runs = [lab.Run(model.with_own_cache(), STORY, chain, seed=seed) for chain in chains]
    lab.Run(runs[0].model, "A", chains[0]).peek()  # it makes the second cache, once for each model
    spent = [0, 0]
    for done in range(0, TOKENS, TURN):
        for side, run in enumerate(runs):
            spent[side] += seconds(run.extend, min(TURN, TOKENS - done))
    return spent[0] / TOKENS, spent[1] / TOKENS


def _beam_in_turns(model):
    """Seconds for a round, with every step kept. Both sides make their cache, and decode the prompt once."""
    run, length = lab.Run(model, STORY, lab.Beam(WIDTH)), TOKENS // 2
    search, ours, theirs = run.stream_search(length), 0, 0
    texts = [list(range(1000 + number, 1000 + number + length)) for number in range(WIDTH)]
    with closing(bare_passes(model, [run.prompt_tokens] * WIDTH, texts, share_the_prompt=True)) as passes:
        for _ in range(0, length, TURN):
            theirs += bare_seconds(passes, TURN)
            ours += seconds(lambda: list(islice(search, TURN)))
        ours += seconds(list, search)
    assert len(run.search.rounds) == length
    return ours / length, theirs / length
