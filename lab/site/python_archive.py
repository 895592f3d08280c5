"""The site's Python as one archive: the lab, its packages, and their bytecode."""

import shutil
import zipfile
from pathlib import Path

from lab import files
from lab.site import runtimes

_LAB = Path(__file__).parents[1]
_UNUSED_IN_LAB = shutil.ignore_patterns(
    "__pycache__", "cli", "course", "llamacpp", "jupyter", "notebooks", "datasets", "grammars"
)
_UNUSED_FOLDERS = {"tests", "bin", "f2py", "include", "_examples", "benchmarks"}
_UNUSED_ENDINGS = (".pyi", ".pxd", ".a", ".c", "-linux-gnu.so", "RECORD")


def gather_code(root: Path) -> None:
    """Fill the folder that the worker puts on Python's path."""
    runtimes.install_packages(root)
    shutil.copytree(_LAB, root / "lab", ignore=_UNUSED_IN_LAB)
    (root / "lab" / "grammars").mkdir()
    for grammar in files.bundled("grammars", ".gbnf").values():
        shutil.copyfile(grammar, root / "lab" / "grammars" / grammar.name)
    shutil.copyfile(_LAB / "site" / "browser" / "host.py", root / "anywidget.py")
    # Of Plotly the workbench needs only the script, which the worker puts here once it has started.
    (root / "plotly").mkdir()
    (root / "plotly" / "__init__.py").touch()


def try_and_compile(root: Path, runtime: Path, scratch: Path) -> None:
    """Start the site's Python under Node, and keep the bytecode, which takes seconds to make."""
    standard = scratch / "standard"
    standard.mkdir()
    marker = runtime / "package.json"
    marker.write_text('{"type": "module"}')
    script = Path(__file__).with_name("static") / "compile.mjs"
    command = [runtimes.program("node"), str(script), str(runtime), str(root), str(standard)]
    runtimes.run(command, "The site doesn't start in the browser's Python.", scratch)
    marker.unlink()
    with zipfile.ZipFile(runtime / "python_stdlib.zip", "a") as archive:
        _add(archive, standard)


def write_archive(root: Path, target: Path) -> None:
    with zipfile.ZipFile(target, "w") as archive:
        _add(archive, root)


def _add(archive: zipfile.ZipFile, folder: Path) -> None:
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        is_unused = name.name.endswith(_UNUSED_ENDINGS) or _UNUSED_FOLDERS & set(name.parts[:-1])
        if path.is_file() and (name.parts[0] in ("lab", "data") or not is_unused):
            # With no date, the same code makes the same archive.
            archive.writestr(zipfile.ZipInfo(name.as_posix()), path.read_bytes(), zipfile.ZIP_DEFLATED)
