"""Why a token or a text is allowed or refused, in words."""

from dataclasses import dataclass

from lab.errors import shorten
from lab.grammar.gbnf.syntax import Character, TokenReference
from lab.grammar.matching.masks import Fault, Refusal
from lab.grammar.matching.position import Position
from lab.grammar.matching.program import Program
from lab.grammar.matching.stacks import COMPLETE, Stacks
from lab.sampling.vocabulary import show_character

_LISTED = 6


@dataclass(frozen=True)
class Expectation:
    """A character, class or token reference that could have come next, and where it is in the source."""

    text: str
    rule: str
    line: int


@dataclass(frozen=True)
class Explanation:
    """Whether a grammar allows a token or a text, and why. It is true if allowed."""

    allowed: bool
    reason: str
    index: int | None = None
    """The index of the character that failed, counted from 0."""
    expected: tuple[Expectation, ...] = ()

    @property
    def verdict(self) -> str:
        """For a text: "complete", "unfinished" or "rejected"."""
        if self.allowed:
            return "complete"
        return "unfinished" if self.index is None else "rejected"

    def __bool__(self) -> bool:
        return self.allowed

    def __repr__(self) -> str:
        return self.reason


def explain_token(program: Program, label: str, result: Position | Refusal) -> Explanation:
    if isinstance(result, Position):
        return Explanation(True, f"{label} is allowed.")
    expected, sentence = expectations(program, result.stacks)
    if result.fault is Fault.CHARACTER:
        where = f" after {_shown(result.matched)}" if result.matched else ""
        reason = f"{label} is refused at {_shown(result.failed)}{where}. {sentence}"
        return Explanation(False, reason, len(result.matched), expected)
    cause = {
        Fault.UNFINISHED: f"it ends the text, which is not complete yet. {sentence}",
        Fault.UNSTARTED: "it ends the text before the grammar has started.",
        Fault.NO_TEXT: "it has no text.",
        Fault.NOT_UTF8: "its bytes are not valid UTF-8 text here.",
        Fault.RESERVED: f"a token reference names it, so it matches only token references. {sentence}",
    }[result.fault]
    return Explanation(False, f"{label} is refused: {cause}", expected=expected)


def explain_text(program: Program, text: str, index: int, stacks: Stacks) -> Explanation:
    """For a text of which `index` characters matched, leaving these stacks."""
    if index == len(text) and COMPLETE in stacks:
        return Explanation(True, "The text is complete.")
    expected, sentence = expectations(program, stacks)
    if index == len(text):
        return Explanation(False, f"The text is unfinished. {sentence}", expected=expected)
    where = f"character {index + 1}, {_shown(text[index])}"
    return Explanation(False, f"The text is rejected at {where}. {sentence}", index, expected)


def _shown(text: str) -> str:
    return "“" + "".join(map(show_character, text)) + "”"


def expectations(program: Program, stacks: Stacks) -> tuple[tuple[Expectation, ...], str]:
    """What could come next, as a list and as a sentence."""
    tops = {program.nodes[at] for at, _ in stacks}
    awaited = [(node.piece, node.rule) for node in tops if isinstance(node.piece, Character | TokenReference)]
    expected = tuple(
        dict.fromkeys(
            Expectation(piece.spelling, rule, program.source.line(piece.offset))
            for piece, rule in sorted(awaited, key=lambda pair: pair[0].offset)
        )
    )
    by_rule: dict[str, list[str]] = {}
    for option in expected[:_LISTED]:
        by_rule.setdefault(f"{option.rule}, line {option.line}", []).append(shorten(option.text, 30))
    options = [f"{' or '.join(texts)} ({where})" for where, texts in by_rule.items()]
    if len(expected) > _LISTED:
        options.append(f"{len(expected) - _LISTED} more")
    if COMPLETE in stacks:
        options.append("the end of the text")
    return expected, f"The grammar expects {', or '.join(options)}."
