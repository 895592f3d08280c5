"""The files that ship with the lab, and the text files that users bring."""

import os
import shutil
import stat
import sys
import sysconfig
import tempfile
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from lab.errors import LabError, ParameterError, did_you_mean

_PACKAGE = Path(__file__).parent
# A wheel holds these folders inside the package; a checkout holds them beside it.
_HOME = _PACKAGE if (_PACKAGE / "grammars").is_dir() else _PACKAGE.parent
_LIBRARIES = (f"{_PACKAGE}{os.sep}", sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))
# By its first bytes, each kind of file that no output may replace.
_PRECIOUS = {b"SQLite format 3\0": "a store, or another SQLite database", b"GGUF": "a model"}

FileName = str | os.PathLike[str]


def is_library_file(path: str) -> bool:
    """Whether code is the lab's, Python's or an installed package's, and so not the user's own."""
    return path.startswith(_LIBRARIES)


def bundled(folder: str, suffix: str) -> dict[str, Path]:
    """The bundled files of one kind, by name."""
    return {path.stem: path for path in sorted((_HOME / folder).glob(f"*{suffix}"))}


def expanded(path: str | os.PathLike[str]) -> Path:
    """With ~ as the home folder. `Path.expanduser` would raise on ~name if there is no such user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def is_file(path: FileName, error: type[LabError]) -> bool:
    return stat.S_ISREG(_mode(path, error))


def is_folder(path: FileName, error: type[LabError]) -> bool:
    return stat.S_ISDIR(_mode(path, error))


def exists(path: FileName, error: type[LabError]) -> bool:
    return bool(_mode(path, error))


def listed(folder: Path, error: type[LabError]) -> list[Path]:
    """The files in a folder, in order."""
    try:
        return sorted(path for path in folder.iterdir() if is_file(path, error))
    except OSError as cause:
        raise error(f"Can't read the folder {folder}: {cause.strerror}.") from None


def _mode(path: FileName, error: type[LabError]) -> int:
    """0 where nothing can be, as for a name that is too long. Behind a closed folder, something might be."""
    try:
        return Path(path).stat().st_mode
    except PermissionError:
        closed = next((one for one in Path(path).absolute().parents if os.path.isdir(one)), "")  # noqa: PTH112
        raise error(f"Can't reach {path}: you have no permission to enter the folder {closed}.") from None
    except (OSError, ValueError):
        return 0


def find(name: str | os.PathLike[str], shipped: dict[str, Path], error: type[LabError]) -> Path:
    """The bundled file of that name, or else the file at that path."""
    if isinstance(name, str) and name.lower() in shipped:
        return shipped[name.lower()]
    path = expanded(name)
    if not is_file(path, error):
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


def checked_output(path: FileName, suffixes: Sequence[str], inputs: Iterable[FileName] = ()) -> Path:
    """A path that can be written, has one of these suffixes, and is none of the inputs.

    Called before the work, it spares the user from learning of a bad path after it.
    """
    target = _named_file(path)
    if any(is_same(target, one) for one in inputs):
        raise LabError(f"{path} is an input, and writing there would replace it. Choose another name.")
    if target.suffix.lower() not in suffixes:
        raise ParameterError(f"{target.name} must end in {', '.join(suffixes)}.")
    if not is_folder(target.parent, LabError):
        raise LabError(f"There is no folder {target.parent}.")
    if is_folder(target, LabError):
        raise LabError(f"{path} is a folder. Give the name of a file.")
    try:
        if is_file(target, LabError):
            _refuse_precious(target)
        if is_file(target, LabError) or not exists(target, LabError):
            tempfile.TemporaryFile(dir=Path(os.path.realpath(target)).parent).close()
    except OSError as error:
        raise LabError(f"Can't write {target}: {error.strerror}.") from None
    return target


def is_same(one: FileName, other: FileName) -> bool:
    """Whether two paths lead to one file, by any link or spelling. It need not exist yet."""
    one, other = expanded(one), expanded(other)
    with suppress(OSError, ValueError):
        return one.samefile(other)
    with suppress(OSError, ValueError):
        return os.path.normcase(os.path.realpath(one)) == os.path.normcase(os.path.realpath(other))
    return False


def _named_file(path: FileName) -> Path:
    if not isinstance(path, str | os.PathLike) or not Path(path).name or "\0" in str(path):
        raise LabError(f"Give the path of a file; got {path!r}.")
    return expanded(path)


def _refuse_precious(target: Path) -> None:
    with suppress(PermissionError), target.open("rb") as file:
        start = file.read(max(map(len, _PRECIOUS)))
        for signature, kind in _PRECIOUS.items():
            if start.startswith(signature):
                raise LabError(
                    f"{target} is {kind}, and writing there would replace it. Choose another name."
                )


def write_whole(path: FileName, data: bytes) -> None:
    """A file that is there is replaced only by a whole one. It keeps its permissions, owner and links."""
    target, old = _named_file(path), None
    try:
        with suppress(FileNotFoundError):
            old = target.stat()
        if old and not stat.S_ISREG(old.st_mode):  # a pipe or a device must stay one
            target.write_bytes(data)
        else:
            if old:
                _refuse_precious(target)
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
