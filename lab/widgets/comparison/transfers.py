"""The files that go through the browser: a file of prompts comes in, and an export goes out."""

import base64
import os
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from lab import files
from lab.errors import LabError, ParameterError
from lab.evaluation.figures import requests
from lab.evaluation.prompts.prompt_sets import load_prompts
from lab.evaluation.result import Result
from lab.plots import exporting
from lab.plots.images.saving import chart_file

_SUFFIXES = {
    "report": (".html",),
    "table": (".csv", ".parquet", ".md", ".tex"),
    "texts": exporting.TEXTS_SUFFIXES,
    "chart": requests.SUFFIXES,
}


def uploaded_prompts(name: str, pieces: list[str]) -> pd.DataFrame:
    """From a file's name, and its contents as pieces of base64."""
    with TemporaryDirectory(prefix="sampling-lab-") as folder:
        path = Path(folder, PureWindowsPath(name).name)  # which takes both kinds of slash
        try:
            files.write_whole(path, b"".join(map(base64.b64decode, pieces)))
            table = load_prompts(path)
        except LabError as error:
            raise type(error)(str(error).replace(f"{folder}{os.sep}", "")) from None
    table.attrs.pop("files", None)
    return table


def exported(result: Result, what: str, name: str, chart_kind: str) -> tuple[str, Any]:
    """The name and contents of a file. A name with no suffix gets the usual one."""
    suffixes = _SUFFIXES[what]
    name = name.strip() or what
    if not (suffix := Path(name).suffix.lower()):
        name, suffix = name + suffixes[0], suffixes[0]
    if suffix not in suffixes:
        raise ParameterError(f"A file for the {what} must end in {', '.join(suffixes)}.")
    if what == "chart":
        return name, chart_file(result.plot(chart_kind), suffix)
    return name, exporting.file_contents(result, suffix, samples=what == "texts")
