"""Copy as Python: the code that makes a workbench's run and selection again."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from lab.errors import shorten
from lab.generation.decoders.decoder import Decoder
from lab.generation.run import Run
from lab.generation.search.record import Search
from lab.model.chat import Chat
from lab.model.toy import Toy
from lab.sampling.chain import Chain
from lab.sampling.declaration.registry import is_bundled
from lab.sampling.step import Step
from lab.sampling.vocabulary import continuation, text_of
from lab.widgets.chain_text import as_text
from lab.widgets.workbench.selection import Selection


class _Stretch(NamedTuple):
    """Lines that take some of the run's steps, and the settings that they need."""

    chain: Chain
    seed: int
    lines: list[str]


def as_python(run: Run, selection: Selection, max_tokens: int) -> str:
    """The code draws the drawn tokens again, so on another machine the text may differ."""
    stretches = [*_stretches(run, max_tokens), _Stretch(run.chain, run.seed, [])]
    chain, seed, _ = stretches[0]
    stop = f", stop={list(run.stop)!r}" if run.stop else ""
    lines = [
        f"model = {_model(run)}",
        f"run = lab.Run(model, {_prompt(run)}, {as_text(chain)}, seed={seed}{stop})",
        *_generation_lines(stretches),
        f"bench = lab.Workbench(run, max_tokens={max_tokens})",
    ]
    if arguments := _show_arguments(run, selection):
        lines.append(f"bench.show({', '.join(f'{name}={value!r}' for name, value in arguments.items())})")
    lines.append("bench")
    code = "\n".join(lines)
    return "\n".join([*_import_lines(run, code), "", code])


def _import_lines(run: Run, code: str) -> Iterator[str]:
    chains = [run.chain, *(step.chain for step in run.steps)]
    classes: set[type] = {type(stage) for chain in chains for stage in chain}
    classes |= {type(chain) for chain in chains if isinstance(chain, Decoder)}
    bundled = {kind.__name__ for kind in classes if is_bundled(kind)}
    bundled |= {name for name in ("Chain", "Resample") if re.search(rf"[ =]{name}\(", code)}
    own = [kind.__name__ for kind in classes if not is_bundled(kind)]
    if re.search(r"[ (=]-?inf\b", code):
        yield "from math import inf"
    yield "import lab"
    if bundled:
        yield f"from lab import {', '.join(sorted(bundled))}"
    if own:
        yield f"# Declare these first: {', '.join(sorted(own))}"


def _model(run: Run) -> str:
    if isinstance(run.model, Toy):
        return f"lab.{run.model!r}"
    source, dtype = getattr(run.model, "origin", (run.model.name, None))
    arguments = repr(source)
    if dtype:
        arguments += f", dtype={dtype!r}"
    return f"lab.load({arguments}, context={run.model.context})"


def _prompt(run: Run) -> str:
    prompt = run.prompt
    if isinstance(prompt, str):
        return repr(prompt)
    if not isinstance(prompt, Chat):
        return repr(list(run.prompt_tokens))
    text = prompt.messages[0].get("content")
    if isinstance(text, str) and prompt.messages == [{"role": "user", "content": text}]:
        arguments = repr(text)
    else:
        arguments = repr(prompt.messages)
    if prompt.template_args:
        arguments += f", template_args={prompt.template_args!r}"
    if prompt.date:
        arguments += f", date={str(prompt.date)!r}"
    return f"lab.Chat({arguments})"


def _generation_lines(stretches: Sequence[_Stretch]) -> Iterator[str]:
    for before, stretch in zip([stretches[0], *stretches], stretches, strict=False):
        if stretch.chain != before.chain:
            yield f"run.chain = {as_text(stretch.chain)}"
        if stretch.seed != before.seed:
            yield f"run.seed = {stretch.seed}"
        yield from stretch.lines


def _stretches(run: Run, max_tokens: int) -> Iterator[_Stretch]:
    """The latest search is made again if the text goes through it. An earlier one's tokens are given."""
    steps, search = run.steps, run.search
    if search and search.rounds and (hypothesis := search.hypothesis_along(steps)):
        yield from _token_by_token(run, steps[: len(search.before)])
        yield _Stretch(search.decoder, search.entries[0].seed, _search_lines(search, hypothesis, max_tokens))
        steps = steps[len(search.before) + len(search.path(hypothesis)) :]
    yield from _token_by_token(run, steps)


def _token_by_token(run: Run, steps: Sequence[Step]) -> Iterator[_Stretch]:
    for (chain, seed, method), alike in groupby(steps, _how_taken):
        yield _Stretch(chain, seed, [_call(run, method, [step.token for step in alike])])


def _search_lines(search: Search, hypothesis: int, max_tokens: int) -> list[str]:
    limit = _token_limit(search, max_tokens)
    lines = [f"run.extend({limit})"]
    if not search.finished:
        stop = f"    if len(search.rounds) == {len(search.rounds)}: break"
        lines = [f"for search in run.stream_search({limit}):", stop]
    if hypothesis != search.finals[0].hypothesis:
        lines.append(f"run = run.hypothesis({hypothesis})")
    return lines


def _token_limit(search: Search, max_tokens: int) -> int:
    """The one that the search met. If it met none, any higher one gives the same texts."""
    lengths = [0]
    for entry in search.entries[1:]:
        lengths.append(lengths[entry.parent or 0] + 1)
        if entry.stop_reason == "max_tokens":
            return lengths[-1]
    return max(max_tokens, max(lengths) + 1)


def _how_taken(step: Step) -> tuple[Chain, int, str]:
    """A step's chain and seed, and the method of Run that takes it."""
    if not step.given and not isinstance(step.chain, Decoder):
        method = "extend"
    elif step.forced:
        method = "force"
    else:
        method = "retrace"
    return step.chain, step.situation.seed, method


def _call(run: Run, method: str, tokens: list[int]) -> str:
    if method == "extend":
        if run.stop:  # extend would end at a stop string
            return f"for _ in range({len(tokens)}): run.step()"
        return f"run.extend({len(tokens)})"
    text = text_of(run.model, tokens)
    if method == "force" and continuation(run.model, text) == tokens:
        return f"run.force({text!r})"
    return f"run.{method}({tokens})  # {shorten(repr(text))}"


def _show_arguments(run: Run, selection: Selection) -> dict[str, Any]:
    """Those that differ from the defaults. A choice that doesn't apply to the step shown is left out."""
    default = Selection()
    position = selection.position_shown(run)
    arguments: dict[str, Any] = {}
    if position is not None and position == selection.position:
        arguments["position"] = position
    if selection.stage in range(len(selection.chain_shown(run))):
        arguments["stage"] = selection.stage
    if selection.pinned:
        arguments["pinned"] = selection.pinned
    if selection.scale != default.scale:
        arguments["scale"] = selection.scale
    if selection.previewing and position is not None:
        arguments["previewing"] = True
    if selection.tab != default.tab or "stage" in arguments:  # a stage alone would open its chart
        arguments["tab"] = selection.tab
    return arguments
