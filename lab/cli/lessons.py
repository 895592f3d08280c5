"""A user's copies of the notebooks, and newer versions beside them. No notebook is ever overwritten.

A copy that differs from the bundled notebook may be older, or may only hold the user's work. So the folder
has a record of the version that it was last given of each.
"""

import hashlib
import json
import shutil
from contextlib import suppress
from pathlib import Path

import click

from lab import files
from lab.errors import LabError

NOTEBOOK_FOLDER = "sampling-lab-notebooks"
_RECORD, _RECORD_VERSION = ".versions.json", 1

folder_option = click.option(
    "--folder",
    type=click.Path(path_type=Path),
    default=NOTEBOOK_FOLDER,
    help="Where your copies of the notebooks live.",
)


def copy_notebooks(folder: Path) -> str:
    """Copy the notebooks that the folder lacks, and offer the newer ones. Returns what to tell the user."""
    bundled = files.bundled("notebooks", ".ipynb")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for notebook in bundled.values():
            if not (folder / notebook.name).exists():
                shutil.copyfile(notebook, folder / notebook.name)
    except OSError as error:
        raise LabError(
            f"Can't copy the notebooks to {folder}: {error.strerror}. Choose another --folder."
        ) from None

    given, latest = _read_record(folder), {name: _digest(path) for name, path in bundled.items()}
    offers = []
    for name, notebook in bundled.items():
        if _digest(folder / notebook.name) == latest[name]:
            continue
        offer = next(
            (path for path in folder.glob(f"{name}.new*.ipynb") if _digest(path) == latest[name]), None
        )
        if offer is None and given.get(name) != latest[name]:
            offer = _free_name(folder, name)
            try:
                files.write_whole(offer, notebook.read_bytes())
            except LabError as error:
                return f"The lab has newer notebooks than yours. {error} Choose another --folder to get them."
        if offer is not None:
            offers.append(offer.name)
    if given != latest:
        with suppress(LabError):  # a read-only folder of copies can still be opened
            record = {"version": _RECORD_VERSION, "notebooks": latest}
            files.write_whole(folder / _RECORD, json.dumps(record, indent=1).encode())
    if not offers:
        return ""
    heading = f"The lab has newer notebooks than yours. They are beside yours in {folder}:"
    return "\n  ".join([heading, *offers]) + "\nYours are unchanged. Delete a new one if you don't want it."


def _free_name(folder: Path, name: str) -> Path:
    """NAME.new.ipynb, then NAME.new2.ipynb. The JupyterLab extension takes the highest as the newest."""
    taken = [path.stem.removeprefix(f"{name}.new") or "1" for path in folder.glob(f"{name}.new*.ipynb")]
    number = max((int(one) for one in taken if one.isdecimal()), default=0) + 1
    return folder / f"{name}.new{number if number > 1 else ''}.ipynb"


def _digest(notebook: Path) -> str | None:
    """Of the cells' text, which running and saving leave as it is. None if it can't be read as a notebook."""
    try:
        sources = ["".join(cell["source"]) for cell in json.loads(notebook.read_bytes())["cells"]]
    except (OSError, ValueError, KeyError, TypeError):
        return None
    return hashlib.sha256(json.dumps([text for text in sources if text]).encode()).hexdigest()


def _read_record(folder: Path) -> dict[str, str]:
    """The digests by name. With none, a copy that differs is taken to be older."""
    try:
        record = json.loads((folder / _RECORD).read_bytes())
        return dict(record["notebooks"]) if record["version"] == _RECORD_VERSION else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}
