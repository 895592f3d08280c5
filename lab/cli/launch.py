"""Opening JupyterLab on a working copy of the notebooks, or the workbench alone in Voilà."""

import hashlib
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import lab
from lab import files
from lab.cli.lessons import NOTEBOOK_FOLDER, copy_notebooks
from lab.errors import LabError
from lab.plugins import load_plugins


def open_lab(folder: Path, options: Sequence[str]) -> int:
    """Run JupyterLab with its own defaults, which include a login token and the loopback address."""
    if news := copy_notebooks(folder):
        print(news, file=sys.stderr, flush=True)
    _prepare_workbench(folder / "workbench.ipynb")
    # As a URL, not a file to run, so that the link that JupyterLab prints opens the notebook too.
    start = [f"--notebook-dir={folder.resolve()}", "--LabApp.default_url=/lab/tree/workbench.ipynb"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # usual in a GPU container
        start.append("--allow-root")
    command = [sys.executable, "-m", "jupyterlab", *start, *options]
    environment = _environment("open")
    if sys.platform != "win32":
        os.execve(sys.executable, command, environment)  # so that Ctrl+C reaches JupyterLab, and only it
    return subprocess.call(command, env=environment)


def _prepare_workbench(copy: Path) -> None:
    """Only a trusted notebook starts by itself. The bundled one is trusted, and Jupyter judges any other."""
    import nbformat
    from nbformat.sign import NotebookNotary

    bundled = files.bundled("notebooks", ".ipynb")["workbench"]
    NotebookNotary().sign(nbformat.read(bundled, as_version=4))
    if copy.is_file() and b"autosave" not in copy.read_bytes():
        print(
            f"{copy} doesn't keep the workbench's work. Add autosave=\"workbench.json\" to its "
            "lab.Workbench(...), or rename the file to get the bundled notebook again.",
            file=sys.stderr,
            flush=True,
        )


def autosave_for(settings: Mapping[str, Any]) -> Path:
    """A file for each way of starting `present`, so that the same command goes on with the same work."""
    digest = hashlib.sha256(repr(sorted(settings.items())).encode())
    if settings["run"]:
        digest.update(files.expanded(settings["run"]).read_bytes())
    return Path(NOTEBOOK_FOLDER, f"presented-{digest.hexdigest()[:8]}.json")


def present(settings: Mapping[str, Any], options: Sequence[str]) -> int:
    """Run Voilà on a notebook that holds only a workbench, behind a token and on the loopback address."""
    import nbformat

    # Values go in as literals, so that a prompt stays text.
    code = f"from lab.cli.launch import presented\npresented(**{dict(settings)!r})"
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)], metadata=kernel)
    with tempfile.TemporaryDirectory(prefix="sampling-lab-") as folder:
        nbformat.write(notebook, path := Path(folder, "Sampling Lab.ipynb"))
        # A browser that crashes leaves its kernel, and the model in it, behind.
        culling = ["--MappingKernelManager.cull_idle_timeout=600", "--MappingKernelManager.cull_interval=60"]
        command = [sys.executable, "-m", "voila", str(path), "--token", "--template=sampling-lab"]
        with subprocess.Popen([*command, *culling, *options], env=_environment("present")) as server:
            signal.signal(signal.SIGTERM, lambda *_: server.terminate())
            try:
                return server.wait()
            except KeyboardInterrupt:  # Ctrl+C reaches Voilà too, so wait for it to shut down
                return server.wait()


def _environment(command: str) -> dict[str, str]:
    """Jupyter's search path starts with a command's own folder: an extension, or a template for Voilà."""
    folders = [str(Path(__file__).parents[1] / "widgets" / "jupyter" / command)]
    if inherited := os.getenv("JUPYTER_PATH"):
        folders.append(inherited)
    return os.environ | {"JUPYTER_PATH": os.pathsep.join(folders)}


def presented(folder: str, plugins: list[str], model: dict[str, Any], run: str | None, **bench: Any) -> Any:
    """The workbench that `present` shows. This runs in Voilà's kernel, which would hide an error's cause."""
    from IPython.display import Pretty

    try:
        os.chdir(folder)
        load_plugins(plugins)
        loaded = lab.load(**model)
        return lab.Workbench(lab.Run.load(run, loaded) if run else loaded, **bench)
    except (LabError, OSError) as error:
        return Pretty(f"The workbench can't start: {error}")
