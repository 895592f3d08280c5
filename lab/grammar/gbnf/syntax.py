"""The tree that the parser builds. Every piece knows its offset in the source."""

from dataclasses import dataclass
from typing import NamedTuple

from lab.grammar.gbnf.ranges import Ranges, contains


class CharacterSet(NamedTuple):
    ranges: Ranges
    negated: bool = False

    def accepts(self, character: str) -> bool:
        return contains(self.ranges, ord(character)) != self.negated


@dataclass(frozen=True, eq=False, slots=True)
class Character:
    """One character of a literal, a class, or the dot."""

    offset: int
    allowed: CharacterSet
    spelling: str

    @property
    def end(self) -> int:
        """The offset just after it in the source."""
        if self.spelling.startswith('"'):  # the quotes are the whole literal's
            return self.offset + len(self.spelling) - 2
        return self.offset + len(self.spelling if self.spelling.startswith("[") else ".")


@dataclass(frozen=True, eq=False, slots=True)
class TokenReference:
    """`<[1,5-9]>` has ranges; `<text>` has none, and names the token by its text."""

    offset: int
    ranges: Ranges
    negated: bool
    spelling: str

    @property
    def end(self) -> int:
        return self.offset + len(self.spelling)


@dataclass(frozen=True, eq=False, slots=True)
class RuleReference:
    offset: int
    name: str

    @property
    def end(self) -> int:
        return self.offset + len(self.name)


@dataclass(frozen=True, eq=False, slots=True)
class Sequence:
    offset: int
    items: tuple["Expression", ...]


@dataclass(frozen=True, eq=False, slots=True)
class Choice:
    offset: int
    alternatives: tuple[Sequence, ...]


@dataclass(frozen=True, eq=False, slots=True)
class Repetition:
    offset: int
    item: "Expression"
    least: int
    most: int | None


Expression = Character | TokenReference | RuleReference | Sequence | Choice | Repetition


@dataclass(frozen=True, eq=False, slots=True)
class Rule:
    offset: int
    name: str
    body: Choice

    def pieces(self) -> list[Expression]:
        """Every expression in the rule, outermost first."""
        found: list[Expression] = [self.body]
        for piece in found:
            found += parts_of(piece)
        return found


def parts_of(expression: Expression) -> tuple[Expression, ...]:
    match expression:
        case Sequence(items=parts) | Choice(alternatives=parts):
            return parts
    return (expression.item,) if isinstance(expression, Repetition) else ()


def is_nothing(expression: Expression) -> bool:
    """`""`, `[]` and `x{0}` leave no element behind in llama.cpp."""
    match expression:
        case Sequence(items=()) | Repetition(most=0):
            return True
    return False
