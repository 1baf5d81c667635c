"""The `assess` command."""

from collections.abc import Iterator

import cohortveil
from cohortveil.cli import show
from cohortveil.cli.app import Data, Json, Master, On, SpecFile, app
from cohortveil.cli.progress import progress_bar
from cohortveil.guarantees.joins import say_joined
from cohortveil.text.mask import SMALL_GROUP
from cohortveil.text.words import figure, percent, rows_of

_SUBGROUPS_SHOWN = 3


@app.command(sort_key=1)
def assess(data: Data, /, *, spec: SpecFile, engine: On = None, master: Master = None, json: Json = False) -> None:
    """Show who can be singled out, and in which subgroups."""
    with progress_bar():
        found = cohortveil.assess(data, spec, engine=engine, master=master)
    show.result(found, json, _describe(found), found.notes)


def _describe(found: "cohortveil.Assessment") -> Iterator[str]:
    from cohortveil.guarantees.attackers import say_curve
    from cohortveil.report.sentences import say_context, say_population

    whose = f" of {found.people:,} people" if found.unit == "people" else ""
    yield f"{found.rows:,} rows{whose} fall into {found.classes:,} classes with equal quasi-identifiers."
    one = "person" if found.unit == "people" else "row"
    yield f"{found.uniques:,} of the classes hold a single {one}; the smallest holds k = {found.k:,}."
    yield ""
    yield "Someone who knows the quasi-identifiers picks the right patient with a chance"
    for threshold in reversed(found.at_risk):
        yield f"  above {100 * float(threshold):g}% for {rows_of(found.at_risk[threshold], found.rows)}"
    if found.t is not None:
        yield (
            f"The class alone gives away a sensitive value for {rows_of(found.homogeneous, found.rows)}; "
            f"l = {figure(found.l)}, t = {figure(found.t)}."
        )
    for column in sorted(found.disclosure, key=lambda column: -column.leakage)[:_SUBGROUPS_SHOWN]:
        yield (
            f'Guessing "{column.column}" from the class is right {percent(column.guess_accuracy, 0)} of the time, '
            f"against {percent(column.baseline_accuracy, 0)} without the table."
        )
    exposed = [group for group in found.subgroups if group.at_risk and group.people >= SMALL_GROUP]
    if exposed:
        yield ""
        yield "Most exposed (the share of rows with a chance above 10%):"
    for group in sorted(exposed, key=lambda group: -group.at_risk / group.rows)[:_SUBGROUPS_SHOWN]:
        yield f"  {group.column} {group.band}: {percent(group.at_risk / group.rows, 0)} of {group.rows:,} rows"
    if found.exposed_by:
        yield ""
        yield say_curve(found)
    if found.context:
        yield say_context(found.context)
    if found.population:
        yield from say_population(found.population)
    if found.joined:
        yield from say_joined(found.joined)
