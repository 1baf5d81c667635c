"""The plan: a spec resolved for each of its tables. Stages hand plans on and refine them; the spec stays as written."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

from cohortveil.runtime import CohortveilError
from cohortveil.spec.columns import ColumnSpec
from cohortveil.spec.fields import FIRST, file_stem
from cohortveil.spec.privacy import Privacy
from cohortveil.spec.sections import MethodSpec, Sections, Through, beside_spec, locate, spec_path, with_path
from cohortveil.spec.spec import LinkedTable, Spec
from cohortveil.spec.task import Task
from cohortveil.spec.time import is_birth

LINKING_ACTIONS = ("pseudonymize", "code")
_OWN_SECTIONS = ("roles", "columns", "input", "method")


class TablePlan(Sections):
    """All that is to be done with one table. Once the table is read, every column is named and typed here."""

    name: str = FIRST
    file: str | None = None
    """None for a table of the data that a command is given."""
    drop_unmatched: bool = False
    through: Through | None = None
    join_keys: tuple[str, ...] = ()
    """The columns by which it joins the cohort's other tables, the person first. With no other table there is none."""
    whole_patients: bool = False
    """Whether the promise on facts is about all that a patient has, in every table, and not about one row."""
    shifts: bool = False
    """Whether any table of its cohort has shifted dates."""

    @property
    def is_linked(self) -> bool:
        return self.name != FIRST

    @property
    def stem(self) -> str:
        """The name of its files in share/."""
        return file_stem(self.table) if self.table else self.name

    @property
    def csv(self) -> str:
        return f"{self.stem}.csv"

    @property
    def has_facts(self) -> bool:
        return self.whole_patients or bool(self.roles.facts)

    @property
    def forbids_shared_values(self) -> bool:
        """Patients who have several values may all have one and the same beside others, which l must prevent too."""
        return self.privacy.no_homogeneity or (self.whole_patients and (self.privacy.l or 1) > 1)

    @property
    def dates(self) -> tuple[str, ...]:
        """The columns that are released as days, or shifted."""
        return tuple(name for name, column in self.columns.items() if column.is_dated)

    @property
    def dated_facts(self) -> tuple[str, ...]:
        return tuple(name for name in self.roles.facts if self.column(name).is_dated)

    @property
    def links_people(self) -> bool:
        """Whether the release shows which rows are one person's."""
        return self.column(self.roles.person or "").action in LINKING_ACTIONS

    def list_facts(self) -> list[tuple[str, ...]]:
        """Each column under facts, and each set of them that is declared to be one fact."""
        together = {name: {name} for name in self.roles.facts}
        for name in self.roles.facts:
            joined = together[name] | together.get(self.column(name).goes_with or name, set())
            together |= dict.fromkeys(joined, joined)
        return list(
            dict.fromkeys([*((name,) for name in together), *(tuple(sorted(own)) for own in together.values())])
        )

    def within(self, key: str) -> tuple[str, ...]:
        return ("tables", self.name) if self.is_linked and key.startswith(_OWN_SECTIONS) else ()

    def qualify(self, name: str, form: str = "{}.{}") -> str:
        """A column's name, or a note, as the whole cohort's figures give it."""
        return form.format(self.name, name, csv=self.csv) if self.is_linked else name

    def with_columns(self, settings: Mapping[str, ColumnSpec]) -> Self:
        """With these columns' settings in place of their own."""
        return self.replace(columns={**self.columns, **settings})

    def to_spec(self) -> Spec:
        """The spec of this table alone."""
        return with_path(Spec.model_construct(**_sections(self)), spec_path(self))


@dataclass(frozen=True)
class Plan:
    tables: Mapping[str, TablePlan]
    """The first one says who the people are, and has the settings that hold for them all."""
    joined_task: Task | None = None
    """A task whose target may be in any table."""

    @classmethod
    def of(cls, spec: Spec) -> Self:
        first = with_path(TablePlan.model_construct(**_sections(spec)), spec_path(spec))
        first = first.model_copy(update={"whole_patients": spec.has_facts if spec.tables else is_seen_whole(first)})
        tables = [first, *(_plan_linked(first, name, table) for name, table in spec.tables.items())]
        if len(tables) == 1:
            return cls({FIRST: first})
        return cls({table.name: _with_keys(table) for table in tables}, spec.task)

    @property
    def first(self) -> TablePlan:
        return self.tables[FIRST]

    @property
    def has_joins(self) -> bool:
        return bool(self.first.join_keys)

    @property
    def whole_patients(self) -> bool:
        return self.first.whole_patients

    @property
    def time_action(self) -> str | None:
        """The one that all its dates have."""
        return next((own.column(name).action for own in self.tables.values() for name in own.dates), None)

    @property
    def anchor(self) -> tuple[str, str] | None:
        """The table and the column that [time] names. A column of the first table needs no table's name."""
        if (named := self.first.time.anchor) is None:
            return None
        table, _, column = named.partition(".")
        return (table, column) if column and table in self.tables else (FIRST, named)

    def list_events(self) -> list[tuple[str, str]]:
        """The tables and columns of moved dates, but for births. One under quasi may be a birth by any name."""
        dates = [(own, name) for own in self.tables.values() for name in own.dates if not is_birth(name)]
        return [
            (own.name, name) for own, name in [each for each in dates if each[1] not in each[0].roles.quasi] or dates
        ]

    def list_anchoring(self) -> list[tuple[str, str]]:
        """Those whose earliest date is a patient's anchor: the one that is named, or her events."""
        dates = [(own.name, name) for own in self.tables.values() for name in own.dated_facts or own.dates]
        return [self.anchor] if self.anchor else self.list_events() or dates

    def with_first(self, first: TablePlan) -> Self:
        return replace(self, tables={**self.tables, FIRST: first})

    def only_table(self, job: str = "This job") -> TablePlan:
        if self.has_joins:
            raise self.first.refuse(
                "tables",
                f"{job} takes one table, and would say nothing of what joining them gives away.",
                "Join them into one first.",
            )
        return self.first

    def to_spec(self) -> Spec:
        """A spec whose plan this is."""
        linked = {
            name: LinkedTable.model_construct(
                file=table.file and str(beside_spec(table, table.file).resolve()),
                table=table.table,
                roles=table.roles,
                columns=table.columns,
                method=table.method if table.roles.quasi and not table.whole_patients else None,
                input=table.input,
                drop_unmatched=table.drop_unmatched,
                through=table.through,
            )
            for name, table in self.tables.items()
            if table.is_linked
        }
        return self.first.to_spec().model_copy(update={"tables": linked, "task": self.joined_task or self.first.task})


def is_seen_whole(plan: TablePlan) -> bool:
    """Whether the facts of a single table are protected patient by patient. Days need her other dates for that."""
    return bool(plan.dated_facts or (plan.roles.facts and plan.links_people and not plan.privacy.allow_linked_rows))


def _sections(given: Sections) -> dict[str, Any]:
    return {name: getattr(given, name) for name in Sections.model_fields}


def _with_keys(table: TablePlan) -> TablePlan:
    keys = [name for name, column in table.columns.items() if column.action in LINKING_ACTIONS]
    return table.model_copy(update={"join_keys": tuple(dict.fromkeys([table.roles.person, *keys])), "task": None})


def _plan_linked(first: TablePlan, name: str, table: LinkedTable) -> TablePlan:
    if (person := first.roles.person) is None:
        raise first.refuse(
            "tables", "need a person column, which joins them.", 'Name it under [roles], as in person = "patient_id".'
        )
    own, action, privacy = table.roles.person or person, first.column(person).action, first.privacy
    column = table.columns.get(own) or first.column(person)
    if column.action not in (None, action):
        raise first.refuse(
            f"tables.{name}.columns.{own}.action",
            "differs from the first table's, so the two would not join.",
            "Leave it out: a linked table's person takes the first table's action.",
        )
    pooled = {  # A table with no quasi-identifier has no k of its own for these to take.
        key: each.model_copy(update={"pool_below": privacy.k})
        for key, each in table.columns.items()
        if each.action == "pool" and not each.pool_below
    }
    # Suppression is of people, so the first table's share is the only one that is limited.
    shared = {"max_shift_days": privacy.max_shift_days, "max_suppression": 1.0}
    rule = privacy.model_dump(include={"k", "max_average_risk", "kappa", "allow_linked_rows"})
    return first.replace(
        name=name,
        file=table.file,
        table=table.table,
        drop_unmatched=table.drop_unmatched,
        through=table.through,
        roles=table.roles.replace(person=own),
        columns=table.columns
        | pooled
        | {own: column.replace(**first.column(person).model_dump(include={"action", "key", "type"}))},
        input=table.input,
        privacy=privacy
        if first.whole_patients
        else Privacy.model_validate(shared | (rule if table.roles.quasi else {})),
        method=table.method or MethodSpec(**first.method.model_dump(exclude={"sample"})),
        consent=None,
        derived={},
    )


@contextmanager
def about_table(plan: TablePlan) -> Iterator[None]:
    """An error that names no place is placed at this table's part of the spec."""
    try:
        yield
    except CohortveilError as error:
        if plan.is_linked:
            error.where = error.where or locate(plan, f"tables.{plan.name}")
        raise


def rows_per_person(plan: TablePlan) -> int:
    """The unit of account: the most rows that one person may contribute."""
    if plan.roles.person and not plan.privacy.max_rows_per_person:
        raise plan.refuse(
            "privacy",
            "differential privacy needs max_rows_per_person wherever there is a person column.",
            "Add it under [privacy], as in max_rows_per_person = 1. Further rows of a person are left out.",
        )
    return plan.privacy.max_rows_per_person or 1


def make_literal(plan: TablePlan) -> TablePlan:
    """The plan as every run that spends epsilon reads by it."""
    return plan.model_copy(update={"input": plan.input.model_copy(update={"literal": True})})
