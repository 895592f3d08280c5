"""A diagnosis, and what is to blame for a way out that the text doesn't take."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from lab import display
from lab.generation.diagnosis.exits import WayOut
from lab.sampling.explanation.formatting import share

Holder = Literal["grammar", "sampler", "model"]
# Chances at each step: one with which a text gets out in the end, and one with which it soon does.
_FAIR_CHANCE, GOOD_CHANCE = 0.01, 0.1


@dataclass(frozen=True)
class Diagnosis:
    summary: str
    """What the text is doing."""
    cause: str = ""
    cure: str = ""
    holder: Holder | None = None
    """What holds the way out shut, if anything can be shown to."""
    span: str = ""
    """The text that repeats, or else all that was written in the loop."""
    repeats: int = 0
    start: int | None = None
    """The index of the token at which the trouble starts."""
    rule: str | None = None
    line: int | None = None
    exits: tuple[str, ...] = ()
    """The likeliest tokens that would get out."""
    way_out: Mapping[str, float] = field(default_factory=dict)
    """Their probability, with all other such tokens', before the chain and after each stage."""
    closed: tuple[tuple[str, int], ...] = ()
    """Each rule that can no longer be reached, and the index of the token that closed it off."""

    def __repr__(self) -> str:
        chances = ", ".join(f"{stage} {share(chance)}" for stage, chance in self.way_out.items())
        way = (
            f"The way out is {self.exits_shown}. Its probability at each chance: {chances}."
            if self.exits
            else ""
        )
        return "\n".join(filter(None, [self.summary, way, self.cause, self.cure]))

    @property
    def exits_shown(self) -> str:
        return " or ".join(f"“{label}”" for label in self.exits)

    def _repr_html_(self) -> str:
        return display.html("diagnosis", diagnosis=self)


def blamed(found: Diagnosis, way: WayOut, refusal: str, remedy: str, more: str) -> Diagnosis:
    """`refusal` says what the grammar refused, if that was most of what the model wanted.

    `remedy` is the cure for this kind of trap, and `more` the way to get more tokens.
    """
    if not way.chances:
        return undecided(found, "The lab found no token that would have got out", remedy, more)
    if held := held_by_a_stage(found, way, remedy):
        return held
    raw, final, cut = way.chances["Raw"], way.chances["Final"], way.sharpest_cut
    if final >= GOOD_CHANCE:
        cause = f"Nothing is holding it shut: on average it gets out with a chance of {share(final)}."
        return replace(found, cause=cause, cure=f"{more}. Or {_continuing(remedy)}.")
    if refusal:
        cause = f"The grammar is holding it shut, by leaving the model little else to write. {refusal}"
        cure = f"{remedy}. Then allow what the model wanted, or describe the format in the prompt."
        return replace(found, holder="grammar", cause=cause, cure=cure)
    if raw >= GOOD_CHANCE:
        return undecided(found, "No one stage takes away most of the way out", remedy, more)
    rest = f", and {cut.stage} takes that to {share(cut.after)}" if cut else ""
    cause = f"The model is holding it shut: it gives the way out only {share(raw)}{rest}."
    if not found.repeats and found.span.strip():
        also = f" No span repeats exactly, so if the model just has more to say, {_continuing(more)}."
    else:
        also = " Dry or Penalties would also break the repeat." if found.repeats and found.rule else ""
    return replace(found, holder="model", cause=cause, cure=f"{remedy}.{also}")


def held_by_a_stage(found: Diagnosis, way: WayOut, remedy: str) -> Diagnosis | None:
    """If one stage takes away a way out that the model would have taken, or a constraint forbids it."""
    final, cut = way.chances.get("Final", 0), way.block or way.sharpest_cut
    if not cut or final >= GOOD_CHANCE:
        return None
    matters = cut.before >= GOOD_CHANCE or (cut.before >= _FAIR_CHANCE and final < cut.before / 5)
    if not (matters or way.block):
        return None
    taking = f"{cut.stage} takes the way out from {share(cut.before)} to {share(cut.after)}."
    if cut.stage in way.constraints:
        cure = f"Change {cut.stage} so that it allows the way out, or remove it."
        return replace(found, holder="grammar", cause=f"A grammar is holding it shut: {taking}", cure=cure)
    cure = f"Loosen {cut.stage}. Or {_continuing(remedy)}."
    return replace(found, holder="sampler", cause=f"A sampler is holding it shut: {taking}", cure=cure)


def undecided(found: Diagnosis, because: str, remedy: str, more: str) -> Diagnosis:
    cause = f"{because}, so there is no telling whether anything holds it shut."
    return replace(found, cause=cause, cure=f"{more}. If it still doesn't end, {_continuing(remedy)}.")


def _continuing(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]
