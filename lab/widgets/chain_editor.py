"""The edits that the workbench makes to a chain."""

import dataclasses
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from lab.engines.translate import ENGINES, preset
from lab.errors import LabError
from lab.grammar.constraint import Constraint
from lab.grammar.resample import Resample
from lab.grammar.sources import bundled_grammars
from lab.grammar.stage import Grammar
from lab.samplers.bias import LogitBias
from lab.sampling.chain import Chain, parse_chain
from lab.sampling.declaration.literals import parse_value, written
from lab.sampling.declaration.parameters import Parameter
from lab.sampling.declaration.registry import STAGES
from lab.sampling.stage import Stage
from lab.widgets.cards import TYPED_AS_IS

CLASSICS = {
    "Raw": "Temperature(1)",
    "Greedy": "Greedy()",
    "Top-k": "TopK(10)",
    "Nucleus": "TopP(0.9)",
    "Min-p": "MinP(0.1) | Temperature(1.5)",
    "Typical": "Typical(0.9)",
    "Mirostat": "Mirostat2(3)",
    "DRY": "Dry(0.8) | MinP(0.1) | Temperature(0.5)",
}


def presets() -> list[list[tuple[str, str]]]:
    """In two groups, each with its help."""
    engines = [name for name in ENGINES if name != "llama-server"]
    return [list(CLASSICS.items()), [(name, f"The defaults of {name}: {preset(name)}") for name in engines]]


def as_text(chain: Chain) -> str:
    """The text form, with a bundled grammar by its name: its source would fill the box."""
    text = str(chain)
    for name, source in bundled_grammars().items():
        text = text.replace(f"Grammar({source!r}", f"Grammar(file={name!r}")
    return text


def edited(chain: Chain, event: Mapping[str, Any]) -> Chain:
    stages = list(chain)
    match event:
        case {"edit": "text", "text": str(text)}:
            return from_text(text, chain)
        case {"edit": "preset", "name": str(name)}:
            constraints = [stage for stage in stages if isinstance(stage, Constraint)]
            if name in CLASSICS:
                return chain.with_stages([*constraints, *parse_chain(CLASSICS[name])])
            return with_masking(Chain(*constraints, *preset(name)), ENGINES[name].resamples)
        case {"edit": "add", "name": "Grammar"}:
            stages.insert(0, Grammar(file="json"))
        case {"edit": "add", "name": str(name)}:
            added = _made(STAGES[name], {})
            stages.insert(_place_for(added, chain), added)
        case {"index": int(index), "name": name} if [
            type(stage).__name__ for stage in stages[index:][:1]
        ] != [name]:
            pass  # a click on a card that has moved or gone since
        case {"edit": "remove", "index": int(index)}:
            del stages[index]
        case {"edit": "move", "index": int(index), "by": int(by)}:
            stages.insert(max(index + by, 0), stages.pop(index))
        case {"edit": "set", "index": int(index), "parameter": str(name), "value": value}:
            stages[index] = _with_value(stages[index], name, value)
    return chain.with_stages(stages)


def _place_for(added: Stage, chain: Chain) -> int:
    """After a cut, a bias or a constraint would see only the tokens that it left."""
    if isinstance(added, LogitBias):
        return int(isinstance(chain, Resample))  # whose grammar must stay first
    return 0 if isinstance(added, Constraint) else len(chain)


def from_text(text: str, known: Iterable[Stage]) -> Chain:
    """The label of a known stage that holds a function goes on meaning that stage."""
    held = {}
    for index, stage in enumerate(known):
        if repr(stage) in text and not _round_trips(stage):
            held[f"_held_{index}"] = stage
            text = text.replace(repr(stage), f"_held_{index}", 1)
    return parse_chain(text, held)


def _round_trips(stage: Stage) -> bool:
    with suppress(LabError):
        return bool(parse_chain(repr(stage)))
    return False


def _made(kind: type[Stage], values: Mapping[str, Any]) -> Stage:
    """With those of the values that it takes, and something to start from where it has no default."""
    settings = {known.name: _starter(known) for known in kind.parameters if known.required}
    for known in kind.parameters:
        with suppress(LabError, KeyError):
            settings[known.name] = known.check(values[known.name])
    return kind(**settings)


def _starter(declared: Parameter) -> Any:
    if declared.kind in ("int", "float"):
        lowest = declared.low if declared.above is None else declared.above + 1
        return min(max(1, lowest or 1), 1e300 if declared.high is None else declared.high)
    return next(iter(declared.choices), {"bool": False, "text": ""}.get(declared.kind, ()))


def redeclared(chain: Chain, new: type[Stage]) -> Chain:
    """With a stage's new class in place of its old one. What the user had moved keeps its value."""

    def renewed(old: Stage) -> Stage:
        values = ((known, getattr(old, known.name)) for known in old.parameters)
        return _made(
            new, {known.name: value for known, value in values if written(value) != written(known.default)}
        )

    return chain.with_stages(
        renewed(stage) if type(stage).__name__ == new.__name__ else stage for stage in chain
    )


def _with_value(stage: Stage, name: str, value: Any) -> Stage:
    declared = next(known for known in stage.parameters if known.name == name)
    if declared.kind not in TYPED_AS_IS:
        value = _typed(value, declared, type(stage).__name__)
    return dataclasses.replace(stage, **{name: value})


def _typed(text: str, declared: Parameter, owner: str) -> Any:
    """A field's text as a value. A dict or list may be typed without its brackets."""
    text = text.strip()
    if declared.kind == "biases" and ":" not in text and not text.startswith("{"):
        return text  # llama.cpp's spelling
    if declared.kind == "biases" and not text.startswith("{"):
        text = f"{{{text}}}"
    elif declared.kind == "tokens" and not text.startswith(("[", "(")):
        text = f"[{text}]"
    return parse_value(text, f"{owner}: {declared.name} must be {declared.valid}.") if text else text


def first_grammar(chain: Chain) -> Grammar | None:
    """The one that the grammar view shows and edits."""
    return next((stage for stage in chain if isinstance(stage, Grammar)), None)


def grammar_box(chain: Chain) -> dict[str, Any]:
    grammar = first_grammar(chain)
    return {
        "name": "" if grammar is None else grammar.name or "custom",
        "source": "" if grammar is None else grammar.source,
        "warnings": [] if grammar is None else grammar.warnings[:10],
        "resample": isinstance(chain, Resample),
    }


def grammar_from(text: str) -> Grammar:
    """The box takes a JSON Schema too."""
    return Grammar(schema=text) if text.lstrip().startswith("{") else Grammar(text)


def with_grammar(chain: Chain, text: str) -> Chain:
    """A new grammar goes first, where it sees every token. An empty box removes it."""
    old, stages = first_grammar(chain), list(chain)
    place = slice(0, 0) if old is None else slice(stages.index(old), stages.index(old) + 1)
    new = [grammar_from(text)] if text.strip() else []
    stages[place] = [dataclasses.replace(old, source=new[0].source, enabled=True)] if old and new else new
    return chain.with_stages(stages)


def with_masking(chain: Chain, resample: bool) -> Chain:
    grammar = first_grammar(chain)
    if grammar is None or not resample:
        return Chain(*chain)
    return Resample(grammar, Chain(*(stage for stage in chain if stage is not grammar)))
