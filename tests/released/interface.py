"""The public names with their arguments, and the command's flags, as plain data."""

import functools
import importlib
import inspect
import re

import click
import traitlets

# Besides `lab.__all__`: what the lessons and the manual import, and the installed script's entry point.
IMPORTED = [
    "lab.course:check",
    "lab.sampling.thresholds:Threshold",
    "lab.sampling.registry:by_family",
    "lab.sampling.registry:is_bundled",
]
COMMAND = "lab.cli:main"


def find(path):
    module, name = path.split(":")
    return getattr(importlib.import_module(module), name)


def arguments(function):
    """Each one's name, kind and default."""
    return [
        [one.name, one.kind.name, None if one.default is one.empty else _shown(one.default)]
        for one in inspect.signature(function).parameters.values()
    ]


def _shown(default):
    return re.sub(r" at 0x\w+", "", repr(default))


def members(kind):
    """By name: a method's arguments, or None for an attribute. A widget's traits are only for its page."""
    found = {}
    for base in reversed(kind.__mro__):
        if base.__module__.startswith("lab."):
            found |= dict.fromkeys([*inspect.get_annotations(base), *vars(base)])
    return {
        name: arguments(getattr(kind, name)) if _is_method(kind, name) else None
        for name in sorted(found)
        if (name == "__init__" or not name.startswith("_"))
        and not isinstance(getattr(kind, name, None), traitlets.TraitType)
    }


def _is_method(kind, name):
    value = getattr(kind, name, None)
    return inspect.isroutine(value) and callable(value) and not isinstance(value, functools.cached_property)


def described(path):
    value = find(path)
    if not inspect.isclass(value):
        return {"arguments": arguments(value)}
    bases = [base.__name__ for base in value.__mro__ if issubclass(base, BaseException)]
    return {"members": members(value), "caught_as": bases}


def flags(command):
    """By each spelling of an option, or by an argument's place."""
    found, place = {}, 0
    for one in command.params:
        info = one.to_info_dict()
        facts = {name: info.get(name) for name in ("required", "nargs", "multiple", "is_flag")}
        default = info["default"]
        facts["default"] = default if isinstance(default, str | int | float) else None
        if isinstance(one, click.Argument):
            found[f"argument {(place := place + 1)}"] = facts
        else:
            found |= dict.fromkeys([*one.opts, *one.secondary_opts], facts)
    return found


def commands():
    main = find(COMMAND)
    return {"": flags(main)} | {name: flags(command) for name, command in main.commands.items()}
