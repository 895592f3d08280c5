"""The texts that a ballot can show: each chain's first sample for each prompt.

A text's id is a hash of the text and its prompt, and of nothing else. So the page can't give away a chain,
and the votes need no key: any result that holds the same texts can read them.
"""

import hashlib
import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lab.evaluation.result import Result


@dataclass
class Entries:
    """Those of one prompt."""

    prompt: str
    texts: dict[str, str] = field(default_factory=dict)
    """By id. Two chains that wrote the same text share one."""
    ids: dict[str, str] = field(default_factory=dict)
    """By chain."""


def entries_by_prompt(result: "Result") -> dict[int, Entries]:
    found: dict[int, Entries] = {}
    firsts = result.samples.loc[result.samples["sample"] == 0, ["prompt_index", "prompt", "chain", "text"]]
    for index, prompt, chain, text in firsts.itertuples(index=False):
        entries = found.setdefault(int(index), Entries(prompt))
        entries.ids[chain] = short_hash(result.settings["prompts_digest"], int(index), text)
        entries.texts[entries.ids[chain]] = text
    return found


def short_hash(*values: object) -> str:
    """Saved votes hold these, so it can't change."""
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:12]
