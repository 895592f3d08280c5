"""Python files that declare stages, decoders or toys, for the command line and the site."""

import importlib.machinery
import importlib.util
import sys
import traceback
import warnings
from collections.abc import Iterable
from types import ModuleType

from lab.errors import LabError
from lab.files import expanded, is_file
from lab.model.toy import Toy
from lab.sampling.declaration.registry import DECODERS, STAGES


def load_plugins(files: Iterable[str]) -> list[ModuleType]:
    return [_load(file) for file in files]


def toys_in(plugin: ModuleType) -> dict[str, Toy]:
    """By the name of the variable that holds each."""
    return {name: value for name, value in vars(plugin).items() if isinstance(value, Toy)}


def _load(file: str) -> ModuleType:
    """Run a file as a module that can import from its own folder. Its `__main__` block is not run."""
    path = expanded(file).absolute()
    if not is_file(path, LabError):
        raise LabError(f"There is no plugin file {file!r}.")
    name = f"sampling_lab_plugin_{path.stem}"
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, loader))
    module.__file__ = str(path)
    sys.modules[name] = module
    sys.path.append(str(path.parent))
    before = dict(STAGES), dict(DECODERS)
    try:
        loader.exec_module(module)
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        where = f" at line {lines[-1]}" if lines else ""
        raise LabError(f"The plugin {file} failed{where}: {error} ({type(error).__name__}).") from error
    if before == (STAGES, DECODERS) and not toys_in(module):
        warnings.warn(
            f"{file} declares no stage. Subclass lab.Stage, or put @lab.stage above a def.", stacklevel=2
        )
    return module
