"""A few values from a GGUF file's header.

llama.cpp gives no array as metadata, and the gguf package takes seconds to read past a large vocabulary.
"""

import mmap
import struct
from pathlib import Path
from typing import Any

from lab.errors import ModelError

_STRING, _ARRAY = 8, 9
_NUMBERS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}


def read(path: Path, prefixes: tuple[str, ...]) -> dict[str, Any]:
    """The values whose keys start with one of the prefixes. An array of strings is given as None."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            _magic, _version, _tensors, count = _unpack(data, "4sIQQ")
            found = {}
            for _ in range(count):
                key = _value(data, _STRING)
                value = _value(data, *_unpack(data, "I"))
                if key.startswith(prefixes):
                    found[key] = value
            return found
    except OSError as error:
        raise ModelError(f"Can't read {path} any more: {error.strerror}.") from None
    except (struct.error, KeyError, ValueError, OverflowError, RecursionError):
        raise ModelError(f"The header of {path} is cut off or damaged.") from None


def _value(data: mmap.mmap, kind: int) -> Any:
    if kind == _STRING:
        (length,) = _unpack(data, "Q")
        if length > len(data) - data.tell():
            raise ValueError
        return data.read(length).decode(errors="replace")
    if kind == _ARRAY:
        item, count = _unpack(data, "IQ")
        if item in _NUMBERS:
            return list(_unpack(data, f"{count}{_NUMBERS[item]}"))
        if item == _STRING:
            _skip_strings(data, count)
            return None
        return [_value(data, item) for _ in range(count)]
    return _unpack(data, _NUMBERS[kind])[0]


def _skip_strings(data: mmap.mmap, count: int) -> None:
    """A vocabulary and its merges can be a million strings."""
    position, length = data.tell(), struct.Struct("<Q")
    for _ in range(count):
        position += length.size + length.unpack_from(data, position)[0]
    data.seek(position)


def _unpack(data: mmap.mmap, layout: str) -> tuple[Any, ...]:
    start = data.tell()
    values = struct.unpack_from(f"<{layout}", data, start)
    data.seek(start + struct.calcsize(f"<{layout}"))
    return values
