"""What the site knows of its model without the weights: its vocabulary, and some recorded logits.

The build writes these files and the browser reads them, so the two always have the same version.
"""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from lab.model.chat import ChatTemplate
from lab.model.protocol import RawLogits
from lab.sampling.arrays import read_only


@dataclass(frozen=True)
class ModelCard:
    name: str
    identity: str
    origin: tuple[str, str | None]
    context: int
    start_token: int | None
    end_tokens: frozenset[int]
    chat_template: ChatTemplate | None
    pieces: list[bytes]

    def save(self, folder: Path) -> None:
        values = vars(self) | {
            "end_tokens": sorted(self.end_tokens),
            "chat_template": self.chat_template and asdict(self.chat_template),
            "pieces": [piece.decode("latin-1") for piece in self.pieces],
        }
        (folder / "model.json").write_text(json.dumps(values), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "ModelCard":
        saved = json.loads((folder / "model.json").read_bytes())
        saved["origin"], saved["end_tokens"] = tuple(saved["origin"]), frozenset(saved["end_tokens"])
        saved["chat_template"] = saved["chat_template"] and ChatTemplate(**saved["chat_template"])
        saved["pieces"] = [piece.encode("latin-1") for piece in saved["pieces"]]
        return cls(**saved)


@dataclass(frozen=True)
class Recording:
    tokens: dict[str, list[int]] = field(default_factory=dict)
    """What the tokenizer made of each text."""
    logits: dict[tuple[int, ...], RawLogits] = field(default_factory=dict)
    """What the model gave after each list of tokens."""

    def save(self, folder: Path) -> None:
        index = {"tokens": self.tokens, "rows": list(self.logits)}
        (folder / "recording.json").write_text(json.dumps(index), encoding="utf-8")
        np.save(folder / "recording.npy", np.stack(list(self.logits.values())))

    @classmethod
    def load(cls, folder: Path) -> "Recording":
        index = json.loads((folder / "recording.json").read_bytes())
        rows = read_only(np.load(folder / "recording.npy"))
        return cls(index["tokens"], dict(zip(map(tuple, index["rows"]), rows, strict=True)))
