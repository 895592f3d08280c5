"""The models that a menu offers. Each has a key, so a page can never have another file opened."""

from typing import NamedTuple, Protocol

from lab.model.protocol import LanguageModel


class Listing(NamedTuple):
    name: str
    size: str
    group: str


class Catalog(Protocol):
    def scan(self) -> None:
        """Look for models again."""

    def listed(self) -> dict[str, Listing]:
        """By key."""

    def key_of(self, model: LanguageModel) -> str | None: ...

    def offers(self, key: str) -> bool: ...

    def load(self, key: str, notes: list[str]) -> LanguageModel:
        """Whatever the user should know is added to `notes`."""
