"""What a sentence gives as its answer: a number with words around it, a letter and a reason, or a phrase."""

import re

from lab.evaluation.marking.forms import CURRENCY, SUFFIX, form_of, unwrapped
from lab.evaluation.marking.notation import plain
from lab.evaluation.marking.numerals import NUMERAL

_REASON = re.compile(
    r"(?i)(?:[,;:]| -|—) ?(?:as|which|so|given|not|the|i\.e)\b|[,;:]? \(?(?:because|since)\b"
    r"| \((?!or\b)(?=[^()]*[a-z]{3}|[\d +*/=-]+[+*/=-][\d ]+\))"
)
# A formula is taken whole, so that 1/2 passes for neither 1 nor 2, and 2\sqrt{3} for neither 2 nor 3.
_PIECE = rf"(?:{NUMERAL}|\\[a-zA-Z]+|sqrt|[-+*/^(){{}}\[\]]|(?<=\d)(?::(?=\d)|[a-ceiknp-rtx-z](?![a-z])))++"
_JOINT = r"(?: ?[-+*/^] | (?=\\|pi\b|\d+/\d)(?:pi\b)?)"
_FORMULA = re.compile(rf"(?<![\w.]){_PIECE}(?:{_JOINT}(?:{_PIECE})?)*+(?:{SUFFIX})?")
# What changes a number's meaning, from before it and from after it.
_DENIAL = re.compile(
    r"(?i)(?:\b(?:not|than|at least|at most|under|below|above|root|half|twice)|n't)\b"
    r"|\w ?[+*/^] ?$|\b[a-z] ?- ?$"
)
_ALTERATION = re.compile(r"(?i)\b(?:or|squared|cubed|factorial|and a half)\b|^ ?(?:[-+*/^] ?[a-z]|[xyz])\b")
# Notation that has no value here, as in f(2), ln 2, |-2|, 2ab, 2 n or 10_2. The number is only a part of it.
_FUNCTION = re.compile(r"\b(?:(?:ln|log|exp|abs|sin|cos|tan) ?|[a-zA-Z])\(?$")
_FACTOR = re.compile(r"(?!st|nd|rd|th|[ap]m|lb|oz)[a-z]{1,2}\b| [a-z]$|_\w|\|")
_SIGN = re.compile(r"[<>≤≥≠±]|\\[a-z]")
_CIRCUMSTANCE = re.compile(r"(?i)(?<=[a-z]) (?:in|for|per|after|at|on|over|from|with) (?=\D*\d)")
_CHOICE = re.compile(
    r"(?i:(?:option|choice|letter) )?[\"'$(\[]*(?P<label>(?i:yes|no|true|false|[a-z]))(?!\w|'\w)[\"'$]*"
    r"(?:[)\]]|[.:!](?: |$)|$|(?:,| -| ?—) ?(?=\w\w|I )| \((?=\w\w)"
    r"|(?i: (?:because|since|as|is (?:the )?(?:correct|right|best|answer))\b)|(?<=[B-H]) (?=[A-Z\d]\w))"
)
_ANOTHER_CHOICE = re.compile(r"\W*(?:(?:or|and) \(?(?:[A-Z]|(?i:yes|no|true|false))\b|[A-Z](?:[),]|$))")


def without_reason(sentence: str) -> str:
    reason = _REASON.search(sentence, 1)
    return sentence[: reason.start()] if reason else sentence


def right_side(sentence: str) -> str:
    """What a chain of equals signs comes to. Several equations, as in x = 1 or x = 2, stay whole."""
    sides = re.split(r"(?<![<>!=])=(?!=)", sentence)
    if len(sides) == 1 or any(re.search(r", |;|\b(?:or|and)\b", side) for side in sides[1:-1]):
        return sentence
    if re.fullmatch(rf" *-?{NUMERAL} *", sides[-2]) and form_of(sides[-1]).value is None:  # 7 = 3 + 4
        return sides[-2].strip()
    return sides[-1].strip()


def numbers_in(text: str) -> list[str]:
    """Each number or formula, with its sign and unit."""
    found = (_trimmed(match[0]) for match in _FORMULA.finditer(_for_numbers(text)))
    return [formula for formula in found if re.search(r"\d|\\pi", formula)]


def _for_numbers(text: str) -> str:
    text = CURRENCY.sub("", re.sub(r"\\[()\[\]]", "", plain(text)))
    text = re.sub(r"(?<=[{(^]) | (?=[{})^])", "", text)
    return re.sub(r"(?i)(?<!\d )\b(?:minus|negative) (?=\d)", "-", text)


def _trimmed(formula: str) -> str:
    """Without the punctuation of the sentence around it."""
    formula = formula.lstrip("*/)]}").rstrip("-+*/([{ ")
    opened = sum(map(formula.count, "([{")) - sum(map(formula.count, ")]}"))
    if opened:
        return formula.lstrip("([") if opened > 0 else formula.rstrip(")]")
    return formula


def the_number(sentence: str) -> str | None:
    """The one number that a sentence gives, or None if it has none.

    A sentence that gives several, or denies or alters its number, is returned whole, and so equals none.
    """
    sentence = unwrapped(right_side(without_reason(plain(sentence))))
    if form_of(sentence).is_number:
        return sentence
    if (circumstance := _CIRCUMSTANCE.search(sentence)) and numbers_in(sentence[: circumstance.start()]):
        sentence = sentence[: circumstance.start()]  # 18 eggs in 3 days
    if not (numbers := numbers_in(sentence)):
        return None
    before, _, after = _for_numbers(sentence).partition(numbers[0])
    is_altered = _DENIAL.search(before) or _ALTERATION.search(after) or _SIGN.search(before + after)
    is_a_part = _FUNCTION.search(before) or _FACTOR.match(after)
    return sentence if len(numbers) > 1 or is_altered or is_a_part else numbers[0]


def the_choice(text: str) -> str | None:
    """The letter, or the yes or no, with which a text starts, unless it goes on to offer another."""
    first, *others = [plain(line) for line in text.strip().split("\n", 1)]
    if not (choice := _CHOICE.match(first)):
        labelled = set(re.findall(r"\(([A-Z])\)", first))  # as in Lisbon (B)
        return labelled.pop() if len(labelled) == 1 and not others and not _DENIAL.search(first) else None
    label, rest = choice["label"], first[choice.end() :]
    if _ANOTHER_CHOICE.match(rest):
        return None
    if len(label) == 1:  # a text that lists the options chooses none
        following = re.escape(chr(ord(label) + 1))
        if re.search(rf"(?<!not)(?<!\S)\(?{following}\) ", without_reason(rest)):
            return None
        if others and re.match(rf"\(?{following}[).] ", others[0]):
            return None
    return label
