"""The checks for lesson 7, on structured output."""

import json
from typing import Any

from lab.course.answers import agrees, instance, items, probability, slip
from lab.course.languages import require_language
from lab.course.verdicts import NotYet, exercise
from lab.grammar.stage import Grammar

_STARS, _VERDICTS = (1, 2, 3, 4, 5), ("buy", "skip")
_AX, _BX = 0.9 * 0.01, 0.1 * 0.8


@exercise
def check_rating(answer: Any) -> None:
    schema = instance(answer, dict, 'a schema as a dict, such as {"type": "object"}')
    values = [
        *({"stars": stars, "verdict": verdict} for stars in _STARS for verdict in _VERDICTS),
        *({"stars": stars, "verdict": "buy"} for stars in (0, 6, 2.5, -1, 10, "3", True, None)),
        *({"stars": 3, "verdict": verdict} for verdict in ("no", "maybe", "Buy", "buy it", "", 1, None)),
        {"verdict": "buy"},
        {"stars": 3},
        {},
        {"verdict": "buy", "stars": 3},
    ]
    require_language(Grammar(schema=schema), _is_a_rating, map(json.dumps, values))


def _is_a_rating(text: str) -> bool:
    """Keys after the two that are asked for do no harm."""
    value = json.loads(text)
    if not isinstance(value, dict) or list(value)[:2] != ["stars", "verdict"]:
        return False
    return value["stars"] is not True and value["stars"] in _STARS and value["verdict"] in _VERDICTS


@exercise
def check_masked_and_own(answer: Any) -> None:
    masked, own = map(probability, items(answer, 2, "two probabilities, such as (0.5, 0.5)"))
    preference = _AX / (_AX + _BX)
    if not agrees(masked, 0.9, decimals=2):
        slips = {"give the two in the other order": preference, "leave out the mask": _AX}
        raise NotYet(
            f"If the mask gave AX {masked:.1%} of the time, just that share of its texts would start with A. "
            f"But at the first token it removes nothing.{slip(masked, slips, decimals=2)}"
        )
    if not agrees(own, preference, decimals=2):
        slips = {
            "don't renormalise": _AX,
            "leave out the first token": 0.01 / 0.81,
            "give BX": 1 - preference,
        }
        raise NotYet(
            f"The first is right. The second leaves {1 - own:.1%} for BX and {own:.1%} for AX, but the model "
            f"finds the whole text BX {_BX / _AX:.2f} times as likely as AX.{slip(own, slips, decimals=2)}"
        )
