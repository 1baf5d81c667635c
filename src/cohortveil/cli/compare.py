"""The `compare` command."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import cohortveil
from cohortveil.cli import show
from cohortveil.cli.app import Data, Force, Json, SpecFile, app
from cohortveil.cli.progress import progress_bar
from cohortveil.folder.layout import COMPARISON_REPORT, RECOMMENDED
from cohortveil.runtime import quoted


@app.command(sort_key=4)
def compare(
    data: Data,
    /,
    *,
    spec: SpecFile,
    out: Annotated[Path, Parameter(help="The folder to write: a report, its tables and the recommended spec.")],
    thorough: Annotated[
        bool, Parameter(help="Use everyone, larger models and more splits. It can take hours.")
    ] = False,
    force: Force = False,
    seed: Annotated[int | None, Parameter(help="Choose other splits and searches.")] = None,
    json: Json = False,
) -> None:
    """Try methods and settings side by side on risk, loss and models, and recommend one."""
    with progress_bar():
        found = cohortveil.compare(data, spec, out, thorough=thorough, force=force, seed=seed)
    show.result(found, json, _describe(found, data, out), found.notes)


def _describe(found: "cohortveil.Comparison", data: str, out: Path) -> Iterator[str]:
    yield f"Compared {len(found.candidates):,} data sets. {found.reason}"
    yield from (f"  - {finding}" for finding in found.findings)
    if found.design and found.design.sampled:
        yield f"  - Models learnt from a sample of about {found.design.training_rows:,} rows; --thorough uses everyone."
    for reason in dict.fromkeys(failure.reason for failure in found.failed):
        names = [failure.name for failure in found.failed if failure.reason == reason]
        yield f"  - Could not try {quoted(names, most=4)}: {reason}"
    yield ""
    yield f"The report is {out / COMPARISON_REPORT}. Nothing was released."
    if found.recommended:
        given = "ADDRESS" if "://" in data else data  # It may hold a password.
        yield f"Next: cohortveil release {given} --spec {out / RECOMMENDED} --out FOLDER"
