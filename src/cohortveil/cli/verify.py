"""The `verify` command."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import cohortveil
from cohortveil.check.results import Verification
from cohortveil.cli import show
from cohortveil.cli.app import Json, Master, On, app
from cohortveil.cli.progress import progress_bar


@app.command(sort_key=3)
def verify(
    folder: Annotated[Path, Parameter(help="A folder that release wrote.")],
    /,
    *,
    engine: On = None,
    master: Master = None,
    json: Json = False,
) -> int:
    """Measure a finished release again, and notice any changed file."""
    with progress_bar():
        found = cohortveil.verify(folder, engine=engine, master=master)
    show.result(found, json, _describe(found))
    return 0 if found.holds else 1


def _describe(found: Verification) -> Iterator[str]:
    if not found.holds:
        yield "This release does NOT verify. Do not send it; make it again."
        yield from (f"  {problem}" for problem in found.problems)
        yield from show.sign_offs(found) if found.sign_offs else ()
        return
    yield "No file has changed, and measured again, the file meets these:"
    yield from (f"  {check.statement}" for check in found.checks)
    yield f"When it was made, it promised: {found.statement}"
    yield from show.not_covered(found.limits)
    yield ""
    yield from show.sign_offs(found)
