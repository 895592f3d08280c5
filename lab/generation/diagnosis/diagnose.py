"""Why a text doesn't end."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from lab.errors import LabError, counted, shorten
from lab.generation.diagnosis.closed_rules import with_closed
from lab.generation.diagnosis.cycles import final_cycle
from lab.generation.diagnosis.exits import WINDOW, WayOut, measure
from lab.generation.diagnosis.failure import failed
from lab.generation.diagnosis.reading import Reading, readings
from lab.generation.diagnosis.stuck import Trap, find_trap, is_progress
from lab.generation.diagnosis.verdict import GOOD_CHANCE, Diagnosis, blamed, held_by_a_stage, undecided
from lab.sampling.arrays import Floats, Mask
from lab.sampling.explanation.formatting import share
from lab.sampling.step import Step
from lab.sampling.vocabulary import text_of, token_label

if TYPE_CHECKING:
    from lab.generation.run import Run

_FEWEST_CHANCES = 3  # to take a mean over, however long ago they came
_STOPPING = "Give a stop string, or ask for something short"
_ENDINGS: dict[str | None, str] = {"end": "the model ended it", "stop": "it met a stop string"}


def diagnose(run: "Run", *, logged_end: bool = False) -> Diagnosis:
    """With `logged_end`, the engine that wrote the text says that it ended, though it holds no end token."""
    stopped = run.stop_reason == "error"
    if not run.steps and not stopped:
        empty = "The response is empty, and says that the text ended."
        return Diagnosis(
            empty if logged_end else "There is no text yet. Generate some, or bring it in with lab.replay."
        )
    if run.steps:
        run.steps[-1].fetch_logits()  # a run without its model is refused, not diagnosed as having failed
    chain, upcoming = run.chain if stopped else run.steps[-1].chain, None
    try:
        if not (run.finished or logged_end or run.stop_reason == "stop"):
            upcoming = run.peek(chain)
    except LabError as error:
        return failed(run, chain, error)
    if stopped:
        return failed(run, chain, None)
    found = _Case(run, upcoming).diagnosis(logged_end)
    replayed = [step for step in run.steps[-WINDOW:] if step.forced]
    if strays := sum(step.token not in step.trace().final for step in replayed):
        doubt = (
            f"This chain could not have drawn {strays} of the last {len(replayed)} tokens given: check the "
            "model and settings."
        )
        return replace(found, summary=f"{found.summary} {doubt}")
    return found


class _Case:
    def __init__(self, run: "Run", upcoming: Step | None) -> None:
        self._run, self._tokens, self._upcoming = run, run.tokens, upcoming
        self._end = len(self._tokens)
        self._steps = [*run.steps, upcoming] if upcoming else list(run.steps)
        self._readings = readings(run.steps[-1], self._tokens)
        self._cycle = final_cycle(self._tokens)
        self._ends = np.isin(np.arange(run.model.vocabulary_size), list(run.model.end_tokens))
        full = run.stop_reason == "context"
        self._more = "Load the model with a larger context" if full else "Allow more tokens"

    def diagnosis(self, logged_end: bool) -> Diagnosis:
        found = self._ended(logged_end)
        if not found and (shut := self._shut_by_a_grammar()):
            return shut
        found = found or self._going_on()
        for reading in self._readings:
            found = with_closed(found, reading, self._steps)
            if reading.start is None:
                waiting = f"has not started: it is waiting for {reading.trail.plain.triggers}."
                found = replace(found, summary=f"{found.summary} {self._name(reading)} {waiting}")
        return found

    def _ended(self, logged_end: bool) -> Diagnosis | None:
        ended = f"The text did end, after {counted(self._end, 'token')}"
        if how := _ENDINGS.get(self._run.stop_reason):
            return Diagnosis(f"{ended}: {how}.")
        unfinished = [one for one in self._readings if one.start is not None and not one.complete]
        if not unfinished and any(reading.must_stop for reading in self._readings):
            return Diagnosis(
                "The text is complete, and must stop: only an end token can follow.",
                "Nothing is holding it shut.",
            )
        if logged_end and unfinished:
            return Diagnosis(
                f"{ended}: the response says so.",
                f"{self._name(unfinished[0])} is not complete, so it would have refused an end token.",
                "Look for a stop string in the request, and check that the engine used this grammar.",
            )
        return Diagnosis(f"{ended}: the response says so.") if logged_end else None

    def _shut_by_a_grammar(self) -> Diagnosis | None:
        """Where no end token can come, whatever the model and the samplers do."""
        for reading in self._readings:
            holding = f"{self._name(reading)} is holding it shut"
            if reading.remaining(self._end) == math.inf:
                return Diagnosis(
                    "No text can complete the grammar from here.",
                    f"{holding}: it has entered a rule that can never finish.",
                    " ".join([note for note in reading.grammar.warnings if "never finish" in note][:3]),
                    "grammar",
                )
            if reading.start is None and (after := reading.grammar.after):
                way = self._way_to_end(range(reading.first, len(self._steps)))
                return replace(
                    self._describing(f"The text has not come to {after!r}{self._repeating(', and')}.", way),
                    holder="grammar",
                    cause=f"{holding}: it is waiting for {after!r}, and refuses every end token until then.",
                    cure=f"If this model doesn't write {after!r}, remove after= from the grammar. "
                    f"If it is yet to, {self._more.lower()}.",
                )
        return None

    def _going_on(self) -> Diagnosis:
        started = [reading for reading in self._readings if reading.start is not None]
        # Of several grammars, it is those that are not complete that keep the text from ending.
        unfinished = [reading for reading in started if not reading.complete]
        for reading in unfinished or started:
            if trap := find_trap(reading, self._steps, self._cycle):
                return self._trapped(trap, reading)
        cycle = self._cycle
        for reading in unfinished:
            if not cycle or is_progress(reading, cycle) or not reading.position(cycle.end - 2 * cycle.period):
                return self._unfinished(reading)
        return self._circling(cycle.start + cycle.period) if cycle else self._open()

    def _trapped(self, trap: Trap, reading: Reading) -> Diagnosis:
        inside = [index for index in trap.chances if index >= trap.start]
        way = self._lately(inside, trap.exits)
        if not way.chances:  # a round and the way out may begin alike, and part only later
            way = self._lately(range(trap.start + 1, self._end), trap.exits)
        summary = f"Since token {trap.start + 1} the text has been {trap.where}{self._repeating(', and')}."
        if len(self._readings) > 1:
            refusing = "" if reading.complete else ", which refuses every end token until it is complete"
            summary += f" That rule is in {reading.name}{refusing}."
        found = replace(self._describing(summary, way, trap.start), rule=trap.rule, line=trap.line)
        if not trap.conclusive and not way.block:
            few = f"It has passed up only {counted(len(trap.chances), 'chance')} to leave"
            return undecided(found, few, trap.remedy, self._more)
        verdict = blamed(found, way, self._pushed_in(trap.start, trap.is_whitespace), trap.remedy, self._more)
        if verdict.holder == "model" and (unknown := self._put_off(trap)) >= GOOD_CHANCE:
            later = f"The model gives {share(unknown)} to tokens that leave the choice to a later one"
            return undecided(found, later, trap.remedy, self._more)
        return verdict

    def _put_off(self, trap: Trap) -> float:
        """A way out may take several tokens, as "}", a newline and "]" do, and only the first is seen."""
        if not trap.puts_off:
            return 0
        chances, total = trap.chances[-_FEWEST_CHANCES:], 0.0
        for index in chances:
            raw = self._steps[index].raw
            total += sum(
                raw[token] for token in np.flatnonzero(raw > 0.01).tolist() if trap.puts_off(index, token)
            )
        return total / len(chances)

    def _unfinished(self, reading: Reading) -> Diagnosis:
        needed = counted(max(int(reading.remaining(self._end)), 1), "more character")
        found = self._describing(f"The text is not complete yet{self._repeating(', and')}.", WayOut({}, []))
        return replace(found, cause=f"{self._name(reading)} needs at least {needed}.", cure=f"{self._more}.")

    def _circling(self, start: int) -> Diagnosis:
        """A repeat that no loop of a grammar accounts for."""

        def others(index: int) -> Mask:
            different: Mask = np.arange(len(self._ends)) != self._tokens[index]
            for reading in self._readings:
                different &= reading.mask(index)
            return different

        way = self._lately(range(start, self._end), others)
        found = self._describing("", way)
        found = replace(found, summary=f"Since token {(found.start or 0) + 1} the text{self._repeating('')}.")
        if not way.chances:
            return replace(found, cause="The grammar has left no choice of token.", cure=f"{self._more}.")
        return blamed(found, way, self._pushed_in(start, False), "Add Dry or Penalties", self._more)

    def _open(self) -> Diagnosis:
        """No loop and no repeat, so what counts is an end token: here, or else where a stage removed one."""
        now = self._way_to_end(range(self._end, len(self._steps)))
        complete = any(reading.complete for reading in self._readings)
        summary = (
            "The text is complete, and may stop." if complete else "The text ends in no repeat of tokens."
        )
        found = self._describing(summary, now)
        if self._upcoming and not self._upcoming.figures.get("may_stop", True) and not self._readings:
            return Diagnosis("The text is not complete yet.", "Its constraint needs more.", f"{self._more}.")
        if (final := now.chances.get("Final", 0)) >= GOOD_CHANCE:
            cause = f"Nothing is holding it shut: the next token ends it with a chance of {share(final)}."
            return replace(found, cause=cause, cure=f"{self._more}.")
        allowed = [index for index, step in enumerate(self._steps) if step.figures.get("may_stop", True)]
        for way in (now, self._way_to_end(allowed)):
            if held := held_by_a_stage(self._describing(summary, way), way, _STOPPING):
                return held
        because = "The model may have more to say" if self._upcoming else "The context is full"
        return undecided(found, because, _STOPPING, self._more)

    def _way_out(self, indices: Sequence[int], exits: Callable[[int], Mask]) -> WayOut:
        return measure((self._steps[index], exits(index)) for index in indices[-WINDOW:])

    def _way_to_end(self, indices: Sequence[int]) -> WayOut:
        return self._way_out(indices, lambda _: self._ends)

    def _lately(self, chances: Sequence[int], exits: Callable[[int], Mask]) -> WayOut:
        """A repeat feeds on itself, so a good chance early on doesn't count if it has gone since."""
        recent = chances[-max(sum(index >= self._end - WINDOW for index in chances), _FEWEST_CHANCES) :]
        way = self._way_out(recent, exits)
        if self._cycle and way.chances.get("Final", 0) >= GOOD_CHANCE:
            latest = self._way_out(recent[-max(len(recent) // 3, _FEWEST_CHANCES) :], exits)
            return latest if latest.chances.get("Final", 1) < GOOD_CHANCE else way
        return way

    def _name(self, reading: Reading) -> str:
        return reading.name if len(self._readings) > 1 else "The grammar"

    def _repeating(self, lead: str) -> str:
        if not (cycle := self._cycle):
            return ""
        labels = "".join(token_label(self._run.model, token) for token in self._tokens[cycle.span])
        return f"{lead} repeats “{shorten(labels, 80)}” {cycle.repeats:,} times"

    def _describing(self, summary: str, way: WayOut, start: int | None = None) -> Diagnosis:
        span = [] if start is None else self._tokens[start:]
        if cycle := self._cycle:
            span = self._tokens[cycle.span]
        return Diagnosis(
            summary,
            span=text_of(self._run.model, span),
            repeats=cycle.repeats if cycle else 0,
            start=cycle.start if cycle and start is None else start,
            exits=tuple(token_label(self._run.model, token) for token in way.likeliest),
            way_out=way.chances,
        )

    def _pushed_in(self, start: int, at_entry: bool) -> str:
        """A sentence, if a grammar refused most of what the model wanted, on entry or all along."""
        for judged in ([start] if at_entry else [], range(max(start, self._end - WINDOW), self._end)):
            for reading in self._readings:
                masses = {index: float(self._refused(reading, index).sum()) for index in judged}
                if masses and np.mean([*masses.values()]) > 0.5:
                    index = max(masses, key=masses.__getitem__)
                    wanted = token_label(self._run.model, int(self._refused(reading, index).argmax()))
                    return (
                        f"At token {index + 1} {reading.name if len(self._readings) > 1 else 'it'} refused "
                        f"{share(min(masses[index], 1))} of what the model wanted, most of all “{wanted}”."
                    )
        return ""

    def _refused(self, reading: Reading, index: int) -> Floats:
        return self._steps[index].raw * ~reading.mask(index)
