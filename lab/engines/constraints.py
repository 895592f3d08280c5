"""Reading and writing the settings that constrain an engine's output: grammars, schemas and regexes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from lab.engines.engine import Settings
from lab.errors import ChainError, GrammarError, shorten
from lab.grammar.enforcer.stage import FormatEnforcer
from lab.grammar.gbnf.writer import choice, literal
from lab.grammar.schema.documents import read_json
from lab.grammar.schema.wrappers import is_tools, requested_schema, unwrapped
from lab.grammar.stage import Grammar
from lab.sampling.stage import Stage


class _Trigger:
    """llama.cpp's numbers for its kinds of trigger."""

    TOKEN, WORD, PATTERN, WHOLE_PATTERN = range(4)


def llama_grammar_source(value: object) -> str | None:
    """The GBNF in a `llama_cpp.LlamaGrammar`, which has no public way to read it; None for anything else."""
    return getattr(value, "_grammar", None)


def grammar_stages(settings: Settings) -> list[Stage]:
    """The `Grammar`, if any, for a grammar, a schema, a response_format, or vLLM's regex or choice."""
    given = settings.given
    grammar = given.get("grammar", given.get("grammar_string"))
    if isinstance(grammar, Grammar):
        return [_with_triggers(grammar, settings)]
    source = llama_grammar_source(grammar)
    if source is None:
        source = grammar
    if not isinstance(source, str | None):
        raise ChainError(f"grammar must be GBNF; got {shorten(repr(grammar))}.")
    if source:
        if _schema(given) is not None:
            settings.leave_out("The JSON Schema", "a grammar is given too")
        return [_with_triggers(Grammar(source), settings)]
    if (options := given.get("choice")) is not None:
        if not (options and isinstance(options, list | tuple)):
            raise ChainError(f"choice must be a list of texts; got {shorten(repr(options))}.")
        return [Grammar(f"root ::= {choice(*(literal(str(option)) for option in options))}")]
    schema = _schema(given)
    try:
        if given.get("regex"):
            return [Grammar(regex=given["regex"])]
        if schema is None:
            for key in ("response_format", "format"):
                if given.get(key) not in (None, "", {}, {"type": "text"}):
                    settings.leave_out(f"{key}={given[key]!r}", "it is neither JSON mode nor a JSON Schema")
            return []
        converted = Grammar(schema=schema if schema and read_json(schema, "schema") else {"type": "object"})
    except GrammarError as error:
        settings.notes.append(f"The {'JSON Schema' if schema is not None else 'regex'} is left out. {error}")
        return []
    settings.notes.append(
        "The engine has its own converter for a JSON Schema, so this grammar is not the one that it runs."
    )
    return [converted]


def _schema(given: Mapping[str, Any]) -> Any:
    """The JSON Schema that the settings ask for, or None. An empty one stands for any object."""
    schema = requested_schema(given)
    return {} if schema is None and given.get("json_object") else schema


def schema_behind(stage: Stage) -> Any:
    """The JSON Schema that a stage was made from, for an engine that takes no GBNF. Otherwise None."""
    if isinstance(stage, Grammar):
        given = stage._given_schema
    else:
        given = (stage.schema or None) if isinstance(stage, FormatEnforcer) else None
    document = None if given is None else read_json(given, "schema")
    return None if is_tools(document) else unwrapped(document)


def _with_triggers(grammar: Grammar, settings: Settings) -> Grammar:
    """The grammar with the request's triggers, if grammar_lazy is set."""
    if not settings.given.get("grammar_lazy"):
        return grammar
    words_and_tokens: list[int | str] = []
    patterns = []
    if not isinstance(triggers := settings["grammar_triggers"], list | tuple):
        raise ChainError(f"grammar_triggers must be a list; got {shorten(repr(triggers))}.")
    for trigger in triggers or [None]:
        match trigger:
            case {"type": _Trigger.TOKEN, "token": int(token)}:
                words_and_tokens.append(token)
            case {"type": _Trigger.WORD, "value": str(word)}:
                words_and_tokens.append(word)
            case {"type": _Trigger.PATTERN, "value": str(pattern)}:
                patterns.append(pattern)
            case {"type": _Trigger.WHOLE_PATTERN, "value": str(pattern)}:
                patterns.append(f"^{pattern.removeprefix('^').removesuffix('$')}$")
            case _:
                raise ChainError(
                    "grammar_lazy needs grammar_triggers, each with a type from 0 to 3 and a value; got "
                    f"{shorten(repr(trigger))}."
                )
    return replace(grammar, triggers=words_and_tokens, trigger_patterns=patterns)


def trigger_settings(grammar: Grammar) -> dict[str, Any]:
    """A lazy grammar's triggers as the fields of a llama-server request."""
    triggers: list[dict[str, Any]] = []
    for trigger in grammar.triggers:
        if isinstance(trigger, int):
            triggers.append({"type": _Trigger.TOKEN, "value": "", "token": trigger})
        else:
            triggers.append({"type": _Trigger.WORD, "value": trigger})
    triggers += [{"type": _Trigger.PATTERN, "value": pattern} for pattern in grammar.trigger_patterns]
    if not triggers:
        return {}
    # The server refuses a word of one token unless preserved_tokens lists it.
    words = [trigger for trigger in grammar.triggers if isinstance(trigger, str)]
    return {"grammar_lazy": True, "grammar_triggers": triggers, "preserved_tokens": words}
