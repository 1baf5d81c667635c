"""The `init` command."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import cohortveil
from cohortveil.cli import show
from cohortveil.cli.app import Data, Json, app
from cohortveil.cli.progress import progress_bar
from cohortveil.proposal.results import Proposal
from cohortveil.runtime import quoted

_SHOWN = {
    "person": "Person",
    "quasi": "Quasi-identifiers",
    "facts": "Facts",
    "sensitive": "Sensitive",
    "keep": "Kept as written",
}


@app.command(sort_key=0.5)
def init(
    data: Data,
    /,
    *,
    out: Annotated[Path | None, Parameter(help="The spec to write; without it, the spec is printed.")] = None,
    force: Annotated[bool, Parameter(help="Replace the spec if it exists.")] = False,
    input: Annotated[
        list[str] | None, Parameter(help="A setting of [input], such as sheet=Stays or header_line=3. Repeat for more.")
    ] = None,
    json: Json = False,
) -> None:
    """Propose a spec: each column's role and type, and why."""
    settings = {key: _value(key, text) for key, _, text in (setting.partition("=") for setting in input or ())}
    with progress_bar():
        found = cohortveil.init(data, out, input=settings, force=force)
    if out is None and not json:
        show.write_output(found.toml)
    else:
        show.result(found, json, _describe(found, out), found.notes)


def _value(key: str, text: str) -> str | int:
    return int(text) if key in ("header_line", "footer_rows") and text.isdecimal() else text


def _describe(found: Proposal, out: Path | None) -> Iterator[str]:
    released, omitted = ([table.name for table in found.tables if bool(table.key) == kind] for kind in (True, False))
    size = f"{len(released):,} tables" if released else f"{found.rows:,} rows"
    yield f"Proposed a spec for {size} and {len(found.columns):,} columns."
    yield from (
        f"  {title}: {quoted(names)}." for title, names in (("Tables", released), ("Tables left out", omitted)) if names
    )
    groups: dict[str, list[str]] = {
        title: [] for title in (*_SHOWN.values(), "Keys", "Left out", "Undecided, and left out until you decide")
    }
    *_, left_out, undecided = groups
    for column in found.columns:
        name = f"{column.table}.{column.name}" if column.table else column.name
        for role in column.roles:
            keyed = column.settings.get("action") == "pseudonymize"
            groups[undecided if column.undecided else _SHOWN.get(role, "Keys" if keyed else left_out)].append(name)
    yield from (f"  {title}: {quoted(names)}." for title, names in groups.items() if names)
    yield f"Read {out}, which gives the reasons, and correct it. Then run assess or release with --spec {out}."
