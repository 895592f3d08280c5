"""Looking for a string of a grammar that is not JSON."""

import json
import math

from lab.errors import GrammarError
from lab.grammar.analysis.examples import MAX_LENGTH
from lab.grammar.matching.compiled import compile_grammar
from lab.grammar.matching.program import START
from lab.grammar.schema.strict_json import ANY_JSON, refuse_constant
from lab.grammar.stage import Grammar

TRIES = 2000


def not_json(grammar: Grammar) -> tuple[int, tuple[str, str] | None]:
    """How many strings were tried, and the shortest that failed, with the reason."""
    examples = sorted(grammar.examples(max(TRIES, 2 * len(grammar.examples()))), key=len)
    if not examples:
        raise GrammarError(f"There is no string to try: {_why_none(grammar)}")
    for text in examples:
        if fault := _fault(text):
            return len(examples), (text, fault)
    return len(examples), None


def _why_none(grammar: Grammar) -> str:
    if compile_grammar(grammar.source).lengths.to_end[START] == math.inf:
        return "root can never finish. Give it, or a rule that it needs, an alternative that ends."
    return (
        f"even the shortest is too long. The limit is {MAX_LENGTH:,} characters: lower the grammar's counts."
    )


def _fault(text: str) -> str | None:
    try:
        json.loads(text, parse_constant=refuse_constant, parse_int=str)
    except ValueError as error:
        return str(error)
    except RecursionError:
        return None if Grammar(ANY_JSON).matches(text) else "it is malformed deep inside its brackets"
    return None
