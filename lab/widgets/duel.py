"""Two chains on one prompt with the same luck. Each text is a branch of the workbench's run."""

from collections.abc import Iterator
from typing import Any

from lab.errors import LabError
from lab.generation.divergence import Divergence, divergence
from lab.generation.run import Run
from lab.plots.markup import TokenSpans, run_status, template
from lab.samplers.temperature import Greedy
from lab.sampling.chain import Chain
from lab.widgets.chain_editor import as_text


class Duel:
    def __init__(self) -> None:
        self.rival = Chain(Greedy())
        """B. The workbench's own chain is A."""
        self.clear()

    def clear(self) -> None:
        self.runs: list[Run] = []
        self._drawn: list[tuple[TokenSpans, list[str]]] = []
        self._found: Divergence | None = None
        self._over = False

    def fight(self, run: Run, max_tokens: int) -> Iterator[object]:
        self.clear()
        self.runs = [run.fork().rewind(0), run.fork().rewind(0)]
        self.runs[1].chain = self.rival
        self._drawn = [(TokenSpans(), []), (TokenSpans(), [])]
        errors = []
        for side, (spans, drawn) in zip(self.runs, self._drawn, strict=True):
            try:
                for step in side.stream(max_tokens):
                    drawn.append(spans.next(step))
                    self._found = self._found or divergence(self.runs[0].steps, self.runs[1].steps)
                    yield step
            except LabError as error:  # the other side may well get further
                errors.append(error)
        if errors:
            raise errors[0]
        self._over = True

    def view(self) -> dict[str, Any]:
        sides = [
            {"chain": run.chain.label, "text": "".join(drawn), "status": run_status(run)}
            for run, (_, drawn) in zip(self.runs, self._drawn, strict=True)
        ]
        return {
            "rival": as_text(self.rival),
            "sides": sides,
            "position": self._found and self._found.position,
            "verdict": template("divergence").render(found=self._found) if self._found or self._over else "",
        }
