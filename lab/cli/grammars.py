"""The command `check`, which tests a grammar."""

from pathlib import Path
from typing import Any

import click

import lab
from lab.cli.options import echo_safely
from lab.errors import shorten
from lab.grammar.analysis.json_check import not_json
from lab.grammar.sources import json_argument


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
@click.option("--extra-keys", is_flag=True, help="For a schema: allow undeclared keys, as the standard does.")
@click.option(
    "--unsupported",
    type=click.Choice(["error", "warn"]),
    default="error",
    help="For a keyword that no grammar can enforce: warn lists it, and checks it on --text.",
)
def check(
    file: str, text: str | None, examples: int | None, expect_json: bool, gbnf: bool, **options: Any
) -> None:
    """Check a GBNF file, a bundled grammar, or a .json file of a schema or tools. Warnings alone exit 0."""
    given = json_argument(Path(file)) if file.lower().endswith(".json") else {"file": file}
    grammar = lab.Grammar(**given, **options)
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
