"""The build's trial of the site, in Pyodide under Node. It leaves bytecode for what it imported."""

import importlib
import marshal
import pkgutil
import py_compile
import sys
import zipfile
from contextlib import suppress
from importlib.util import MAGIC_NUMBER, source_hash
from pathlib import Path
from types import SimpleNamespace

import lab
from lab.errors import LabError
from lab.site.browser.app import App

_UNCHECKED = py_compile.PycInvalidationMode.UNCHECKED_HASH
_NOT_IN_A_BROWSER = ("lab.__main__", "lab.evaluation", "lab.model.sources.convert")


def try_and_compile(root: str, standard: str) -> str:
    """Returns why the site can't start, if it can't. The standard library's bytecode goes to `standard`."""
    silent = dict.fromkeys(["post", "reportDecoding", "store", "keepAside"], lambda *_: None)
    try:
        App(f"{root}/data", SimpleNamespace(**silent))
    except LabError as error:
        return str(error)
    for found in pkgutil.walk_packages(lab.__path__, "lab."):  # many are imported only when first used
        if not found.name.startswith(_NOT_IN_A_BROWSER):
            with suppress(ImportError):
                importlib.import_module(found.name)
    for file in {str(getattr(module, "__file__", "")) for module in list(sys.modules.values())}:
        if file.startswith(root) and file.endswith(".py"):
            py_compile.compile(file, invalidation_mode=_UNCHECKED)
        elif ".zip/" in file and file.endswith(".py"):
            _compile_from_archive(file, Path(standard))
    return ""


def _compile_from_archive(file: str, folder: Path) -> None:
    """In an archive, Python looks for bytecode beside its source."""
    archive, _, name = file.partition(".zip/")
    source = zipfile.Path(f"{archive}.zip", name).read_bytes()
    flags = (1).to_bytes(4, "little")  # PEP 552: by hash, unchecked
    code = marshal.dumps(compile(source, file, "exec", dont_inherit=True))
    target = folder / f"{name}c"
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(MAGIC_NUMBER + flags + source_hash(source) + code)
