"""The subcommands `eval` and `report`."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

import lab
from lab.cli.options import echo_safely, print_json, records, with_model
from lab.cli.outputs import FILE, OUTPUT_FLAGS, Outputs, output_options

if TYPE_CHECKING:
    from lab.evaluation.result import Result

# The name ends at the first = outside parentheses: "wide (0.9)=TopP(p=0.9)".
_NAMED_CHAIN = re.compile(r"""((?:[^=(]|\([^()'"]*\))++)=(.*)""", re.DOTALL)
_HARDWARE_KEYS = ("gpu_layers", "devices", "threads")  # for the judge too, unless the file gives it its own


def _parse_gpus(_: object, __: object, given: str | None) -> list[int] | None:
    if given is not None and not re.fullmatch(r" *\d+( *, *\d+)* *", given):
        raise click.BadParameter("write it as 0,1,2,3")
    return None if given is None else [int(number) for number in given.split(",")]


def _with_line_ends(text: str) -> str:
    r"""A shell passes \n as two characters."""
    return re.sub(r"\\(\\?)n", lambda found: r"\n" if found[1] else "\n", text)


@click.command("eval")
@click.argument("experiment", required=False)
@click.option(
    "--chain", "chains", multiple=True, metavar="NAME=TEXT", help="A chain to compare; repeat for each."
)
@click.option(
    "--prompts",
    default="stories",
    help="A bundled set, or a TXT, CSV, TSV, XLSX, JSON, JSON Lines or Parquet file.",
)
@click.option(
    "--cut",
    type=click.IntRange(1),
    metavar="N",
    help="Cut --prompts, a long text or a folder, into N prompts with continuations.",
)
@click.option("--chat", is_flag=True, help="Send the prompts through the model's chat template.")
@click.option(
    "--template",
    callback=lambda _, __, given: given and _with_line_ends(given),
    help=r"Makes each prompt from its row, as 'Q: {question}\nA:' does.",
)
@click.option("--shots", type=int, help="Rows to put before every prompt with their answers, and not score.")
@click.option("--limit", type=int, help="Use only this many prompts.")
@click.option(
    "--stop",
    multiple=True,
    callback=lambda _, __, given: tuple(map(_with_line_ends, given)),
    help=r"End each text before this; repeat for several. \n is a newline.",
)
@click.option("--validate", metavar="SCHEMA", help="A JSON Schema's file, or the column with each prompt's.")
@click.option("--constrain", multiple=True, metavar="NAME", help="Run this chain under each prompt's schema.")
@click.option("--max-tokens", default=100, help="The most tokens in a text.")
@click.option("--samples", default=1, help="Texts for each prompt and chain.")
@click.option("--parallel", type=int, help="Texts in one batch.  [default: up to 64; 128 on a GPU]")
@click.option(
    "--store", type=FILE, help="A SQLite file to save each text in. Repeating the command resumes from it."
)
@click.option(
    "--judge",
    help="A second model that also scores each text. It shares --gpu-layers, --device and --threads.",
)
@click.option("--extract", metavar="REGEX", help="Finds the answer in a text, where prompts have answers.")
@click.option("--scheduler", "client", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
@click.option(
    "--worker-devices", callback=_parse_gpus, metavar="0,1,...", help="Start a worker on each of these GPUs."
)
@output_options
@with_model
@click.pass_context
def evaluate(
    ctx: click.Context, /, experiment: str | None, chains: tuple[str, ...], as_json: bool, **options: Any
) -> None:
    """Compare the chains given with --chain or in EXPERIMENT, a TOML file. Options override the file."""
    from lab.evaluation.experiment import MODEL_KEYS, read_experiment
    from lab.evaluation.prompts.human_text import named_source
    from lab.evaluation.study import distinctly_named

    if not (experiment or chains):
        raise click.UsageError("Give some --chain NAME=TEXT, or an experiment file.")
    output_flags = {name: options.pop(name) for name in OUTPUT_FLAGS}
    # Only the options that the user typed override the file.
    given = {
        name: value
        for name, value in options.items()
        if ctx.get_parameter_source(name) is not ParameterSource.DEFAULT
    }
    task: dict[str, Any] = {
        key: given.pop(key) for key in ("chat", "template", "shots", "limit") if key in given
    }
    settings: dict[str, Any] = {"model": {}, "chains": {}, "prompts": "stories"}
    if experiment:
        settings = read_experiment(experiment, {} if "prompts" in given else task)
    settings["chains"] = distinctly_named([*settings["chains"].items(), *_named_chains(chains)])
    hardware = {key: given[key] for key in _HARDWARE_KEYS if key in given}
    model = settings["model"] | {key: given.pop(key) for key in MODEL_KEYS if key in given}
    cut, devices, judge = (given.pop(key, None) for key in ("cut", "worker_devices", "judge"))
    settings |= given
    if devices:
        settings["devices"] = devices
    if judge:
        settings["judge"] = {"source": judge}
    if cut and "prompts" not in given:
        raise click.UsageError("--cut needs --prompts: the long text, or the folder, to cut.")
    prompts = lab.cut_prompts(named_source(given["prompts"]), cut) if cut else settings["prompts"]
    if "prompts" in given or not experiment:
        settings["prompts"] = lab.load_prompts(prompts, **task)
    outputs = Outputs(output_flags, settings.pop("charts", []))
    outputs.check_for_evaluation(settings, experiment)
    if settings.get("client") or settings.get("devices"):  # the workers generate, so this copy only tokenises
        settings["worker_gpu_layers"], model["gpu_layers"] = model.get("gpu_layers") or None, 0
    settings["model"] = lab.load(**model)
    if settings.get("judge"):
        settings["judge"] = lab.load(**hardware | settings["judge"])
    result = lab.evaluate(**settings)
    _print(result, as_json)
    outputs.write(result)


@click.command()
@click.argument("store")
@click.option("--study", type=int, help="An earlier study, by its number.  [default: the latest]")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@output_options
def report(store: str, study: int | None, as_json: bool, **options: Any) -> None:
    """Print or export what a STORE holds. It needs no model and no plugin."""
    result = lab.Result.load(store, study)
    outputs = Outputs(options)
    outputs.check([store, *result.input_files])
    _print(result, as_json)
    outputs.write(result)


def _named_chains(chains: tuple[str, ...]) -> Iterator[tuple[str, lab.Chain]]:
    for given in chains:
        if match := _NAMED_CHAIN.fullmatch(given):
            yield match[1].strip(), lab.Chain.parse(match[2])
        else:
            chain = lab.Chain.parse(given)
            yield chain.label, chain


def _print(result: "Result", as_json: bool) -> None:
    from lab.plots.comparison import comparison_text

    differences = result.shown_differences
    if as_json:
        print_json(
            settings=result.settings,
            chains={name: one["text"] for name, one in result.descriptions.items()},
            summary=records(result.summary.reset_index()),
            intervals=records(result.intervals.reset_index()),
            differences=records(differences.table) if differences else [],
            samples=records(result.samples),
        )
    else:
        echo_safely(comparison_text(result) + (f"\n\n{differences}" if differences else ""))
