"""The checks for lesson 5, on Mirostat."""

from typing import TYPE_CHECKING, Any

from lab.course.answers import agrees, number, slip, wrong_kind
from lab.course.verdicts import NotYet, exercise
from lab.generation.run import generate
from lab.model.protocol import LanguageModel
from lab.samplers.bias import IgnoreEos
from lab.samplers.mirostat import Mirostat2
from lab.sampling.chain import Chain
from lab.sampling.stage import Stage

if TYPE_CHECKING:
    import pandas as pd

_TAU, _ETA = 3, 0.1
_DECIMALS = 2  # as the lesson's table shows its numbers


@exercise
def check_mu(answer: Any, frame: "pd.DataFrame") -> None:
    given = number(answer)
    mu, sampled, raw = (float(frame[column][20]) for column in ("mu", "sampled_surprise", "surprise"))
    from_the_table = _corrected(round(mu, _DECIMALS), round(sampled, _DECIMALS))
    if any(agrees(given, right, _DECIMALS) for right in (frame["mu"][21], from_the_table)):
        return
    slips = {
        "feed back the model's surprise": _corrected(mu, raw),
        "add the correction": mu + _ETA * (sampled - _TAU),
        "leave out eta": mu - (sampled - _TAU),
        "leave out tau": mu - _ETA * sampled,
    }
    raise NotYet(
        f"To take mu from {mu:.3f} to {given:.3f}, the surprise fed back would have to be "
        f"{_TAU + (mu - given) / _ETA:.2f} bits. This run feeds back the sampled surprise, which at row 20 "
        f"is {sampled:.2f}.{slip(given, slips, _DECIMALS)}"
    )


@exercise
def check_stage(answer: Any, model: LanguageModel) -> None:
    if not isinstance(answer, Stage | Chain):
        raise wrong_kind(answer, "a stage, such as Temperature(0.9)")
    run = generate(model, "Once upon a time", IgnoreEos() | answer | Mirostat2(tau=_TAU), max_tokens=40)
    frame = run.to_frame()
    if (highest := frame["mu"].max()) <= 12:
        raise NotYet(
            f"In 40 tokens mu gets no higher than {highest:.2f}, and over 12 is wanted. It climbs only while "
            f"the sampled surprise is under 3 bits, and that averages {frame['sampled_surprise'].mean():.2f}."
        )


def _corrected(mu: float, surprise: float) -> float:
    return mu - _ETA * (surprise - _TAU)
