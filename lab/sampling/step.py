"""The record of one token: its figures, and views of the distribution around every stage."""

import copy
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from lab import display
from lab.errors import ParameterError
from lab.sampling.arrays import Floats, Logits
from lab.sampling.candidates import Candidates
from lab.sampling.context import Keeper, Recordings, Situation
from lab.sampling.declaration.validation import whole_number
from lab.sampling.distribution import Choice, raw_candidates
from lab.sampling.explanation.sentences import why_in_chain
from lab.sampling.explanation.stage_result import StageResult, one_token
from lab.sampling.explanation.table import Table, tabulate
from lab.sampling.trace import State, Trace
from lab.sampling.vocabulary import token_label

if TYPE_CHECKING:
    import pandas as pd

    from lab.sampling.chain import Chain, ChainLike


class Step:
    """What a chain did to one set of logits.

    A step holds only small figures. It is a pure function of its inputs, so whole-vocabulary
    views are worked out again from the stored logits when someone looks.
    """

    token: int
    forced: bool
    """The token does not count as drawn: it was forced, fast-forwarded, or retraced though it was cut."""
    given: bool
    """The caller supplied the token, by `force`, `replay` or `retrace`."""
    forbidden_at: int | None = None
    """For a forced token, the index of the stage that would have removed it."""
    recomputed = False
    """It was loaded from a file, and its logits were computed again."""
    surprise: float
    """The token's surprise under the raw model, in bits."""
    sampled_surprise: float | None
    """Its surprise under the distribution that it was drawn from. None for a forced token."""
    entropy: float
    """The raw model's entropy, in bits."""
    kept: int
    """How many tokens survived the chain."""
    state: State
    """What the stages carry to the next step. Pass it to the next `apply`."""

    def __init__(
        self,
        chain: "Chain",
        logits: Callable[[], Logits],
        situation: Situation,
        incoming: State | None,
        force: int | None = None,
        keep: Keeper | None = None,
        *,
        as_drawn: bool = False,
    ) -> None:
        """The whole of a step: work out the distribution, choose from it, and keep the figures."""
        distribution = chain.distribution(raw_candidates(logits()), situation, incoming, Recordings(keep))
        self._keep(distribution.choose(force, as_drawn=as_drawn), logits)

    @classmethod
    def from_choice(cls, choice: Choice, logits: Callable[[], Logits]) -> "Step":
        """The record of a choice that has been made. `logits` gives those that it was made from."""
        step = cls.__new__(cls)
        step._keep(choice, logits)
        return step

    def _keep(self, choice: Choice, logits: Callable[[], Logits]) -> None:
        distribution, trace, token = choice.distribution, choice.trace, choice.token
        self.chain = distribution.chain
        self.situation = distribution.situation
        self.fetch_logits = logits
        self._incoming = distribution.incoming
        self._recordings = distribution.recordings
        self._force = choice.given
        self._checksums = trace.checksums
        self.forced = choice.forced
        self.token = token
        self.given = choice.given is not None
        if choice.forced and token not in trace.final:
            gone = (index for index, done in enumerate(trace.passes) if token not in done.after)
            self.forbidden_at = next(gone, None)
        self.surprise = trace.raw.quick_surprise(token)
        self.sampled_surprise = None if choice.forced else trace.final.quick_surprise(token)
        self.entropy = trace.raw.quick_entropy
        self.kept = len(trace.final)
        self.state = choice.state
        self._per_stage = tuple((len(done.after), done.context.figures) for done in trace.passes)

    def trace(self) -> Trace:
        """The candidates around every stage."""
        raw = raw_candidates(self.logits)
        trace = self.chain.trace(raw, self.situation, self._incoming, self._recordings, self._force)
        trace.check_against(self._checksums)
        return trace

    def repeats(self, other: "Step") -> bool:
        """Whether another step after the same text has the same chain, seed, stage outputs and token."""
        mine, theirs = ((one.token, one.forced, one.situation.seed, one.chain) for one in (self, other))
        return mine == theirs and self._checksums == other._checksums

    @property
    def forbidden_by(self) -> str | None:
        """For a forced token, the label of the stage that would have removed it."""
        return None if self.forbidden_at is None else self.chain[self.forbidden_at].label

    def table(self, pinned: Sequence[int] = ()) -> Table:
        return tabulate(self.trace(), self.situation.vocabulary, self.token, pinned)

    def to_frame(self) -> "pd.DataFrame":
        """The leading tokens' probabilities: raw, after each stage, and final. NaN once a token is gone.

        A second distribution, such as an amateur's, comes after the raw one.
        """
        import pandas as pd

        table = self.table()
        rows = pd.MultiIndex.from_tuples(
            [(row.token, row.label) for row in table.rows], names=["token", "text"]
        )
        frame = pd.DataFrame(
            [row.probs for row in table.rows], rows, [one.title for one in table.columns], float
        )
        for place, second in enumerate(table.seconds, 1):
            frame.insert(place, second.title, second.probs, allow_duplicates=True)
        return frame

    def why(self, token: int | str) -> str:
        """A sentence from each stage that changed or removed a token, given by id or by text."""
        return why_in_chain(self.trace(), self.situation, one_token(self.situation, token))

    def preview(self, chain: "ChainLike") -> "Step":
        """What another chain would have done here, with the same logits, state and seed."""
        from lab.sampling.chain import as_chain

        chain, raw = as_chain(chain), raw_candidates(self.logits)
        recordings = self._recordings.for_another_chain()
        distribution = chain.distribution(raw, self.situation, self._incoming, recordings)
        return Step.from_choice(distribution.choose(), self.fetch_logits)

    @property
    def logits(self) -> Logits:
        """The model's logits by token id, exactly as this step saw them."""
        return self.fetch_logits()

    @property
    def raw(self) -> Floats:
        """The model's probabilities by token id."""
        return Candidates.from_logits(self.logits).by_id(self.situation.vocabulary_size)

    @property
    def probs(self) -> Floats:
        """The final probabilities by token id: after the last stage, or of a `Resample`'s two draws."""
        return self.trace().final.by_id(self.situation.vocabulary_size)

    @property
    def stages(self) -> tuple[StageResult, ...]:
        """One for each stage of the chain, those that are off included."""
        return tuple(
            StageResult(self, index, self.chain.stages[index], kept, dict(figures))
            for index, (kept, figures) in enumerate(self._per_stage)
        )

    @property
    def figures(self) -> dict[str, float]:
        """What the stages reported. A name that is taken gets its stage's index: `mu_3`."""
        merged: dict[str, float] = {}
        for index, (_, figures) in enumerate(self._per_stage):
            for name, value in figures.items():
                merged[f"{name}_{index}" if name in merged else name] = value
        return merged

    def plot(self, stage: int | None = None) -> Any:
        """A Plotly chart of the leading tokens before and after one stage, or the whole chain."""
        if stage is not None:
            count = len(self.chain)
            if not -count <= whole_number("stage", stage) < count:
                raise ParameterError(f"There is no stage {stage}: the chain has {count}, counted from 0.")
            stage = int(stage) % count
        return display.before_after_chart(self, stage)

    def plot_tail(self) -> Any:
        """A Plotly chart of probability by rank over the whole vocabulary, on logarithmic axes."""
        return display.tail_chart(self)

    def plot_flow(self) -> Any:
        """A Plotly chart of the probability as ribbons, from the raw model through each stage to the draw."""
        return display.flow_figure(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Step":
        """The copy has the same model."""
        memo.setdefault(id(self.situation.vocabulary), self.situation.vocabulary)
        twin = memo[id(self)] = object.__new__(type(self))
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def _repr_html_(self) -> str:
        return display.step_html(self)

    def __repr__(self) -> str:
        label = token_label(self.situation.vocabulary, self.token)
        return f"<Step {label}: surprise {self.surprise:.2f} bits, {self.kept:,} kept>"
