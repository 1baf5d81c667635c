"""The `sign` command."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import cohortveil
from cohortveil.cli import show
from cohortveil.cli.app import Json, Master, On, app
from cohortveil.cli.progress import progress_bar


@app.command(sort_key=5.5)
def sign(
    folder: Annotated[Path, Parameter(help="A folder that release wrote.")],
    /,
    *,
    by: Annotated[str, Parameter(help="Who approves the release.")],
    review_by: Annotated[str | None, Parameter(help="The last day it holds, as YYYY-MM-DD; or the spec's.")] = None,
    role: Annotated[str | None, Parameter(help="In what capacity.")] = None,
    note: Annotated[str | None, Parameter(help="Conditions, or where the signed report is filed.")] = None,
    engine: On = None,
    master: Master = None,
    json: Json = False,
) -> int:
    """Record a sign-off, bound to the released files. verify then says whether it still covers them."""
    with progress_bar():
        found = cohortveil.sign(folder, by=by, review_by=review_by, role=role, note=note, engine=engine, master=master)
    show.result(found, json, show.sign_offs(found))
    return 0 if found.holds else 1
