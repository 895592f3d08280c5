"""Chains that sample under a grammar made from each prompt's own schema."""

from collections.abc import Mapping, Sequence
from typing import Any

from lab.errors import GrammarError, ParameterError, did_you_mean, shorten
from lab.grammar.stage import Grammar
from lab.sampling.chain import Chain


class Constraints:
    """What `constrain=` asks for."""

    def __init__(self, asked: Any, chains: Mapping[str, Chain], schemas: Sequence[Any]) -> None:
        """schemas: a document for each prompt, or None."""
        if isinstance(asked, bool):
            asked = list(chains) if asked else []
        self.names = list(asked) if isinstance(asked, list | tuple | set) else [asked]
        self.schemas = schemas
        for name in self.names:
            if not isinstance(name, str) or name not in chains:
                raise ParameterError(
                    f"constrain names no chain: {shorten(repr(name))}.{did_you_mean(str(name), chains)} "
                    f"There are: {shorten(', '.join(chains), 300)}."
                )
        self._chains: dict[tuple[str, int], Chain] = {}  # by the `id` of a schema, which prompts share
        grammars: dict[int, Grammar] = {}
        for number, schema in enumerate(schemas if self.names else (), 1):
            if id(schema) not in grammars:
                grammar = grammars[id(schema)] = _grammar(schema, number)
                self._chains |= {
                    (name, id(schema)): under_grammar(chains[name], grammar) for name in self.names
                }

    def chain(self, name: str, prompt: int) -> Chain | None:
        """None for a chain that runs as it was given."""
        return self._chains.get((name, id(self.schemas[prompt])))


def _grammar(schema: Any, number: int) -> Grammar:
    if schema is None:
        raise ParameterError(f"Prompt {number} has no schema for constrain. Give it one, or give validate=.")
    try:
        return Grammar(schema=schema)
    except GrammarError as error:
        raise GrammarError(f"Prompt {number}: {error}") from None


def under_grammar(chain: Chain, grammar: Grammar) -> Chain:
    return chain.with_stages([grammar, *chain])
