"""The subcommands `eval` and `report`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

import lab
from lab import files
from lab.cli.options import echo_safely, print_json, records, with_model

if TYPE_CHECKING:
    from lab.evaluation.result import Result

# The name ends at the first = outside parentheses: "wide (0.9)=TopP(p=0.9)".
_NAMED_CHAIN = re.compile(r"""((?:[^=(]|\([^()'"]*\))++)=(.*)""", re.DOTALL)
_HARDWARE_KEYS = ("gpu_layers", "devices", "threads")  # for the judge too, unless the file gives it its own
_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)
_export_option = click.option(
    "--export",
    "exports",
    type=_FILE,
    multiple=True,
    help="Also write a .csv, .parquet, .md, .tex or .html file; repeat for several.",
)
_texts_option = click.option(
    "--export-texts", type=_FILE, help="Also write every text, to a .csv or .parquet file."
)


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
    "--store", type=_FILE, help="A SQLite file to save each text in. Repeating the command resumes from it."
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
@click.option("--chart", type=_FILE, help="Also write the Plotly chart to this HTML file.")
@_export_option
@_texts_option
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
    targets = _export_targets(options.pop("exports"), options.pop("export_texts"))
    chart = options.pop("chart")
    if chart and not chart.parent.is_dir():
        raise lab.LabError(f"There is no folder {chart.parent} for the chart.")
    # Only the options that the user typed override the file.
    given = {
        name: value
        for name, value in options.items()
        if ctx.get_parameter_source(name) is not ParameterSource.DEFAULT
    }
    task = {key: given.pop(key) for key in ("chat", "template", "shots", "limit") if key in given}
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
    if settings.get("client") or settings.get("devices"):  # the workers generate, so this copy only tokenises
        settings["worker_gpu_layers"], model["gpu_layers"] = model.get("gpu_layers") or None, 0
    settings["model"] = lab.load(**model)
    if settings.get("judge"):
        settings["judge"] = lab.load(**hardware | settings["judge"])
    result = lab.evaluate(**settings)
    _print_and_export(result, as_json, targets)
    if chart:
        files.write_whole(chart, result.plot().to_html().encode())


@click.command()
@click.argument("store")
@click.option("--study", type=int, help="An earlier study, by its number.  [default: the latest]")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@_export_option
@_texts_option
def report(
    store: str, study: int | None, as_json: bool, exports: tuple[Path, ...], export_texts: Path | None
) -> None:
    """Print or export what a STORE holds. It needs no model and no plugin."""
    _print_and_export(lab.Result.load(store, study), as_json, _export_targets(exports, export_texts))


def _named_chains(chains: tuple[str, ...]) -> Iterator[tuple[str, lab.Chain]]:
    for given in chains:
        if match := _NAMED_CHAIN.fullmatch(given):
            yield match[1].strip(), lab.Chain.parse(match[2])
        else:
            chain = lab.Chain.parse(given)
            yield chain.label, chain


def _export_targets(exports: tuple[Path, ...], texts: Path | None) -> list[tuple[Path, bool]]:
    """Each file to export to, and whether it gets the texts. Bad paths fail before any work starts."""
    wanted = [(path, False) for path in exports]
    if texts:
        wanted.append((texts, True))
    if not wanted:
        return []
    from lab.plots.exporting import checked_target

    return [(checked_target(path, samples), samples) for path, samples in wanted]


def _print_and_export(result: "Result", as_json: bool, targets: list[tuple[Path, bool]]) -> None:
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
    for path, samples in targets:
        result.export(path, samples=samples)
