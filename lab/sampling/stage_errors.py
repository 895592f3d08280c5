"""Whatever goes wrong inside a stage becomes an error that names the stage."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from lab.errors import LabError, ParameterError, StageError, shorten
from lab.files import is_library_file
from lab.sampling.declaration.registry import is_bundled
from lab.sampling.stage import Stage

if TYPE_CHECKING:
    from lab.sampling.chain import Chain


@contextmanager
def errors_naming(stage: "Stage | Chain") -> Iterator[None]:
    """Wrap a call to a method of a stage or a decoder."""
    try:
        # An overflow is caught as an infinite logit. In a user's code, NumPy's warning of a NaN stays.
        with np.errstate(over="ignore", divide="ignore"):
            yield
    except ParameterError as error:
        raise ParameterError(f"{stage.label}: {error}") from None
    except (Exception, SystemExit) as error:
        if isinstance(error, LabError) and is_bundled(type(stage)) and not _users_line(error):
            raise
        cure = " Its inputs are read-only: work on a copy." if "read-only" in str(error) else ""
        raise StageError(
            f"{stage.label} failed: {error} ({type(error).__name__}{_users_line(error)}).{cure}"
        ) from error


def _users_line(error: BaseException) -> str:
    """The workbench and the command show no traceback, so the message says where."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.line and not is_library_file(frame.filename)]
    return f" at line {own[-1].lineno}: {shorten(own[-1].line or '', 100)}" if own else ""
