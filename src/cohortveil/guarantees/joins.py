"""What linked tables give away once they are joined, in words."""

from collections.abc import Iterator

from cohortveil.check.results import JoinedRisk, TableRisk
from cohortveil.runtime import quoted
from cohortveil.text.mask import WITHHELD, roughly, share


def state_joined(k: int, found: JoinedRisk) -> str:
    """k is claimed for the joined tables only where it was measured there."""
    if found.k >= k:
        return (
            "Someone who knows a person's quasi-identifiers in every table, and joins the tables, cannot narrow her "
            f"below {k:,} people."
        )
    return (
        f"Someone who knows only one table's quasi-identifiers of one row cannot narrow it below {k:,} people. "
        f"That is NOT so once the tables are joined, which allow_linked_rows accepts. {_histories(found)}"
    )


def _histories(found: JoinedRisk) -> str:
    return (
        f"Across the tables, {_part(found.unique, found.people)} people have a history that nobody shares; for "
        f"histories, k = {found.k:,}."
    )


def _part(count: int, whole: int) -> str:
    """These sentences reach the report, which gets forwarded."""
    shown = str(share(count, whole)) if count else "none"
    return f"{'some' if shown == WITHHELD else shown} of the"


def say_table(table: TableRisk, found: JoinedRisk) -> str:
    called = {each.name: each.file.removesuffix(".csv") or each.name for each in found.tables}
    others = quoted(called[name] for name in table.joined_with)
    joined = f"joined with {others}" if others else "which looks up no other table"
    alone = "no quasi-identifier" if table.k is None else f"k = {table.k:,}"
    line = f'"{called[table.name]}" ({roughly(table.rows)} rows; {alone} by itself), {joined}'
    line += f", has k = {table.joined_k:,} and a risk above 10% for {_part(table.joined_at_risk, table.rows)} rows."
    if table.homogeneous:
        line += f" The class alone gives away a sensitive value for {_part(table.homogeneous, table.rows)} rows."
    if table.unique_with_kept:
        line += f" With the other columns known, {_part(table.unique_with_kept, table.rows)} rows can be singled out."
    return line


def list_joined_limits(found: JoinedRisk) -> Iterator[str]:
    yield "k says nothing of kept or sensitive columns, and a join brings together those of all tables."
    first = found.tables[0].file
    yield f"Risk before and after, and rows released, are for {first} alone, unless they are said to be joined."
    yield from (say_table(table, found) for table in found.tables)


def say_joined(found: JoinedRisk) -> Iterator[str]:
    yield ""
    yield f"All that is for the first table alone. {_histories(found)}"
    yield from (f"  {say_table(table, found)}" for table in found.tables)
