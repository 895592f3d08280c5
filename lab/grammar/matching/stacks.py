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

_FORK, _CALL = Kind.FORK, Kind.CALL  # looking up an enum's member is slow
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
    settled: list[Stack] = []
    calls: list[Stack] = []
    waiting, seen = list(moved), set()
    while waiting:
        at, frame = stack = waiting.pop()
        if stack in seen:
            continue
        seen.add(stack)
        if at == RETURN:
            budget.spend(len(frame.returns), next(iter(frame.returns))[0])
            waiting += frame.returns
            continue
        kind, routine, following, _, _ = nodes[at]
        budget.spend(1 + len(following), at)
        if kind is _FORK:
            for onward in following:
                waiting.append((onward, frame))
        elif kind is _CALL:
            calls.append(stack)
            if program.may_be_empty[routine]:
                waiting.append((following[0], frame))
        else:
            settled.append(stack)
    if calls:
        settled += _enter(program, calls, budget)
    return frozenset(settled)


def _enter(program: Program, calls: list[Stack], budget: Budget) -> list[Stack]:
    """The stacks that await input at the start of these calls, and of the calls that they start with."""
    nodes = program.nodes
    settled: list[Stack] = []
    callers: dict[int, set[Stack]] = {}
    to_enter: list[tuple[int, int]] = []
    while True:
        for at, frame in calls:
            _, routine, (then,), _, _ = nodes[at]
            if routine not in callers:
                callers[routine] = set()
                heapq.heappush(to_enter, (program.rank[routine], routine))
            if then == RETURN:  # a tail call needs no deeper stack, so right recursion stays finite
                budget.spend(len(frame.returns), at)
                callers[routine] |= frame.returns
            else:
                callers[routine].add((then, frame))
        if not to_enter:
            return settled
        # Callers rank before callees, so a routine's callers are all known when it is entered.
        _, routine = heapq.heappop(to_enter)
        returns = frozenset(callers[routine])
        frame = _FRAMES.get(returns) or _FRAMES.setdefault(returns, Frame(returns))
        calls = []
        for at in program.openings[routine]:
            budget.spend(2, at)
            (calls if nodes[at].kind is _CALL else settled).append((at, frame))
