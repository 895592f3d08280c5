"""Copy as Python: the code that makes a workbench's run and selection again."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from lab.errors import shorten
from lab.generation.run import Run
from lab.model.chat import Chat
from lab.model.toy import Toy
from lab.sampling.chain import Chain
from lab.sampling.declaration.registry import is_bundled
from lab.sampling.step import Step
from lab.sampling.vocabulary import continuation, text_of
from lab.widgets.chain_text import as_text
from lab.widgets.workbench.selection import Selection


def as_python(run: Run, selection: Selection, max_tokens: int) -> str:
    """The code draws the drawn tokens again, so on another machine the text may differ."""
    chain, seed = run.chain, run.seed
    if run.steps:
        chain, seed = run.steps[0].chain, run.steps[0].situation.seed
    stop = f", stop={list(run.stop)!r}" if run.stop else ""
    lines = [
        f"model = {_model(run)}",
        f"run = lab.Run(model, {_prompt(run)}, {as_text(chain)}, seed={seed}{stop})",
        *_generation_lines(run, chain, seed),
        f"bench = lab.Workbench(run, max_tokens={max_tokens})",
    ]
    if arguments := _show_arguments(run, selection):
        lines.append(f"bench.show({', '.join(f'{name}={value!r}' for name, value in arguments.items())})")
    lines.append("bench")
    code = "\n".join(lines)
    return "\n".join([*_import_lines(run, code), "", code])


def _import_lines(run: Run, code: str) -> Iterator[str]:
    chains = [run.chain, *(step.chain for step in run.steps)]
    classes = {type(stage) for chain in chains for stage in chain}
    bundled = {kind.__name__ for kind in classes if is_bundled(kind)}
    bundled |= {name for name in ("Chain", "Resample") if f" {name}(" in code}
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


def _generation_lines(run: Run, chain: Chain, seed: int) -> Iterator[str]:
    """Lines that take the run's steps, starting from a chain and seed, and end on its present ones."""
    for (new_chain, new_seed, method), steps in groupby(run.steps, _how_taken):
        yield from _assignments(chain, seed, new_chain, new_seed)
        chain, seed = new_chain, new_seed
        yield _call(run, method, [step.token for step in steps])
    yield from _assignments(chain, seed, run.chain, run.seed)


def _how_taken(step: Step) -> tuple[Chain, int, str]:
    """A step's chain and seed, and the method of Run that takes it."""
    if not step.given:
        method = "extend"
    elif step.forced:
        method = "force"
    else:
        method = "retrace"
    return step.chain, step.situation.seed, method


def _assignments(chain: Chain, seed: int, new_chain: Chain, new_seed: int) -> Iterator[str]:
    if new_chain != chain:
        yield f"run.chain = {as_text(new_chain)}"
    if new_seed != seed:
        yield f"run.seed = {new_seed}"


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
