"""A run's tree of branches, cut at its forks into segments. The page lists one segment to a row."""

from dataclasses import dataclass
from typing import Any

from lab.errors import counted, shorten
from lab.generation.run import Run
from lab.generation.tree import Node
from lab.plots.markup import decoder_name
from lab.sampling.step import Step
from lab.sampling.vocabulary import show_character

_TOKENS_SHOWN = 40


@dataclass(frozen=True)
class Segment:
    """Consecutive tokens with no fork between them."""

    depth: int
    """The number of segments before it."""
    nodes: list[Node]
    tip: Node
    """The end of the newest branch that goes through it."""

    @property
    def position(self) -> int:
        """Where in the text it starts."""
        return self.nodes[0].step.situation.position


def segments(run: Run) -> list[Segment]:
    """Every segment, depth first."""
    children = run.tree.children(run.head)
    found = []
    stack = [(0, node) for node in reversed(children[None])]
    while stack:
        depth, node = stack.pop()
        nodes = [node]
        while len(children[node]) == 1:
            node = children[node][0]
            nodes.append(node)
        found.append(Segment(depth, nodes, _newest_tip(children, node)))
        stack += [(depth + 1, child) for child in reversed(children[node])]
    return found


def sibling_tip(run: Run, position: int | None, by: int) -> Node | None:
    """The end of the branch that is `by` places along, at the last fork at or before a position."""
    children = run.tree.children(run.head)
    path = run.head.path if run.head else []
    if position is not None:
        path = path[: position + 1]
    for node in reversed(path):
        siblings = children[node.parent]
        if len(siblings) > 1:
            return _newest_tip(children, siblings[(siblings.index(node) + by) % len(siblings)])
    return None


def rows(run: Run) -> list[dict[str, Any]]:
    """A row for each segment. Those that make up the text are marked as current."""
    current = set(run.head.path if run.head else ())
    return [_row(segment, run) | {"current": segment.nodes[0] in current} for segment in segments(run)]


def _newest_tip(children: dict[Node | None, list[Node]], node: Node) -> Node:
    while children[node]:
        node = children[node][-1]
    return node


def _row(segment: Segment, run: Run) -> dict[str, Any]:
    data = b"".join(run.model.token_bytes(node.step.token) for node in segment.nodes[:_TOKENS_SHOWN])
    characters = data.decode(errors="surrogateescape")
    text = "".join(" " if character == " " else show_character(character) for character in characters)
    if len(segment.nodes) > _TOKENS_SHOWN:
        text += "…"
    first = segment.nodes[0]
    changes = _changes(first.step, first.parent.step if first.parent else None)
    return {
        "depth": segment.depth,
        "position": segment.position,
        "text": text,
        "note": " · ".join([*changes, counted(len(segment.nodes), "token")]),
    }


def _changes(step: Step, previous: Step | None) -> list[str]:
    """How a step was taken differently from the one before: forced, or with another chain or seed."""
    if step.forced:
        return ["forced"]
    changes = []
    if previous is None or previous.chain != step.chain:
        changes.append(shorten(step.chain.label, 70))
    is_reseeded = previous is None or previous.situation.seed != step.situation.seed
    if is_reseeded and not decoder_name(step.chain):  # a decoder makes up its hypotheses' seeds
        changes.append(f"seed {step.situation.seed}")
    return changes
