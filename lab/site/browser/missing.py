"""A plain message for what needs a package that the browser lacks."""

from collections.abc import Sequence
from types import ModuleType

from lab.errors import LabError

_OTHER_MODELS = "A model that the site doesn't offer"
_NEEDED_FOR = {
    "regex": "A trigger pattern, a Unicode class such as \\p{L}, or a check of a finished text",
    "lmformatenforcer": "FormatEnforcer",
    **dict.fromkeys(["filelock", "gguf", "huggingface_hub", "joblib", "llama_cpp"], _OTHER_MODELS),
    **dict.fromkeys(["platformdirs", "psutil"], _OTHER_MODELS),
    **dict.fromkeys(["matplotlib", "pandas", "pydantic", "scipy"], "That"),
}


class NotInBrowser(LabError, ModuleNotFoundError):
    pass


class MissingPackages:
    """Goes last in `sys.meta_path`, and so is asked only for what is not there."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> None:
        if name in _NEEDED_FOR:
            raise NotInBrowser(
                f"{_NEEDED_FOR[name]} is not available in the browser, which has no package {name}. "
                "It works in the installed lab."
            )
