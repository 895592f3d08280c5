"""The command `replay`, which diagnoses a logged response."""

import dataclasses
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

import lab
from lab import files
from lab.cli.options import echo_safely, print_json, records, with_model
from lab.errors import counted


@click.command()
@click.argument("request", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("response", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--engine",
    default="llama-server",
    help="The engine that served the request, if the response doesn't show.",
)
@click.option("--chain", help="A chain to use in place of the request's settings.")
@with_model
def replay(
    request: Path,
    response: Path,
    engine: str,
    chain: str | None,
    seed: int,
    as_json: bool,
    **model_options: Any,
) -> None:
    """Replay a logged REQUEST and RESPONSE, check them against the model, and diagnose the text."""
    from lab.engines.logs import MAX_LOG, Log, LogReplay

    is_named = click.get_current_context().get_parameter_source("engine") is not ParameterSource.DEFAULT
    asked, answered = (files.read_text(path, MAX_LOG, lab.PromptError) for path in (request, response))
    log = Log(asked, answered, engine if is_named else None)
    stages = None if chain is None else lab.Chain.parse(chain)
    if stages is None:
        log.chain(None)  # a bad setting is refused before the model loads
    replayed = LogReplay(lab.load(**model_options), log, stages, seed)
    count = sum(1 for _ in replayed.steps())
    run, report = replayed.run, replayed.report()
    if as_json:
        print_json(
            chain=str(replayed.chain),
            prompt=run.prompt_text,
            text=run.text,
            reasoning=run.reasoning,
            answer=run.answer,
            notes=report.notes,
            differences=[difference._asdict() for difference in report.differences],
            agreement=report.agreement and dataclasses.asdict(report.agreement),
            diagnosis=dataclasses.asdict(report.diagnosis),
            steps=records(replayed.to_frame()),
        )
    else:
        opening = f"Replayed {counted(count, 'token')} with {replayed.chain.label}."
        echo_safely("\n".join([opening, *report.findings, str(report.diagnosis)]))
