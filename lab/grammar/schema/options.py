"""The arguments of `Grammar` that say how a schema becomes a grammar."""

from dataclasses import dataclass
from typing import Literal

from lab.errors import ParameterError, shorten


@dataclass(frozen=True)
class JsonOptions:
    fixed_spacing: bool = False
    """One line, spaced as `json.dumps` does."""
    extra_keys: bool = False
    """Undeclared keys wherever the standard allows them, and not only where the schema asks for them."""
    unsupported: Literal["error", "warn"] = "error"
    """What to do about a keyword that the grammar can't enforce."""

    def __post_init__(self) -> None:
        if self.extra_keys not in (True, False):
            raise ParameterError(f"extra_keys must be True or False; got {shorten(repr(self.extra_keys))}.")
        if self.unsupported not in ("error", "warn"):
            raise ParameterError(
                f"unsupported must be 'error' or 'warn'; got {shorten(repr(self.unsupported))}."
            )

    @property
    def changed(self) -> list[str]:
        """The names of those that are not at their defaults."""
        changes = {
            "fixed_spacing": self.fixed_spacing,
            "extra_keys": self.extra_keys,
            "unsupported": self.unsupported != "error",
        }
        return [name for name, is_changed in changes.items() if is_changed]
