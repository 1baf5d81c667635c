"""The `withdrawn` command."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import cohortveil
from cohortveil.cli import show
from cohortveil.cli.app import Json, app
from cohortveil.cli.progress import progress_bar
from cohortveil.consent.results import Holdings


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
    show.result(found, json, _describe(found))


def _describe(found: Holdings) -> Iterator[str]:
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
