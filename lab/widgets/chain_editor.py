"""The chain editor's cards and edits, all derived from the stages' declarations."""

import dataclasses
import inspect
from collections.abc import Mapping
from typing import Any

from lab.grammar.stage import Grammar, bundled_grammars
from lab.sampling.chain import Chain
from lab.sampling.notation import parse_value
from lab.sampling.parameters import Parameter
from lab.sampling.stage import STAGES, Stage

_TYPED_AS_IS = ("bool", "choice", "text")


def catalogue() -> list[dict[str, str]]:
    return [{"name": name, "help": _summary(stage)} for name, stage in sorted(STAGES.items())]


def cards(chain: Chain) -> list[dict[str, Any]]:
    return [
        {
            "name": type(stage).__name__,
            "title": stage.label if isinstance(stage, Grammar) else type(stage).__name__,
            "help": "\n".join(filter(None, [_summary(type(stage)), stage.formula, stage.citation])),
            "enabled": stage.enabled,
            "controls": [_control(stage, declared) for declared in _on_card(stage)],
        }
        for stage in chain
    ]


def as_text(chain: Chain) -> str:
    """The text form, with a bundled grammar by its name: its source would fill the box."""
    text = str(chain)
    for name, source in bundled_grammars().items():
        text = text.replace(f"Grammar({source!r}", f"Grammar(file={name!r}")
    return text


def _summary(stage: type[Stage]) -> str:
    return (inspect.getdoc(stage) or "").partition("\n")[0]


def _on_card(stage: Stage) -> list[Parameter]:
    """The switch has its own place on a card, and a grammar's source has its own box."""
    return (
        [] if isinstance(stage, Grammar) else [known for known in stage.parameters if known.name != "enabled"]
    )


def _control(stage: Stage, declared: Parameter) -> dict[str, Any]:
    value = getattr(stage, declared.name)
    return {
        "name": declared.name,
        "kind": declared.kind,
        "value": value
        if declared.kind in _TYPED_AS_IS
        else repr(list(value) if declared.kind == "tokens" else value),
        "help": f"{declared.help} It must be {declared.valid}.".lstrip(),
        "slider": declared.slider,
        "choices": declared.choices,
        "folded": not (declared.positional or declared.slider or declared.choices),
    }


def edited(chain: Chain, event: Mapping[str, Any]) -> Chain:
    stages = list(chain)
    match event:
        case {"edit": "text", "text": str(text)}:
            return Chain.parse(text)
        case {"edit": "add", "name": "Grammar"}:
            stages.insert(0, Grammar(file="json"))
        case {"edit": "add", "name": str(name)}:
            stages.append(STAGES[name]())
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
    return Chain(*stages)


def _with_value(stage: Stage, name: str, value: Any) -> Stage:
    declared = next(known for known in stage.parameters if known.name == name)
    if declared.kind not in _TYPED_AS_IS:
        value = _typed(value, declared, type(stage).__name__)
    return dataclasses.replace(stage, **{name: value})


def _typed(text: str, declared: Parameter, owner: str) -> Any:
    """A field's text as a value. A dict or list may be typed without its brackets."""
    text = text.strip()
    if declared.kind == "biases" and not text.startswith("{"):
        text = f"{{{text}}}"
    elif declared.kind == "tokens" and not text.startswith(("[", "(")):
        text = f"[{text}]"
    return parse_value(text, f"{owner}: {declared.name} must be {declared.valid}.") if text else text


def grammar_box(chain: Chain) -> dict[str, Any]:
    """The box shows and edits the chain's first grammar."""
    grammar = next((stage for stage in chain if isinstance(stage, Grammar)), None)
    return {
        "bundled": bundled_grammars(),
        "name": "" if grammar is None else grammar.name or "custom",
        "source": "" if grammar is None else grammar.source,
        "warnings": [] if grammar is None else grammar.warnings[:10],
    }


def with_grammar(chain: Chain, source: str) -> Chain:
    """A new grammar goes first, where it sees every token. An empty box removes it."""
    stages = list(chain)
    at = next((index for index, stage in enumerate(stages) if isinstance(stage, Grammar)), None)
    place = slice(0, 0) if at is None else slice(at, at + 1)
    stages[place] = [Grammar(source)] if source.strip() else []
    return Chain(*stages)
