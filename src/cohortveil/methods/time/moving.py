"""Turns each date into days since its patient's anchor, or shifts it, before any method sees it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from cohortveil.cohort import Bools, Cohort, Column, Floats, Table
from cohortveil.cohort.intervals import generate
from cohortveil.cohort.partial_dates import read_spans
from cohortveil.methods.keys import Key
from cohortveil.methods.time.events import Days, find_earliest, order_events, read_dated, read_days
from cohortveil.methods.time.span import Span, find_span
from cohortveil.methods.time.spelling import spell_like
from cohortveil.runtime import Record
from cohortveil.spec import FIRST
from cohortveil.spec.time import is_birth
from cohortveil.text.mask import SMALL_GROUP
from cohortveil.text.words import percent

_MOST_TRUNCATED = 0.25


class Moved(Record):
    cohort: Cohort
    """With no true date left. A date under facts is a number: days since the anchor, or since 1970 if shifted."""
    kept: Mapping[str, Bools]
    """The rows that truncation leaves."""
    span: Span | None = None
    anchors: Floats | None = None
    """Each person's, where the dates are days since then."""
    blanked: int = 0
    """The dates of those rows that had to become blanks."""
    too_early: int = 0
    """The required dates whose steps are before that of an event which they followed."""


def count_days(cohort: Cohort, key: Key, fixed: Floats | None = None) -> Moved:
    """Those who have a `fixed` anchor, from an earlier release, keep it."""
    drawn = key.draw_fractions(cohort.first.names_of_people().cast(pl.String))

    @cache
    def read(table: str, name: str) -> Floats:
        """Where readers would know that most dates are the middle of a month, the days to one would give the day."""
        own = cohort.tables[table]
        days, spans = read_days(own, name), read_spans(own.cells[name])
        mostly = 2 * spans["days"].count() > np.count_nonzero(~np.isnan(days))
        return _within_spans(days, spans, drawn[cohort.owners[table]]) if mostly else days

    events = ((cohort.owners[table], read(table, name)) for table, name in cohort.plan.list_anchoring())
    anchors = find_earliest(cohort.people, events)
    anchors = anchors if fixed is None else np.where(np.isnan(fixed), anchors, fixed)
    tables, blanked = {}, 0
    for name, table in cohort.tables.items():
        days = {column: read(name, column) - anchors[cohort.owners[name]] for column in table.plan.dates}
        days = {column: own + table.plan.time.first_day * (own >= 0) for column, own in days.items()}
        blanked += sum(int((np.isnan(own) & ~np.isnan(read(name, c))).sum()) for c, own in days.items())
        columns = [as_day_counts(column, own) for column, own in days.items()]
        tables[name] = replace(table.with_typed(columns), cells=table.cells.with_columns(c.text() for c in columns))
    return Moved(replace(cohort, tables=tables), cohort.every_row(), anchors=anchors, blanked=blanked)


def shift(cohort: Cohort, key: Key, earlier: Span | None = None) -> Moved:
    """A row goes if the date on which it begins is cut off, and any other date that is becomes a blank.

    A patient with no event left goes too: that she is there would tell that one had happened by the end.
    """
    true = {name: {c: read_days(table, c) for c in table.plan.dates} for name, table in cohort.tables.items()}
    starts = {
        name: {c: own[c] for table, c in cohort.plan.list_events() if table == name} for name, own in true.items()
    }
    span, names = (
        find_span(cohort, starts if any(starts.values()) else true),
        cohort.first.names_of_people().cast(pl.String),
    )
    span = span.after(earlier) if earlier else span
    shifts, kept, tables, blanks = key.draw_shifts(names, span.reach), cohort.every_row(), {}, []
    dated, shown, unborn = (np.zeros(cohort.people, bool) for _ in range(3))
    for name, table in cohort.tables.items():
        owners, lead, days = cohort.owners[name], next(iter(order_events(starts[name])), None), {}
        for column, own in true[name].items():
            if column in table.typed and (spans := read_spans(table.cells[column]))["days"].count():
                own = _within_spans(own, spans, key.draw_fractions(names)[owners])  # It will be written in full.
            moved = own + shifts[owners]
            allowed = span.allows(name, column, column == lead, moved) if column in starts[name] else moved <= span.end
            if column != lead and table.plan.column(column).required:  # It may not be blank.
                start, end = span.find_ends(name, column)
                moved, allowed = (
                    np.where(allowed, moved, np.clip(moved, start + span.reach, end)),
                    np.ones_like(allowed),
                )
            allowed, days[column] = allowed | np.isnan(own), np.where(allowed, moved, np.nan)
            if column == lead and _dates_its_rows(table, own):
                kept[name] = allowed
                dated[owners[~np.isnan(own)]], shown[owners[allowed & ~np.isnan(own)]] = True, True
            elif is_birth(column):
                unborn[owners[~allowed]] = True
            elif column == lead:
                _require_enough(table, span, allowed[~np.isnan(own)], f'dates in "{column}"')
            blanks.append((name, ~allowed))
        tables[name] = _with_shifted(table, days)
    kept[FIRST] = kept[FIRST] & ~(unborn | (dated & ~shown))[cohort.first.person]
    kept = cohort.without_orphans(kept)
    for name, table in cohort.tables.items():
        _require_enough(table, span, kept[name], "rows")
    blanked = sum(np.count_nonzero(gone & kept[name]) for name, gone in blanks)
    return Moved(replace(cohort, tables=tables), kept, span, blanked=int(blanked))


def as_day_counts(name: str, days: Floats) -> Column:
    return Column(name, "number", np.zeros(0, np.int64), pl.Series(), np.zeros(0)).with_values(days)


def _within_spans(days: Floats, spans: pl.DataFrame, fractions: Floats) -> Floats:
    """Each partial date on a day of its month or year that only the key gives."""
    first, length = (spans[name].cast(pl.Float64).to_numpy() for name in ("first", "days"))
    return np.where(np.isnan(first + days), days, first + np.floor(fractions * length))


def _dates_its_rows(table: Table, days: Floats) -> bool:
    """A date of death does not: most rows lack one, or they stand for patients whose events are in other tables."""
    lists_people = table.plan.name == FIRST and bool(table.plan.join_keys) and table.people == table.rows
    return not lists_people and bool(np.isnan(days).mean() < 0.5)


def _with_shifted(table: Table, days: Days) -> Table:
    typed, texts, hierarchies = [], [], dict(table.hierarchies)
    for name, own in days.items():
        true = read_dated(table, name)
        if name in table.plan.roles.keep:
            texts.append(spell_like(own, table.cells[name], true))
            continue
        typed.append(
            as_day_counts(name, own) if name in table.plan.roles.facts else replace(true, timed=False).with_values(own)
        )
        texts.append(typed[-1].text())
        if name in hierarchies:
            hierarchies[name] = generate(typed[-1], table.plan.column(name))
    return replace(table.with_typed(typed), cells=table.cells.with_columns(texts), hierarchies=hierarchies)


def _require_enough(table: Table, span: Span, kept: Bools, what: str) -> None:
    """Chance alone would stop a linked table of a few rows."""
    few = table.plan.name != FIRST and np.count_nonzero(~kept) < SMALL_GROUP
    if (lost := 1 - kept.mean()) > _MOST_TRUNCATED and not few:
        length = max(span.end - span.start, 1)
        smaller = max(min(length // 8, span.reach // 2), 1)
        raise table.plan.refuse(
            "privacy.max_shift_days",
            f"a shift of up to {span.reach:,} days would cost {table.origin.name} {percent(lost, 0)} of its {what}, "
            "as dates near the extract's ends must go, or they would give the shift.",
            f'Use action = "days", which loses none, or a smaller max_shift_days, such as {smaller}.',
        )
