"""The spec that `init` proposes, as TOML with the reasons as comments."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import tomlkit

from cohortveil.proposal.results import ProposedColumn, ProposedTable
from cohortveil.spec.roles import ROLES
from cohortveil.spec.spec import SPEC_VERSION
from cohortveil.text.mask import SMALL_GROUP

_MEANINGS = {
    "identifier": "Left out of the release, unless an action says otherwise.",
    "person": "Says whose each row is, so that k counts people. Left out, unless an action gives it a pseudonym.",
    "quasi": "What someone could know about a patient. Changed until k people look alike.",
    "facts": "What someone could know a few of. A value is broadened or withheld where it would single a patient out.",
    "sensitive": "What they must not learn.",
    "keep": "Released as written; k does not cover these. Move to facts any that the recipient could know.",
}


def write_lines(
    columns: Sequence[ProposedColumn],
    sections: Mapping[str, Any],
    notes: Sequence[str],
    tables: Sequence[ProposedTable] = (),
) -> Iterator[str]:
    """`sections` are further tables of the spec, such as its `input`."""
    released = [table for table in tables if table.key]
    first = released[0].name if released else None
    yield "# Proposed from the names and contents of the columns. These are signs, not proof: read every line."
    yield "# A column marked UNDECIDED is not released until you move it to another role."
    yield from map(_comment, notes)
    yield from (_comment(f'"{table.name}" is left out. {table.reason}') for table in tables if not table.key)
    yield f"version = {SPEC_VERSION}"
    yield from [tomlkit.dumps({"table": first})] if first else [""]
    own = [column for column in columns if column.table == first]
    yield from _write_roles("roles", own, explained=True)
    yield f"[privacy]\nk = {SMALL_GROUP}  # At least this many people look alike."
    if any("facts" in column.roles for column in columns):
        yield "# knows = 2  # The same for someone who also knows this many facts. It is 1 unless you say so."
    yield "# l = 2  # Also, each such crowd has at least this many values of each sensitive column.\n"
    yield tomlkit.dumps({name: table for name, table in {**sections, "columns": _list_settings(own)}.items() if table})
    for table in released[1:]:
        own, within = [column for column in columns if column.table == table.name], f"tables.{table.key}"
        yield f"[{within}]"
        yield from (f"{key} = {_inline(value)}" for key, value in {"table": table.name, **table.settings}.items())
        yield from ("", *_write_roles(f"{within}.roles", own, explained=False), f"[{within}.columns]")
        yield from (
            f"{tomlkit.key(name).as_string()} = {_inline(settings)}" for name, settings in _list_settings(own).items()
        )
        yield ""


def _write_roles(title: str, columns: Sequence[ProposedColumn], explained: bool) -> Iterator[str]:
    yield f"[{title}]"
    for role in ROLES:
        named = [(tomlkit.item(column.name).as_string(), column) for column in columns if role in column.roles]
        meaning = f"# {_MEANINGS[role]}\n" * explained
        if role == "person":
            yield from (f"{meaning}person = {name}  # {column.reason}\n" for name, column in named)
        elif named or explained:
            yield f"{meaning}{role} = ["
            for name, column in sorted(named, key=lambda pair: pair[1].undecided):
                label = f" ({column.label})" if column.label else ""
                yield f"    {name},  " + _comment(f"{'UNDECIDED. ' * column.undecided}{column.reason}{label}")
            yield "]\n"


def _list_settings(columns: Sequence[ProposedColumn]) -> dict[str, Mapping[str, Any]]:
    return {column.name: column.settings for column in columns if column.settings}


def _inline(value: Any) -> str:
    if not isinstance(value, Mapping):
        return tomlkit.item(value).as_string()
    (table := tomlkit.inline_table()).update(value)
    return table.as_string()


def _comment(text: str) -> str:
    return "# " + "".join(mark if mark.isprintable() else " " for mark in text)
