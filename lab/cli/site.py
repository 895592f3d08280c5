"""The command that writes the static site."""

from pathlib import Path

import click

import lab
from lab.cli.options import dtype_option, echo_safely, source_option
from lab.generation.default_chain import DEFAULT_CHAIN

_USUAL_CONTEXT = 1024


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@source_option
@dtype_option
@click.option(
    "--plugin",
    "plugins",
    multiple=True,
    metavar="FILE",
    help="A Python file that declares stages, decoders or toys; repeat for several. The site publishes it.",
)
@click.option("--prompt", default="Once upon a time", help="The prompt that the site opens with.")
@click.option("--chain", default=str(DEFAULT_CHAIN), help="The chain that the site opens with.")
@click.option("--seed", default=0, help="The seed that the site opens with.")
@click.option(
    "--context",
    type=int,
    help=f"The most tokens of prompt and text together.  [default: {_USUAL_CONTEXT}, or the model's if less]",
)
def site(
    folder: Path,
    source: str,
    dtype: str | None,
    plugins: tuple[str, ...],
    prompt: str,
    chain: str,
    seed: int,
    context: int | None,
) -> None:
    """Write a static site on which the workbench and its model run in the visitor's browser."""
    from lab.site.build import build_site
    from lab.site.tours import Scene

    def load() -> "lab.Model":
        # A browser has no GPU, so the recorded logits come from the CPU too.
        model = lab.load(source, dtype=dtype, gpu_layers=0, context=context)
        if context is None and model.context > _USUAL_CONTEXT:
            return lab.load(source, dtype=dtype, gpu_layers=0, context=_USUAL_CONTEXT)
        return model

    build_site(folder, load, Scene(prompt, chain, seed), plugins, lambda line: echo_safely(line, err=True))
    echo_safely(f"The site is in {folder}. To try it, run this there, and open http://localhost:8000/")
    echo_safely("  python -m http.server --bind 127.0.0.1")
