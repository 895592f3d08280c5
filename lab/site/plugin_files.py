"""A teacher's plugins, and the modules beside them that they import, as files of the site."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from lab import files
from lab.plugins import load_plugins


def load_and_copy(plugins: Sequence[str], data: Path) -> list[str]:
    """Returns where each plugin is in `data`."""
    copies = []
    for number, plugin in enumerate(plugins):
        load_plugins([plugin])
        path = files.expanded(plugin).absolute()
        folder = data / f"plugin-{number}"
        for source in {path, *_modules_under(path.parent)}:
            target = folder / source.relative_to(path.parent)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
        copies.append(f"{folder.name}/{path.name}")
    return copies


def _modules_under(folder: Path) -> list[Path]:
    """Those that were imported by way of that folder. An environment inside it is left out."""
    found = []
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if hasattr(module, "__dict__") else None
        stem = folder.joinpath(*name.split("."))
        if file in (f"{stem}.py", str(stem / "__init__.py")) and not files.is_library_file(file):
            found.append(Path(file))
    return found
