"""The files that ship with the lab, and the text files that users bring."""

import os
import shutil
import stat
import sys
import sysconfig
import uuid
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from lab.errors import LabError, did_you_mean

_PACKAGE = Path(__file__).parent
# A wheel holds these folders inside the package; a checkout holds them beside it.
_HOME = _PACKAGE if (_PACKAGE / "grammars").is_dir() else _PACKAGE.parent
_LIBRARIES = (f"{_PACKAGE}{os.sep}", sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))


def is_library_file(path: str) -> bool:
    """Whether code is the lab's, Python's or an installed package's, and so not the user's own."""
    return path.startswith(_LIBRARIES)


def bundled(folder: str, suffix: str) -> dict[str, Path]:
    """The bundled files of one kind, by name."""
    return {path.stem: path for path in sorted((_HOME / folder).glob(f"*{suffix}"))}


def expanded(path: str | os.PathLike[str]) -> Path:
    """With ~ as the home folder. `Path.expanduser` would raise on ~name if there is no such user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def find(name: str | os.PathLike[str], shipped: dict[str, Path], error: type[LabError]) -> Path:
    """The bundled file of that name, or else the file at that path."""
    if isinstance(name, str) and name.lower() in shipped:
        return shipped[name.lower()]
    path = expanded(name)
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long
        cure = f" Give a path, or a bundled name: {', '.join(shipped)}.{did_you_mean(path.stem, shipped)}"
        raise error(f"There is no file {str(name)[:200]!r}.{cure if shipped else ''}")
    return path


def read_text(path: Path, limit: int, error: type[LabError]) -> str:
    """A UTF-8 file as it was saved, line ends and byte-order mark included."""
    try:
        if (size := path.stat().st_size) > limit:
            raise error(f"{path} holds {size:,} bytes; the limit is {limit:,}.")
        return decoded(path.read_bytes(), path, error)
    except OSError as cause:
        raise error(f"Can't read {path}: {cause.strerror}.") from None


def decoded(data: bytes, path: Path, error: type[LabError]) -> str:
    try:
        text = data.decode("utf-8")
    except UnicodeDecodeError as cause:
        line = cause.object.count(b"\n", 0, cause.start) + 1
        raise error(f"{path} is not UTF-8 text (line {line}). Save it again as UTF-8.") from None
    if "\0" in text:
        raise error(f"{path} is not UTF-8 text (it holds zero bytes). Save it again as UTF-8.")
    return text


def write_whole(path: str | os.PathLike[str], data: bytes) -> None:
    """A file that is there is replaced only by a whole one. It keeps its permissions, owner and links."""
    if not isinstance(path, str | os.PathLike) or not Path(path).name:
        raise LabError(f"Give the path of a file; got {path!r}.")
    target, old = expanded(path), None
    try:
        with suppress(FileNotFoundError):
            old = target.stat()
        if old and not stat.S_ISREG(old.st_mode):  # a pipe or a device must stay one
            target.write_bytes(data)
        else:
            _replace(Path(os.path.realpath(target)), old, data)
    except OSError as error:
        raise LabError(f"Can't write {target}: {error.strerror}.") from None


def _replace(target: Path, old: os.stat_result | None, data: bytes) -> None:
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    mode = 0o600 if old else 0o666  # private until it has the old file's permissions
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            can_stand_in = old is None or _take_on_access(partial, target, old)
            _write_to_disk(file, data)
        if can_stand_in:
            partial.replace(target)
            return
    finally:
        with suppress(OSError):
            partial.unlink()
    # Only the file itself can keep its other names or its owner. The trial showed that there is room.
    with target.open("r+b") as file:
        _write_to_disk(file, data)


def _take_on_access(new: Path, target: Path, old: os.stat_result) -> bool:
    """Give a new file an old one's owner and permissions. False if it still can't take its place."""
    if old.st_nlink > 1:
        return False
    try:
        made = new.stat()
        if sys.platform != "win32" and (made.st_uid, made.st_gid) != (old.st_uid, old.st_gid):
            os.chown(new, old.st_uid, old.st_gid)
        shutil.copystat(target, new)  # with any access control list
        os.utime(new)
    except OSError:
        return False
    return True


def _write_to_disk(file: BinaryIO, data: bytes) -> None:
    file.write(data)
    file.truncate()
    file.flush()
    os.fsync(file.fileno())
