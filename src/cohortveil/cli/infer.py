"""The `infer` command."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import cohortveil
from cohortveil.cli import show
from cohortveil.cli.app import Json, Original, app
from cohortveil.cli.progress import progress_bar
from cohortveil.consent.results import Inference
from cohortveil.text.words import percent


@app.command(sort_key=22)
def infer(
    folder: Annotated[Path, Parameter(help="A k-anonymous or anatomy release.")],
    /,
    *,
    original: Original,
    knowledge: Annotated[Path | None, Parameter(help="A TOML file of what the attacker knows.")] = None,
    column: Annotated[str | None, Parameter(help="The sensitive column, if there are several.")] = None,
    out: Annotated[Path | None, Parameter(help="Write each row's figures as CSV, for the steward alone.")] = None,
    json: Json = False,
) -> None:
    """Show what background knowledge lets an attacker infer from a release."""
    with progress_bar():
        found = cohortveil.infer(folder, original, knowledge, column=column, out=out)
    show.result(found, json, _describe(found))


def _describe(found: Inference) -> Iterator[str]:
    yield f'Guessing "{found.column}" for {found.rows:,} rows in {found.groups:,} groups. Facts known: {found.facts:,}.'
    for label, guesses in (("From the release alone", found.before), ("With the facts", found.after)):
        yield (
            f"  {label}: on average the best guess has {percent(guesses.confidence)} and the true value "
            f"{percent(guesses.true_value)}. Rows with a guess of 99% or more: {guesses.certain_rows:,}."
        )
    yield f"For one row, the facts raise the chance of its true value by {100 * found.largest_rise:.1f} points at most."
    yield from show.not_covered(found.limits)
