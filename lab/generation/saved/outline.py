"""A run's outline: its tokens, and the chain and seed of each, without any figure or table.

Unlike a saved run it is small and quick to write, but only a model can make a run of it again.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from lab.generation.run import Run
from lab.generation.saved.bookmark import Bookmark
from lab.generation.saved.reading import prompt_from_json
from lab.generation.saved.reading_steps import read_count
from lab.generation.saved.recomputing import check_context, check_tokens, take_again
from lab.generation.saved.searches import read_search, write_search
from lab.generation.saved.writing import prompt_as_json
from lab.generation.search.record import Search
from lab.generation.stops import stop_strings
from lab.generation.tree import MAX_BRANCHES, Node
from lab.model.chat import Chat
from lab.model.protocol import LanguageModel
from lab.sampling.chain import Chain
from lab.sampling.declaration.validation import whole_number

Numbers = Mapping[Node | None, int | None]
"""Each node's place in the list of steps. None is the prompt."""


class _Step(NamedTuple):
    parent: int | None
    token: int
    chain: int
    seed: int
    forced: bool


class WrittenSteps:
    """The part of an outline that grows with the text. It holds for as long as its `ends` are the same."""

    def __init__(self, run: Run, ends: tuple[Node | None, ...]) -> None:
        self.ends = ends
        self.numbers: dict[Node | None, int | None] = {None: None}
        steps: list[_Step] = []
        chains: dict[str, int] = {}
        by_identity: dict[int, int] = {}  # most steps share a chain, whose text may be long
        for node, _ in run.tree.walk_towards(ends):
            step = node.step
            if id(step.chain) not in by_identity:
                by_identity[id(step.chain)] = chains.setdefault(str(step.chain), len(chains))
            self.numbers[node] = len(steps)
            parent, chain = self.numbers[node.parent], by_identity[id(step.chain)]
            steps.append(_Step(parent, int(step.token), chain, step.situation.seed, bool(step.forced)))
        used = sorted({*run.prompt_tokens, *(step.token for step in steps)})
        pieces = {token: run.model.token_bytes(token).hex() for token in used}
        self.values = {"pieces": pieces, "chains": list(chains), "steps": steps}


def write_outline(mark: Bookmark, steps: WrittenSteps) -> dict[str, Any]:
    outline = {
        **write_prompt(mark.written_prompt),
        "prompt_tokens": mark.run.prompt_tokens,
        "chain": str(mark.chain),
        "seed": mark.seed,
        "stop": mark.stop,
        "stop_reason": mark.stop_reason,
        "vocabulary_size": mark.run.model.vocabulary_size,
        "head": steps.numbers[mark.head],
        "tips": [steps.numbers[tip] for tip in mark.tips],
        **steps.values,
    }
    if mark.search:
        outline["search"] = write_search(mark.search, steps.numbers) | {"chain": str(mark.search.decoder)}
    return outline


def write_prompt(prompt: str | Chat | None) -> dict[str, Any]:
    date = prompt.date if isinstance(prompt, Chat) else None
    return {"prompt": prompt_as_json(prompt), "date": str(date) if date else None}


def read_prompt(saved: Mapping[str, Any]) -> str | Chat | None:
    return prompt_from_json(saved["prompt"], saved["date"])


class Outline:
    """An outline that has been read. Every value is checked, since the file may have come from anyone."""

    def __init__(self, saved: Mapping[str, Any], model_name: str) -> None:
        self._model_name = model_name
        self._size = read_count(saved, "vocabulary_size")
        self._pieces = {
            whole_number("token", int(token), 0, self._size - 1): bytes.fromhex(piece)
            for token, piece in saved["pieces"].items()
        }
        self._prompt_tokens = [self._token(token) for token in saved["prompt_tokens"]]
        self._prompt = read_prompt(saved)
        self._chain, self._chains = str(saved["chain"]), list(map(str, saved["chains"]))
        self._seed = whole_number("seed", saved["seed"])
        self._stop, self._stop_reason = stop_strings(saved["stop"]), saved["stop_reason"]
        self.steps: list[_Step] = []
        for step in saved["steps"]:
            self.steps.append(self._step(*step))
        self._head = self._earlier_step(saved["head"])
        self.tips = [whole_number("a tip", tip, 0, len(self.steps) - 1) for tip in saved["tips"]]
        whole_number("The number of branches", len(self.tips), 0, MAX_BRANCHES)
        self._search: Search | None = None
        self._decoder, self._hypothesis_steps = "", dict[int, int]()
        if (search := saved.get("search")) is not None:
            self._read_search(search)

    def recomputing(
        self, model: LanguageModel, parse: Callable[[str], Chain], nodes: list[Node]
    ) -> Iterator[Run]:
        """Yields the new run after each step, whose node is added to `nodes`. It is whole after the last."""
        check_tokens(model, self._model_name, self._size, self._pieces)
        check_context(model, len(self._prompt_tokens) + max(_depths(self.steps), default=0))
        chain, chains = parse(self._chain), list(map(parse, self._chains))
        search = self._search and replace(self._search, decoder=parse(self._decoder))
        run = Run(model, self._prompt_tokens, stop=self._stop)
        for step in self.steps:
            run.move_to(None if step.parent is None else nodes[step.parent])
            run.chain, run.seed = chains[step.chain], step.seed
            take_again(run, step.token, step.forced)
            assert run.head is not None
            nodes.append(run.head)
            yield run
        run.tree.tips = tuple(nodes[tip] for tip in self.tips)
        if search:
            run.search = replace(
                search, nodes={number: nodes[at] for number, at in self._hypothesis_steps.items()}
            )
        head = None if self._head is None else nodes[self._head]
        yield run._restore(head, chain, self._seed, self._prompt or run.prompt, self._stop_reason)

    def _read_search(self, saved: Mapping[str, Any]) -> None:
        """Its decoder and its nodes have to wait for the model."""
        self._search = search = read_search({**saved, "steps": {}}, Chain(), {}, self._size)
        self._decoder, self._pieces = str(saved["chain"]), search.pieces | self._pieces
        for number, step in saved["steps"].items():
            hypothesis = whole_number("hypothesis", int(number), 0, len(search.entries) - 1)
            at = whole_number("a hypothesis's step", step, 0, len(self.steps) - 1)
            if search.entries[hypothesis].token not in (None, self.steps[at].token):
                raise ValueError("a hypothesis doesn't fit its step")
            self._hypothesis_steps[hypothesis] = at

    def _step(self, parent: Any, token: Any, chain: Any, seed: Any, forced: Any) -> _Step:
        chain = whole_number("a step's chain", chain, 0, len(self._chains) - 1)
        seed = whole_number("a step's seed", seed)
        return _Step(self._earlier_step(parent), self._token(token), chain, seed, bool(forced))

    def _earlier_step(self, number: Any) -> int | None:
        return None if number is None else whole_number("a step's number", number, 0, len(self.steps) - 1)

    def _token(self, token: Any) -> int:
        if (checked := whole_number("token", token, 0)) not in self._pieces:
            raise ValueError(f"it lacks the text of token {checked}")
        return checked


def _depths(steps: Iterable[_Step]) -> list[int]:
    """The length of the text that ends with each step."""
    depths: list[int] = []
    for step in steps:
        depths.append(1 if step.parent is None else depths[step.parent] + 1)
    return depths
