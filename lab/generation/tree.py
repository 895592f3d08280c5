"""Every continuation that a run has had.

Links to children are weak, so a branch is freed, logits and all, as soon as its tip is dropped.
"""

import weakref
from collections.abc import Iterator

from lab.generation.logit_store import StoredLogits
from lab.sampling.step import Step

MAX_BRANCHES = 200


class Prefix:
    """A sequence of tokens, whichever chain drew them. Branches that reach it share its next logits."""

    __slots__ = ("__weakref__", "_onward", "logits")

    def __init__(self) -> None:
        self.logits: StoredLogits | None = None
        self._onward: dict[int, weakref.ref[Prefix]] = {}

    def after(self, token: int) -> "Prefix":
        if (prefix := self._onward[token]() if token in self._onward else None) is None:
            prefix = Prefix()
            self._onward[token] = weakref.ref(prefix)
        return prefix


class Node:
    """A step, and the prefix that ends with its token."""

    __slots__ = ("__weakref__", "_children", "parent", "prefix", "step")

    def __init__(self, parent: "Node | None", step: Step, prefix: Prefix) -> None:
        self.parent, self.step, self.prefix = parent, step, prefix
        self._children: list[weakref.ref[Node]] = []

    @property
    def path(self) -> list["Node"]:
        """From the first token to this one."""
        nodes = [self]
        while parent := nodes[-1].parent:
            nodes.append(parent)
        return nodes[::-1]


class Tree:
    """The steps of all branches. None stands for the prompt, which is the root."""

    def __init__(self) -> None:
        self.start = Prefix()
        self._firsts: list[weakref.ref[Node]] = []
        self._tips: dict[Node, None] = {}

    def prefix_at(self, node: Node | None) -> Prefix:
        return node.prefix if node else self.start

    def add(self, parent: Node | None, step: Step) -> Node:
        """A step that was taken here before is found again, and makes no new branch."""
        siblings = parent._children if parent else self._firsts
        siblings[:] = [link for link in siblings if link()]
        for link in siblings:
            if (node := link()) and node.step.repeats(step):
                return node
        node = Node(parent, step, self.prefix_at(parent).after(step.token))
        siblings.append(weakref.ref(node))
        if parent:
            self._tips.pop(parent, None)
        self._tips[node] = None
        if len(self._tips) > MAX_BRANCHES:
            del self._tips[next(iter(self._tips))]
        return node

    def __len__(self) -> int:
        return len(self._tips)

    def children(self, head: Node | None) -> dict[Node | None, list[Node]]:
        """The children, oldest first, of every node on the way to a branch's tip or to `head`."""
        kept: set[Node] = set()
        for node in (*self._tips, head):
            while node and node not in kept:
                kept.add(node)
                node = node.parent
        links = {None: self._firsts} | {node: node._children for node in kept}
        return {
            parent: [child for link in own if (child := link()) and child in kept]
            for parent, own in links.items()
        }

    def walk(self, head: Node | None) -> Iterator[tuple[Node, bool]]:
        """Depth first: each node, and whether it is a tip."""
        children = self.children(head)
        waiting = children[None][::-1]
        while waiting:
            node = waiting.pop()
            yield node, not children[node]
            waiting += children[node][::-1]
