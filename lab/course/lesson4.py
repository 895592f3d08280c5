"""The checks for lesson 4, on repetition."""

from typing import Any

import numpy as np

from lab.course.answers import agrees, instance, number, slip
from lab.course.verdicts import NotYet, exercise
from lab.generation.run import Run
from lab.model.protocol import LanguageModel
from lab.samplers.penalties import Penalties
from lab.sampling.chain import Chain

_SLIPS = {
    "subtract before you scale": (6 - 3 * 0.5 - 1) / 1.5,
    "multiply a positive logit": 6 * 1.5 - 3 * 0.5 - 1,
    "scale once for each use": 6 / 1.5**3 - 3 * 0.5 - 1,
    "subtract frequency only once": 6 / 1.5 - 0.5 - 1,
    "subtract presence for each use": 6 / 1.5 - 3 * 0.5 - 3,
    "leave out presence": 6 / 1.5 - 3 * 0.5,
    "leave out frequency": 6 / 1.5 - 1,
    "leave out the scaling": 6 - 3 * 0.5 - 1,
}


@exercise
def check_logit(answer: Any) -> None:
    logit, penalty = number(answer), Chain(Penalties(1.5, frequency=0.5, presence=1))
    used, unused = penalty.apply([6.0, 0.0], prompt=[0, 0, 0]).probs
    if not agrees(logit, np.log(used / unused), decimals=2):
        yours = Chain().apply([logit, 0.0]).probs[0]
        raise NotYet(
            f"Against one other token, with a logit of 0, a logit of {logit:g} would win {yours:.2%} of the "
            f"draws. After the penalties this token wins {used:.2%}.{slip(logit, _SLIPS, decimals=2)}"
        )


@exercise
def check_penalty(answer: Any, model: LanguageModel, looping: str, again: int, shopping: str) -> None:
    penalty = instance(answer, Penalties, "one Penalties stage, such as Penalties(1.1)")
    (newline,) = model.tokenize("\n")
    repeat = Run(model, looping, penalty).peek().probs[again]
    new_item = Run(model, shopping, penalty).peek().probs[newline]
    faults = []
    if repeat >= 0.05:
        faults.append(f"The sentence starts again with probability {repeat:.1%}, and under 5% is wanted.")
    if new_item < 0.5:
        faults.append(f"The list's newline has {new_item:.1%}, and 50% or more is wanted.")
    if faults:
        raise NotYet(" ".join(faults))
