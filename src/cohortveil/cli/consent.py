"""The `consent` command."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import cohortveil
from cohortveil.cli import show
from cohortveil.cli.app import Json, app
from cohortveil.cli.progress import progress_bar
from cohortveil.consent.results import ConsentScore
from cohortveil.runtime import BadInput
from cohortveil.text.words import figure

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
        from cohortveil.jobs.consent import write_example

        if example and (person or chart):
            raise BadInput("--example takes no --person or --chart.", remedy="Chart the extension.toml that it writes.")
        source = write_example(file) if example else file
        found = cohortveil.score_consent(source, person=person, page=page, chart=chart, out=out)
    notes = [f"The example is synthetic. Its files are in {file}."] if example else []
    show.result(found, json, _describe(found), notes)


def _describe(found: ConsentScore) -> Iterator[str]:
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
