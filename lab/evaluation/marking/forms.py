"""An answer in the form in which it is compared: its text without wrapping, and any value that it has."""

import re
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from lab.evaluation.marking.arithmetic import MAX_CHARACTERS, evaluated
from lab.evaluation.marking.notation import plain
from lab.evaluation.marking.numerals import IN_WORDS, NUMERAL, numeral_value

_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_UNITS = {
    "%": "%|percent|per cent",
    "°": "°|degrees?",
    "mm": "mm|millimet(?:er|re)s?",
    "cm": "cm|centimet(?:er|re)s?",
    "km": "km|kilomet(?:er|re)s?",
    "m": "m|met(?:er|re)s?",
    "kg": "kg|kilograms?",
    "g": "g|grams?",
    "ml": "ml|millilit(?:er|re)s?",
    "l": "l|lit(?:er|re)s?",
    "inch": "inch(?:es)?",
    "ft": "ft|foot|feet",
    "mile": "miles?",
    "s": "s|seconds?",
    "min": "min|minutes?",
    "h": "h|hours?",
    "day": "days?",
    "year": "years?",
    "cent": "cents?",
}
SUFFIX = (
    rf"(?: (?P<scale>{'|'.join(_SCALES)}))?"
    rf"(?: ?(?P<unit>{'|'.join(_UNITS.values())})(?P<power>\^\d)?)?(?![a-zA-Z])"
)
"""What may follow a number and still be part of it."""
CURRENCY = re.compile(r"(?:US|[ACR])?[$€£¥₹] ?(?=[-\d.])|[$€£¥₹]|\b(?:USD|EUR|GBP|CHF|dollars?|euros?)\b")
_QUANTITY = re.compile(rf"(?P<formula>.*?[\d)}} ]){SUFFIX}")
_PAIRS = [("$", "$"), ("\\(", "\\)"), ("\\[", "\\]"), ("*", "*"), ("`", "`"), ('"', '"'), ("'", "'")]
_MOST_WRAPPINGS = 5


class Form(NamedTuple):
    text: str
    value: Decimal | tuple[Decimal | str, ...] | None = None
    """Of a number or a formula. For a point or an interval, its brackets and the values between them."""
    unit: str = ""
    has_variable: bool = False

    @property
    def is_number(self) -> bool:
        return isinstance(self.value, Decimal) and not self.has_variable

    @property
    def is_choice(self) -> bool:
        return bool(re.fullmatch("[a-z]|yes|no|true|false", self.text))

    @property
    def vote(self) -> object:
        """Equal for answers that a majority vote counts together."""
        return self.text if self.value is None else self.value

    def equals(self, other: "Form") -> bool:
        """A unit may be left out, and 50% is also 0.5."""
        if self.text == other.text:
            return True
        if self.value is None or other.value is None:
            return False
        if self.unit and other.unit:
            return (self.value, self.unit) == (other.value, other.unit)
        return self.value == other.value or self._as_share == other._as_share

    @property
    def _as_share(self) -> object:
        return self.value.scaleb(-2) if self.unit == "%" and isinstance(self.value, Decimal) else self.value


@lru_cache(maxsize=4096)
def form_of(answer: str) -> Form:
    bare = unwrapped(plain(answer))
    # A space counts only between words.
    text = re.sub(r"(\\[a-z]+) | (?!\w)|(?<!\w) ", r"\1", bare.casefold())
    if text in IN_WORDS:
        return Form(text, Decimal(IN_WORDS[text]))
    bare = CURRENCY.sub("", bare).strip()
    if re.fullmatch(rf"[-+]?{NUMERAL}", bare):  # of any length, and exactly
        value = numeral_value(bare.lstrip("+-"))
        return Form(text, value.copy_negate() if bare[0] == "-" else value)
    if len(bare) > MAX_CHARACTERS:
        return Form(text)
    if listed := re.fullmatch(r"([(\[])(.+,.+)([)\]])", bare):
        values = [_value(item) for item in listed[2].split(",")]
        known = [value for value in values if value is not None]
        return Form(text, (listed[1], *known, listed[3]) if len(known) == len(values) else None)
    if (parts := _QUANTITY.fullmatch(bare)) and (number := _value(parts["formula"])) is not None:
        unit = next((unit for unit, names in _UNITS.items() if re.fullmatch(names, parts["unit"] or "")), "")
        scaled = number * _SCALES[parts["scale"]] if parts["scale"] else number
        return Form(text, scaled, unit + (parts["power"] or ""), _has_variable(parts["formula"]))
    return Form(text, _value(bare), has_variable=_has_variable(bare))


def _has_variable(formula: str) -> bool:
    return bool(re.search("[a-zA-Z]", re.sub(f"{NUMERAL}|frac|sqrt|pi", "", formula)))


def _value(formula: str) -> Decimal | None:
    """None for a word, and for a sum that is not worked out: 3 + 4 may be the question, or a date."""
    if not re.search(r"[\d\\+^]|^ *pi *$", formula):
        return None
    is_arithmetic = not re.search(r"[\\^a-zA-Z]", re.sub(NUMERAL, "0", formula))
    if is_arithmetic and re.search(r"[\d)] *[-+*(]|/.*/", formula):
        return None
    return evaluated(formula)


def unwrapped(answer: str) -> str:
    """Without the quotes, emphasis and closing stop around it. A sign that is the whole answer stays."""
    for _ in range(_MOST_WRAPPINGS):
        is_factorial = re.fullmatch(r"\d+!", answer)
        inner = answer if is_factorial else re.sub(r"(?<![.!])[.!]$", "", answer).strip()
        for opening, closing in _PAIRS:
            if len(inner) > len(opening + closing) and inner.startswith(opening) and inner.endswith(closing):
                inner = inner[len(opening) : -len(closing)].strip()
        # As in (B), B) or (Paris). Other brackets, as in (1, 2) or ) ], are part of the answer.
        if label := re.fullmatch(r"\((\w[\w .'-]*)\)|(\w)\)|'(\d[\d.]*)", inner):
            inner = label[1] or label[2] or label[3]
        answer = inner or answer
    return answer
