"""A scene as the text in a link. docs/site.md describes the format. Nothing in it is executed."""

import base64
import json
import zlib

from lab.errors import StoreError
from lab.generation.saved.writing import compact_json
from lab.sampling.declaration.validation import whole_number
from lab.widgets.workbench.keeping.snapshot import Snapshot
from lab.widgets.workbench.keeping.work_format import SavedWork, reporting_damage, written_work

FORMAT, VERSION = "sampling-lab link", 1
MAX_CHARACTERS = 16_000
MAX_BYTES = 2**20
"""Once it is unpacked."""
_CURE = "Choose Share, and Save the run, to hand it over as a file."


def write(scene: Snapshot) -> str:
    work = written_work(scene)
    work["bench"]["drafts"] = {}  # half-typed text is no part of a scene
    data = compact_json({"format": FORMAT, "version": VERSION, "work": work}).encode()
    text = base64.urlsafe_b64encode(zlib.compress(data, 9)).decode().rstrip("=")
    if len(text) > MAX_CHARACTERS or len(data) > MAX_BYTES:
        raise StoreError(
            f"This is too much for a link, which holds {MAX_CHARACTERS:,} characters. "
            f"It would take {len(text):,}. {_CURE}"
        )
    return text


def read(text: str) -> SavedWork:
    if len(text) > MAX_CHARACTERS:
        raise StoreError(f"It has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}.")
    saved = _unpacked(text)
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise StoreError("It doesn't hold a scene.")
    with reporting_damage():
        if (version := whole_number("version", saved["version"], 1)) > VERSION:
            raise StoreError(f"It has version {version}, which needs a later Sampling Lab.")
        return SavedWork(saved["work"])


def _unpacked(text: str) -> object:
    unpacker = zlib.decompressobj()
    try:
        data = unpacker.decompress(base64.urlsafe_b64decode(text + "=="), MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise StoreError(f"It unpacks to more than the limit of {MAX_BYTES:,} bytes.")
        if unpacker.eof:
            return json.loads(data)
    except (ValueError, zlib.error, RecursionError):
        pass
    raise StoreError("It was cut short or changed, as some chat programs do. Ask for it again.")
