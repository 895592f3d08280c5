"""A grammar's rules as railroad diagrams."""

from collections.abc import Container, Mapping
from typing import Any

import railroad

from lab.errors import GrammarError, did_you_mean, shorten
from lab.grammar.gbnf import syntax
from lab.plots.markup import standalone, template

_MOST_RULES, _MOST_BOXES, _MOST_ALTERNATIVES, _DEEPEST = 60, 150, 24, 12
_ROW_WIDTH = 370  # pixels


class Diagrams:
    """The railroad diagrams of a grammar's rules, or of `only` one, for display in a notebook."""

    def __init__(self, rules: Mapping[str, syntax.Rule], only: str | None) -> None:
        if only is not None and only not in rules:
            raise GrammarError(f"There is no rule named {only}.{did_you_mean(str(only), rules)}")
        self._rules = list(rules.values()) if only is None else [rules[only]]

    def _repr_html_(self) -> str:
        drawn = {rule.name: diagram(rule) for rule in self._rules[:_MOST_RULES]}
        return standalone(template("diagrams").render(drawn=drawn, more=len(self._rules) - len(drawn)))

    def __repr__(self) -> str:
        return f"<Railroad diagrams of {shorten(', '.join(rule.name for rule in self._rules))}>"


def diagram(rule: syntax.Rule, live: Container[int] = ()) -> str:
    """A rule's diagram as SVG. Items that start at a `live` offset in the source are highlighted."""
    drawn = _Drawing(live).item(rule.body, 0)
    parts: list[str] = []
    railroad.Diagram(drawn, type="complex").format(6).writeSvg(parts.append)
    return "".join(parts)


class _Drawing:
    """Turns a rule's syntax tree into railroad items, abbreviating one that is too large or too deep."""

    def __init__(self, live: Container[int]) -> None:
        self._live, self._boxes = live, 0

    def item(self, piece: syntax.Expression, depth: int) -> Any:
        if depth > 3 * _DEEPEST or self._boxes > _MOST_BOXES:
            return railroad.Comment("…")
        match piece:
            case syntax.Choice(alternatives=alternatives):
                items = [self.item(one, depth + 1) for one in alternatives[:_MOST_ALTERNATIVES]]
                if more := len(alternatives) - len(items):
                    items.append(railroad.Comment(f"{more:,} more"))
                return railroad.Choice(0, *items) if len(items) > 1 else items[0]
            case syntax.Sequence(items=()) | syntax.Repetition(most=0):
                return railroad.Skip()
            # A literal is a sequence of its own, even inside another.
            case syntax.Sequence(items=[syntax.Character(spelling=first), *_]) if first.startswith('"'):
                text = "".join(one.spelling[1:-1] for one in piece.items if isinstance(one, syntax.Character))
                return self._box(railroad.Terminal, f'"{text}"', *piece.items)
            case syntax.Sequence(items=parts):
                return _in_rows([self.item(part, depth + 1) for part in parts[:_MOST_BOXES]])
            case syntax.Repetition(item=item, least=least, most=most):
                inner = self.item(item, depth + 1)
                if most != 1:
                    inner = railroad.OneOrMore(inner, _repeat_label(least, most))
                return inner if least else railroad.Optional(inner)
            case syntax.RuleReference(name=name):
                return self._box(railroad.NonTerminal, name, piece)
        return self._box(railroad.Terminal, piece.spelling, piece)

    def _box(self, kind: Any, text: str, *pieces: syntax.Expression) -> Any:
        self._boxes += 1
        live = any(piece.offset in self._live for piece in pieces)
        return kind(shorten(text, 32), title=text[:500], cls="sl-live" if live else "")


def _repeat_label(least: int, most: int | None) -> Any:
    """The bounds to write on a repetition's loop, or None for a plain * or +."""
    if most is None:
        return railroad.Comment(f"{least}+") if least >= 2 else None
    if least == most:
        return railroad.Comment(str(most))
    return railroad.Comment(f"{least} to {most}")


def _in_rows(items: list[Any]) -> Any:
    """A sequence of items, wrapped into rows that fit `_ROW_WIDTH`."""
    rows: list[list[Any]] = [[]]
    width = 0.0
    for item in items:
        if rows[-1] and width + item.width > _ROW_WIDTH:
            rows.append([])
            width = 0.0
        rows[-1].append(item)
        width += item.width + 20
    lines = [railroad.Sequence(*row) for row in rows]
    return lines[0] if len(lines) == 1 else railroad.Stack(*lines)
