"""The researcher's data dictionary. It says nothing that the spec and the shared file do not."""

import re
from collections.abc import Sequence

from cohortveil.core.results import ColumnChange
from cohortveil.core.spec import Spec

_ROLES = {
    "quasi": "quasi-identifier",
    "sensitive": "sensitive",
    "keep": "kept",
    "identifier": "identifier",
    "person": "person",
}


def dictionary(spec: Spec, columns: Sequence[ColumnChange], rows: int) -> str:
    shared = [
        column
        for column in columns
        if column.role not in ("identifier", "person") or column.name in spec.released_identifiers
    ]
    share = (spec.method.model_extra or {}).get("sample")
    lines = [
        "# Data dictionary",
        "",
        f"`data.csv` has {rows:,} rows, in UTF-8 with commas. An empty cell is a blank.",
        "The rows are in random order. A class is a set of rows with equal quasi-identifiers.",
        *(["One patient may have several rows."] if spec.roles.person else []),
        *(["Some rows may have been left out, so rare groups may be too few."] if spec.privacy.max_suppression else []),
        *([f"It is a random sample of {100 * share:g}% of the patients."] if share else []),
        *([f"Purpose: {_plain(spec.release.purpose)}"] if spec.release.purpose else []),
        "",
        "| Column | Role | Type | What a cell holds |",
        "|---|---|---|---|",
        *(f"| {_plain(c.name)} | {_ROLES[c.role]} | {c.type or ''} | {_plain(c.change)} |" for c in shared),
    ]
    return "\n".join(lines) + "\n"


def _plain(text: str) -> str:
    """Text that a Markdown viewer shows as it is."""
    return re.sub(r"([\\|<*`]|(?<=\])\()", r"\\\1", " ".join(text.split()))
