"""Numbers as people and spreadsheets write them: 1,200.5, 1 200, 1.200,5 and 1.2E+03."""

import re
from decimal import Decimal

_WITH_DECIMAL_COMMA = r"[1-9]\d{0,2}(?:[. ']\d{3})++,\d+|[1-9]\d{0,2}(?:\.\d{3}){2,}(?!\d)"
_GROUPED = r"(?:[1-9]\d{0,2}(?:[, '_]\d{3}(?!\d))++|[1-9]\d?(?:,\d\d(?!\d))++,\d{3}(?!\d))(?:\.\d+)?"
_LONE_COMMA = r"(?<!\d,)\d++,\d++(?![,.]\d)"  # 1,5, but not a part of 1,5,7
_EXPONENT = r"(?:[eE][-+]?\d{1,4}(?!\d))?"
NUMERAL = rf"(?>{_WITH_DECIMAL_COMMA}|{_GROUPED}|{_LONE_COMMA}|\d+(?:\.\d+)?|\.\d+){_EXPONENT}"
AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
"""1,200 and 1.200 each have another value where the decimal mark is a comma."""

_SMALL = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven"),
    *("twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"),
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
IN_WORDS = {word: number for number, word in enumerate(_SMALL)} | {
    f"{tens}-{_SMALL[ones]}" if ones else tens: 10 * place + ones
    for place, tens in enumerate(_TENS, 2)
    for ones in range(10)
}


def has_decimal_comma(numeral: str) -> bool:
    """Whether it can be read only with a comma as the decimal mark."""
    digits = numeral.lower().partition("e")[0]
    if re.fullmatch(_GROUPED, digits):
        return False
    return bool(re.fullmatch(f"{_WITH_DECIMAL_COMMA}|{_LONE_COMMA}", digits))


def numeral_value(numeral: str) -> Decimal:
    """Of a text that matches `NUMERAL`. An ambiguous one is read as in English."""
    if has_decimal_comma(numeral):
        numeral = numeral.replace(".", "").replace(",", ".")
    return Decimal(re.sub("[, '_]", "", numeral))
