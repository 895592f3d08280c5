"""What a diagnosis knows about a run, and the measurements that it takes there."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from lab.errors import shorten
from lab.generation.diagnosis.causes import LIKELY, Advice
from lab.generation.diagnosis.cycles import final_cycle
from lab.generation.diagnosis.exits import WINDOW, ExitProbability, measure_exit
from lab.generation.diagnosis.grammar_history import GrammarHistory, grammar_histories
from lab.generation.diagnosis.result import Diagnosis
from lab.generation.reasoning import Reasoning
from lab.sampling.arrays import Floats, Mask
from lab.sampling.explanation.formatting import share
from lab.sampling.step import Step
from lab.sampling.vocabulary import text_of, token_label

if TYPE_CHECKING:
    from lab.generation.run import Run

FEWEST_OPPORTUNITIES = 3
"""A mean is taken over at least this many opportunities, even if they came before the WINDOW."""

MOSTLY_REFUSED = 0.5
"""A grammar that refuses more of the raw model's probability than this has left it little to write."""


class Evidence:
    """A run with at least one token, its grammars' histories, and the repeat that it ends in, if any."""

    def __init__(self, run: "Run", next_step: Step | None) -> None:
        self.model, self.stop_reason, self.tokens = run.model, run.stop_reason, run.tokens
        self.end = len(self.tokens)
        self.next_step = next_step
        """The step that would come next; None if the run can't take one."""
        self.steps = [*run.steps, next_step] if next_step else list(run.steps)
        self.grammars = grammar_histories(run.steps[-1], self.tokens)
        self.cycle = final_cycle(self.tokens)
        self.reasoning = Reasoning.of(run.steps)
        self.run_longer = "Allow more tokens"
        if run.stop_reason == "context":
            self.run_longer = "Load the model with a larger context"

    def advice(self, stop_sooner: str) -> Advice:
        return Advice(stop_sooner, self.run_longer)

    def end_token_exit(self, indices: Sequence[int]) -> ExitProbability:
        """The probability of an end token at these steps."""
        ends = np.isin(np.arange(self.model.vocabulary_size), list(self.model.end_tokens))
        return self._measure(indices, lambda _: ends)

    def recent_exit(self, opportunities: Sequence[int], exits: Callable[[int], Mask]) -> ExitProbability:
        """The probability of an exit, over the opportunities in the last WINDOW tokens.

        A repeat reinforces itself. So if its exit is LIKELY on average, but no longer in the last third of
        those opportunities, the last third counts.
        """
        in_window = sum(index >= self.end - WINDOW for index in opportunities)
        recent = opportunities[-max(in_window, FEWEST_OPPORTUNITIES) :]
        exit_ = self._measure(recent, exits)
        if self.cycle and exit_.final >= LIKELY:
            last_third = self._measure(recent[-max(len(recent) // 3, FEWEST_OPPORTUNITIES) :], exits)
            if last_third.by_stage and last_third.final < LIKELY:
                return last_third
        return exit_

    def _measure(self, indices: Sequence[int], exits: Callable[[int], Mask]) -> ExitProbability:
        return measure_exit((self.steps[index], exits(index)) for index in indices[-WINDOW:])

    def grammar_refusal(self, start: int, *, is_whitespace: bool = False) -> str:
        """A sentence, if a grammar refused most of the model's probability in the loop from `start`.

        For whitespace the first step is enough: it is what a model writes when its own choice is masked.
        """
        sentence = self._refusal_at([start]) if is_whitespace else ""
        return sentence or self._refusal_at(range(max(start, self.end - WINDOW), self.end))

    def _refusal_at(self, indices: Sequence[int]) -> str:
        for grammar in self.grammars:
            masses = {index: float(self._refused(grammar, index).sum()) for index in indices}
            if masses and np.mean(list(masses.values())) > MOSTLY_REFUSED:
                worst = max(masses, key=lambda index: masses[index])
                preferred = token_label(self.model, int(self._refused(grammar, worst).argmax()))
                name = grammar.name if len(self.grammars) > 1 else "it"
                return (
                    f"At token {worst + 1} {name} refused {share(min(masses[worst], 1))} of the model's "
                    f"probability, above all “{preferred}”."
                )
        return ""

    def _refused(self, grammar: GrammarHistory, index: int) -> Floats:
        return self.steps[index].raw * ~grammar.mask(index)

    def name_of(self, grammar: GrammarHistory) -> str:
        """What to call a grammar at the start of a sentence."""
        return grammar.name if len(self.grammars) > 1 else "The grammar"

    @property
    def repeat_clause(self) -> str:
        """Such as "repeats “ab” 9 times"; empty if the text ends in no repeat."""
        if not self.cycle:
            return ""
        labels = "".join(token_label(self.model, token) for token in self.tokens[self.cycle.span])
        return f"repeats “{shorten(labels, 80)}” {self.cycle.repeats:,} times"

    def with_repeat(self, clause: str) -> str:
        """A sentence about the text, which goes on to say what it repeats, if anything."""
        return f"{clause}, and {self.repeat_clause}." if self.cycle else f"{clause}."

    def describe(self, summary: str, exit_: ExitProbability, start: int | None = None) -> Diagnosis:
        """A diagnosis with no cause yet. `start` is where the text entered a grammar's loop."""
        span = [] if start is None else self.tokens[start:]
        if self.cycle:
            span = self.tokens[self.cycle.span]
            start = self.cycle.start if start is None else start
        return Diagnosis(
            summary,
            span=text_of(self.model, span),
            repeats=self.cycle.repeats if self.cycle else 0,
            start=start,
            exits=tuple(token_label(self.model, token) for token in exit_.likeliest),
            way_out=exit_.by_stage,
        )
