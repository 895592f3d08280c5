"""Settings in YAML. Only what reads such a preset imports this, since it loads PyYAML."""

import re
import textwrap
from typing import Any

import yaml

from lab.errors import ChainError, shorten

MAX_YAML = 100_000  # a preset has a thousand characters, and PyYAML is slow


def from_yaml(text: str) -> dict[str, Any]:
    if len(text) > MAX_YAML:
        raise ChainError(f"The preset has {len(text):,} characters; the limit for YAML is {MAX_YAML:,}.")
    try:
        found = yaml.load(textwrap.dedent(text), _WithoutAliases)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        cause = shorten(" ".join(str(error).split()), 300)
        raise ChainError(f"The preset is not valid YAML: {cause}") from None
    if not isinstance(found, dict):
        raise ChainError(f"Expected settings by name, such as top_k: 20; got {shorten(text)!r}.")
    return found


class _WithoutAliases(yaml.SafeLoader):
    """A few lines of aliases can stand for more values than memory holds."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError("it uses an alias, such as *name. Write the value out.")
        return super().compose_node(parent, index)


# PyYAML takes 1e-4 for text, unless it has a decimal point.
_WithoutAliases.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"\d++[eE][-+]?\d++$"), list("0123456789")
)
