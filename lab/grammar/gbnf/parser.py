"""The GBNF parser. It accepts and refuses what llama.cpp does, without recursion."""

import re
from dataclasses import dataclass, field

from lab.errors import GrammarError
from lab.grammar.gbnf.scanner import Scanner
from lab.grammar.gbnf.source import Source, invisible_name
from lab.grammar.gbnf.syntax import Choice, Expression, Repetition, Rule, RuleReference, Sequence, is_nothing

MAX_REPETITIONS = 2000  # llama.cpp's
MAX_NESTING = 256  # llama.cpp's
MAX_COPIES = 200_000  # over all counted repetitions; ours

_DIGITS = re.compile(r"[0-9]{1,18}")
_REST_OF_COUNT = re.compile(r"[^{}\r\n]{0,40}\}")
_LINE_END = re.compile(r"[ \t]*+[#\r\n]")
_BOUNDS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_COUNT_FORMS = "Write a count as {3}, {2,} or {2,5}."
_STRAY = {
    "'": "Literals take double quotes.",
    "“": 'Literals take straight double quotes: ".',
    ")": "This parenthesis closes nothing.",
    ";": "A rule ends at the end of its line, with no semicolon.",
    ",": "Items follow each other with no comma.",
    "/": "Alternatives are separated by |, and comments start with #.",
    ":": "A new rule starts here, but the one before is still open. Look for a trailing | or an unclosed (.",
}


@dataclass
class _OpenGroup:
    """A rule's body, or a parenthesis, that is still being parsed."""

    offset: int
    symbols_before: int
    alternatives: list[Sequence] = field(default_factory=list)
    items: list[Expression] = field(default_factory=list)
    weight: int = 1
    """How many rules llama.cpp counts for the last item, when it limits repetition."""
    suspect: int | None = None
    """The offset of a parenthesis inside it that may have taken the closing one that was meant for it."""

    def add(self, item: Expression, weight: int = 1) -> None:
        self.items.append(item)
        self.weight = weight

    def end_alternative(self) -> None:
        offset = self.items[0].offset if self.items else self.offset
        self.alternatives.append(Sequence(offset, tuple(self.items)))
        self.items = []

    def close(self) -> Choice:
        self.end_alternative()
        return Choice(self.offset, tuple(self.alternatives))


def parse(source: Source) -> tuple[dict[str, Rule], list[str]]:
    """The rules by name, and warnings."""
    parser = _Parser(source)
    return parser.rules(), parser.warnings


class _Parser(Scanner):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._names: set[str] = set()
        self._helper_rules = 0
        self._copies = 0

    @property
    def _symbols(self) -> int:
        """The size that llama.cpp's symbol table would have by now."""
        return len(self._names) + self._helper_rules

    def rules(self) -> dict[str, Rule]:
        if self.take("\ufeff"):
            self.warn(0, "llama.cpp refuses this byte-order mark. Save the file as plain UTF-8.")
        rules: dict[str, Rule] = {}
        self.skip_space(lines=True)
        while self.peek():
            rule = self._rule()
            if earlier := rules.get(rule.name):
                line = self.source.line(earlier.offset)
                self.warn(rule.offset, f"{rule.name} is defined again, which replaces line {line}.")
            rules[rule.name] = rule
            self.skip_space(lines=True)
        return rules

    def _rule(self) -> Rule:
        start = self.offset
        if not (name := self.name()):
            raise self.error(
                "A line can't start with |. End the line before with |, or wrap the rule in parentheses."
                if self.peek() == "|"
                else "Expected a rule name. To break a rule over lines, wrap it in parentheses."
            )
        self._names.add(name)
        self.skip_space(lines=False)
        if not self.take("::="):
            raise self.error(f"Expected ::= after the rule name {name}.")
        self.skip_space(lines=True)
        return Rule(start, name, self._body())

    def _body(self) -> Choice:
        groups = [_OpenGroup(self.offset, self._symbols)]
        while True:
            group, start, character = groups[-1], self.offset, self.peek()
            if self.take("|"):
                group.end_alternative()
            elif self.take("("):
                if len(groups) > MAX_NESTING:
                    raise self.error(f"Parentheses nest at most {MAX_NESTING} deep.", start)
                groups.append(_OpenGroup(start, self._symbols))
                self._helper_rules += 1
            elif len(groups) > 1 and self.take(")"):
                groups.pop()
                groups[-1].suspect = groups[-1].suspect or group.suspect or self._if_closed_late(group)
                groups[-1].add(group.close(), self._symbols - group.symbols_before)
            elif character in _BOUNDS or character == "{":
                self._repeat(group, lines=len(groups) > 1)
            elif item := self._item():
                group.add(item)
            elif len(groups) == 1 and character in ("", "\r", "\n"):
                return group.close()
            else:
                raise self._stray(groups)
            self.skip_space(lines=len(groups) > 1 or character == "|")

    def _item(self) -> Expression | None:
        match self.peek():
            case '"':
                return self.literal()
            case "[":
                return self.character_class()
            case ".":
                return self.any_character()
            case "<" | "!":
                return self.token_reference()
        start = self.offset
        if name := self.name():
            self._names.add(name)
            return RuleReference(start, name)
        return None

    def _if_closed_late(self, group: _OpenGroup) -> int | None:
        """The group's offset, if it starts in mid-line but has only been closed on a later one."""
        spans_lines = self.source.line(group.offset) < self.source.line(self.offset)
        return group.offset if spans_lines and not _LINE_END.match(self.text, group.offset + 1) else None

    def _stray(self, groups: list[_OpenGroup]) -> GrammarError:
        character = self.peek()
        if len(groups) > 1 and (not character or self.text.startswith("::=", self.offset)):
            return self.error(
                "This parenthesis is never closed. End it with ).", groups[-1].suspect or groups[-1].offset
            )
        return self.error(_STRAY.get(character, f"Unexpected {character!r}. Text goes in double quotes."))

    def _repeat(self, group: _OpenGroup, lines: bool) -> None:
        start, sign = self.offset, self.peek()
        self.offset += 1
        least, most = _BOUNDS.get(sign) or self._count(start, lines)
        if not group.items or is_nothing(group.items[-1]):
            raise self.error(f"There is nothing before {sign} to repeat.", start)
        if most is not None and most > MAX_REPETITIONS:
            self.warn(
                start, f"llama.cpp drops a bound above {MAX_REPETITIONS}, so this repeats without limit."
            )
            most = None
        if most is not None and most < least:
            raise self.error(f"The lower bound {least} is above the upper bound {most}.", start)
        copies = most or least or 1
        if group.weight * copies > MAX_REPETITIONS:
            raise self.error(
                f"This counts as {group.weight * copies:,} repetitions; llama.cpp allows "
                f"{MAX_REPETITIONS:,}. Lower the count, or give the repeated part a rule of its own.",
                start,
            )
        self._copies += copies
        if self._copies > MAX_COPIES:
            raise self.error(f"The grammar's counts add up to over {MAX_COPIES:,}. Use * or +.", start)
        self._helper_rules += 1 if most is None else most - least
        group.add(Repetition(start, group.items.pop(), least, most), group.weight * copies)

    def _count(self, start: int, lines: bool) -> tuple[int, int | None]:
        least = most = self._number(lines)
        if self.take(","):
            most = self._number(lines)
        if least is None or invisible_name(self.peek()):
            raise self.error(_COUNT_FORMS)
        if not self.take("}"):
            if _REST_OF_COUNT.match(self.text, self.offset):
                raise self.error(_COUNT_FORMS)
            raise self.error("This count is never closed. End it with }.", start)
        return least, most

    def _number(self, lines: bool) -> int | None:
        self.skip_space(lines)
        digits = self.match(_DIGITS)
        self.skip_space(lines)
        return int(digits) if digits else None
