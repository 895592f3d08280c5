"""The commands `check`, which tests a grammar, and `replay`, which diagnoses a logged response."""

import dataclasses
from pathlib import Path
from typing import Any

import click

import lab
from lab import files
from lab.cli.options import echo_safely, print_json, records, with_model
from lab.errors import counted, shorten
from lab.grammar.analysis.json_check import not_json
from lab.grammar.sources import json_argument

_LONGEST_RESPONSE = 50_000_000  # bytes: a stream spends hundreds on each token


@click.command()
@click.argument("file")
@click.option("--text", help="A text to match against the grammar. Exits 1 unless it is complete.")
@click.option(
    "--examples",
    type=click.IntRange(0),
    metavar="N",
    help="Print N strings; at 0, enough for every alternative.",
)
@click.option(
    "--expect-json", is_flag=True, help="Look for a string that is not JSON. Exits 1 if there is one."
)
@click.option("--gbnf", is_flag=True, help="Print the rules, such as those made from a schema.")
def check(file: str, text: str | None, examples: int | None, expect_json: bool, gbnf: bool) -> None:
    """Check a GBNF file, a bundled grammar, or a .json file of a schema or tools. Warnings alone exit 0."""
    grammar = lab.Grammar(**(json_argument(Path(file)) if file.lower().endswith(".json") else {"file": file}))
    for warning in grammar.warnings:
        echo_safely(f"Warning: {warning}", err=gbnf)
    if gbnf:
        click.echo(grammar.source.rstrip("\n"))
    elif text is None and examples is None and not expect_json:
        click.echo("The grammar loads.")
    if examples is not None:
        for example in grammar.examples(examples or None):
            click.echo(repr(example))
    passed = _check_json(grammar) if expect_json else True
    if text is not None:
        result = grammar.check(text)
        echo_safely(result.reason)
        passed = passed and result.allowed
    raise SystemExit(0 if passed else 1)


def _check_json(grammar: "lab.Grammar") -> bool:
    tried, failure = not_json(grammar)
    if failure:
        text, reason = failure
        click.echo(f"It allows {shorten(text, 500)!r}, which is not JSON: {reason}")
    else:
        click.echo(f"All {tried:,} strings tried are JSON." if tried > 1 else "The one string tried is JSON.")
    return failure is None


@click.command()
@click.argument("request", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("response", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--engine", default="llama-server", help="The engine that served the request.")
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
    """Replay a logged REQUEST and RESPONSE, both JSON, and say why the text doesn't end."""
    from lab.engines import logs, pasted
    from lab.generation.diagnosis.diagnose import diagnose

    asked = pasted.mapping(pasted.text_of(request, ""), ("prompt", "messages"))
    stages = lab.from_engine(engine, asked) if chain is None else lab.Chain.parse(chain)
    prompt = logs.prompt_of(asked)
    answer = logs.read_response(files.read_text(response, _LONGEST_RESPONSE, lab.PromptError))
    run = lab.Run(lab.load(**model_options), prompt, stages, seed=seed)
    try:
        run.force(answer.output)
    except lab.LabError as error:
        raise lab.LabError(f"The replay stopped at token {len(run.steps) + 1}. {error}") from None
    diagnosis = diagnose(run, logged_end=answer.ended)
    if as_json:
        print_json(
            chain=str(stages),
            text=run.text,
            diagnosis=dataclasses.asdict(diagnosis),
            steps=records(run.to_frame()),
        )
    else:
        echo_safely(f"Replayed {counted(len(run.steps), 'token')} with {stages.label}.\n{diagnosis}")
