"""What every attack starts from: the people, one released table of some of them, and what the attacker knows."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from cohortveil.attacks.nearest import Nearest, find_nearest
from cohortveil.attacks.rates import Scores, by_band, estimate_rates
from cohortveil.attacks.results import Attack
from cohortveil.attacks.traits import BLANK, Trait, read_trait
from cohortveil.cohort import SECONDS_A_DAY, Bands, Column, Floats, Ints, Table, bands_of, rank_labels
from cohortveil.cohort.kinds import read_any
from cohortveil.folder.layout import GROUP
from cohortveil.grouping import Groups
from cohortveil.runtime import Record, parallel_map, quoted
from cohortveil.spec import ColumnSpec, TablePlan
from cohortveil.spec.roles import outside_the_rule

NO_ROW = "Someone who is not in the file has no row to find, and scores 0."
_READ_AFTER: dict[str | None, ColumnSpec] = {"mask": ColumnSpec(type="category"), "days": ColumnSpec(type="number")}
_DAY = len("2020-01-01")


class DoesNotApply(Exception):
    """Says why an attack cannot be run on this release."""


class People(Record):
    """Everyone whose true values are at hand, and the attacker who is after them."""

    table: Table
    known: Mapping[str, float]
    """The columns that the attacker knows, and by how much she may be wrong in each."""
    targets: int
    seed: int
    anchoring: Sequence[str] = ()
    """The columns whose earliest date is a patient's anchor."""

    @cached_property
    def columns(self) -> dict[str, Column]:
        kept = outside_the_rule(self.table.plan)
        columns = (*self.table.typed.values(), *parallel_map(self.typed, kept))
        return {column.name: column for column in columns}

    @cached_property
    def bands(self) -> list[Bands]:
        return [bands_of(self.table, column) for column in self.table.quasi]

    def typed(self, name: str) -> Column:
        """A column that the spec gave no type is read as categories where nothing else fits."""
        cells, settings = self.table.cells[name], self.table.plan.column(name)
        return read_any(cells, _READ_AFTER.get(settings.action, settings), self.table.origin)

    def rng(self, purpose: str) -> np.random.Generator:
        """A stream for each purpose, so that no attack's draws depend on which others ran."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode())])

    def draw(self, rows: Ints, purpose: str, person: Ints | None = None) -> Ints:
        """One of these rows for each of up to `targets` of their people, who are all equally likely.

        For the rows of another table, `person` says whose each is.
        """
        rng, person = self.rng(purpose), self.table.person if person is None else person
        rows = rng.permutation(rows)
        return rng.permutation(rows[np.unique(person[rows], return_index=True)[1]])[: self.targets]


class Scenario(Record):
    """A released table. Rows are counted in `people.table`, unless they are called released."""

    people: People
    released: pl.DataFrame
    members: Ints
    """The rows of the people whom the method was given."""
    source: Ints | None
    """The row that each released row came from; None where they came from none."""
    outsiders: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    """Rows of the same kind of people, which the method never saw."""
    who: str = "other people"
    """The outsiders, in words."""
    rerun: bool = False
    split: bool = False
    """Whether sensitive values belong to a group of rows and not to one, as under anatomy."""
    carried: tuple[str, ...] = ()
    """In a linked table, the columns that were joined to it from the first."""
    shifts_both_ways: bool = False

    @cached_property
    def _found(self) -> dict[tuple[str, ...], Nearest]:
        return {}

    @property
    def plan(self) -> TablePlan:
        return self.people.table.plan

    @property
    def table(self) -> str | None:
        """Its name, where the release has several."""
        return self.plan.stem if self.plan.join_keys else None

    @property
    def shifts(self) -> tuple[int, int]:
        """The least and the most days by which a date may have been moved forward."""
        most = self.plan.privacy.max_shift_days
        return -most if self.shifts_both_ways else 1, most

    def own(self, names: Iterable[str]) -> list[str]:
        """Those that are this table's. An attack on none of them is one on the first table."""
        return [name for name in names if name not in self.carried]

    @cached_property
    def traits(self) -> dict[str, Trait]:
        table = self.people.table

        def read(column: Column) -> Trait:
            name, cells, moved = column.name, self.released[column.name], (0, 0)
            if table.plan.column(name).action == "shift":
                least, most = self.shifts
                moved = (least - column.timed) * column.per_day, most * column.per_day
                cells = cells.str.head(_DAY) if name in table.plan.roles.keep else cells  # Times have many spellings.
            return read_trait(column, table.cells[name], table.hierarchies.get(name), cells, moved)

        columns = [column for name, column in self.people.columns.items() if name in self.released.columns]
        return {trait.column.name: trait for trait in parallel_map(read, columns)}

    @property
    def known(self) -> list[str]:
        return [name for name in self.people.known if name in self.traits]

    @property
    def kept(self) -> list[str]:
        """What else someone could know: the facts, and the columns outside the rule."""
        plan = self.people.table.plan
        kept = (*plan.roles.facts, *outside_the_rule(plan))
        return [name for name in kept if name in self.traits and name not in self.people.known]

    @property
    def has_rule(self) -> bool:
        return (self.people.table.plan.privacy.k or 1) > 1

    def is_beyond_rule(self, names: Iterable[str]) -> bool:
        """Whether there is a rule of k, and it promises nothing against someone who knows all these columns."""
        plan = self.plan
        # Tables that were each grouped alone promise nothing of their join.
        alone = plan.is_linked and not plan.whole_patients
        quasi = set(plan.roles.quasi) - set(self.own(plan.roles.quasi) if alone else ())
        # Of a shifted fact, the rule covers the days since the anchor, and not the place in the calendar.
        facts = {name for name in plan.roles.facts if plan.column(name).action != "shift"}
        further = set(names) - quasi
        return self.has_rule and (len(further) > plan.knows or not further <= facts)

    @property
    def secrets(self) -> list[str]:
        return [
            name for name in self.people.table.plan.roles.sensitive if name in self.traits and name not in self.known
        ]

    @property
    def shown(self) -> list[str]:
        """Every column that says something of its own row."""
        return [
            *self.known,
            *(name for name in self.traits if name not in self.known and not (self.split and name in self.secrets)),
        ]

    @cached_property
    def groups(self) -> Groups:
        return Groups(rank_labels(self.released[GROUP]))

    @cached_property
    def origin(self) -> Ints:
        """`source`, for the attacks that cannot do without it."""
        if self.source is None:
            raise DoesNotApply("No released row belongs to any one patient, so there is no right row to find.")
        return self.source

    @cached_property
    def owner(self) -> Ints:
        """Whose each released row is."""
        return self.people.table.person[self.origin]

    @cached_property
    def trial(self) -> Ints:
        """Targets from the members, then as many from the outsiders."""
        inside, outside = self.people.draw(self.members, "members"), self.people.draw(self.outsiders, "outsiders")
        count = min(len(inside), len(outside))
        return np.concatenate([inside[:count], outside[:count]])

    def near(self, rows: Ints, names: Sequence[str]) -> Nearest:
        """The released rows that fit what the attacker knows of these rows, in these columns."""
        if not names:
            raise DoesNotApply("The attacker knows none of this table's columns.")
        low, high = zip(*(self._belief(rows, name) for name in names), strict=True)
        traits, true = [self.traits[name] for name in names], [name in self.true for name in names]
        return find_nearest(traits, np.column_stack(low), np.column_stack(high), true)

    @cached_property
    def true(self) -> set[str]:
        """Columns in which the method gave no row a false value."""
        source = self.source
        return {name for name, trait in self.traits.items() if source is not None and trait.holds_truth(source)}

    def near_trial(self, names: Sequence[str]) -> Nearest:
        if tuple(names) not in self._found:
            self._found[tuple(names)] = self.near(self.trial, names)
        return self._found[tuple(names)]

    def _belief(self, rows: Ints, name: str) -> tuple[Floats, Floats]:
        """Approximate knowledge is a window that holds the truth at some unknown place."""
        trait, error = self.traits[name], self.people.known.get(name, 0)
        truth = trait.truth[rows]
        if not error:
            return truth, truth
        width = (truth != BLANK) * 2 * error * (SECONDS_A_DAY if trait.column.timed else 1) / trait.scale.span
        low = truth - width * self.people.rng(f"error in {name}").random(len(rows))
        return low, low + width

    def knowing(self, names: Sequence[str]) -> str:
        errors = self.people.known
        rough = "".join(f', "{name}" to within {errors[name]:g}' for name in names if errors.get(name))
        return f"{quoted(names)}{rough}"

    @property
    def control_is(self) -> str:
        if self.rerun:
            return "The method was run again on a random half of the people. The control is the other half."
        return f"The control is {self.who}."

    def found_rows(self, name: str, knows: str, rows: Ints, scores: Scores, **more: Any) -> Attack:
        """The result of an attack that looks for the targets' own rows."""
        bands = tuple(by_band(self.people.bands, rows, scores))
        return Attack(**estimate_rates(scores), name=name, knows=knows, control_is=NO_ROW, subgroups=bands, **more)

    def tried(self, name: str, names: Sequence[str], scores: Floats, secret: str | None = None, **more: Any) -> Attack:
        """The result of an attack on `trial` by these columns. A score is NaN where a target has nothing to lose."""
        member = np.arange(len(scores)) < len(scores) // 2
        inside, outside = member & ~np.isnan(scores), ~member & ~np.isnan(scores)
        if not inside.any() or not outside.any():
            raise DoesNotApply(f'Too few targets have a value of "{secret}" to guess.')
        bands = by_band(self.people.bands, self.trial[inside], scores[inside], scores[outside], self.trial[outside])
        return Attack(
            **estimate_rates(scores[inside], scores[outside]),
            name=name,
            secret=secret,
            beyond_rule=self.is_beyond_rule(names),
            control_is=self.control_is,
            rerun=self.rerun,
            subgroups=tuple(bands),
            **{"knows": self.knowing(names), **more},
        )


Scenarios = Mapping[str, Scenario]
"""A release's tables by name, the first one first."""
