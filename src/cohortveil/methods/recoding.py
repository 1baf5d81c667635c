"""The way from a cohort to what is written: dates are moved, people drawn, and then patients or rows protected."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from cohortveil.cohort import Cohort
from cohortveil.grouping import Recoding
from cohortveil.methods import method_of
from cohortveil.methods.actions import Keys
from cohortveil.methods.applicability import require_something_in_cohort
from cohortveil.methods.base import Randomness
from cohortveil.methods.by_table import Part, finish_part, prepare_parts, recode_parts
from cohortveil.methods.keys import Key
from cohortveil.methods.patients.protecting import Protected, Protector
from cohortveil.methods.planning import options_of
from cohortveil.methods.remaining import Remaining
from cohortveil.methods.series.earlier import PERSON, Earlier, describe_rows, list_pseudonyms, remember
from cohortveil.methods.series.patients import PatientRefresh
from cohortveil.methods.series.refreshed import Refreshed
from cohortveil.methods.series.rows import refresh_rows
from cohortveil.methods.time.moving import Moved, count_days, shift
from cohortveil.methods.time.order import count_early
from cohortveil.runtime import Record, announce
from cohortveil.spec import FIRST


class Recoded(Record):
    parts: Mapping[str, Part]
    recodings: Mapping[str, Recoding]
    left: Remaining
    moved: Moved
    remember: Callable[[str], pl.DataFrame]
    list_anchors: Callable[[], pl.DataFrame | None]
    """These give what a later release of the series would need: a table's labels, and any anchors."""


def recode_cohort(whole: Cohort, randomness: Randomness, earlier: Earlier | None = None) -> Recoded:
    """Whatever would stop the work stops it before any search."""
    require_something_in_cohort(whole)
    plan = whole.first.plan
    method, options, keys = method_of(plan), options_of(plan), Keys(earlier.key if earlier else Key.of(plan), Key.new())
    moved = _move_dates(whole, keys.kept, earlier)
    left = Remaining.of(moved.cohort).keep(moved.kept, "truncated")
    sampled = left.take(
        left.cohort.rows_with(FIRST, method.choose(left.cohort.first, options, randomness)), "unsampled"
    )
    left = replace(sampled, undrawn=left.cohort.people - sampled.cohort.people)
    protector, remembered = Protector(method, options, randomness, moved.span), None
    if earlier:
        protected, remembered = _refresh(left, prepare_parts(whole, left, keys), protector, earlier)
    elif plan.whole_patients:
        protected = protector.protect(left)
    if earlier or plan.whole_patients:
        parts = prepare_parts(whole, protected.left, keys)
    else:
        protected = Protected(left, recode_parts(parts := prepare_parts(whole, left, keys), randomness))
    found = {name: finish_part(parts[name], own, randomness) for name, own in protected.finish(not earlier).items()}

    if any(own.required for table in whole.tables.values() for own in table.plan.columns.values()):
        moved = replace(moved, too_early=count_early(protected.events))

    def remember_table(name: str) -> pl.DataFrame:
        return (
            remembered[name]
            if remembered
            else _remember(parts[name], protected.recodings[name], found[name], keys.kept)
        )

    return Recoded(
        parts,
        found,
        protected.left,
        moved,
        remember_table,
        partial(_list_anchors, protected, moved, keys.kept, earlier),
    )


def _move_dates(cohort: Cohort, key: Key, earlier: Earlier | None) -> Moved:
    plan = cohort.plan
    cohort = cohort.with_links() if earlier or plan.whole_patients or plan.time_action == "shift" else cohort
    if plan.time_action is None:
        return Moved(cohort, cohort.every_row())
    announce("Moving the dates")
    if plan.time_action == "shift":
        return shift(cohort, key, earlier.span if earlier else None)
    return count_days(cohort, key, earlier.find_anchors(cohort) if earlier else None)


def _refresh(
    left: Remaining, parts: Mapping[str, Part], protector: Protector, earlier: Earlier
) -> tuple[Protected, dict[str, pl.DataFrame]]:
    calendar, cohort = protector.count_days(left.cohort, earlier.find_anchors(left.cohort))
    found, shortened = Refreshed.of(replace(left, cohort=cohort), parts, earlier), None
    if cohort.plan.whole_patients:
        shortened = PatientRefresh(found, protector, calendar).run()
    else:
        refresh_rows(found, parts, protector.randomness)
    raised = {"k_used": earlier.k} if earlier.k > (cohort.first.plan.privacy.k or 1) else {}
    left, recodings, remembered = found.finish(raised, shortened)
    if calendar:
        calendar = replace(calendar, anchors=calendar.anchors[cohort.count_rows(FIRST, found.kept[FIRST]) > 0])
    return Protected(left, recodings, calendar), remembered


def _remember(part: Part, recoding: Recoding, written: Recoding, key: Key) -> pl.DataFrame:
    """A shifted fact is remembered as its days since the anchor."""
    table = part.table
    labels = {name: written.columns[name].text for name in table.plan.roles.quasi}
    labels |= {name: recoding.columns[name].text for name in table.plan.roles.facts}
    return remember(describe_rows(table, part.actions.rewrites, key), labels).filter(recoding.groups.kept)


def _list_anchors(protected: Protected, moved: Moved, key: Key, earlier: Earlier | None) -> pl.DataFrame | None:
    if protected.calendar:
        cohort, anchors = protected.left.cohort, protected.calendar.anchors
    elif moved.anchors is not None:
        cohort, anchors = protected.left.cohort, np.zeros(protected.left.cohort.people)
        anchors[cohort.first.person] = moved.anchors[moved.cohort.first.person[protected.left.rows[FIRST]]]
    else:
        return None
    found = pl.DataFrame({PERSON: list_pseudonyms(cohort, key), "anchor": anchors}).drop_nans("anchor")
    return pl.concat([earlier.anchors, found]).unique(PERSON, keep="first") if earlier else found
