"""Where a run stood at one moment."""

from dataclasses import dataclass, field

from lab.generation.run import Run
from lab.generation.search.record import Search
from lab.generation.text import StopReason
from lab.generation.tree import Node
from lab.model.chat import Chat
from lab.model.prompts import Prompt
from lab.sampling.chain import Chain


@dataclass(frozen=True)
class Bookmark:
    """It copies no step, and keeps the run's branches of that moment alive. Any thread may read it."""

    run: Run
    head: Node | None
    tips: tuple[Node, ...]
    chain: Chain
    seed: int
    stop: tuple[str, ...]
    written_prompt: str | Chat | None
    """None for a prompt of token ids."""
    search: Search | None
    prompt: Prompt = field(compare=False)
    stop_reason: StopReason | None = field(compare=False)

    @classmethod
    def of(cls, run: Run) -> "Bookmark":
        written = run.prompt if isinstance(run.prompt, str | Chat) else None
        place = run.head, run.tree.tips
        return cls(run, *place, run.chain, run.seed, run.stop, written, run.search, run.prompt, run.stop_reason)

    def restore(self) -> Run:
        """Put the run back as it was, and return it."""
        if self.run.tree.tips != self.tips:
            self.run.tree.tips = self.tips
        self.run.stop, self.run.search = self.stop, self.search
        return self.run._restore(self.head, self.chain, self.seed, self.prompt, self.stop_reason)
