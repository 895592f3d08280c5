"""The guided tours, which tours.toml describes."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from lab.generation.run import Run
from lab.model.protocol import LanguageModel


@dataclass(frozen=True)
class Scene:
    prompt: str
    chain: str
    seed: int = 0
    tokens: int = 0
    """How many are drawn as it opens."""
    tab: str = "flow"
    stage: int | None = None
    task: str = ""
    question: str = ""
    answer: str = ""

    def start(self, model: LanguageModel) -> Run:
        return Run(model, self.prompt, self.chain, seed=self.seed)


@dataclass(frozen=True)
class Tour:
    title: str
    scenes: tuple[Scene, ...]


def tours() -> dict[str, Tour]:
    """By the name that a link uses."""
    written = tomllib.loads(Path(__file__).with_name("tours.toml").read_text(encoding="utf-8"))
    return {
        name: Tour(tour["title"], tuple(Scene(**scene) for scene in tour["scenes"]))
        for name, tour in written.items()
    }
