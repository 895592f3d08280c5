r"""The value of a formula such as 2\sqrt{3} or (x + 1)^2, by recursive descent.

A model's text is never run as code, and a short formula in fixed precision takes a bounded time. SymPy's
parsers, and the graders built on them, promise neither.
"""

import decimal
import math
import re
from decimal import Decimal

from lab.evaluation.marking.numerals import NUMERAL, numeral_value

MAX_CHARACTERS = 200
_TRAPS = [decimal.InvalidOperation, decimal.DivisionByZero, decimal.Overflow, decimal.Underflow]
_WORKING = decimal.Context(prec=120, Emax=9999, Emin=-9999, traps=_TRAPS)
_COMPARED = decimal.Context(prec=100, Emax=9999, Emin=-9999, traps=_TRAPS)
_TOKEN = re.compile(rf"{NUMERAL}|\\?(?:frac|sqrt|pi)|[a-zA-Z]+|\S")
_MIXED_NUMBER = re.compile(r"(?<![\d.^/])(\d+)(?: ?\\frac\{(\d+)\}\{(\d+)\}| (\d+)/(\d+))")
_CLOSING = {"(": ")", "{": "}"}


def evaluated(formula: str) -> Decimal | None:
    """To 100 digits, or None if it is no formula. Each letter stands for an irrational number of its own."""
    if len(formula) > MAX_CHARACTERS:
        return None
    tokens = _TOKEN.findall(_MIXED_NUMBER.sub(r"(\1+\2\4/\3\5)", formula))
    try:
        with decimal.localcontext(_WORKING):
            return _COMPARED.plus(_Parser(tokens).whole())
    except (ArithmeticError, ValueError, RecursionError):
        return None


class _Parser:
    """Each method reads one rule of the grammar and returns its value, or raises `ValueError`."""

    def __init__(self, tokens: list[str]) -> None:
        self._tokens = ["", *reversed(tokens)]  # the next is the last, and "" is the end

    def whole(self) -> Decimal:
        return self._sum_until("")

    def _takes(self, token: str) -> bool:
        if self._tokens[-1] != token:
            return False
        self._tokens.pop()
        return True

    def _sum_until(self, closing: str) -> Decimal:
        value = self._product()
        while not self._takes(closing):
            if self._tokens[-1] not in ("+", "-"):
                raise ValueError
            value += self._product()  # which reads the sign
        return value

    def _product(self) -> Decimal:
        value = self._signed()
        while True:
            if self._takes("*"):
                value *= self._signed()
            elif self._takes("/"):
                value /= self._signed()
            elif re.match(r"[\\a-zA-Z(]", self._tokens[-1]):  # as in 2x, but not 2 3
                value *= self._power()
            else:
                return value

    def _signed(self) -> Decimal:
        if self._takes("-"):
            return -self._signed()
        self._takes("+")
        return self._power()

    def _power(self) -> Decimal:
        base = self._atom()
        return base ** self._signed() if self._takes("^") else base

    def _atom(self) -> Decimal:
        token = self._tokens.pop()
        match token.removeprefix("\\"):
            case "(" | "{":
                return self._sum_until(_CLOSING[token])
            case "frac":
                return self._atom() / self._atom()
            case "sqrt":
                degree = self._sum_until("]") if self._takes("[") else 2
                return self._atom() ** (1 / Decimal(degree))
            case "pi":
                return Decimal(math.pi)
        if re.fullmatch(NUMERAL, token):
            return +numeral_value(token)
        if re.fullmatch("[a-zA-Z]{1,2}", token):  # more letters are a word
            self._tokens += token[1:]
            return Decimal(1000 + ord(token[0])).ln() - 5
        raise ValueError
