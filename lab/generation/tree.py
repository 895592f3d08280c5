"""Every continuation that a run has had.

Links to children are weak, so a branch is freed, logits and all, as soon as its tip is dropped.
"""

import weakref
from collections.abc import Iterable, Iterator
from typing import Any

from lab.generation.logit_store import StoredLogits
from lab.sampling.step import Step

MAX_BRANCHES = 200


class Prefix:
    """A sequence of tokens, whichever chain drew them. Branches that reach it share its next logits."""

    __slots__ = ("__weakref__", "_by_seed", "_onward", "logits")

    def __init__(self) -> None:
        self.logits: StoredLogits | None = None
        self._onward: dict[int, weakref.ref[Prefix]] = {}
        self._by_seed: dict[int, list[weakref.ref[Node]]] = {}
        """The nodes that end here. A search may have thousands, each with its own seed."""

    def after(self, token: int) -> "Prefix":
        if (prefix := self._onward[token]() if token in self._onward else None) is None:
            prefix = Prefix()
            self._onward[token] = weakref.ref(prefix)
        return prefix

    def __reduce__(self) -> tuple[Any, ...]:
        """The tree links its prefixes again."""
        return Prefix, (), (None, {"logits": self.logits})


class Node:
    """A step, and the prefix that ends with its token."""

    __slots__ = ("__weakref__", "_children", "_listed", "parent", "prefix", "step")

    def __init__(self, parent: "Node | None", step: Step, prefix: Prefix) -> None:
        self.parent, self.step, self.prefix = parent, step, prefix
        self._children: list[weakref.ref[Node]] = []
        self._listed = False

    def __reduce__(self) -> tuple[Any, ...]:
        """The tree links its nodes again."""
        return Node, (self.parent, self.step, self.prefix), (None, {"_listed": self._listed})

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
        self.limit = MAX_BRANCHES
        self.dropped = 0
        """How many branches have had to make room for newer ones."""

    @property
    def tips(self) -> tuple[Node, ...]:
        """The last node of each branch. The first is the next to be dropped."""
        return tuple(self._tips)

    @tips.setter
    def tips(self, tips: Iterable[Node]) -> None:
        self._tips = dict.fromkeys(tips)
        self.relist()

    def relist(self) -> None:
        """Let a node that is alive, though on no branch, start one if its step is taken again."""
        on_a_branch = self.children(None)
        for node in self.nodes():
            node._listed = node in on_a_branch

    def prefix_at(self, node: Node | None) -> Prefix:
        return node.prefix if node else self.start

    def node_for(self, parent: Node | None, step: Step) -> Node:
        """A step that was taken here before is found again. A new one is in no branch until it is kept."""
        prefix = self.prefix_at(parent).after(step.token)
        for link in prefix._by_seed.get(step.situation.seed, ()):
            if (node := link()) and node.parent is parent and node.step.repeats(step):
                return node
        node = Node(parent, step, prefix)
        self._link(node)
        return node

    def _link(self, node: Node) -> None:
        siblings = node.parent._children if node.parent else self._firsts
        for links in (siblings, node.prefix._by_seed.setdefault(node.step.situation.seed, [])):
            if len(links).bit_count() == 1:  # only at powers of two, so that many siblings take linear time
                links[:] = [link for link in links if link()]
            links.append(weakref.ref(node))

    def keep(self, node: Node) -> None:
        """Make a new node the tip of its branch. If this is interrupted, calling it again finishes it."""
        if node._listed:
            return
        self._tips[node] = None
        if node.parent:
            self._tips.pop(node.parent, None)
        while len(self._tips) > self.limit:
            del self._tips[next(iter(self._tips))]
            self.dropped += 1
        node._listed = True

    def keep_branches(self, ends: Iterable[Node]) -> None:
        """Keep each of these nodes, and the new ones that lead to it."""
        self.relist()
        for end in ends:
            for node in end.path:
                self.keep(node)

    def nodes(self) -> list[Node]:
        """Every node that is still alive, each after its parent and its older siblings."""
        nodes = [node for link in self._firsts if (node := link())]
        for parent in nodes:
            nodes += (node for link in parent._children if (node := link()))
        return nodes

    def __reduce__(self) -> tuple[Any, ...]:
        """Parents come first, so that pickle never recurses along a branch."""
        return Tree, (), (self.start, self.nodes(), list(self._tips))

    def __setstate__(self, state: tuple[Prefix, list[Node], list[Node]]) -> None:
        self.start, nodes, tips = state
        self._tips = dict.fromkeys(tips)
        for node in nodes:
            self._link(node)
            self.prefix_at(node.parent)._onward[node.step.token] = weakref.ref(node.prefix)

    def __len__(self) -> int:
        return len(self._tips)

    def children(self, head: Node | None) -> dict[Node | None, list[Node]]:
        """The children, oldest first, of every node on the way to a branch's tip or to `head`."""
        return self._children_towards([*self._tips, head])

    def _children_towards(self, ends: Iterable[Node | None]) -> dict[Node | None, list[Node]]:
        kept: set[Node] = set()
        for node in ends:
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
        return self.walk_towards([*self._tips, head])

    def walk_towards(self, ends: Iterable[Node | None]) -> Iterator[tuple[Node, bool]]:
        """Like `walk`, over the nodes on the way to these, whether or not they are on a branch."""
        children = self._children_towards(ends)
        waiting = children[None][::-1]
        while waiting:
            node = waiting.pop()
            yield node, not children[node]
            waiting += children[node][::-1]
