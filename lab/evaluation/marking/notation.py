"""One spelling for what LaTeX, Markdown and Unicode can write in several ways."""

import re
import unicodedata

_FRACTIONS = {
    sign: "\\frac{%s}{%s}" % tuple(unicodedata.normalize("NFKC", sign).split("\u2044"))  # noqa: UP031
    for sign in "¼½¾⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"
}
_CHARACTERS = str.maketrans(
    {
        **dict.fromkeys("\u00a0\u2007\u2009\u202f", " "),
        **dict.fromkeys("\u2010\u2011\u2013\u2212", "-"),
        **dict.fromkeys("\u2018\u2019", "'"),
        **dict.fromkeys("\u201c\u201d", '"'),
        **dict.fromkeys("×·", "*"),
        **{"÷": "/", "π": "\\pi ", "√": "\\sqrt "},
        **_FRACTIONS,
    }
)
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
_FONT = r"\\(?:text(?:bf|it|rm|tt|normal)?|math(?:bf|rm|it|sf)|mbox|boxed|operatorname) *\{([^{}]*)\}"
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<=\d)\*\*(?=[\d(-])", "^"),
        (r"(?<![\w*])\*\*(?=[^\s*])|(?<=[^\s*])\*\*(?![\w*])", ""),  # bold
        (r"\\(?:left|right|displaystyle)(?![a-z])|(?<!\\)\\!", ""),
        (r"(?<!\\)\\(?:[,;: ]|q?quad\b)", " "),
        (r"\{,\}", ","),
        (r"\\([$%])", r"\1"),
        (r"\^ *(?:\\circ|\{\\circ\})", "°"),
        (r"\\(?:times|cdot)(?![a-z])", "*"),
        (r"\\div(?![a-z])", "/"),
        (r"\\approx(?![a-z])", "≈"),
        (r"\\[dtc]frac", r"\\frac"),
        (r"\\frac *(\d)", r"\\frac{\1}"),
        (r"(\\frac\{[^{}]*\}) *(\d)", r"\1{\2}"),
        (r"\\sqrt *(\d+)", r"\\sqrt{\1}"),
        (r"\^\{(\w)\}", r"^\1"),
        (_FONT, r" \1"),
        (_FONT, r" \1"),  # one inside another
    )
]


def plain(text: str) -> str:
    """The text on one line, without fonts and spacing commands, and with ASCII operators."""
    text = unicodedata.normalize("NFC", text).translate(_CHARACTERS)
    text = re.sub(f"[{_SUPERSCRIPTS}]+", _as_power, text)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return " ".join(text.split())


def _as_power(superscript: re.Match[str]) -> str:
    return "^{" + superscript[0].translate(str.maketrans(_SUPERSCRIPTS, "0123456789-")) + "}"
