"""Import paths that a release documented, and the modules that they lead to now."""

import importlib
import sys

_MOVED = {
    "lab.sampling.registry": "lab.sampling.declaration.registry",
    "lab.sampling.thresholds": "lab.samplers.thresholds",
}


def keep_old_paths() -> None:
    for old, new in _MOVED.items():
        package, _, name = old.rpartition(".")
        sys.modules[old] = importlib.import_module(new)
        setattr(sys.modules[package], name, sys.modules[old])
