"""How near to a GPU's pace the lab stays, at a 128k vocabulary, against a stand-in that only waits."""

import time

import lab
from benchmarks.cases import CASES, CHAIN, STORY, TOKENS, long_runs
from benchmarks.stand_in import SECONDS_ALONE, SECONDS_IN_A_BATCH, StandIn
from benchmarks.timing import pace_row, seconds

TEXTS = 256


def rows(model, rounds):
    stand_in = StandIn(model)
    for case in CASES:
        found = []
        for run in long_runs(model, case, 3):
            stand_in.replay(run)
            _generating(stand_in, case, run)  # for what is done once for a vocabulary
            found += [_generating(stand_in, case, run) for _ in range(rounds)]
        yield pace_row(f"generate at 128k, {case.name}", f"a wait of {1000 * SECONDS_ALONE:g} ms", found)
    stand_in.replay(lab.generate(model, STORY, lab.IgnoreEos() | CHAIN, max_tokens=TOKENS))
    lab.evaluate(stand_in, CHAIN, [STORY], max_tokens=2, progress=False)  # for its imports
    found = [_evaluating(stand_in) for _ in range(rounds)]
    yield pace_row("evaluate at 128k", f"a wait of {1000 * SECONDS_IN_A_BATCH:g} ms", found)


def _generating(stand_in, case, recorded):
    chain, started = case.make_chain(), time.perf_counter()
    run = lab.generate(stand_in, case.prompt, chain, max_tokens=len(recorded.tokens), seed=recorded.seed)
    ours = (time.perf_counter() - started) / len(run.tokens)
    return ours, seconds(lambda: [len(stand_in.logits([], 0)) for _ in range(25)]) / 25


def _evaluating(stand_in):
    prompts, started = lab.load_prompts("stories")[:32], time.perf_counter()
    result = lab.evaluate(stand_in, CHAIN, prompts, samples=TEXTS // 32, max_tokens=TOKENS, progress=False)
    ours = (time.perf_counter() - started) / result.samples["length"].sum()
    return ours, seconds(lambda: [stand_in.feed(range(64)) for _ in range(10)]) / 640
