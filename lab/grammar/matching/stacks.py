"""Every way that the text so far can be parsed, as a graph-structured stack.

All callers that enter a rule at one character share one frame, so an ambiguous grammar
costs polynomial work where separate stacks would double with each character.
"""

import heapq
from collections.abc import Callable, Iterable
from typing import Any
from weakref import WeakValueDictionary

from lab.grammar.matching.program import ACCEPT, RETURN, START, Kind, Program


class Frame:
    """Where matching goes on when the current rule ends. Interned, so identity is equality."""

    __slots__ = ("__weakref__", "returns")

    def __init__(self, returns: frozenset["Stack"]) -> None:
        self.returns = returns

    def __reduce__(self) -> tuple[Any, ...]:
        """The frames below it as a flat list, lowest first: a text may be thousands deep."""
        numbers, waiting = {_BOTTOM: 0}, [self]
        while waiting:
            if deeper := [under for _, under in waiting[-1].returns if under not in numbers]:
                waiting += deeper
            else:
                numbers.setdefault(waiting.pop(), len(numbers))
        return _top_frame, ([[(at, numbers[under]) for at, under in one.returns] for one in numbers][1:],)


Stack = tuple[int, Frame]
"""A node, and what lies below it."""

Stacks = frozenset[Stack]
"""The stacks that await a character or a token, and `COMPLETE` if the text may end."""

_BOTTOM = Frame(frozenset())
_FRAMES: WeakValueDictionary[Stacks, Frame] = WeakValueDictionary()
BEGINNING: Stack = (START, _BOTTOM)
COMPLETE: Stack = (ACCEPT, _BOTTOM)


def _top_frame(listed: list[list[tuple[int, int]]]) -> Frame:
    """An unpickled frame, interned like any other."""
    frames = [_BOTTOM]
    for stacks in listed:
        returns = frozenset((at, frames[under]) for at, under in stacks)
        frames.append(_FRAMES.setdefault(returns, Frame(returns)))
    return frames[-1]


class StackCosts:
    """The least sum of a cost for each node, from the top of a stack to its bottom."""

    def __init__(self, cost_of_node: Callable[[int], float]) -> None:
        self._cost = cost_of_node
        self._below: dict[Frame, float] = {}

    def of(self, stack: Stack) -> float:
        top, frame = stack
        below, waiting = self._below, [frame]
        while frame not in below:  # no recursion: a text may be thousands deep
            returns = waiting[-1].returns
            if deeper := [under for _, under in returns if under not in below]:
                waiting += deeper
            else:
                below[waiting.pop()] = min(
                    (self._cost(at) + below[under] for at, under in returns), default=0
                )
        return self._cost(top) + below[frame]


class OutOfWork(Exception):
    """The budget ran out at this node."""

    def __init__(self, node: int) -> None:
        self.node = node


class Budget:
    """A limit on stack operations."""

    def __init__(self, units: int) -> None:
        self.units, self.spent = units, 0

    def spend(self, units: int, node: int) -> None:
        self.spent += units
        if self.spent > self.units:
            raise OutOfWork(node)


def settle(program: Program, moved: Iterable[Stack], budget: Budget) -> Stacks:
    """Follow forks, returns and calls until every stack awaits input."""
    nodes = program.nodes
    settled: set[Stack] = set()
    callers: dict[int, set[Stack]] = {}
    to_enter: list[tuple[int, int]] = []

    def wait_or_call(at: int, frame: Frame) -> None:
        kind, routine, following, _, _ = nodes[at]
        if kind is not Kind.CALL:
            settled.add((at, frame))
            return
        if routine not in callers:
            callers[routine] = set()
            heapq.heappush(to_enter, (program.rank[routine], routine))
        if following[0] == RETURN:  # a tail call needs no deeper stack, so right recursion stays finite
            budget.spend(len(frame.returns), at)
            callers[routine] |= frame.returns
        else:
            callers[routine].add((following[0], frame))

    waiting, seen = list(moved), set()
    while waiting:
        at, frame = stack = waiting.pop()
        if stack in seen:
            continue
        seen.add(stack)
        node = nodes[at]
        if node.kind is Kind.RETURN:
            budget.spend(len(frame.returns), next(iter(frame.returns))[0])
            waiting += frame.returns
            continue
        budget.spend(1 + len(node.following), at)
        if node.kind is not Kind.FORK:
            wait_or_call(at, frame)
        if node.kind is Kind.FORK or (node.kind is Kind.CALL and program.may_be_empty[node.operand]):
            waiting += [(following, frame) for following in node.following]

    # Callers rank before callees, so a routine's callers are all known when it is entered.
    while to_enter:
        _, routine = heapq.heappop(to_enter)
        returns = frozenset(callers[routine])
        frame = _FRAMES.get(returns) or _FRAMES.setdefault(returns, Frame(returns))
        for at in program.openings[routine]:
            budget.spend(2, at)
            wait_or_call(at, frame)
    return frozenset(settled)
