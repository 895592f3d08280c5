"""Splitting a pasted shell text into commands and words, in one pass. shlex takes quadratic time."""

import json
import re

from lab.errors import ChainError, shorten

MAX_COMMAND = 300_000  # room for the largest grammar
_JSON_STRING = r'"(?:\\["\\/bfnrt]|\\u[0-9a-fA-F]{4}|[^"\\\x00-\x1f])*+"'
_SPACE = r"(?:\s|\\\n)*+"
_PART = re.compile(
    rf"""(?P<gap>[\\^`][ \t]*+\n | (?<!\S)\#[^\n]*+ | [^\S\n]++ | \n\s*+(?=[-\u2013\u2014]))
      | (?P<end>\|\|? | && | ;(?=\s|$) | \n\s*+)
      | \$'(?P<escaped>(?:\\.|[^'\\])*+)'
      | '(?P<single>[^']*+)'
      | "(?P<double>(?:\\.|[^"\\])*+)"
      | (?P<array>(?<!\S)\[{_SPACE}{_JSON_STRING}(?:{_SPACE},{_SPACE}{_JSON_STRING})*+{_SPACE}\])
      | (?P<dash>(?<!\S)[\u2013\u2014]-?(?=[A-Za-z]))
      | [\u201c\u2018](?P<curly>[^\u201d\u2019\n]{{0,200}}+)[\u201d\u2019]
      | \\(?P<literal>\W)
      | (?P<unclosed>['"])
      | (?P<plain>\w++|.)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "'": "'", '"': '"', "\\": "\\"}


def unescaped(text: str) -> str:
    """With `\\n`, `\\x41` and the like resolved, as both bash and llama.cpp do."""
    return re.sub(
        r"""\\(?:x([0-9a-fA-F]{2})|([nrt'"\\]))""",
        lambda found: chr(int(found[1], 16)) if found[1] else _ESCAPES[found[2]],
        text,
    )


def shell_commands(text: str) -> list[list[str]]:
    """The words of each command. A line that starts with a flag goes on from the one before.

    It tolerates Windows paths, the typographic dashes and quotes of web pages, and a Dockerfile's ["lists"].
    """
    if len(text) > MAX_COMMAND:
        raise ChainError(f"The command has {len(text):,} characters; the limit is {MAX_COMMAND:,}.")
    commands: list[list[str]] = [[]]
    pieces: list[str] = []
    for found in _PART.finditer(text.rstrip().removesuffix("\\") + "\n"):
        kind = found.lastgroup or ""
        if kind not in ("gap", "end", "array"):
            pieces.append(_piece(kind, found))
            continue
        commands[-1] += ["".join(pieces)] if pieces else []
        pieces = []
        if kind == "array":
            commands[-1] += json.loads(found[kind].replace("\\\n", ""))
        elif kind == "end":
            commands.append([])
    return [command for command in commands if command]


def _piece(kind: str, found: re.Match[str]) -> str:
    match kind:
        case "escaped":
            return unescaped(found[kind])
        case "double":
            return re.sub(r'\\(["\\$`])', r"\1", found[kind])
        case "dash":
            return "--"
        case "unclosed":
            line = found.string[found.start() : found.start() + 100].partition("\n")[0]
            raise ChainError(f"Can't read the command: no closing quotation for {shorten(line)}.")
    return found[kind]
