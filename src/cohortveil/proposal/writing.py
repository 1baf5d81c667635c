"""The spec that `init` proposes, as TOML with the reasons as comments."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import tomlkit

from cohortveil.proposal.results import ProposedColumn
from cohortveil.spec.roles import ROLES
from cohortveil.spec.spec import SPEC_VERSION
from cohortveil.text.mask import SMALL_GROUP

_MEANINGS = {
    "identifier": "Left out of the release.",
    "person": "Says whose each row is, so that k counts people. Left out of the release.",
    "quasi": "What someone could know about a patient. Changed until k people look alike.",
    "facts": "What someone could know a few of. A value is broadened or withheld where it would single a patient out.",
    "sensitive": "What they must not learn.",
    "keep": "Released as written; k does not cover these. Move to facts any that the recipient could know.",
}


def write_lines(columns: Sequence[ProposedColumn], settings: Mapping[str, Any], notes: Sequence[str]) -> Iterator[str]:
    yield "# Proposed from the table's names and contents. These are signs, not proof: read every line."
    yield "# A column marked UNDECIDED is not released until you move it to another role."
    yield from map(_comment, notes)
    yield f"version = {SPEC_VERSION}\n\n[roles]"
    for role in ROLES:
        named = [(tomlkit.item(column.name).as_string(), column) for column in columns if role in column.roles]
        if role == "person":
            yield from (f"# {_MEANINGS[role]}\nperson = {name}  # {column.reason}\n" for name, column in named)
            continue
        yield f"# {_MEANINGS[role]}\n{role} = ["
        for name, column in sorted(named, key=lambda pair: pair[1].undecided):
            label = f" ({column.label})" if column.label else ""
            yield f"    {name},  " + _comment(f"{'UNDECIDED. ' * column.undecided}{column.reason}{label}")
        yield "]\n"
    yield f"[privacy]\nk = {SMALL_GROUP}  # Each row looks like those of at least this many people."
    if any("facts" in column.roles for column in columns):
        yield "# knows = 2  # The same for someone who also knows this many facts. It is 1 unless you say so."
    yield "# l = 2  # Also, each such crowd has at least this many values of each sensitive column.\n"
    tables = {"input": settings, "columns": {column.name: column.settings for column in columns if column.settings}}
    yield tomlkit.dumps({name: table for name, table in tables.items() if table})


def _comment(text: str) -> str:
    return "# " + "".join(mark if mark.isprintable() else " " for mark in text)
