"""Opening JupyterLab on a working copy of the notebooks."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from lab import files
from lab.errors import LabError


def copy_notebooks(folder: Path) -> None:
    """A notebook that is already there is the user's, and is never overwritten."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for notebook in files.bundled("notebooks", ".ipynb").values():
            if not (folder / notebook.name).exists():
                shutil.copyfile(notebook, folder / notebook.name)
    except OSError as error:
        raise LabError(
            f"Can't copy the notebooks to {folder}: {error.strerror}. Choose another --folder."
        ) from None


def open_lab(folder: Path, options: Sequence[str]) -> int:
    """Run JupyterLab with its own defaults, a token and the loopback address among them."""
    copy_notebooks(folder)
    # As a URL, not a file to run, so that the link that JupyterLab prints opens the notebook too.
    start = [f"--notebook-dir={folder.resolve()}", "--LabApp.default_url=/lab/tree/workbench.ipynb"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # usual in a GPU container
        start.append("--allow-root")
    command = [sys.executable, "-m", "jupyterlab", *start, *options]
    if sys.platform != "win32":
        os.execv(sys.executable, command)  # so that Ctrl+C reaches JupyterLab, and only it
    return subprocess.call(command)
