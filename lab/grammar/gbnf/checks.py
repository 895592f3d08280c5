"""Mistakes that show only when the rules are read together."""

from collections.abc import Mapping

from lab.errors import did_you_mean
from lab.grammar.gbnf.graphs import reachable
from lab.grammar.gbnf.source import Source
from lab.grammar.gbnf.syntax import Choice, Expression, Repetition, Rule, RuleReference, is_nothing


def check(source: Source, rules: Mapping[str, Rule]) -> list[str]:
    """Raise on a missing rule; return warnings."""
    if "root" not in rules:
        raise source.error(
            0, 'A grammar starts at a rule named root. Add one, such as root ::= "yes" | "no".'
        )
    warnings = []
    uses: dict[str, set[str]] = {name: set() for name in rules}
    may_be_empty = {name for name, rule in rules.items() if _has_empty_alternative(rule.body)}
    for rule in rules.values():
        for piece in rule.pieces():
            match piece:
                case RuleReference(name=name) if name not in rules:
                    cure = did_you_mean(name, rules) or " Define it, or put text in double quotes."
                    raise source.error(piece.offset, f"There is no rule named {name}.{cure}")
                case RuleReference(name=name):
                    uses[rule.name].add(name)
                case Repetition(item=item, most=None) if _is_plainly_optional(item, may_be_empty):
                    advice = (
                        "llama.cpp refuses to repeat what may be empty. Make the repeated part non-empty."
                    )
                    warnings.append(source.note(piece.offset, advice))
    reached = reachable(["root"], lambda name: uses[name])
    unused = [rule for rule in rules.values() if rule.name not in reached]
    return warnings + [source.note(rule.offset, f"{rule.name} is never used.") for rule in unused]


def _has_empty_alternative(choice: Choice) -> bool:
    return any(all(map(is_nothing, alternative.items)) for alternative in choice.alternatives)


def _is_plainly_optional(item: Expression, may_be_empty: set[str]) -> bool:
    """llama.cpp sees only an empty alternative in the repeated rule itself, and calls it left recursion."""
    match item:
        case RuleReference(name=name):
            return name in may_be_empty
        case Choice():
            return _has_empty_alternative(item)
    return isinstance(item, Repetition) and item.least == 0
