"""`sampling-lab models`: the models on this machine."""

import shlex

import click

from lab.cli.options import echo_safely, print_json
from lab.model.sources.cached import CachedModel, file_size, scan
from lab.model.sources.resolve import DTYPES


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def models(as_json: bool) -> None:
    """List the models that load with no network: converted ones, the hub's GGUF files and Ollama's."""
    found, problems = scan()
    if as_json:
        print_json(models=[model._asdict() | {"path": str(model.path)} for model in found], problems=problems)
        return
    if found:
        rows = [(model.place, file_size(model.bytes), _arguments(model)) for model in found]
        for place, size, arguments in [("Cache", "Size", "For --model or lab.load"), *rows]:
            echo_safely(f"{place:<12}  {size:>8}  {arguments}")
    else:
        click.echo("No model is cached yet. `sampling-lab download` fetches one.")
    for problem in problems:
        echo_safely(f"Not listed: {problem}", err=True)


def _arguments(model: CachedModel) -> str:
    source = shlex.quote(model.source).replace("\n", "\\n")  # a file's name must not pass for another row
    return source if model.dtype in (None, DTYPES[0]) else f"{source} --dtype {model.dtype}"
