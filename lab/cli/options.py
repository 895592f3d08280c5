"""The options and the output that the commands share."""

import json
import math
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from lab.model.sources.resolve import DEFAULT_MODEL, DTYPES
from lab.plugins import load_plugins

if TYPE_CHECKING:
    import pandas as pd

Command = Callable[..., Any]
_TERMINAL_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Several click options as one decorator."""

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


source_option = click.option(
    "--model",
    "source",
    default=DEFAULT_MODEL,
    help="A GGUF file, a folder, a hub id or address, owner/repo:Q4_K_M or ollama:NAME.",
)
dtype_option = click.option(
    "--dtype",
    type=click.Choice(DTYPES, case_sensitive=False),
    help="The weights' type, if the model is converted to GGUF.",
)
plugin_option = click.option(
    "--plugin",
    multiple=True,
    metavar="FILE",
    expose_value=False,
    callback=lambda _, __, given: load_plugins(given),
    help="A Python file to run, which declares stages; repeat for several.",
)
model_options = together(
    source_option,
    dtype_option,
    click.option("--gpu-layers", type=int, help="Layers on the GPU.  [default: all]"),
    click.option(
        "--device",
        "--devices",
        "devices",
        type=int,
        multiple=True,
        callback=lambda _, __, given: given or None,
        help="A GPU to use; repeat for several.  [default: all]",
    ),
    click.option("--context", type=int, help="The most tokens of prompt and text together."),
    click.option("--threads", type=int, help="CPU threads."),
    click.option("--seed", default=0, help="The seed of the random numbers."),
)
with_model = together(
    plugin_option, model_options, click.option("--json", "as_json", is_flag=True, help="Print JSON.")
)


def records(frame: "pd.DataFrame") -> Any:
    """A DataFrame as a list of dicts that JSON can hold, with None for NaN and infinity."""
    frame = frame.replace([math.inf, -math.inf], math.nan)  # JSON has no infinity
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def echo_safely(text: str, err: bool = False) -> None:
    """Print with control characters escaped, so that untrusted text can't control the terminal."""
    click.echo(_TERMINAL_CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text), err=err)


def print_json(**fields: Any) -> None:
    click.echo(json.dumps(fields, indent=2))
