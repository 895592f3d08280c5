"""The edits that the workbench makes to a chain."""

import dataclasses
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from lab.engines.translate import ENGINES, preset, preset_with_notes
from lab.errors import LabError
from lab.grammar.constraint import Constraint
from lab.grammar.resample import Resample
from lab.grammar.stage import Grammar
from lab.model.second_opinions.contrast import Contrast
from lab.model.second_opinions.guidance import Guidance
from lab.samplers.bias import IgnoreEos, LogitBias
from lab.samplers.callbacks import AllowedTokens
from lab.sampling.chain import Chain, parse_chain
from lab.sampling.declaration.literals import parse_value, written
from lab.sampling.declaration.parameters import Parameter
from lab.sampling.declaration.registry import STAGES
from lab.sampling.stage import Stage
from lab.sampling.vocabulary import Vocabulary
from lab.widgets import Event
from lab.widgets.chain_text import from_text
from lab.widgets.workbench.cards import is_unparsed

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
    """The name and help of each preset button: a list of classic chains, and one of engines' defaults."""
    engines = [name for name in ENGINES if name != "llama-server"]
    helps = [
        f"The defaults of {name} for this model. With none of its own: {preset(name)}" for name in engines
    ]
    return [list(CLASSICS.items()), list(zip(engines, helps, strict=True))]


def with_preset(chain: Chain, name: str, model: Vocabulary) -> tuple[Chain, list[str]]:
    """A preset after the chain's constraints and biases, with notes on what the model couldn't give it."""
    kept: list[Stage] = [stage for stage in chain if isinstance(stage, Constraint)]
    kept += [stage for stage in chain if isinstance(stage, LogitBias | AllowedTokens | IgnoreEos)]
    if name in CLASSICS:
        return chain.with_stages([*kept, *parse_chain(CLASSICS[name])]), []
    defaults, notes = preset_with_notes(name, model)
    added = [stage for stage in defaults if not any(_has_the_bans_of(other, stage) for other in kept)]
    return with_masking(Chain(*kept, *added), ENGINES[name].resamples), notes


def _has_the_bans_of(other: Stage, stage: Stage) -> bool:
    """An engine bans some of a model's tokens. Pressed twice, its button must not add them twice."""
    if not (isinstance(stage, LogitBias) and isinstance(other, LogitBias) and other.enabled):
        return False
    return all(other.biases.get(token) == bias for token, bias in stage.biases.items())


def edited(chain: Chain, event: Event, model: Vocabulary) -> Chain:
    """The chain after one edit in the page."""
    stages = list(chain)
    match event:
        case {"edit": "text", "text": str(text)}:
            return from_text(text, chain)
        case {"edit": "add", "name": "Grammar"}:
            stages.insert(0, Grammar(file="json"))
        case {"edit": "add", "name": "Contrast"} if STAGES["Contrast"] is Contrast:
            stages.insert(_after_grammar(chain), Contrast(model))  # its own amateur, until another is typed
        case {"edit": "add", "name": str(name)}:
            added = _new_stage(STAGES[name], {})
            stages.insert(_place_for(added, chain), added)
        case {"index": int(index), "name": name} if not _is_at(chain, index, name):
            pass  # a click on a card that has moved or gone since
        case {"edit": "remove", "index": int(index)}:
            del stages[index]
        case {"edit": "move", "index": int(index), "by": int(by)}:
            stages.insert(max(index + by, 0), stages.pop(index))
        case {"edit": "set", "index": int(index), "parameter": str(name), "value": value}:
            stages[index] = _with_value(stages[index], name, value)
    return chain.with_stages(stages)


def _is_at(chain: Chain, index: int, name: str) -> bool:
    return index < len(chain) and type(chain[index]).__name__ == name


def _place_for(added: Stage, chain: Chain) -> int:
    """A bias, guidance or a constraint goes first, to see what truncation removes. Others go last."""
    if isinstance(added, LogitBias | Guidance):
        return _after_grammar(chain)
    return 0 if isinstance(added, Constraint) else len(chain)


def _after_grammar(chain: Chain) -> int:
    """The first place, but a Resample's grammar must stay first."""
    return 1 if isinstance(chain, Resample) else 0


def _new_stage(kind: type[Stage], values: Mapping[str, Any]) -> Stage:
    """A stage with those of the values that it accepts. A required parameter with none gets a first value."""
    settings = {known.name: _first_value(known) for known in kind.parameters if known.required}
    for known in kind.parameters:
        with suppress(LabError, KeyError):
            settings[known.name] = known.check(values[known.name])
    return kind(**settings)


def _first_value(declared: Parameter) -> Any:
    """A valid value for a parameter that has no default."""
    if declared.kind in ("int", "float"):
        lowest = declared.low if declared.above is None else declared.above + 1
        value = max(1, lowest or 1)
        return value if declared.high is None else min(value, declared.high)
    if declared.choices:
        return declared.choices[0]
    return {"bool": False, "text": ""}.get(declared.kind, ())


def redeclared(chain: Chain, new: type[Stage]) -> Chain:
    """The chain with a stage's new class in place of its old one. Values that the user changed are kept."""
    stages = []
    for stage in chain:
        if type(stage).__name__ == new.__name__:
            stage = _new_stage(new, _changed_values(stage))
        stages.append(stage)
    return chain.with_stages(stages)


def _changed_values(stage: Stage) -> dict[str, Any]:
    return {
        known.name: getattr(stage, known.name)
        for known in stage.parameters
        if written(getattr(stage, known.name)) != written(known.default)
    }


def _with_value(stage: Stage, name: str, value: Any) -> Stage:
    declared = next(known for known in stage.parameters if known.name == name)
    if not is_unparsed(stage, declared):
        value = _parsed(value, declared, type(stage).__name__)
    return dataclasses.replace(stage, **{name: value})


def _parsed(text: str, declared: Parameter, owner: str) -> Any:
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
    """The grammar that the Grammar tab shows and edits."""
    return next((stage for stage in chain if isinstance(stage, Grammar)), None)


def grammar_box(chain: Chain) -> dict[str, Any]:
    """What the Grammar tab's menus and editor show of the grammar in use."""
    grammar = first_grammar(chain)
    return {
        "name": "" if grammar is None else grammar.name or "custom",
        "source": "" if grammar is None else grammar.source,
        "warnings": [] if grammar is None else grammar.warnings[:10],
        "resample": isinstance(chain, Resample),
    }


def with_grammar(chain: Chain, grammar: Grammar | None) -> Chain:
    """The chain with these rules, or with none. A new grammar goes first, where it sees every token."""
    old, stages = first_grammar(chain), list(chain)
    if grammar is None:
        if old is not None:
            stages.remove(old)
    elif old is None:
        stages.insert(0, grammar)
    else:
        stages[stages.index(old)] = dataclasses.replace(old, source=grammar.source, enabled=True)
    return chain.with_stages(stages)


def with_masking(chain: Chain, resample: bool) -> Chain:
    """The same stages, with the grammar applied as a mask or by resampling."""
    grammar = first_grammar(chain)
    if grammar is None or not resample:
        return Chain(*chain)
    return Resample(grammar, Chain(*(stage for stage in chain if stage is not grammar)))
