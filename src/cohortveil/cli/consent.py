"""The commands about consent, and their results in a few plain lines."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import cohortveil
from cohortveil.cli import show
from cohortveil.cli.commands import Json, app
from cohortveil.cli.progress import progress_bar
from cohortveil.core.errors import BadInput
from cohortveil.report.words import figure, percent

if TYPE_CHECKING:
    from cohortveil.core.consent_results import ConsentScore, Holdings, Inference

_SOURCES = {"paper": "the paper's", "ours": "ours", "given": "given"}


@app.command(sort_key=20)
def consent(
    file: Annotated[Path, Parameter(help="A consent file, a FHIR Consent in JSON or XML, or a release folder.")],
    /,
    *,
    example: Annotated[bool, Parameter(help="Write the example into FILE, a new folder, and score it.")] = False,
    person: Annotated[str | None, Parameter(help="In a release folder, whose score to show.")] = None,
    page: Annotated[Path | None, Parameter(help="Write a printable page for the patient.")] = None,
    chart: Annotated[Path | None, Parameter(help="Write a page that charts the risk of adding her.")] = None,
    out: Annotated[Path | None, Parameter(help="Write what was read as a consent file.")] = None,
    json: Json = False,
) -> None:
    """Explain one patient's consent score."""
    with progress_bar():
        from cohortveil.study.scores import write_example

        if example and (person or chart):
            raise BadInput("--example takes no --person or --chart.", remedy="Chart the extension.toml that it writes.")
        source = write_example(file) if example else file
        found = cohortveil.score_consent(source, person=person, page=page, chart=chart, out=out)
    notes = [f"The example is synthetic. Its files are in {file}."] if example else []
    show.result(found, json, lambda: _score(found), notes)


@app.command(sort_key=21)
def withdrawn(
    person: Annotated[str, Parameter(help="Her id, as the person column has it.")],
    /,
    *folders: Annotated[Path, Parameter(help="Releases, or folders with releases somewhere below them.")],
    json: Json = False,
) -> None:
    """Say which earlier releases hold a person."""
    with progress_bar():
        found = cohortveil.find_releases(person, *folders)
    show.result(found, json, lambda: _holdings(found))


@app.command(sort_key=22)
def infer(
    folder: Annotated[Path, Parameter(help="A k-anonymous or anatomy release.")],
    /,
    *,
    original: Annotated[Path, Parameter(help="The table that it was made from.")],
    knowledge: Annotated[Path | None, Parameter(help="A TOML file of what the attacker knows.")] = None,
    column: Annotated[str | None, Parameter(help="The sensitive column, if there are several.")] = None,
    out: Annotated[Path | None, Parameter(help="Write each row's figures as CSV, for the steward alone.")] = None,
    json: Json = False,
) -> None:
    """Show what background knowledge lets an attacker infer from a release."""
    with progress_bar():
        found = cohortveil.infer(folder, original, knowledge, column=column, out=out)
    show.result(found, json, lambda: _inference(found))


def _score(found: ConsentScore) -> Iterator[str]:
    yield from found.policies
    if not (score := found.cpiq):
        yield from found.limits
        return
    yield from [""] if found.policies else []
    yield f"The score is {score.score:.1f} out of 100. Higher favours consent."
    yield from score.drivers
    if added := found.extension:
        yield (
            f"Among {added.people:,} people, her risk is {added.constrained:.3g}, against a uniform "
            f"{added.uniform:.3g}. With her, her group has a size of {added.group_size:,}."
        )
    yield ""
    for term in score.terms:
        value = "no limit" if term.value is None else figure(round(term.value, 9))
        yield f"  {term.symbol:<15}{value:>8}  {_SOURCES[term.source]:<12} {term.meaning}"
    if score.changes:
        yield ""
        yield "What would raise it:"
        yield from (f"  {other.change}: {other.score:.1f}" for other in score.changes)
    yield from show.not_covered(found.limits)


def _holdings(found: Holdings) -> Iterator[str]:
    headings = {
        "released": "These releases hold rows of this person:",
        "used": "These were made with this person's data, and hold no row that is hers:",
        "unknown": "These could not be checked, and may hold this person:",
    }
    for status, heading in headings.items():
        if releases := [release for release in found.releases if release.status == status]:
            yield heading
        for release in releases:
            facts = [f"Rows: {release.released_rows:,}." if release.released_rows else None, release.why]
            facts.append(release.recipient and f"Recipient: {release.recipient}.")
            yield f"  {release.folder}  {' '.join(filter(None, facts))}".rstrip()
    absent = sum(release.status == "absent" for release in found.releases)
    yield f"Releases without this id: {absent:,} of {len(found.releases):,}. Copies kept elsewhere were not searched."


def _inference(found: Inference) -> Iterator[str]:
    yield f'Guessing "{found.column}" for {found.rows:,} rows in {found.groups:,} groups. Facts known: {found.facts:,}.'
    for label, guesses in (("From the release alone", found.before), ("With the facts", found.after)):
        yield (
            f"  {label}: on average the best guess has {percent(guesses.confidence)} and the true value "
            f"{percent(guesses.true_value)}. Rows with a guess of 99% or more: {guesses.certain_rows:,}."
        )
    yield f"For one row, the facts raise the chance of its true value by {100 * found.largest_rise:.1f} points at most."
    yield from show.not_covered(found.limits)
