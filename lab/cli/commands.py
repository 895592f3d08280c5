"""The `sampling-lab` command, and the subcommands that are too short for a file of their own."""

import io
import json
import platform
import re
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import lab
from lab.cli import evaluation, grammars, launch, lessons, models, replay, site
from lab.cli.options import (
    dtype_option,
    echo_safely,
    model_options,
    plugin_option,
    print_json,
    records,
    with_model,
)
from lab.files import expanded
from lab.generation.default_chain import DEFAULT_CHAIN
from lab.model.sources.resolve import DEFAULT_MODEL, obtain
from lab.plugins import load_plugins


class _Group(click.Group):
    """Prints the lab's errors and warnings as plain messages. An error exits with status 2."""

    def main(self, args: Sequence[str] | None = None, *rest: Any, **options: Any) -> Any:
        # On Windows, click would put file names in place of "*", and variables in place of "%NAME%" or
        # "$NAME", quoted or not. Only a path in the home folder still needs its help.
        if args is None and platform.system() == "Windows":
            args = [str(expanded(word)) if re.match(r"~[/\\]\S", word) else word for word in sys.argv[1:]]
        return super().main(args, *rest, **options)

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows can't encode every token
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: echo_safely(f"Warning: {message}", err=True)
                return super().invoke(ctx)
        except lab.LabError as error:
            echo_safely(f"Error: {error}", err=True)
            ctx.exit(2)


@click.group(
    cls=_Group, invoke_without_command=True, context_settings={"show_default": True, "max_content_width": 110}
)
@click.version_option(package_name="sampling-lab")
@click.pass_context
def main(ctx: click.Context) -> None:
    """See how a language model picks its next token. With no command, open the workbench."""
    if ctx.invoked_subcommand is None:
        ctx.invoke(open_command)


@main.command("open", context_settings={"ignore_unknown_options": True})
@lessons.folder_option
@click.argument("jupyter_options", nargs=-1, type=click.UNPROCESSED)
def open_command(folder: Path, jupyter_options: tuple[str, ...] | None) -> None:
    """Open JupyterLab on the workbench. Other options, such as --no-browser, go to JupyterLab."""
    raise SystemExit(launch.open_lab(folder, jupyter_options or ()))


@main.command("lessons")
@lessons.folder_option
def lessons_command(folder: Path) -> None:
    """Copy the notebooks to a folder, and start nothing. A newer one goes beside your own copy."""
    if news := lessons.copy_notebooks(folder):
        echo_safely(news, err=True)
    echo_safely(f"The notebooks are in {folder}.")


@main.command(context_settings={"ignore_unknown_options": True})
@click.option("--prompt", default="Once upon a time, there was a", help="The prompt to start with.")
@click.option("--chain", default=str(DEFAULT_CHAIN), help="The chain to start with.")
@click.option("--run", metavar="FILE", help="A saved run to start with, in place of --prompt and --chain.")
@click.option(
    "--plugin", "plugins", multiple=True, metavar="FILE", help="A Python file that declares stages."
)
@click.option(
    "--autosave",
    type=click.Path(dir_okay=False),
    metavar="FILE",
    help=f"Where the work is kept.  [default: a file for this command, in {lessons.NOTEBOOK_FOLDER}]",
)
@model_options
@click.argument("voila_options", nargs=-1, type=click.UNPROCESSED)
def present(
    prompt: str,
    chain: str,
    run: str | None,
    plugins: tuple[str, ...],
    autosave: str | None,
    seed: int,
    voila_options: tuple[str, ...],
    **model: Any,
) -> None:
    """Serve the workbench as a page of its own. Other options, such as --theme=dark, go to Voilà."""
    from lab.generation.saved.recomputing import check_can_recompute

    load_plugins(plugins)
    # Try the settings here first: the page would not show a download's progress.
    on_cpu: dict[str, Any] = model | {"gpu_layers": 0}
    trial_model = lab.load(**on_cpu)
    if run:
        check_can_recompute(lab.Run.load(run), trial_model)
    else:
        lab.Run(trial_model, prompt, chain)
    del trial_model  # the page's kernel loads its own
    start = {"prompt": prompt, "chain": chain, "seed": seed, "run": run, "model": model}
    start["plugins"] = list(plugins)
    kept_in = autosave or str(launch.autosave_for(start))
    start |= {"folder": str(Path.cwd()), "autosave": kept_in}
    echo_safely(f"Your work is kept in {kept_in}, and comes back when you run this again.", err=True)
    raise SystemExit(launch.present(start, voila_options))


@main.command()
@click.argument("prompt")
@click.option(
    "--chain", default=str(DEFAULT_CHAIN), help="A chain, such as 'TopK(40) | MinP(0.1)', or 'Beam(4)'."
)
@click.option("--chat", is_flag=True, help="Send the prompt through the model's chat template.")
@click.option("--system", help="A system message. Implies --chat.")
@click.option("--max-tokens", default=64, type=click.IntRange(0), help="The most tokens to draw.")
@click.option(
    "--stop", multiple=True, help="Stop at this text; repeat for several. In bash, a newline is $'\\n'."
)
@with_model
def generate(
    prompt: str,
    chain: str,
    chat: bool,
    system: str | None,
    max_tokens: int,
    stop: tuple[str, ...],
    seed: int,
    as_json: bool,
    **model: Any,
) -> None:
    """Continue PROMPT with a chain."""
    stages = lab.Chain.parse(chain)
    given = lab.Chat(prompt, system=system) if chat or system else prompt
    run = lab.Run(lab.load(**model), given, stages, seed=seed, stop=stop)
    try:
        run.extend(max_tokens)
    finally:  # an error or Ctrl+C still leaves the text so far
        if as_json:
            print_json(
                model=run.model.name,
                device=run.model.device,
                prompt=run.prompt_text,
                chain=str(run.chain),
                seed=seed,
                text=run.text,
                tokens=run.tokens,
                stop_reason=run.stop_reason,
                logprob=run.logprob,
                steps=records(run.to_frame()),
                **({"hypotheses": records(run.search.to_frame())} if run.search else {}),
            )
        elif run.steps:
            echo_safely(run.text)
    if run.stop_reason == "context":
        click.echo(f"Stopped: the context of {run.model.context:,} tokens is full.", err=True)


@main.command(context_settings={"ignore_unknown_options": True})
@click.argument("settings", default="", type=click.UNPROCESSED)
@click.option(
    "--from", "source", metavar="ENGINE", help="The engine that SETTINGS are for.  [default: a chain]"
)
@click.option("--to", "target", metavar="ENGINE", help="The engine to write for.  [default: a chain]")
@click.option("--model", help="The model in which to look up tokens that the chain names by text.")
@plugin_option
def convert(settings: str, source: str | None, target: str | None, model: str | None) -> None:
    """Translate SETTINGS between a chain and an engine. For an engine, give quoted text or a file.

    The engines are llama.cpp, llama-server, llama-cpp-python, transformers, vllm and ollama. --from also
    takes ollama/v1, sillytavern and text-generation-webui.
    """
    from lab.engines.constraints import llama_grammar_source

    chain = lab.from_engine(source, settings) if source else lab.Chain.parse(settings)
    result = lab.to_engine(chain, target, model=lab.load(model) if model else None) if target else str(chain)
    if not isinstance(result, str):  # a LlamaGrammar is shown by its text
        result = json.dumps(
            result, indent=2, default=lambda value: llama_grammar_source(value) or repr(value)
        )
    click.echo(result.rstrip("\n"))


@main.command()
@click.argument("model", default=DEFAULT_MODEL)
@dtype_option
def download(model: str, dtype: str | None) -> None:
    """Fetch and convert MODEL, so that it loads with no network. Prints its GGUF file."""
    click.echo(obtain(model, dtype).path)


@main.command()
def doctor() -> None:
    """Show versions, back end, devices and cache, and how to get the GPU working."""
    from lab.model.llamacpp.doctor import report

    click.echo(report())


for _command in (
    evaluation.evaluate,
    evaluation.report,
    grammars.check,
    replay.replay,
    models.models,
    site.site,
):
    main.add_command(_command)
