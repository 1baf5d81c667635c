"""The `attack` command."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import cohortveil
from cohortveil.attacks import findings
from cohortveil.attacks.results import TARGETS, Attacks
from cohortveil.cli import show
from cohortveil.cli.app import Json, Original, app
from cohortveil.cli.progress import progress_bar
from cohortveil.folder.layout import ATTACK_REPORT


@app.command(sort_key=5)
def attack(
    folder: Annotated[Path, Parameter(help="A folder that release wrote, with its private/.")],
    /,
    *,
    original: Original,
    control: Annotated[str | None, Parameter(help="Patients of the same kind who were never in the input.")] = None,
    known: Annotated[
        tuple[str, ...],
        Parameter(
            consume_multiple=True, help="What the attacker knows, as in: sex age~2. By default the quasi-identifiers."
        ),
    ] = (),
    outside: Annotated[Path | None, Parameter(help="A real outside table to link to the release.")] = None,
    earlier: Annotated[
        tuple[Path, ...], Parameter(consume_multiple=True, help="Other releases to attack together with it.")
    ] = (),
    register: Annotated[Path | None, Parameter(help="A register in which to find such releases.")] = None,
    geography: Annotated[Path | None, Parameter(help="A TOML file that names public tables by area.")] = None,
    targets: Annotated[int, Parameter(help=f"How many people each attack tries; by default {TARGETS:,}.")] = TARGETS,
    no_report: Annotated[bool, Parameter(help="Write nothing to evidence/.")] = False,
    seed: Annotated[int | None, Parameter(help="Fix the targets and the control, for tests and audits.")] = None,
    json: Json = False,
) -> None:
    """Try to break a release, and show each attack beside its control."""
    with progress_bar():
        found = cohortveil.attack(
            folder,
            original,
            control=control,
            known=known,
            outside=outside,
            earlier=earlier,
            register=register,
            geography=geography,
            targets=targets,
            seed=seed,
            report=not no_report,
        )
    notes = (*found.notes, *(found.geography.notes if found.geography else ()))
    show.result(found, json, _describe(found, None if no_report else folder), notes)


def _describe(found: Attacks, folder: Path | None) -> Iterator[str]:

    yield f"{findings.headline(found)} An attack that fails shows only that this attack failed."
    for rerun, title in (
        (False, "On the released file:"),
        (True, "On a rerun of the method on half of the people, with the other half as the control:"),
    ):
        attacks = [each for each in findings.leaks_first(found) if each.rerun == rerun]
        yield from ("", title) if attacks else ()
        for each in attacks:
            band = findings.worst_band(each)
            worse = f" For {band.column} {band.band} it is {findings.span(band)}." if band else ""
            yield f"  - {findings.finding(each)}{worse}"
    for sentence in (*findings.columns(found), *(findings.places(found.geography) if found.geography else ())):
        yield from ("", sentence)
    yield from ("", "Not measured:")
    yield from (f"  - {limit}" for limit in findings.not_measured(found))
    if folder and (report := folder / ATTACK_REPORT).exists():
        yield from ("", f"For the privacy officer: {report}")
