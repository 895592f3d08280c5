"""The one thread on which llama.cpp decodes, and what becomes of it when the process forks or ends.

OpenMP gives each calling thread a team of its own, and decodes at half speed once the teams outnumber the
cores. With one caller, work that an interrupt left running also ends before the next.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from lab.errors import ModelError

Value = TypeVar("Value")
_FIRST_PROCESS = os.getpid()
_thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="llama.cpp")


def call(function: Callable[..., Value], *arguments: Any) -> Value:
    """Run a function on that thread, and wait for it."""
    try:
        future = _thread.submit(function, *arguments)
    except RuntimeError:  # Python has stopped the thread, as it does before the models are freed
        raise ModelError("Python is exiting, so the model can't decode any more.") from None
    return future.result()


def is_forked() -> bool:
    """Whether this process is a fork of the one that started llama.cpp."""
    return os.getpid() != _FIRST_PROCESS


def fork_error(cause: str) -> ModelError:
    return ModelError(
        f"This process was forked {cause}. Start workers with spawn, as in "
        "multiprocessing.get_context('spawn').Pool(), and load the model in each."
    )


def _start_again() -> None:
    """A fork copies only the thread that called it."""
    global _thread
    _thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="llama.cpp")


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_start_again)
