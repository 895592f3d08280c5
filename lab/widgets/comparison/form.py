"""What to compare: the chains, the prompts and the sizes, as the user edits them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from lab.errors import LabError
from lab.evaluation.prompts.prompt_sets import PromptSet, bundled_sets
from lab.evaluation.study import distinctly_named
from lab.sampling.chain import Chain
from lab.sampling.declaration.literals import parse_value
from lab.sampling.declaration.validation import whole_number
from lab.sampling.stage import Stage
from lab.widgets import Event, chain_text
from lab.widgets.workbench.chain_editor import redeclared

_OWN_PROMPTS = "your own"
_SIZE_TITLES = {"max_tokens": "Tokens", "samples": "Samples"}


class Refused(NamedTuple):
    """What was typed in a field and can't be used. Nothing runs until it is put right."""

    text: str
    reason: str


@dataclass
class Row:
    name: str
    """While they are being edited, two may be the same."""
    chain: Chain
    """The last that could be read."""
    refused: Refused | None = None

    def edit(self, name: str, text: str) -> None:
        try:
            self.chain, self.refused = chain_text.from_text(text, self.chain), None
        except LabError as error:
            self.refused = Refused(text, str(error))
        self.name = name.strip() or ("" if self.refused else self.chain.label)

    def redeclare(self, stage: type[Stage]) -> None:
        try:
            self.chain = redeclared(self.chain, stage)
        except LabError as error:  # the old code must not run in its place
            self.refused = self.refused or Refused(chain_text.as_text(self.chain), str(error))
        else:
            if self.refused:  # it may have named this stage before there was one
                self.edit(self.name, self.refused.text)


class Form:
    def __init__(self, chains: dict[str, Chain], prompts: PromptSet, max_tokens: int, samples: int) -> None:
        self.rows = [Row(name, chain) for name, chain in chains.items()]
        self._prompt_sets: dict[str, PromptSet] = {name: name for name in bundled_sets()}
        self._sets_added = 0
        if isinstance(prompts, str) and prompts in self._prompt_sets:
            self._chosen_set = prompts
        else:
            self.add_prompts(_OWN_PROMPTS, prompts)
        self.sizes = {
            "max_tokens": whole_number("max_tokens", max_tokens, 1),
            "samples": whole_number("samples", samples, 1),
        }
        self._refused_sizes: dict[str, Refused] = {}

    @property
    def prompts(self) -> PromptSet:
        return self._prompt_sets[self._chosen_set]

    @property
    def problems(self) -> list[str]:
        rows = ((number, row.refused) for number, row in enumerate(self.rows, 1) if row.refused)
        return [
            *(f"Chain {number}: {refused.reason}" for number, refused in rows),
            *(refused.reason for refused in self._refused_sizes.values()),
        ]

    def named_chains(self) -> dict[str, Chain]:
        return distinctly_named((row.name, row.chain) for row in self.rows)

    def state(self) -> object:
        """Equal for two forms that ask for the same comparison."""
        chains = [(row.name, row.chain) for row in self.rows]
        return chains, self._chosen_set, self._sets_added, dict(self.sizes), self.problems

    def add(self, chain: Chain) -> None:
        """Add a chain under the first free name of "chain 1", "chain 2" and so on."""
        taken = {row.name for row in self.rows}
        number = 1
        while f"chain {number}" in taken:
            number += 1
        self.rows.append(Row(f"chain {number}", chain))

    def add_prompts(self, name: str, prompts: PromptSet) -> None:
        self._prompt_sets[name], self._chosen_set = prompts, name
        self._sets_added += 1

    def handle(self, event: Event) -> None:
        match event:
            case {"action": "edit", "index": int(index), "name": str(name), "text": str(text)}:
                if index < len(self.rows):
                    self.rows[index].edit(name, text)
            case {"action": "remove", "index": int(index)} if index < len(self.rows):
                del self.rows[index]
            case {"action": "prompts", "value": str(name)} if name in self._prompt_sets:
                self._chosen_set = name
            case {"action": "max_tokens" | "samples" as size, "value": str(text)}:
                self._set_size(size, text)

    def _set_size(self, size: str, text: str) -> None:
        self._refused_sizes.pop(size, None)
        try:
            self.sizes[size] = whole_number(
                _SIZE_TITLES[size], parse_value(text or "0", "Type a whole number."), 1
            )
        except LabError as error:
            self._refused_sizes[size] = Refused(text, str(error))

    def view(self) -> dict[str, Any]:
        def field(text: str, refused: Refused | None) -> dict[str, Any]:
            return {"text": refused.text if refused else text, "invalid": refused is not None}

        return {
            "chains": [
                {"name": row.name} | field(chain_text.as_text(row.chain), row.refused) for row in self.rows
            ],
            "sets": list(self._prompt_sets),
            "prompts": self._chosen_set,
            **{size: field(str(value), self._refused_sizes.get(size)) for size, value in self.sizes.items()},
        }
