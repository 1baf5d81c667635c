"""Measures what can be joined. The joins are found in the tables themselves, as a reader would find them."""

from collections.abc import Iterator, Mapping

import polars as pl

from cohortveil.check.results import JoinedRisk, TableRisk
from cohortveil.runtime import Record
from cohortveil.spec import THRESHOLDS, TablePlan
from cohortveil.storage.cells import Cells

On = tuple[str, str]
"""A column of one table, and the column of another in which its values are looked up."""


class Side(Record):
    """One table of a join."""

    cells: Cells
    plan: TablePlan
    classes: pl.Series

    @property
    def person(self) -> str:
        assert self.plan.roles.person
        return self.plan.roles.person

    @property
    def keys(self) -> list[str]:
        return [name for name in self.plan.roles.identifier if name in self.plan.join_keys]

    @property
    def shown(self) -> list[str]:
        """The other columns that may serve as keys."""
        return [*self.plan.roles.keep, *self.plan.roles.sensitive, *self.plan.released_identifiers]

    def values(self, name: str) -> pl.DataFrame:
        """The cells that are not blank, each with its row and person."""
        rows = pl.DataFrame({"person": self.cells[self.person], "value": self.cells[name].str.strip_chars()})
        return rows.with_row_index("row").filter(pl.col("value") != "")


def find_lookups(sides: Mapping[str, Side], name: str) -> dict[str, On]:
    """The tables in which a row of this one finds at most one row of its person, and how."""
    found = {other: _link(sides[name], side) for other, side in sides.items() if other != name}
    return {other: on for other, on in found.items() if on}


def _link(side: Side, other: Side) -> On | None:
    choices = (
        [(side.person, other.person)],
        [(name, name) for name in side.keys if name in other.keys],
        [(mine, theirs) for mine in side.keys for theirs in other.keys if mine != theirs],
        [(name, name) for name in side.shown if name in other.shown],
    )
    for pairs in choices:
        single = [on for on in pairs if not other.values(on[1]).drop("row").is_duplicated().any()]
        matches = {on: look_up(side, other, on).count() for on in single}
        if any(matches.values()):
            return max(matches, key=matches.__getitem__)
    return None


def look_up(side: Side, other: Side, on: On) -> pl.Series:
    """For each row, the row that it finds in the other table, or null."""
    pairs = side.values(on[0]).join(other.values(on[1]), on=["person", "value"], suffix="_found").sort("row")
    return pl.repeat(None, side.cells.height, dtype=pl.Int64, eager=True).scatter(pairs["row"], pairs["row_found"])


def measure(sides: Mapping[str, Side]) -> JoinedRisk:
    links = {name: find_lookups(sides, name) for name in sides}
    sharing = _histories(sides, links).value_counts(name="people")["people"].to_numpy()
    tables = tuple(_table_risk(sides, name, links[name]) for name in sides)
    return JoinedRisk(int(sharing.sum()), int((sharing == 1).sum()), int(sharing.min()), tables)


def _table_risk(sides: Mapping[str, Side], name: str, links: Mapping[str, On]) -> TableRisk:
    side = sides[name]
    found = [sides[other].classes.gather(look_up(side, sides[other], on)) for other, on in links.items()]
    classes = {f"class {at}": column for at, column in enumerate([side.classes, *found])}
    rows, people = pl.DataFrame({"person": side.cells[side.person], **classes}), pl.col("person").n_unique()
    alone, joined = (rows.select(people.over(by)).to_series().to_numpy() for by in (["class 0"], list(classes)))
    return TableRisk(
        name=name,
        file=side.plan.csv,
        rows=rows.height,
        people=rows["person"].n_unique(),
        k=int(alone.min()) if side.plan.roles.quasi else None,
        joined_with={other: on[0] for other, on in links.items()},
        joined_k=int(joined.min()),
        joined_at_risk=int((1 / joined > float(THRESHOLDS[-1])).sum()),
    )


def _histories(sides: Mapping[str, Side], links: Mapping[str, Mapping[str, On]]) -> pl.Series:
    """One number for each person, equal for people whom classes and links do not tell apart.

    Rows start out alike if they share a table and a class. They are then split by the rows that each of their keys
    leads to, until nothing splits. So two stays with one diagnosis each differ from one with none and one with two.
    """
    rows = pl.concat(
        pl.DataFrame({"person": side.cells[side.person], "kind": f"{name} " + side.classes.cast(pl.String)})
        for name, side in sides.items()
    ).with_columns(pl.col("kind").rank("dense"))
    ties = pl.concat(_ties(sides, links)).with_columns(pl.col("column", "key").rank("dense"))
    kinds, count = rows["kind"], 0
    while count < (count := kinds.n_unique()):
        keys = _alike(ties, "key", kinds.gather(ties["row"]))
        found = _alike(ties, "row", keys.gather(ties["key"] - 1))
        kinds = pl.select(pl.struct(old=kinds, new=found).rank("dense")).to_series()
    return _alike(rows.with_columns(column=0), "person", kinds)


def _alike(ties: pl.DataFrame, by: str, kinds: pl.Series) -> pl.Series:
    """For each value of `by`, in order, a number that stands for all its ties' columns and kinds."""
    tie = pl.concat_str("column", "kind", separator=":")
    found = ties.with_columns(kind=kinds).group_by(by).agg(all=tie.sort().str.join(" "))
    return found.sort(by)["all"].rank("dense")


def _ties(sides: Mapping[str, Side], links: Mapping[str, Mapping[str, On]]) -> Iterator[pl.DataFrame]:
    """What ties rows together: a person, a key among her rows, and a key among everyone's, as a household's is."""
    start = 0
    for name, side in sides.items():
        used = {on[0] for on in links[name].values()} | {found[name][1] for found in links.values() if name in found}
        hers = [(column, ["person", "value"]) for column in sorted({side.person, *side.keys, *used})]
        for at, (column, parts) in enumerate([*hers, *((column, ["value"]) for column in side.keys)]):
            key = pl.concat_str(pl.lit(str(len(parts))), *parts, separator="\0")
            yield side.values(column).select(pl.col("row") + start, column=pl.lit(f"{name} {at}"), key=key)
        start += side.cells.height
