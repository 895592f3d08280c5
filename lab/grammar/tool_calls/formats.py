"""The text that each model puts around a tool's name and arguments."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from lab.errors import GrammarError, did_you_mean, shorten

PLACEHOLDERS = re.compile(r"(NAME|ARGUMENTS|KEY|VALUE|CALL_NUMBER|NINE_CHARACTERS|«[^«»]*»)")
_HEADER = re.compile(r"# (A tool call|Tool calls) in the format (.*)\n(?:# Arguments that are text: (.*)\n)?")


class Layout(NamedTuple):
    """One way to write calls. Its texts hold `PLACEHOLDERS`; what is «between these» may be left out."""

    call: str
    opening: str = ""
    separator: str | None = None
    """What comes between two calls. None if there can be only one."""
    closing: str = ""
    argument: str = ""
    """How each argument is written, with text unquoted. If empty, the arguments are one JSON object."""


_JSON_CALL = '{"name": "NAME", "arguments": ARGUMENTS}'
FORMATS = {
    "json": (Layout(_JSON_CALL, "[", ", ", "]"),),
    "hermes": (Layout(f"<tool_call>\n{_JSON_CALL}\n</tool_call>", separator="\n"),),
    "qwen-coder": (
        Layout(
            "<tool_call>\n<function=NAME>\nARGUMENTS</function>\n</tool_call>",
            separator="\n",
            argument="<parameter=KEY>\nVALUE\n</parameter>\n",
        ),
    ),
    "llama3": (Layout('{"name": "NAME", "parameters": ARGUMENTS}', "«<|python_tag|>»"),),
    # Up to Nemo, and from Small 3.2 on. After [TOOL_CALLS], a model chooses the one that it knows.
    "mistral": (
        Layout(f'{_JSON_CALL[:-1]}«, "id": "NINE_CHARACTERS"»}}', "[TOOL_CALLS]« »[", ", ", "]"),
        Layout("[TOOL_CALLS]NAME«[CALL_ID]NINE_CHARACTERS»[ARGS]ARGUMENTS", separator=""),
    ),
}
_ALIASES = {
    **dict.fromkeys(["qwen", "qwen25", "qwen3"], "hermes"),
    **dict.fromkeys(["qwencoder", "qwen3coder", "qwen3xml", "qwen35"], "qwen-coder"),
    **dict.fromkeys(["llama", "llama31", "llama3json"], "llama3"),
}


class CallFormat(NamedTuple):
    """A named format or a template's own layout, and whether a reply may hold several calls."""

    name_or_layout: str | Layout
    parallel: bool
    texts: Mapping[str, Sequence[str]] = {}
    """Each tool's arguments that are text, where the layout writes "42" and 42 alike."""

    @classmethod
    def named(cls, name: str, parallel: bool) -> "CallFormat":
        plain = re.sub(r"[\W_]", "", name.lower())
        if (known := _ALIASES.get(plain, plain)) not in FORMATS:
            raise GrammarError(
                f"There is no format {shorten(name)!r}.{did_you_mean(shorten(name), FORMATS)} The formats "
                f"are {', '.join(FORMATS)}. Or pass format=model, to take it from the model's chat template."
            )
        return cls(known, parallel)

    @classmethod
    def of_source(cls, source: str) -> "CallFormat | None":
        """The format that a grammar's first lines name, if it has a `header`."""
        if found := _HEADER.match(source):
            with suppress(ValueError, TypeError, AttributeError, RecursionError):
                named, parallel = json.loads(found[2]), found[1] == "Tool calls"
                texts = {name: list(keys) for name, keys in json.loads(found[3] or "{}").items()}
                if isinstance(named, str):
                    return cls.named(named, parallel)._replace(texts=texts)
                layout = Layout(**named)
                if all(isinstance(part, str) for part in layout._replace(separator=layout.separator or "")):
                    return cls(layout, parallel, texts)
        return None

    @property
    def header(self) -> str:
        """Comments for the grammar. They go wherever its rules go, so that a saved run can be parsed."""
        named = self.name_or_layout
        written = json.dumps(named if isinstance(named, str) else named._asdict())
        header = f"# {'Tool calls' if self.parallel else 'A tool call'} in the format {written}\n"
        return header + (f"# Arguments that are text: {json.dumps(self.texts)}\n" if self.texts else "")

    @property
    def layouts(self) -> tuple[Layout, ...]:
        named = self.name_or_layout
        return FORMATS[named] if isinstance(named, str) else (named,)
