"""Finds the kept and sensitive columns that give back a protected one. It judges by the data, and not by names."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, permutations
from math import isqrt, log

import numpy as np
import polars as pl

from cohortveil.cohort import Ints, Table
from cohortveil.methods import guarantee_of
from cohortveil.runtime import Record
from cohortveil.screening import copying, dependence
from cohortveil.screening.sample import Sampled, draw_rows, match_rows
from cohortveil.spec import TablePlan
from cohortveil.spec.time import TIME_ACTIONS
from cohortveil.text.identity import person_keys
from cohortveil.text.mask import SMALL_GROUP
from cohortveil.vocabulary.direct import direct_identifier

_ODDS = 10_000
"""Against chance, for all the pairs of columns together."""
_MOST_PEOPLE, _FEWEST_PEOPLE, _WORK = 1000, 200, 10**9
_MANY_CLASSES, _MANY_VALUES = 40, 24
_MOST_NAMED = 8
_GIVES_A_FACT = "gives back the fact"
_HIDDEN_AS = {"pseudonymize": "pseudonymized", "code": "coded", "mask": "masked", "pool": "pooled"} | dict.fromkeys(
    TIME_ACTIONS, "moved"
)


@dataclass(frozen=True)
class Twin:
    column: str
    original: str
    relation: str
    """Words that join the two names in a sentence."""
    table: str = ""
    """The original's file, if it is in another."""

    @property
    def role(self) -> str:
        """The one under which it would be protected too."""
        return "facts" if self.relation is _GIVES_A_FACT else "quasi"

    def __str__(self) -> str:
        return f'"{self.column}" {self.relation} "{self.original}"' + (f" of {self.table}" if self.table else "")


class Exposure(Record):
    """What a release does with one table's columns."""

    table: Table
    shown: tuple[str, ...]
    """Those whose true values go out, with nobody's word that they are safe."""
    blurred: tuple[str, ...]
    """The quasi-identifiers that the method hides. No column may be a near function of one."""
    withheld: Mapping[str, str]
    """How each of the other protected columns is hidden. No column may be a copy of one."""

    @classmethod
    def of(cls, table: Table) -> "Exposure":
        """Where differential privacy covers the whole file, no cell may decide a refusal."""
        plan, roles = table.plan, table.plan.roles
        noised = (guarantee := guarantee_of(plan)).list_noised(plan)
        changed = {
            name: _HIDDEN_AS.get(column.action or "pool", "dropped")
            for name, column in plan.columns.items()
            if (column.acts and name not in roles.quasi) or (column.pools_ends and name in roles.keep)
        }
        withheld = dict.fromkeys(filter(None, (*roles.identifier, roles.person)), "dropped") | changed
        shown = [
            name
            for name in dict.fromkeys((*roles.keep, *roles.sensitive, *roles.facts))
            if not (plan.column(name).contains or plan.column(name).is_dated or name in noised)
        ]
        shown += [name for name in withheld if withheld[name] == "masked" and name not in roles.keep]
        if guarantee.cuts_identifiers:  # It cuts every date and ZIP code, copies too.
            direct = (name for name in roles.identifier if direct_identifier(table.cells[name]))
            withheld = {name: withheld[name] for name in filter(None, (*direct, roles.person))}
        return cls(table, () if guarantee.covers_file else tuple(shown), guarantee.list_blurred(plan), withheld)

    @property
    def protected(self) -> tuple[str, ...]:
        return (*self.blurred, *self.withheld)


def refuse_twins(twins: Sequence[Twin], plan: TablePlan) -> None:
    if twins:
        more = f"; and {len(twins) - _MOST_NAMED:,} more columns do likewise" if len(twins) > _MOST_NAMED else ""
        masked = [twin.column for twin in twins if plan.column(twin.column).action == "mask"]
        raise plan.refuse(
            "roles",
            f"the release would give back what it protects: {'; '.join(map(str, twins[:_MOST_NAMED]))}{more}.",
            f'Have the mask of "{masked[0]}" show less, or list the column under identifier with no action.'
            if masked
            else f'List "{twins[0].column}"{" and the like" if twins[1:] else ""} under identifier to leave it out, '
            f"or under {twins[0].role} to protect it too. "
            'If you judge it safe, give it contains = "nothing-identifying".',
        )


def note_twins(twins: Sequence[Twin]) -> tuple[str, ...]:
    return tuple(f"{twin}, so a release would stop. List it under identifier or {twin.role}." for twin in twins)


def find_twins(exposures: Mapping[str, Exposure]) -> dict[str, list[Twin]]:
    """For each table, its columns that give back one of its own or of another table's; each once."""
    found = {name: list(_within(each)) for name, each in exposures.items()}
    for (name, shown), (_, other) in permutations(exposures.items(), 2):
        found[name] += _across(shown, other)
    return {name: list({twin.column: twin for twin in twins[::-1]}.values())[::-1] for name, twins in found.items()}


def _within(exposure: Exposure) -> Iterator[Twin]:
    table = exposure.table
    if exposure.shown and exposure.protected:
        cells = table.cells.select(*exposure.shown, *exposure.blurred)
        rows = draw_rows(cells, _tell_people(table), _affordable(exposure, exposure))
        yield from _compare(exposure, rows, exposure, rows)


def _across(shown: Exposure, other: Exposure) -> Iterator[Twin]:
    """Rows are paired by their person and any other key that both tables have."""
    if not (shown.shown and other.protected):
        return
    tables = shown.table, other.table
    shared = [name for name in tables[0].plan.roles.identifier if name in tables[1].plan.released_identifiers]
    keys, others = ([table.person_names(), *(person_keys(table.cells[n]) for n in shared)] for table in tables)
    rows = draw_rows(shown.table.cells.select(*shown.shown), shown.table.person, _affordable(shown, other))
    if not shared and other.table.people < other.table.rows:  # Her first row in one likeliest goes with the other's.
        rows = match_rows(rows, keys, keys)[1]
    rows, theirs = match_rows(rows, keys, others)
    if len(rows):
        yield from (replace(twin, table=other.table.origin.name) for twin in _compare(shown, rows, other, theirs))


def _tell_people(table: Table) -> Ints:
    """With no person column, rows that agree in telling quasi-identifiers may be one patient's, and count once."""
    if table.plan.roles.person or not table.quasi:
        return table.person
    dated = any(column.kind == "date" for column in table.quasi)
    telling = dependence.FEW_LABELS if dated else _MANY_CLASSES if table.quasi[1:] else table.rows
    return table.classes if table.classes.max() >= telling else table.person


def _affordable(shown: Exposure, other: Exposure) -> int:
    """Fewer people are drawn where there are very many columns."""
    most = isqrt(_WORK // (len(shown.shown) * len(other.protected)))
    return min(max(most, _FEWEST_PEOPLE), _MOST_PEOPLE)


def _read(table: Table, names: Sequence[str], rows: Ints, as_released: bool = False) -> list[Sampled]:
    """Those of the columns that vary."""
    found = []
    for cells in table.cells.select(*names).take(rows):
        name, settings = cells.name, table.plan.column(cells.name)
        if as_released and settings.action == "mask":
            cells = cells.str.head(settings.show_first) + cells.str.tail(settings.show_last)
        found.append(Sampled.read(name, cells.to_list(), settings, table.origin))
    return [column for column in found if column.distinct > 1]


def _compare(exposure: Exposure, rows: Ints, other: Exposure, theirs: Ints) -> Iterator[Twin]:
    shown = _read(exposure.table, exposure.shown, rows, as_released=True)
    quasi = _read(other.table, other.blurred, theirs)
    # A dropped flag is hardly an identifier, and often stands beside an equal one that is kept.
    withheld = [column for column in _read(other.table, list(other.withheld), theirs) if column.distinct > 2]
    log_odds = log(_ODDS * max(len(shown) * (len(quasi) + len(withheld)), 1))
    protected = [*quasi, *withheld]
    roles = exposure.table.plan.roles
    valued = {*roles.keep, *roles.sensitive, *roles.facts}  # A masked identifier is meant to show a part of one.
    named_facts = {*roles.facts} - {*exposure.table.others_by_glob}
    copies = chain(copying.find_copies(protected, shown, log_odds), copying.find_embedded(protected, shown, log_odds))
    for original, copy in copies:
        if original not in withheld:
            yield Twin(copy.name, original.name, "gives back the quasi-identifier")
        elif copy.name in named_facts and other.withheld[original.name] == "dropped":
            continue  # Such as a coded term beside the verbatim one. The promise covers it.
        elif copy.name in valued and not (exposure is other and copy.name == original.name):
            yield Twin(copy.name, original.name, f"holds the values of the {other.withheld[original.name]} column")
    for original, twin in _find_functions(quasi, shown, (*roles.sensitive, *roles.facts), log_odds):
        yield Twin(twin.name, original.name, "gives back the quasi-identifier")
    facts = [name for name in other.table.plan.roles.facts if name in other.shown]
    if facts and (others := [column for column in shown if column.name not in roles.facts]):
        yield from _find_unprotected_facts(_read(other.table, facts, theirs), others, log_odds)
    for original, twin, date in dependence.find_in_step_by_date(quasi, shown, log_odds):
        yield Twin(twin.name, original.name, f'with "{date.name}" gives back the quasi-identifier')


def _find_unprotected_facts(facts: list[Sampled], others: list[Sampled], log_odds: float) -> Iterator[Twin]:
    """A column outside the rule that is a fact under another name would show what that withholds."""
    back = {(fact, other) for other, fact in dependence.find_functions(others, facts, log_odds)}
    pairs = chain(
        (pair for pair in dependence.find_functions(facts, others, log_odds) if pair in back),
        copying.find_copies(facts, others, log_odds),
        dependence.find_in_step(facts, others, log_odds),
        dependence.find_recodings(facts, others),
    )
    return (Twin(twin.name, fact.name, _GIVES_A_FACT) for fact, twin in pairs)


def _find_functions(
    quasi: list[Sampled], shown: list[Sampled], sensitive: Sequence[str], log_odds: float
) -> dependence.Pairs:
    yield from dependence.find_in_step(quasi, shown, log_odds)
    yield from dependence.find_recodings(quasi, shown)
    # A question that only women are asked gives the sex, whatever they answer.
    asked = [column.presence() for column in shown if column.name not in sensitive and not column.filled.all()]
    labelled = [column for column in quasi if column.distinct <= dependence.FEW_LABELS]
    yield from dependence.find_functions(labelled, asked, log_odds)
    quasi = [*quasi, *(part for column in quasi if column.dated for part in _calendar_parts(column))]
    # People with one birth date may be twins or one patient, and a finding that a small class shares is for l to judge.
    for findings, most in ((False, np.inf), (True, _MANY_VALUES)):
        given = [column for column in shown if (column.name in sensitive) == findings]
        fine = [column for column in quasi if column.dated or column.distinct > most]
        yield from dependence.find_functions([column for column in quasi if column not in fine], given, log_odds)
        yield from dependence.find_functions(fine, given, log_odds, bands=True)
    for finer, original in dependence.find_functions(shown, quasi, log_odds):
        if not _is_finding(finer, original, finer.name in sensitive):
            yield original, finer


def _is_finding(finer: Sampled, original: Sampled, sensitive: bool) -> bool:
    """Labels that each fall on one side of a two-way split may be diagnoses that occur in one sex only.

    They are taken for such if they are sensitive, or if one side has just a few people. A mere code for the split also
    follows from it, and is found that way.
    """
    second, first = np.sort(original.counts)[-2:]
    measured = finer.numeric and finer.distinct > dependence.FEW_LABELS
    return bool(first + second > 0.95 * original.counts.sum() and not measured and (sensitive or second < SMALL_GROUP))


def _calendar_parts(date: Sampled) -> Iterator[Sampled]:
    days = pl.Series(np.floor(date.values)).fill_nan(None).cast(pl.Int32).cast(pl.Date).dt
    for part in (days.month(), days.day(), days.weekday()):
        labels, values = part.cast(pl.String).fill_null("").to_list(), part.cast(pl.Float64).to_numpy()
        if (found := Sampled(date.name, labels, values, date.at)).distinct > 1:
            yield found
