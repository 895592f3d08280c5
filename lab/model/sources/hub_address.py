"""A model on the Hugging Face hub, named by its id or by an address pasted from a browser."""

import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import parse_qs, quote, unquote

from lab.errors import ModelError, shorten
from lab.model.sources.gguf_files import is_gguf

_SITE = re.compile(r"(?:https?://)?(?:www\.)?(?:huggingface\.co|hf\.co)/", re.IGNORECASE)
_ID = re.compile(r"(?P<repository>\w[\w.-]{0,95}/\w[\w.-]{0,95}|\w[\w.-]{1,95})(?::(?P<tag>[^:\\/][^:\\]*))?")
_PAGE = re.compile(
    r"(?P<repository>[^/:]+(?:/[^/:]+)?)/(?P<kind>tree|commit|blob|resolve|raw)"
    r"/(?P<revision>refs/(?:pr|convert|heads|tags)/[^/]+|[^/]+)(?:/(?P<path>.+))?"
)
_NOT_MODELS = ("datasets", "spaces", "collections", "papers", "docs", "blog")
_CHECKPOINT_FILE = re.compile(r"config\.json|model[^/]*\.safetensors(\.index\.json)?")


class Address(NamedTuple):
    repository: str
    revision: str | None = None
    """A branch, tag or commit. None is main."""
    tag: str | None = None
    """A quantisation, or a GGUF file."""
    folder: str | None = None

    @property
    def title(self) -> str:
        name = self.repository.rpartition("/")[2]
        return f"{name}@{self.revision}" if self.revision else name

    @property
    def names_gguf(self) -> bool:
        """Whether it asks for a GGUF file, even where there is a checkpoint to convert."""
        return bool(self.tag or self.folder)

    def within(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if not self.folder or name.startswith(f"{self.folder}/")]

    def __str__(self) -> str:
        """The repository, or the folder in it, as `parse` reads it."""
        if not (self.revision or self.folder):
            return self.repository
        page = f"hf.co/{self.repository}/tree/{quote(self.revision or 'main', safe='')}"
        return f"{page}/{quote(self.folder)}" if self.folder else page


def parse(text: str) -> Address | None:
    """None if the text is neither an id nor an address on the hub."""
    if site := _SITE.match(text):
        return _pasted(text[site.end() :], shorten(text, 200))
    found = _ID.fullmatch(text)
    if not found or (is_gguf(found["repository"]) and not found["tag"]):
        return None
    return Address(found["repository"], tag=found["tag"])


def _pasted(rest: str, shown: str) -> Address:
    path, _, query = rest.partition("#")[0].partition("?")
    path = path.rstrip("/")
    page = _PAGE.fullmatch(path)
    named = _ID.fullmatch(page["repository"] if page else unquote(path))
    if not named or path.partition("/")[0] in _NOT_MODELS:
        raise ModelError(f"{shown} is not the address of a model. Paste that of its page, or of a GGUF file.")
    revision, file, folder = "main", None, None
    if page:
        revision, inside = unquote(page["revision"]), unquote(page["path"] or "") or None
        file, folder = (None, inside) if page["kind"] == "tree" else (inside, None)
    # A click on a quantisation in a model's page only adds this to the address.
    if clicked := parse_qs(query).get("show_file_info"):
        file, folder = clicked[0], None
    if {"", ".", ".."} & set(revision.split("/")) or "\\" in revision or not revision.isprintable():
        raise ModelError(f"{shown} names no branch, tag or commit.")
    if file and not is_gguf(file):
        if not _CHECKPOINT_FILE.fullmatch(file):
            raise ModelError(
                f"{shown} points to {shorten(file)}, which is not a model. "
                "Paste the address of the model's page, or of a GGUF file."
            )
        file = None
    return Address(
        named["repository"], None if revision == "main" else revision, file or named["tag"], folder
    )
