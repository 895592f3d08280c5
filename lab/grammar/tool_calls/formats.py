"""The text that each model puts around a tool's name and arguments."""

import json
import re
from contextlib import suppress
from typing import NamedTuple

from lab.errors import GrammarError, did_you_mean, shorten

PLACEHOLDERS = re.compile(r"(NAME|ARGUMENTS|CALL_NUMBER|NINE_CHARACTERS|«.*?»)", re.DOTALL)
_HEADER = re.compile(r"# (A tool call|Tool calls) in the format (.*)\n")


class Layout(NamedTuple):
    """One way to write calls. Its texts hold `PLACEHOLDERS`; what is «between these» may be left out."""

    call: str
    opening: str = ""
    separator: str | None = None
    """What comes between two calls. None if there can be only one."""
    closing: str = ""


_JSON_CALL = '{"name": "NAME", "arguments": ARGUMENTS}'
FORMATS = {
    "json": (Layout(_JSON_CALL, "[", ", ", "]"),),
    "hermes": (Layout(f"<tool_call>\n{_JSON_CALL}\n</tool_call>", separator="\n"),),
    "llama3": (Layout('{"name": "NAME", "parameters": ARGUMENTS}', "«<|python_tag|>»"),),
    # Up to Nemo, and from Small 3.2 on. After [TOOL_CALLS], a model chooses the one that it knows.
    "mistral": (
        Layout(f'{_JSON_CALL[:-1]}«, "id": "NINE_CHARACTERS"»}}', "[TOOL_CALLS]« »[", ", ", "]"),
        Layout("[TOOL_CALLS]NAME«[CALL_ID]NINE_CHARACTERS»[ARGS]ARGUMENTS", separator=""),
    ),
}
_ALIASES = {"qwen": "hermes", "qwen25": "hermes", "qwen3": "hermes", "llama": "llama3", "llama3json": "llama3"}


class CallFormat(NamedTuple):
    """A named format or a template's own layout, and whether a reply may hold several calls."""

    name_or_layout: str | Layout
    parallel: bool

    @classmethod
    def named(cls, name: str, parallel: bool) -> "CallFormat":
        plain = re.sub(r"[\W_]", "", name.lower())
        if (known := _ALIASES.get(plain, plain)) not in FORMATS:
            raise GrammarError(
                f"There is no format {shorten(name)!r}.{did_you_mean(shorten(name), FORMATS)} The formats are "
                f"{', '.join(FORMATS)}. Or pass format=model, to take it from the model's chat template."
            )
        return cls(known, parallel)

    @classmethod
    def of_source(cls, source: str) -> "CallFormat | None":
        """The format that a grammar's first line names, if it has a `header`."""
        if found := _HEADER.match(source):
            with suppress(ValueError, TypeError, RecursionError):
                named, parallel = json.loads(found[2]), found[1] == "Tool calls"
                if isinstance(named, str):
                    return cls.named(named, parallel)
                layout = Layout(**named)
                if all(isinstance(part, str) for part in layout._replace(separator=layout.separator or "")):
                    return cls(layout, parallel)
        return None

    @property
    def header(self) -> str:
        """A comment for the grammar. It goes wherever the rules go, so that a saved run can be parsed."""
        named = self.name_or_layout
        written = json.dumps(named if isinstance(named, str) else named._asdict())
        return f"# {'Tool calls' if self.parallel else 'A tool call'} in the format {written}\n"

    @property
    def layouts(self) -> tuple[Layout, ...]:
        named = self.name_or_layout
        return FORMATS[named] if isinstance(named, str) else (named,)
