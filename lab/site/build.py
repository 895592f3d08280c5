"""Writes the site. Nothing in the folder changes until the whole of it has been made and tried."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lab import files
from lab.errors import LabError
from lab.model.sources.gguf_files import paths_of_parts
from lab.sampling.chain import as_chain
from lab.site import plugin_files, python_archive, runtimes, weights
from lab.site.model_card import ModelCard
from lab.site.model_trial import try_model
from lab.site.recording import record
from lab.site.tours import Scene, tours
from lab.widgets import assets
from lab.widgets.bundler import bundle
from lab.widgets.workbench.widget import script

if TYPE_CHECKING:
    from lab.model.llamacpp.model import Model

_STATIC = Path(__file__).with_name("static")
_MARK = '<meta name="generator" content="sampling-lab site">'
_OWN_NAMES = ("lab", "model", "index.html")


def build_site(
    folder: Path,
    load: Callable[[], "Model"],
    opening: Scene,
    plugins: Sequence[str],
    say: Callable[[str], None],
) -> None:
    """`load` gives the model. It is called only once the quick checks have passed."""
    _check_folder(folder)
    for name in ("node", "npm"):
        runtimes.program(name)
    try:
        with tempfile.TemporaryDirectory(prefix="sampling-lab-") as temporary:
            scratch = Path(temporary)
            _build(scratch / "site", scratch, load, opening, plugins, say)
            _move_into_place(scratch / "site", folder)
    except OSError as error:
        raise LabError(f"Can't write the site to {folder}: {error.strerror or error}.") from None


def _build(
    site: Path,
    scratch: Path,
    load: Callable[[], "Model"],
    opening: Scene,
    plugins: Sequence[str],
    say: Callable[[str], None],
) -> None:
    code, root = site / "lab" / "new", scratch / "python"
    data = root / "data"
    for one in (code, data):
        one.mkdir(parents=True)
    copies = plugin_files.load_and_copy(plugins, data)
    # Written out again, the chain holds what its files do. The browser has none of them.
    opening = replace(opening, chain=str(as_chain(opening.chain)))
    settings = {"opening": asdict(opening), "plugins": copies}
    (data / "settings.json").write_text(json.dumps(settings), encoding="utf-8")

    model = load()
    ggufs = paths_of_parts(model.path)
    weights.check_size(model.name, ggufs)
    say(f"Recording the first steps of {model.name}.")
    scenes = [scene for tour in tours().values() for scene in tour.scenes]
    recording = record(model, opening, scenes)
    recording.save(data)
    _card(model).save(data)

    say("Getting Pyodide, llama.cpp and the Python packages, with npm and pip.")
    runtimes.fetch_runtimes(code, scratch)
    python_archive.gather_code(root)
    say("Trying the model and the lab in WebAssembly.")
    try_model(model, ggufs, recording, code, scratch)
    python_archive.try_and_compile(root, code, scratch)
    python_archive.write_archive(root, code / "python.zip")

    manifest = {
        "model": model.name,
        "context": model.context,
        "files": [weights.write_parts(file, site / "model") for file in ggufs],
        "recorded": list(dict.fromkeys(scene.prompt for scene in (opening, *scenes))),
        "tours": {name: asdict(tour) for name, tour in tours().items()},
    }
    _write_page(site, code, manifest)


def _card(model: "Model") -> ModelCard:
    source, dtype = model.origin
    if files.exists(files.expanded(source), LabError):  # the site must not tell where the teacher keeps it
        source = Path(source).name
    return ModelCard(
        name=model.name,
        identity=model.identity,
        origin=(source, dtype),
        context=model.context,
        start_token=model.start_token,
        end_tokens=model.end_tokens,
        chat_template=model.chat_template,
        pieces=[model.token_bytes(token) for token in range(model.vocabulary_size)],
    )


def _write_page(site: Path, code: Path, manifest: dict[str, Any]) -> None:
    """The code's folder is named by its hash, so a browser never mixes the files of two builds."""
    texts = {
        "site.json": json.dumps(manifest),
        "site.css": assets.stylesheet() + (_STATIC / "site.css").read_text(encoding="utf-8"),
        "workbench.js": script(),
        "page.js": bundle(_STATIC / "page.js"),
        "worker.js": bundle(_STATIC / "worker.js"),
    }
    for name, text in texts.items():
        (code / name).write_text(text, encoding="utf-8")
    (code / "plotly.min.js").write_bytes(assets.plotly_script())
    shutil.copyfile(_STATIC / "check_browser.js", code / "check_browser.js")
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(code.iterdir()))).hexdigest()[:12]
    code.rename(code.with_name(digest))
    page = (_STATIC / "index.html").read_text(encoding="utf-8")
    (site / "index.html").write_text(page.replace("{code}", f"lab/{digest}"), encoding="utf-8")
    (site / ".nojekyll").touch()  # or GitHub Pages would run the folder through Jekyll


def _check_folder(folder: Path) -> None:
    if files.exists(folder, LabError) and not files.is_folder(folder, LabError):
        raise LabError(f"{folder} is a file. Give the name of a folder.")
    index = folder / "index.html"
    if files.is_file(index, LabError) and _MARK.encode() in index.read_bytes():
        return
    if taken := [name for name in _OWN_NAMES if (folder / name).exists()]:
        raise LabError(
            f"{folder} has its own {' and '.join(taken)}, which the site would replace. Choose another."
        )


def _move_into_place(site: Path, folder: Path) -> None:
    """Whatever else is in the folder stays, as a .git or a CNAME must."""
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copytree(site, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for old in folder.glob("lab/" + "[0-9a-f]" * 12):
        if not (site / "lab" / old.name).exists():
            shutil.rmtree(old)
    for old in folder.glob("model/" + "[0-9a-f]" * 24 + ".bin"):
        if not (site / "model" / old.name).exists():
            old.unlink()
