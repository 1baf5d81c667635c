"""The `demo` command."""

from collections.abc import Iterator
from json import dumps
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import cohortveil
from cohortveil.cli import show
from cohortveil.cli.app import Force, Json, Seed, app
from cohortveil.cli.progress import progress_bar
from cohortveil.cli.release import describe
from cohortveil.folder.layout import SPEC


@app.command(sort_key=0)
def demo(
    *,
    out: Annotated[Path | None, Parameter(help="The folder to write; by default a new cohortveil-demo.")] = None,
    examples: Annotated[
        Path | None, Parameter(help="Release nothing, but write the manual's synthetic tables to this folder.")
    ] = None,
    force: Force = False,
    seed: Seed = None,
    json: Json = False,
) -> None:
    """Do the whole job on a built-in, synthetic cohort."""
    if examples:
        from cohortveil.jobs.demo import write_examples

        files = [str(path) for path in write_examples(examples)]
        print(dumps({"files": files}) if json else "\n".join(["These are synthetic: nobody in them is real.", *files]))
        return
    with progress_bar():
        from cohortveil.jobs import demo as job

        found = job.demo(out, force=force, seed=seed)
    show.result(found.summary, json, _describe(found, job.INPUT), found.summary.notes)


def _describe(found: "cohortveil.Release", cohort: str) -> Iterator[str]:
    yield "This cohort is synthetic: nobody in it is real."
    if found.path:
        yield f"To try other settings, use {found.path / cohort} with a copy of {found.path / SPEC}."
    yield ""
    yield from describe(found)
