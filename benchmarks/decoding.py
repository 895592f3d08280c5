"""`generate` and `evaluate` on a real model, against a loop of `llama_decode` over the same tokens."""

import time
from contextlib import closing

import lab
from benchmarks.baselines import bare_passes, bare_seconds, llama_loop
from benchmarks.cases import CASES, CHAIN, TOKENS, long_runs
from benchmarks.timing import Row, median_row, pace_row, seconds
from lab.model.llamacpp.decoding_thread import call
from lab.model.prompts import encode

TURN = 17  # tokens: a step, and then a whole burst
TEXTS = 64


def generating(model, rounds):
    """Prompts are left out of both sides, since they would flatter ours."""
    for case in CASES:
        found = [_in_turns(model, case, run) for run in long_runs(model, case, 2 * rounds)]
        yield pace_row(f"generate, {case.name}", "bare decode", found)


def _in_turns(model, case, recorded):
    """Seconds for a token over a whole text, so that a grammar's slow first masks count in full."""
    run = lab.Run(model, case.prompt, case.make_chain(), seed=recorded.seed)
    model.logits(run.prompt_tokens, prompt_length=len(run.prompt_tokens))
    ours = theirs = 0
    with closing(bare_passes(model, [run.prompt_tokens], [recorded.tokens])) as passes:
        bare_seconds(passes, 1)
        while left := len(recorded.tokens) - len(run.tokens):
            count = min(TURN, left)
            theirs += bare_seconds(passes, count - (not run.tokens))  # the prompt gives the first logits
            ours += seconds(run.extend, count)
    assert run.tokens == recorded.tokens
    return ours / len(run.tokens), theirs / len(run.tokens)


def evaluating(model, rounds):
    prompts = lab.load_prompts("stories")["prompt"].tolist()
    prompts = [f"{prompts[at % len(prompts)]}{' Then' * (at // len(prompts))}" for at in range(TEXTS)]

    def evaluate(progress):
        return lab.evaluate(model, CHAIN, prompts, max_tokens=TOKENS // 2, parallel=TEXTS, progress=progress)

    texts = [list(tokens) for tokens in evaluate(False).samples["tokens"]]
    starts, count = [encode(model, prompt).tolist() for prompt in prompts], sum(map(len, texts))
    found = [_between_passes(evaluate, bare_passes(model, starts, texts)) for _ in range(max(rounds // 2, 1))]
    yield pace_row(
        "evaluate", f"bare decode of {TEXTS} texts", [(one / count, other / count) for one, other in found]
    )
    loop = call(llama_loop, model, prompts[:4], TOKENS // 2)
    yield Row(
        "evaluate",
        "a loop over Llama()",
        median_row("", "", [count / ours for ours, _ in found]).value / loop,
    )


def _between_passes(evaluate, passes):
    """After each of our passes the baseline makes one of its own, whose time is then taken out of ours."""
    theirs, started = [], time.perf_counter()
    evaluate(lambda _: theirs.append(bare_seconds(passes, 1)))
    ours = time.perf_counter() - started - sum(theirs)
    return ours, sum(theirs) + bare_seconds(passes, None)
