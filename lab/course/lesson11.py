"""The checks for lesson 11, on sampling that stays exact."""

from typing import Any

import numpy as np

from lab.course.answers import agrees, items, number, probability, require_fewest_tries, slip, wrong_kind
from lab.course.verdicts import NotYet, exercise
from lab.sampling.arrays import Floats


@exercise
def check_after_rejection(answer: Any) -> None:
    wanted = "three probabilities, such as (0.5, 0.25, 0.25)"
    given = np.array([probability(one) for one in items(answer, 3, wanted)])
    if not np.isclose(given.sum(), 1, atol=0.011):
        raise NotYet(f"They add up to {given.sum():.4g}, and probabilities add up to 1.")
    p, q = np.array([0.6, 0.3, 0.1]), np.array([0.2, 0.2, 0.6])
    accepted = np.minimum(p, q)
    written = accepted + (1 - accepted.sum()) * given
    if not np.allclose(written, p, rtol=0, atol=1e-4):
        raise NotYet(
            f"The accepted guesses give {_listed(accepted)}. With yours for the rest, the tokens come out "
            f"as {_listed(written)}, and p is {_listed(p)}."
        )


def _listed(probs: Floats) -> str:
    return f"({', '.join(f'{one:.4g}' for one in probs)})"


@exercise
def check_size_and_resampled(answer: Any) -> None:
    wanted = "a number, and True or False"
    size, resampled = items(answer, 2, wanted)
    if not isinstance(resampled, bool | np.bool_):
        raise wrong_kind(answer, wanted)
    size, squares = number(size), 0.7**2 + 3 * 0.1**2
    if not 1 <= size <= 4:
        advice = slip(size, {"stop at the sum of the squares": squares}, decimals=2)
        raise NotYet(f"Four particles are worth from 1 to 4 equal ones, and never {size:g}.{advice}")
    if not agrees(size, 1 / squares, decimals=1):
        raise NotYet(
            f"For a size of {size:g}, the squares of the weights would add up to {1 / size:.3f}. "
            f"These add up to {squares:.3f}."
        )
    if not resampled:
        raise NotYet(
            f"The size is right. They are resampled when it is under half of 4, and it is {size:.3g}."
        )


@exercise
def check_particles(answer: Any) -> None:
    require_fewest_tries(answer, "particle", chance=0.05, wanted=0.99, success="one or more start it")
