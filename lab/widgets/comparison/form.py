"""What to compare: the chains, the prompts and the sizes, as the user edits them."""

from typing import Any

from lab.evaluation.prompts.prompt_sets import PromptSet, bundled_sets
from lab.sampling.chain import Chain
from lab.sampling.declaration.literals import parse_value
from lab.sampling.declaration.validation import whole_number
from lab.widgets import Event, chain_text

_OWN_PROMPTS = "your own"


class Form:
    def __init__(self, chains: dict[str, Chain], prompts: PromptSet, max_tokens: int, samples: int) -> None:
        self.chains = list(chains.items())
        """Pairs of a name and a chain. While they are being edited, two may have the same name."""
        self._prompt_sets: dict[str, PromptSet] = {name: name for name in bundled_sets()}
        if isinstance(prompts, str) and prompts in self._prompt_sets:
            self._chosen_set = prompts
        else:
            self._chosen_set = _OWN_PROMPTS
            self._prompt_sets[_OWN_PROMPTS] = prompts
        self.sizes = {
            "max_tokens": whole_number("max_tokens", max_tokens, 1),
            "samples": whole_number("samples", samples, 1),
        }

    @property
    def prompts(self) -> PromptSet:
        return self._prompt_sets[self._chosen_set]

    def add(self, chain: Chain) -> None:
        """Add a chain under the first free name of "chain 1", "chain 2" and so on."""
        taken = {name for name, _ in self.chains}
        number = 1
        while f"chain {number}" in taken:
            number += 1
        self.chains.append((f"chain {number}", chain))

    def handle(self, event: Event) -> None:
        match event:
            case {"action": "edit", "index": int(index), "name": str(name), "text": str(text)}:
                if index < len(self.chains):
                    _, old = self.chains[index]
                    chain = chain_text.from_text(text, old)
                    self.chains[index] = (name.strip() or chain.label, chain)
            case {"action": "remove", "index": int(index)} if index < len(self.chains):
                del self.chains[index]
            case {"action": "prompts", "value": str(name)} if name in self._prompt_sets:
                self._chosen_set = name
            case {"action": "max_tokens" | "samples" as size, "value": str(text)}:
                self.sizes[size] = whole_number(size, parse_value(text or "0", "Type a whole number."), 1)

    def view(self) -> dict[str, Any]:
        return {
            "chains": [{"name": name, "text": chain_text.as_text(chain)} for name, chain in self.chains],
            "sets": list(self._prompt_sets),
            "prompts": self._chosen_set,
            "max_tokens": str(self.sizes["max_tokens"]),
            "samples": str(self.sizes["samples"]),
        }
