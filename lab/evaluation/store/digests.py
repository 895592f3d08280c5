"""Digests of what a text depends on, so that stored work is reused only for the very same job."""

import argparse
import functools
import hashlib
import inspect
import numbers
import re
import sys
import types
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from lab.evaluation.store.digest_names import captured, lineage, name_of
from lab.files import is_library_file
from lab.generation.decoders.decoder import Decoder
from lab.model.protocol import identity_of
from lab.model.second_model import SecondModel
from lab.sampling.chain import Chain
from lab.sampling.declaration.frozen import FrozenMap
from lab.sampling.declaration.registry import is_bundled
from lab.sampling.stage import Stage

# What Python, or the declaration, adds to a class.
_GENERATED = re.compile(r"__(?!call__|wrapped__|post_init__).*__|parameters|_abc_impl")
_ATOMS = (str, int, bytes, float, complex, types.NoneType, Path, range)
_BY_VALUE = (tuple, frozenset, FrozenMap, Stage, SecondModel)  # one object twice counts as two equal ones


def digest(*values: Any) -> str:
    """A hash of some values. Of a user's function it covers the code, and the globals that it reads."""
    hashed, waiting = hashlib.sha256(), list(values)[::-1]
    seen: dict[int, Any] = {}  # holding them keeps their ids from being used again
    while waiting:
        value = waiting.pop()
        if isinstance(value, _ATOMS):
            hashed.update(f"{value!a};".encode())
        elif id(value) in seen and not isinstance(value, _BY_VALUE):
            hashed.update(b"again;")
        else:
            seen[id(value)] = value
            parts = list(_parts(value))
            hashed.update(f"{name_of(type(value))} of {len(parts)};".encode())
            waiting += parts[::-1]
    return hashed.hexdigest()[:32]


def _parts(value: Any) -> Iterator[Any]:
    """What a value's digest is made from. Any change here makes users' stored studies start again."""
    match value:
        case Stage() | Decoder():
            yield type(value)
            for known in value.parameters:
                # Of ours, not those at their defaults: a parameter added in a later release changes nothing.
                if not is_bundled(type(value)) or getattr(value, known.name) != known.default:
                    yield known.name, getattr(value, known.name)
        case Chain():
            yield from (stage for stage in value if stage.enabled)
        case SecondModel():
            yield value.identity
        case np.ndarray() | np.generic() if value.dtype != object:
            yield from (str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest())
        case Mapping():
            yield from value.items()
        case Sequence() | np.ndarray():
            yield from value
        case numbers.Number():
            yield repr(value)
        case types.SimpleNamespace() | argparse.Namespace():
            yield vars(value)
        case set() | frozenset():
            yield from sorted(map(digest, value))
        case re.Pattern():
            yield from (value.pattern, value.flags)
        case types.CodeType():
            yield from (value.co_code, value.co_consts, value.co_names, value.co_varnames)
        case types.ModuleType():
            yield value.__name__ if _is_library(value) else _source(value)
        case types.BuiltinMethodType() if not isinstance(value.__self__, types.ModuleType | None):
            yield from (value.__name__, value.__self__)
        case type() | types.FunctionType() | types.BuiltinFunctionType() if _is_library(value):
            yield name_of(value)
            yield from captured(value)
        case types.FunctionType():
            yield from (value.__code__, value.__defaults__, value.__kwdefaults__, *captured(value))
            yield from _globals_read(value)
        case type():
            own = (base for base in value.__mro__ if not _is_library(base))
            yield from (
                item for base in own for item in vars(base).items() if not _GENERATED.fullmatch(item[0])
            )
            yield from lineage(value)
        case types.MethodType():
            yield from (value.__func__, value.__self__)
        case staticmethod() | classmethod() | property() | functools.cached_property():
            yield from (getattr(value, name, None) for name in ("__func__", "fget", "func"))
        case functools.partial():
            yield from (value.func, value.args, value.keywords)
        case _ if hasattr(value, "token_bytes"):
            yield identity_of(value)
        case _ if hasattr(value, "to_csv"):
            yield value.to_csv()
        case _:
            yield type(value)
            yield from _attributes(value)
            yield getattr(value, "__wrapped__", None)


def _attributes(value: Any) -> Iterator[tuple[str, Any]]:
    """A library's object may reach half the process, so only its own plain settings count."""
    slots = [name for name, _ in inspect.getmembers_static(type(value), inspect.ismemberdescriptor)]
    attributes = {name: getattr(value, name, None) for name in slots if not name.startswith("__")}
    for name, held in (attributes | dict(getattr(value, "__dict__", {}))).items():
        is_collection = isinstance(held, list | tuple | set | frozenset | dict | np.ndarray)
        is_plain = isinstance(held, str | int | float) or (is_collection and not name.startswith("_"))
        if is_plain or not _is_library(type(value)):
            yield name, held


def _globals_read(function: types.FunctionType) -> Iterator[tuple[str, Any]]:
    """The globals that a function names, in the user's modules too: `config.LIMIT` may have been set."""
    names, scopes = _names(function.__code__), [function.__globals__]
    for scope in scopes:
        for name in filter(scope.__contains__, names):
            yield name, (found := scope[name])
            is_own_module = isinstance(found, types.ModuleType) and not _is_library(found)
            if is_own_module and all(vars(found) is not other for other in scopes):
                scopes.append(vars(found))


def _names(code: types.CodeType) -> list[str]:
    inner = (
        name
        for constant in code.co_consts
        if isinstance(constant, types.CodeType)
        for name in _names(constant)
    )
    return list(dict.fromkeys([*code.co_names, *inner]))


def _is_library(value: Any) -> bool:
    if isinstance(value, types.FunctionType):
        return is_library_file(value.__code__.co_filename) or value.__code__.co_filename.startswith("<frozen")
    module = value if isinstance(value, types.ModuleType) else sys.modules.get(value.__module__ or "builtins")
    if module is None or module.__name__ == "__main__":
        return False
    file = getattr(module, "__file__", None)
    return not file or is_library_file(str(file))  # a module with no file is built in


def _source(module: types.ModuleType) -> str:
    with suppress(OSError, TypeError):
        return inspect.getsource(module)
    return module.__name__
