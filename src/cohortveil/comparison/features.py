"""What a researcher predicts from: the joined columns, lengths of time, and summaries of the one-to-many tables.

The original and every release go through `Features.summarize`, which reads only what each of them shows.
"""

from collections.abc import Iterator, Mapping
from typing import Self

import numpy as np

from cohortveil.cohort import Floats, Ints, Table
from cohortveil.comparison.joined import JoinedCohort, Shared
from cohortveil.comparison.ties import Tie, find_ties
from cohortveil.folder.layout import ROWS
from cohortveil.methods.time.events import order_events
from cohortveil.runtime import Record, quoted, suggest
from cohortveil.spec import TablePlan
from cohortveil.spec.task import Task
from cohortveil.utility.sheet import Sheet, make_sheet, read_sheets
from cohortveil.utility.summaries import Summaries, Vocabulary, summarize_codes, summarize_numbers

_Places = dict[str, tuple[str, str]]
"""Each feature's table, and its column there."""

_MOSTLY = 0.5
_HOW = {
    "key": "that share its key",
    "patient": "that are its patient's",
    "date": "that its patient had up to the day on which it began",
    "nothing": "that are its patient's, later ones too, which may give the outcome away",
}


class Child(Record):
    """A table in which a predicted row may have many rows."""

    table: Table
    tie: Tie
    features: tuple[str, ...]
    """By their names in this table."""
    start: str | None
    sheet: Sheet
    """Its numbers and dates."""
    codes: Mapping[str, tuple[Ints, Vocabulary]]
    """Its categories."""

    @classmethod
    def of(cls, table: Table, tie: Tie, features: tuple[str, ...], start: str | None) -> Self:
        kinds = [table.plan.column(name).goes_with for name in features]
        columns = make_sheet(table, (name for name in (*features, *kinds, start) if name and name != ROWS)).columns
        numbers = {name: column for name, column in columns.items() if column.ordered}
        sheet = Sheet(numbers, {name: each.numbers for name, each in numbers.items()}, table.person, None)
        codes = {
            name: (column.codes, Vocabulary.of(column, table.hierarchies.get(name)))
            for name, column in columns.items()
            if not column.ordered
        }
        return cls(table, tie, features, start, sheet, codes)

    def summarize(self, shared: Shared, predicted: Ints, began: Floats | None) -> Iterator[tuple[str, Summaries]]:
        """For these of the input's predicted rows, which `began` on these days."""
        cells, origin, plan = shared.cells, shared.rows, self.table.plan
        sheet = read_sheets(self.table, self.sheet, cells, origin)[0] if len(origin) else self.sheet.take(origin)
        start = _read_days(sheet, self.start) if self.start else None
        pairs = self.tie.pair(predicted, origin, None if began is None or start is None else (began, start))
        labels = {
            name: vocabulary.read(cells[name], self.table.cells[name].gather(origin), codes[origin])
            for name, (codes, vocabulary) in self.codes.items()
        }
        each = pairs._replace(other=np.arange(len(pairs.row)))
        for name in self.features:
            if name == ROWS:
                found = Summaries.of_each(np.log1p(np.bincount(pairs.row, minlength=pairs.height)))
            elif name in labels:
                found = summarize_codes(pairs, labels[name], self.codes[name][1])
            elif name not in plan.dates:
                kind = plan.column(name).goes_with or ""
                kinds = (labels[kind], len(self.codes[kind][1].labels)) if kind in labels else (origin * 0, 1)
                found = summarize_numbers(pairs, sheet.values[name], *kinds)
            else:
                days, since = _read_days(sheet, name)[pairs.other], np.full(pairs.height, np.nan)
                np.fmin.at(since, pairs.row, days)
                own = start is not None and name != self.start and self.start in self.features
                zero = (
                    start[pairs.other] if own and start is not None else (since if began is None else began)[pairs.row]
                )
                found = summarize_numbers(each, days - zero, pairs.row * 0, 1)
            yield f"{plan.name}.{name}", found


class Features(Record):
    names: tuple[str, ...]
    """A joined column has its name in the join, and any other is `TABLE.COLUMN`."""
    columns: tuple[str, ...]
    """The joined columns that are read."""
    start: str | None
    """The date on which a predicted row begins."""
    dates: tuple[str, ...]
    """The joined dates that also count as days since then."""
    children: Mapping[str, Child]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, joined: JoinedCohort, task: Task) -> Self:
        """Raises `BadInput` for a name that is no released column, or if none is left."""
        tables, table, base = joined.moved.tables, joined.table, joined.join.base
        starts = {name: found for name, each in tables.items() if (found := _find_start(each))}
        if starts.get(base) == task.target:
            del starts[base]
        ties = find_ties(joined.cohort, joined.join, joined.looked_up, set(starts))
        own = {name: (base, name) for name in _list_shared(tables[base])}
        own |= {new: (name, old) for name, old, new in joined.join.columns(tables)}
        many = {f"{name}.{column}": (name, column) for name in ties for column in (ROWS, *_list_shared(tables[name]))}
        usual = [*own, *(key for key, (name, _) in many.items() if ties[name].by != "nothing")]
        chosen = _resolve(table.plan, "features", task.features, own, many) if task.features else usual
        predicted, named = (task.target, task.time), task.features or ()
        copies = [key for key, (_, column) in (own | many).items() if column in predicted and key not in named]
        left_out = (*predicted, *copies, *_resolve(table.plan, "exclude", task.exclude, own, many))
        if not (names := tuple(name for name in chosen if name not in left_out)):
            raise table.plan.refuse("task", "no column is left to predict from.", "Give it features.")
        used = {name: tuple(many[key][1] for key in names if key in many and many[key][0] == name) for name in ties}
        children = {
            name: Child.of(tables[name], ties[name], used[name], starts.get(name)) for name in ties if used[name]
        }
        start = starts.get(base)
        by_date = any(child.tie.by == "date" for child in children.values())
        return cls(
            names=names,
            columns=(*(name for name in names if name not in many), *[start or ""] * by_date),
            start=start if by_date or start in names else None,
            dates=tuple(name for name in table.plan.dates if name in names and name != start and start in names),
            children=children,
            notes=tuple(_say_ties(base, ties, children, bool(task.features))),
        )

    def summarize(self, sheet: Sheet, shared: Mapping[str, Shared]) -> dict[str, Summaries]:
        """`sheet` has the joined rows of the data set whose tables are `shared`."""
        began = _read_days(sheet, self.start) if self.start else None
        found = {name: Summaries.of_each(_read_days(sheet, name) - began) for name in self.dates if began is not None}
        for name, child in self.children.items():
            assert sheet.origin is not None  # No method makes up linked rows.
            found.update(child.summarize(shared[name], sheet.origin, began))
        return found


def _read_days(sheet: Sheet, name: str) -> Floats:
    return np.floor(sheet.values[name] / sheet.columns[name].per_day)


def _list_shared(table: Table) -> list[str]:
    return [name for name in table.cells.columns if name in table.plan.roles.shared]


def _find_start(table: Table) -> str | None:
    """A date that most rows lack, as one of death, is not when they begin."""
    sheet = make_sheet(table, table.plan.dates)
    days = {name: _read_days(sheet, name) for name in table.plan.dates}
    return next((name for name in order_events(days)[:1] if np.isnan(days[name]).mean() < _MOSTLY), None)


def _resolve(plan: TablePlan, key: str, asked: tuple[str, ...], own: _Places, many: _Places) -> list[str]:
    """A bare name is the joined column's, or else that of every one-to-many table that has it."""
    meanings: dict[str, list[str]] = {}
    for name, (table, column) in (own | many).items():
        for alias in (f"{table}.{column}", f"{table}.*", column):
            meanings.setdefault(alias, []).append(name)
    meanings |= {name: [name] for name in own}
    for name in (name for name in asked if name not in meanings):
        raise plan.refuse(
            f"task.{key}",
            f'"{name}" is not a column that the researcher gets.',
            suggest(name, list(meanings)) or "Name a column under quasi, facts, sensitive or keep.",
        )
    return list(dict.fromkeys(each for name in asked for each in meanings[name]))


def _say_ties(base: str, ties: Mapping[str, Tie], children: Mapping[str, Child], named: bool) -> Iterator[str]:
    for by, how in _HOW.items():
        if names := [name for name, child in children.items() if child.tie.by == by]:
            yield f'For each row of "{base}", the models sum up the rows of {quoted(names, len(names))} {how}.'
    for name in (name for name, tie in ties.items() if tie.by == "nothing" and name not in children and not named):
        yield (
            f'The models leave out "{name}": no released key or date says which of its rows came before a row of '
            f'"{base}". Pseudonymize the key that joins them, or name "{name}.*" under features to use them all.'
        )
