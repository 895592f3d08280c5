"""A plain message for what needs a package that the browser lacks."""

from collections.abc import Sequence
from types import ModuleType

from lab.errors import LabError

_NEEDED_FOR = {
    "lab.model.llamacpp": "Another language model",
    "lmformatenforcer": "FormatEnforcer",
    "regex": "The package regex, which that pattern or check needs,",
    **{name: f"The package {name}" for name in ["pandas", "platformdirs", "pydantic", "scipy"]},
}


class NotInBrowser(LabError, ModuleNotFoundError):
    pass


class MissingPackages:
    """Goes last in `sys.meta_path`, and so is asked only for what is not there."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> None:
        if name in _NEEDED_FOR:
            raise NotInBrowser(
                f"{_NEEDED_FOR[name]} is not available in the browser. It works in the installed lab."
            )
