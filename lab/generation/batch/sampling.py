"""A token for each text of one decode.

Each text first goes by itself as far as its leading cut. That is NumPy's work on a whole row of logits, which
threads can share. What is left is Python's, and one thread does it for all the texts of a chain at once.
"""

import time
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import reduce
from typing import NamedTuple

from lab.generation.batch.jobs import DEAD_ENDS, Sample
from lab.generation.batch.shortlists import WIDEST, Shortlists, runs_on_shortlists
from lab.model.protocol import RawLogits
from lab.samplers.truncation import TopK
from lab.sampling.candidates import Candidates
from lab.sampling.chain import Chain
from lab.sampling.context import Recordings
from lab.sampling.distribution import raw_candidates
from lab.sampling.drawing import draw, draw_key
from lab.sampling.trace import NO_STATE, Pass, Trace, each_pass, with_keys

Work = Sequence[tuple[Sample, RawLogits]]


def advance_each(work: Work) -> None:
    """The row path: every stage, for one text after another."""
    for sample, logits in work:
        started = time.perf_counter()
        sample.advance(logits)
        sample.seconds += time.perf_counter() - started


def advance_together(work: Work, threads: int, others: Executor) -> None:
    """The batch path. Each text gets the token and the figures that `advance_each` would give it."""
    chains = {id(sample.job.chain): sample.job.chain for sample, _ in work}
    plans = {key: _Plan(chain) for key, chain in chains.items()}
    waiting = iter(work)  # each thread takes the next text, so none is left with more than its share

    def begin_some() -> list[_Begun | None]:
        return [plans[id(sample.job.chain)].begin(sample, logits) for sample, logits in waiting]

    helpers = [others.submit(begin_some) for _ in range(min(threads, len(work)) - 1)]
    begun = begin_some() + [one for helper in helpers for one in helper.result()]
    alike: dict[tuple[int, int], list[_Begun]] = {}
    for one in filter(None, begun):
        alike.setdefault((id(one.sample.job.chain), len(one.trace.passes)), []).append(one)
    for (key, passed), group in alike.items():
        _finish_together(chains[key][passed:], group)


class _Begun(NamedTuple):
    """A step that has few candidates left."""

    sample: Sample
    logits: RawLogits
    trace: Trace
    """Of the stages that it has passed."""
    shortlist: Candidates


class _Plan:
    """How far one chain's texts must go by themselves."""

    def __init__(self, chain: Chain) -> None:
        self._is_plain, self._stages = type(chain) is Chain, with_keys(chain.stages)
        self._alone = max(
            (at for at, stage in enumerate(chain, 1) if not runs_on_shortlists(stage)), default=0
        )
        first = next((stage for stage in chain if stage.enabled and not stage.is_neutral), None)
        self._leaders = max(first.k, first.min_keep) if type(first) is TopK and not self._alone else 0
        """If a top-k comes first, how many it keeps."""

    def begin(self, sample: Sample, logits: RawLogits) -> _Begun | None:
        """None if the text has taken its whole step."""
        if not self._is_plain or sample.job.given or sample.job.watchers:
            advance_each([(sample, logits)])
            return None
        started, begun = time.perf_counter(), None
        try:
            trace, shortlist = self._leading_cut(sample, raw_candidates(logits))
            _ = trace.raw.quick_entropy  # now, while the row is in the processor's cache
        except DEAD_ENDS as error:
            sample.fail(error)
        else:
            if len(shortlist) <= WIDEST:
                begun = _Begun(sample, logits, trace, shortlist)
            else:
                _finish(sample, trace, draw(shortlist, sample.job.seed, len(sample.text)), len(shortlist))
        sample.seconds += time.perf_counter() - started
        return begun

    def _leading_cut(self, sample: Sample, raw: Candidates) -> tuple[Trace, Candidates]:
        if self._leaders and len(shortlist := raw.holding_top(self._leaders)) <= WIDEST:
            return Trace(raw, ()), shortlist
        passes: list[Pass] = []
        situation = sample.text.situation(sample.job.seed)
        for done in each_pass(self._stages, raw, situation, sample.text.state, Recordings()):
            passes.append(done)
            if len(passes) >= self._alone and len(done.after) <= WIDEST:
                break
        trace = Trace(raw, tuple(passes))
        return trace, trace.output


def _finish_together(rest: Chain, begun: Sequence[_Begun]) -> None:
    started = time.perf_counter()
    try:
        final = reduce(Shortlists.after, rest, Shortlists.of([one.shortlist for one in begun]))
    except OverflowError:  # the stages themselves will say which text failed, and why
        advance_each([(one.sample, one.logits) for one in begun])
        return
    tokens = final.draw([draw_key(one.sample.job.seed, len(one.sample.text)) for one in begun])
    for one, token, kept in zip(begun, tokens, final.present.sum(axis=-1).tolist(), strict=True):
        _finish(one.sample, one.trace, token, kept)
    share = (time.perf_counter() - started) / len(begun)
    for one in begun:
        one.sample.seconds += share


def _finish(sample: Sample, trace: Trace, token: int, kept: int) -> None:
    """A stage that dictates a token leaves no other, so that is the one that was drawn."""
    try:
        state = trace.state_after(token, forced=trace.dictated is not None) if trace.passes else NO_STATE
    except DEAD_ENDS as error:
        sample.fail(error)
    else:
        sample.take(token, state, trace.raw, kept)
