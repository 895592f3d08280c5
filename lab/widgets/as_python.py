"""A workbench as the Python that makes it again."""

import re
from collections.abc import Iterator
from itertools import groupby

from lab.errors import shorten
from lab.generation.run import Run
from lab.model.chat import Chat
from lab.sampling.chain import Chain
from lab.sampling.declaration.registry import is_bundled
from lab.sampling.step import Step
from lab.sampling.vocabulary import continuation, text_of
from lab.widgets.chain_editor import as_text
from lab.widgets.lens import Lens


def as_python(run: Run, lens: Lens, max_tokens: int) -> str:
    """Tokens that were drawn are drawn again, so on another machine the text may differ."""
    first, chains = run.steps[0] if run.steps else None, [run.chain, *(step.chain for step in run.steps)]
    chain, seed = (first.chain, first.situation.seed) if first else (run.chain, run.seed)
    stop = f", stop={list(run.stop)!r}" * bool(run.stop)
    lines = [
        f"model = lab.load({_source(run)})",
        f"run = lab.Run(model, {_prompt(run)}, {as_text(chain)}, seed={seed}{stop})",
        *_deeds(run, chain, seed),
        f"bench = lab.Workbench(run, max_tokens={max_tokens})",
        *_selection(run, lens),
        "bench",
    ]
    kinds = {type(stage) for chain in chains for stage in chain}
    names = {kind.__name__ for kind in kinds if is_bundled(kind)}
    own = sorted(kind.__name__ for kind in kinds if not is_bundled(kind))
    text = "\n".join(lines)
    names |= {name for name in ("Chain", "Resample") if re.search(rf" {name}\(", text)}
    imports = ["from math import inf"] * bool(re.search(r"[ (=]-?inf\b", text)) + ["import lab"]
    imports += [f"from lab import {', '.join(sorted(names))}"] * bool(names)
    imports += [f"# Declare these first: {', '.join(own)}"] * bool(own)
    return "\n".join([*imports, "", text])


def _source(run: Run) -> str:
    source, dtype = getattr(run.model, "origin", (run.model.name, None))
    return f"{source!r}{f', dtype={dtype!r}' * bool(dtype)}, context={run.model.context}"


def _prompt(run: Run) -> str:
    if not isinstance(chat := run.prompt, Chat):
        return repr(chat if isinstance(chat, str) else list(run.prompt_tokens))
    text = chat.messages[0].get("content")
    simple = isinstance(text, str) and chat.messages == [{"role": "user", "content": text}]
    extra = f", template_args={chat.template_args!r}" * bool(chat.template_args)
    return f"lab.Chat({text if simple else chat.messages!r}{extra})"


def _deeds(run: Run, chain: Chain, seed: int) -> Iterator[str]:
    def way(step: Step) -> tuple[Chain, int, str]:
        return (
            step.chain,
            step.situation.seed,
            "" if not step.given else "force" if step.forced else "retrace",
        )

    groups = [(key, [step.token for step in steps]) for key, steps in groupby(run.steps, way)]
    for (new_chain, new_seed, method), tokens in [*groups, ((run.chain, run.seed, ""), [])]:
        if new_chain != chain:
            yield f"run.chain = {as_text(chain := new_chain)}"
        if new_seed != seed:
            yield f"run.seed = {(seed := new_seed)}"
        text = text_of(run.model, tokens)
        if method == "force" and continuation(run.model, text) == tokens:
            yield f"run.force({text!r})"
        elif method:
            yield f"run.{method}({tokens})  # {shorten(repr(text))}"
        elif tokens:  # extend would end at a stop string
            yield f"for _ in range({len(tokens)}): run.step()" if run.stop else f"run.extend({len(tokens)})"


def _selection(run: Run, lens: Lens) -> Iterator[str]:
    """A lens remembers choices that don't apply to the step shown, and `show` would refuse them."""
    usual, position = Lens(), lens.position_shown(run)
    chosen = {
        "position": (lens.position if lens.position == position else None, usual.position),
        "stage": (lens.stage if lens.stage in range(len(lens.chain_shown(run))) else None, usual.stage),
        "pinned": (lens.pinned, usual.pinned),
        "scale": (lens.scale, usual.scale),
        "previewing": (lens.previewing and position is not None, usual.previewing),
        "tab": (lens.step_tab, usual.step_tab),
    }
    if changed := [f"{name}={value!r}" for name, (value, default) in chosen.items() if value != default]:
        yield f"bench.show({', '.join(changed)})"
