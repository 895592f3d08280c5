"""Stages that sharpen or flatten the distribution, and keep the order of the tokens."""

import numpy as np

from lab.sampling.arrays import Floats
from lab.sampling.candidates import Candidates
from lab.sampling.context import Context
from lab.sampling.declaration.definition import Definition
from lab.sampling.declaration.parameters import parameter
from lab.sampling.explanation.formatting import share
from lab.sampling.explanation.working import Curve, Working
from lab.sampling.stage import Stage

_COLDEST = 1e-30  # a dynamic temperature below this is too small to divide by, and its limit is greedy


def _not_the_favourite(stage: Stage, token: int, context: Context) -> str:
    favourite = int(context.candidates.leading(1)[0])
    return (
        f"{stage.label} removes {context.quote(token)}: only the favourite, {context.quote(favourite)}, "
        "stays."
    )


def _divided(candidates: Candidates, t: float) -> str:
    if len(candidates) == 1 or t <= _COLDEST:
        return "only the favourite stays"
    first, second = candidates.ranked_logits[:2]
    return (
        f"the favourite's lead of {first:.2f} − {second:.2f} = {first - second:.2f} becomes "
        f"{first - second:.2f} / {t:.3g} = {(first - second) / t:.3g}"
    )


def temperature(logits: Floats, t: float) -> Floats:
    """The new logits."""
    if t == 0:  # the limit: only the favourite stays
        return np.where(np.arange(len(logits)) == np.argmax(logits), logits, -np.inf)
    return logits / t


class Temperature(Stage):
    """Sharpen the distribution below 1, flatten it above 1."""

    family = "Sharpening and flattening"
    formula = "logit / t; greedy at t = 0"
    citation = "Ackley, Hinton and Sejnowski, Cognitive Science 9, 1985"
    definition = Definition(temperature)

    t: float = parameter(default=0.8, low=0, slider=(0, 3, 0.05), help="Divides each logit; 0 is greedy.")

    @property
    def is_neutral(self) -> bool:
        return self.t == 1

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        return candidates.with_logits(temperature(candidates.logits, self.t))

    def why_removed(self, token: int, context: Context) -> str:
        return _not_the_favourite(self, token, context)

    def why_changed(self, token: int, logit: float, context: Context) -> str:
        return f"{self._moved(token, logit, context)}: it is divided by the temperature, {self.t:g}."

    def why_idle(self, context: Context) -> str:
        return "the tokens that came in are equally likely"

    def show_working(self, after: Candidates, context: Context) -> Working:
        return Working(_divided(context.candidates, self.t))


def dynamic_temperature(log_probs: Floats, t: float, range: float, exponent: float) -> float:
    """The temperature for this step."""
    coolest, hottest = max(t - range, 0), t + range
    return float(coolest + (hottest - coolest) * relative_entropy(log_probs) ** exponent)


def relative_entropy(log_probs: Floats) -> float:
    entropy = np.sum(np.exp(log_probs) * np.abs(log_probs))
    uniform_entropy = np.log(max(len(log_probs), 2))
    return float(min(entropy / uniform_entropy, 1))


class DynamicTemperature(Stage):
    """A temperature that is low where the model is sure and high where it is not."""

    family = "Sharpening and flattening"
    formula = "logit / T; T runs from max(0, t − range) to t + range by (entropy / ln count)^exponent"
    citation = "llama.cpp's --dynatemp-range; arXiv 2309.02772"
    definition = Definition(dynamic_temperature, relative_entropy)
    reports = {
        "temperature": "the temperature used",
        "relative_entropy": "the entropy that came in, as a share of the most that so many tokens can have",
    }

    t: float = parameter(default=0.8, low=0, slider=(0, 3, 0.05), help="The middle of the temperatures.")
    range: float = parameter(default=0.5, low=0, slider=(0, 2, 0.05), help="How far it may move from t.")
    exponent: float = parameter(
        default=1.0, low=0, slider=(0, 5, 0.05), help="Above 1, it stays cool for longer."
    )

    @property
    def is_neutral(self) -> bool:
        return self.t == 1 and self.range == 0

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        if len(candidates) == 1 and self.range:
            return candidates
        t = dynamic_temperature(candidates.log_probs, self.t, self.range, self.exponent)
        context.report(temperature=t, relative_entropy=relative_entropy(candidates.log_probs))
        return candidates.with_logits(temperature(candidates.logits, t if t > _COLDEST else 0))

    def why_removed(self, token: int, context: Context) -> str:
        return _not_the_favourite(self, token, context)

    def why_changed(self, token: int, logit: float, context: Context) -> str:
        t, relative = context.figures["temperature"], context.figures["relative_entropy"]
        return (
            f"{self._moved(token, logit, context)}: it is divided by {t:.3g}, the temperature for an entropy "
            f"that is {relative:.0%} of its maximum."
        )

    def show_working(self, after: Candidates, context: Context) -> Working:
        if (t := context.figures.get("temperature")) is None:
            return Working("")
        coolest, relative = max(self.t - self.range, 0), context.figures["relative_entropy"]
        return Working(
            f"T = {coolest:g} + {self.t + self.range - coolest:g} × {relative:.3f}^{self.exponent:g} = "
            f"{t:.3g}; {_divided(context.candidates, t)}"
        )


def smoothing(logits: Floats, factor: float, curve: float) -> Floats:
    """The new logits. At a curve of 1 they are top − factor × d²."""
    top = float(logits.max())
    d = logits - top
    return top + factor / 2 * d * d * ((curve - 1) * d - (3 - curve))


class Smoothing(Stage):
    """Bend the logits into a parabola: the leading tokens draw level, and the tail falls away."""

    family = "Sharpening and flattening"
    formula = "with d = logit − max: max − factor (3 − curve)/2 d² + factor (curve − 1)/2 d³"
    citation = "Quadratic sampling, in text-generation-webui and KoboldCpp"
    definition = Definition(smoothing)
    reports = {"smoothing_pivot": "the highest logit, from which d is measured"}

    factor: float = parameter(
        default=0.3, low=0, slider=(0, 3, 0.01), help="Higher is sharper; 0 turns the stage off."
    )
    curve: float = parameter(
        default=1.0,
        low=1,
        slider=(1, 3, 0.05),
        help="Above 1, the tail falls faster. Above 3, the order can change.",
    )

    @property
    def is_neutral(self) -> bool:
        return self.factor == 0

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        if self.is_neutral:
            return candidates
        context.report(smoothing_pivot=candidates.top_logit)
        return candidates.with_logits(smoothing(candidates.logits, self.factor, self.curve))

    def why_changed(self, token: int, logit: float, context: Context) -> str:
        top = context.figures["smoothing_pivot"]
        return (
            f"{self._moved(token, logit, context)}: smoothing turns its distance of "
            f"{top - context.candidates.logit(token):.3g} from the highest into {top - logit:.3g}."
        )

    def show_working(self, after: Candidates, context: Context) -> Working:
        top, cubic = context.figures["smoothing_pivot"], self.factor * (self.curve - 1) / 2
        formula = f"{top:.2f} − {self.factor * (3 - self.curve) / 2:.3g} d²"
        if cubic:
            formula += f" + {cubic:.3g} d³"
        return Working(f"{formula}, with d = logit − {top:.2f}")


def greedy(logits: Floats) -> int:
    """The index of the one token that stays."""
    return int(np.argmax(logits))


class Greedy(Stage):
    """Keep only the most likely token."""

    family = "Sharpening and flattening"
    formula = "keep the first maximum"
    citation = "llama.cpp's greedy sampler"
    definition = Definition(greedy)

    def apply(self, candidates: Candidates, context: Context) -> Candidates:
        return candidates.keep_at([greedy(candidates.logits)])

    def why_removed(self, token: int, context: Context) -> str:
        return _not_the_favourite(self, token, context)

    def show_working(self, after: Candidates, context: Context) -> Working:
        probs = context.candidates.ranked_probs
        return Working(
            f"keep {context.quote(int(after.ids[0]))}, at {share(probs[0])}", Curve("probability", probs)
        )
