"""Holds a parsed release against its spec's rule."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from cohortveil.check import (
    accounts,
    anatomy,
    classes,
    consent,
    copies,
    histories,
    joins,
    population,
    safe_harbor,
    sensitive,
)
from cohortveil.check import linked as across
from cohortveil.check.bounds import at_least
from cohortveil.check.read import parse, read_people
from cohortveil.core.accounts import released_columns
from cohortveil.core.blocks import Read
from cohortveil.core.errors import RuleNotMet
from cohortveil.core.joined import JoinedRisk
from cohortveil.core.layout import DATA, FIRST, GROUP, PEOPLE, SENSITIVE
from cohortveil.core.linked import placed, table_specs
from cohortveil.core.memory import require_room
from cohortveil.core.results import Check, Histories
from cohortveil.core.spec import Spec
from cohortveil.core.store import Cells

_BYTES_A_ROW = 60
LINKED = "allow_linked_rows"
OTHER_ROWS = "The file's rows are not the ones that were released."


@dataclass(frozen=True, repr=False, eq=False)
class Measured:
    data: Cells
    """The data file as it was parsed."""
    whole: Cells
    """The same, with any values that a second file holds dealt out among its rows."""
    figures: classes.Figures
    linked: tuple[Histories, ...]
    checks: tuple[Check, ...]
    tables: Mapping[str, "Measured"] = field(default_factory=dict)
    """Each linked table by itself. `checks` has theirs too; `data` and `figures` are the first table's."""
    joined: JoinedRisk | None = None


def measure(read: Read, spec: Spec, kind: str, people: pl.DataFrame | None) -> Measured:
    """`read` gives a release's files by name. `people` has each row's `person` and `released_row` (null if suppressed).

    With no `people`, rows are counted in their place.
    """
    return _measure_linked(read, spec, kind, people) if spec.tables else _measure_table(read, spec, kind, people)


def _measure_linked(read: Read, spec: Spec, kind: str, people: pl.DataFrame | None) -> Measured:
    tables, sides, rows = {}, {}, {}
    checks: list[Check] = []
    for name, own in table_specs(spec).items():
        if people is not None:
            rows[name] = people if name == FIRST else read_people(read, placed(name, PEOPLE))
        try:
            tables[name] = found = _measure_table(read, own, kind, rows.get(name), name)
        except RuleNotMet as error:
            raise RuleNotMet(error.problem, where=error.where or placed(name, DATA)) from None
        if own.roles.person not in found.data.columns:
            raise RuleNotMet("has no person column to join by.", where=placed(name, DATA))
        sides[name] = joins.Side(found.data, own, _classes(found.data, own.roles.quasi))
        checks += [
            c if c.rule == copies.RULE else replace(c, statement=f"{name}.csv: {c.statement}") for c in found.checks
        ]
    joined, privacy, first = joins.measure(sides), spec.privacy, tables.pop(FIRST)
    checks += across.checks(sides, rows)
    if privacy.k and not privacy.allow_linked_rows:
        words = f"At least {privacy.k:,} people share each history across the tables."
        checks.insert(0, at_least(LINKED, privacy.k, joined.k, words))
    history = Histories(sides[FIRST].person, joined.people, joined.unique, joined.k)
    linked = (history, *(found for found in first.linked if found.column != history.column))
    return replace(first, linked=linked, checks=tuple(checks), tables=tables, joined=joined)


def _measure_table(read: Read, spec: Spec, kind: str, people: pl.DataFrame | None, table: str = FIRST) -> Measured:
    stated, spec = spec, spec.as_released()
    names = [placed(table, DATA), *[SENSITIVE] * (kind == "anatomy")]
    shared = {name: parse(read(name), name) for name in names}
    roles, data = spec.roles, shared[names[0]]
    file = anatomy.joined(data, shared[SENSITIVE], roles.sensitive[0]) if kind == "anatomy" else data
    require_layout(file.columns, file.height, spec, kind)
    require_room(_BYTES_A_ROW * file.height, names[0], f"Checking {file.height:,} rows")
    noise = accounts.read_accounts(read) if spec.privacy.epsilon or kind == "dp" else None
    budget = list(accounts.checks(file, stated, kind, noise, people)) if noise else []
    if noise and noise.scheme == "marginals":  # Synthetic rows are nobody's.
        people = None
    person = pl.int_range(file.height, eager=True) if people is None else _person_by_row(people, file.height)
    labels = _classes(file, roles.quasi)
    groups = _classes(file, [GROUP]) if kind == "anatomy" else labels
    counts = {name: sensitive.count_cells(groups, file[name]) for name in roles.sensitive}
    found = classes.measure(_sizes(labels, person), counts, spec, read)
    linked = tuple(
        histories.measure(labels, person, file[name], spec)
        for name in histories.linking_columns(spec, people is not None)
    )

    unit = unit_of(spec, people is not None)
    checks = [*classes.size_checks(found, spec, unit), *_history_checks(spec, linked, unit)]
    checks += [*classes.sensitive_checks(found, spec, kind), *budget]
    checks += population.checks(read, spec, labels, person) if people is not None else []
    if kind == "safe-harbor":
        checks += safe_harbor.checks(file, spec)
    if people is not None:
        lost = people.filter(pl.col("released_row").is_null())["person"].n_unique()
        checks += classes.suppression_checks(lost, people["person"].n_unique() if lost else 1, spec, unit)
    checks += consent.checks(read, spec, people)
    checks += [check for name, cells in shared.items() for check in copies.checks(read, spec.output, name, cells)]
    return Measured(data, file, found, linked, tuple(checks))


def require_layout(columns: Sequence[str], rows: int, spec: Spec, kind: str) -> None:
    if sorted(columns) != sorted([*released_columns(spec), *[GROUP] * (kind == "anatomy")]):
        raise RuleNotMet("The file's columns are not the ones that the spec releases.")
    if not rows:
        raise RuleNotMet("The file has no rows.")


def unit_of(spec: Spec, people_known: bool) -> str:
    return "people" if spec.roles.person and people_known else "rows"


def _classes(file: Cells, names: Sequence[str]) -> pl.Series:
    """A number for each row, the same for rows with the same text in these columns. One column is held at a time."""
    found, span = pl.zeros(file.height, pl.Int64, eager=True), 1
    for name in names:
        column = file.coded(name)
        rows = column.texts.to_frame("text").with_row_index()
        first = rows.select(pl.col("index").first().over("text")).to_series()
        texts = int((new := first == rows["index"]).sum())
        at = column.by_row((new.cum_sum() - 1).gather(first).to_numpy())
        if span * texts >= 2**63:
            found = found.rank("dense").cast(pl.Int64)
            span = int(found.to_numpy().max()) + 1
        found, span = found * texts + pl.Series(at), span * texts
    return found


def _sizes(labels: pl.Series, person: pl.Series) -> pl.DataFrame:
    rows = pl.DataFrame({"class": labels, "person": person})
    return rows.group_by("class").agg(rows=pl.len(), people=pl.col("person").n_unique())


def _history_checks(spec: Spec, linked: Sequence[Histories], unit: str) -> Iterator[Check]:
    privacy = spec.privacy
    for found in linked if privacy.k and not privacy.allow_linked_rows else ():
        words = f'At least {privacy.k:,} {unit} share each history that "{found.column}" links.'
        yield at_least(LINKED, privacy.k or 1, found.k, words)


def _person_by_row(people: pl.DataFrame, rows: int) -> pl.Series:
    released = people.select("released_row", "person").drop_nulls("released_row").sort("released_row")
    if released.height != rows or (released["released_row"] != pl.int_range(1, rows + 1, eager=True)).any():
        raise RuleNotMet(OTHER_ROWS)
    return released["person"]
