"""A token for each text of one decode: together where their chains allow it, and else one by one."""

import time
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import reduce
from typing import NamedTuple

from lab.generation.batch.jobs import Sample
from lab.generation.batch.shortlists import WIDEST, Shortlists, runs_on_shortlists
from lab.model.protocol import RawLogits
from lab.sampling.chain import Chain
from lab.sampling.context import Recordings
from lab.sampling.distribution import raw_candidates
from lab.sampling.drawing import draw, draw_key
from lab.sampling.trace import Pass, Trace, each_pass, with_keys

Work = Sequence[tuple[Sample, RawLogits]]


def advance_on_threads(work: Work, threads: int, others: Executor) -> None:
    """This thread takes one share. NumPy frees the interpreter while it goes through a row of logits."""
    shares = [others.submit(advance_together, work[first::threads]) for first in range(1, threads)]
    advance_together(work[::threads])
    for share in shares:
        share.result()


def advance_each(work: Work) -> None:
    for sample, logits in work:
        with sample.working():
            sample.advance(logits)


def advance_together(work: Work) -> None:
    """Each text gets the token and the figures that `advance_each` would give it."""
    by_chain: dict[int, list[tuple[Sample, RawLogits]]] = {}
    for sample, logits in work:
        job = sample.job
        if type(job.chain) is Chain and not job.given and not job.watchers:
            by_chain.setdefault(id(job.chain), []).append((sample, logits))
        else:
            advance_each([(sample, logits)])
    for alike in by_chain.values():
        _advance_alike(alike[0][0].job.chain, alike)


class _Begun(NamedTuple):
    """A step that has passed the chain's first stages."""

    sample: Sample
    logits: RawLogits
    trace: Trace


def _advance_alike(chain: Chain, work: Work) -> None:
    stages = with_keys(chain.stages)
    needed = max((at for at, stage in enumerate(chain, 1) if not runs_on_shortlists(stage)), default=1)
    by_progress: dict[int, list[_Begun]] = {}
    for sample, logits in work:
        with sample.working():
            raw, situation = raw_candidates(logits), sample.text.situation(sample.job.seed)
            passes: list[Pass] = []
            for done in each_pass(stages, raw, situation, sample.text.state, Recordings()):
                passes.append(done)
                if len(passes) >= needed and len(done.after) <= WIDEST:
                    break
            trace = Trace(raw, tuple(passes))
            if len(trace.output) > WIDEST:
                _finish(
                    sample, trace, draw(trace.output, situation.seed, situation.position), len(trace.output)
                )
            else:
                _ = raw.quick_entropy  # now, while the row is in the processor's cache
                by_progress.setdefault(len(passes), []).append(_Begun(sample, logits, trace))
    for progress, begun in by_progress.items():
        _finish_together(chain[progress:], begun)


def _finish_together(rest: Chain, begun: Sequence[_Begun]) -> None:
    started = time.perf_counter()
    try:
        final = reduce(Shortlists.after, rest, Shortlists.of([one.trace.output for one in begun]))
    except OverflowError:  # the stages themselves say which text failed, and why
        advance_each([(one.sample, one.logits) for one in begun])
        return
    tokens = final.draw([draw_key(one.sample.job.seed, len(one.sample.text)) for one in begun])
    kept = final.present.sum(axis=-1).tolist()
    share = (time.perf_counter() - started) / len(begun)
    for (sample, _, trace), token, count in zip(begun, tokens, kept, strict=True):
        sample.seconds += share
        with sample.working():
            _finish(sample, trace, token, count)


def _finish(sample: Sample, trace: Trace, token: int, kept: int) -> None:
    """A stage that dictates a token leaves no other, so that one was drawn."""
    sample.take(token, trace.state_after(token, forced=trace.dictated is not None), trace.raw, kept)
