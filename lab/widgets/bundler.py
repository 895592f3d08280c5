"""Joins JavaScript modules into the single script that anywidget, or an exported page, takes.

Each module becomes a function that returns its exports, so its other names stay its own. A module may use
these forms, at the start of a line, and any other import or export is refused:

    import { one, other as another } from "./relative/path.js";
    export function name(...
    export async function name(...
    export class Name ...
    export const name = ...
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

_IMPORT = re.compile(r'^import \{(?P<names>[^}]*)\} from "(?P<path>\.\.?/[^"]+)";', re.MULTILINE)
_EXPORT = re.compile(
    r"^export (?P<declaration>(?:async function|function|class|const) (?P<name>[\w$]+))", re.MULTILINE
)
_ANY_IMPORT_OR_EXPORT = re.compile(r"^(?:import|export)\b.*", re.MULTILINE)


def bundle(entry: Path, plugins: Mapping[str, Path] | None = None) -> str:
    """A script whose default export is what the entry module's `main` returns.

    `main` is given an object that holds the exports of each module in `plugins`, under the same key.
    """
    modules = _Modules()
    main = modules.add(entry).variable
    arguments = [f"{json.dumps(key)}: {modules.add(path).variable}" for key, path in (plugins or {}).items()]
    return "\n".join([*modules.definitions, f"export default {main}.main({{ {', '.join(arguments)} }});\n"])


@dataclass(frozen=True)
class _Module:
    variable: str
    """The script's constant that holds its exports."""
    exports: list[str]


class _Modules:
    """The modules of one script. Each is defined once, after those that it imports."""

    def __init__(self) -> None:
        self.definitions: list[str] = []
        self._added: dict[Path, _Module] = {}

    def add(self, path: Path, importers: tuple[Path, ...] = ()) -> _Module:
        path = path.resolve()
        if path in importers:
            raise ValueError(f"{path.name} imports itself, through {importers[-1].name}.")
        if path in self._added:
            return self._added[path]

        source = path.read_text(encoding="utf-8")
        exports = [found["name"] for found in _EXPORT.finditer(source)]
        body = _EXPORT.sub(r"\g<declaration>", source)
        body = _IMPORT.sub(lambda found: self._import(found, (*importers, path)), body)
        if unsupported := _ANY_IMPORT_OR_EXPORT.search(body):
            raise ValueError(f"{path.name} has a form that {__name__} does not take: {unsupported[0]}")

        module = _Module(f"$module{len(self._added)}", exports)
        self._added[path] = module
        self.definitions.append(
            f"const {module.variable} = (() => {{ // {path.name}\n"
            f"{body}\n"
            f"return {{ {', '.join(exports)} }};\n"
            "})();"
        )
        return module

    def _import(self, statement: re.Match[str], importers: tuple[Path, ...]) -> str:
        """An import statement as a declaration of constants."""
        importer = importers[-1]
        module = self.add(importer.parent / statement["path"], importers)
        bindings = []
        for item in statement["names"].split(","):
            if not item.strip():  # after a trailing comma
                continue
            name, _, alias = item.strip().partition(" as ")
            if name not in module.exports:
                raise ValueError(f"{importer.name} imports {name}, which {statement['path']} doesn't export.")
            bindings.append(f"{name}: {alias}" if alias else name)
        return f"const {{ {', '.join(bindings)} }} = {module.variable};"
