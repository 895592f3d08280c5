"""Python files that declare stages, for the command line."""

import importlib.machinery
import importlib.util
import sys
import traceback
import warnings
from collections.abc import Iterable

from lab.errors import LabError
from lab.files import expanded, is_file
from lab.sampling.declaration.registry import STAGES


def load_plugins(files: Iterable[str]) -> None:
    for file in files:
        _load(file)


def _load(file: str) -> None:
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
    before = dict(STAGES)
    try:
        loader.exec_module(module)
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        where = f" at line {lines[-1]}" if lines else ""
        raise LabError(f"The plugin {file} failed{where}: {error} ({type(error).__name__}).") from error
    if before == STAGES:
        warnings.warn(
            f"{file} declares no stage. Subclass lab.Stage, or put @lab.stage above a def.", stacklevel=2
        )
