"""The way from a cohort to what is written: dates are moved, people drawn, and then patients or rows protected."""

from collections.abc import Mapping
from dataclasses import replace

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
from cohortveil.methods.time.moving import Moved, count_days, shift
from cohortveil.runtime import Record, announce
from cohortveil.spec import FIRST


class Recoded(Record):
    parts: Mapping[str, Part]
    recodings: Mapping[str, Recoding]
    left: Remaining
    moved: Moved


def recode_cohort(whole: Cohort, randomness: Randomness) -> Recoded:
    """Whatever would stop the work stops it before any search."""
    require_something_in_cohort(whole)
    plan = whole.first.plan
    method, options, keys = method_of(plan), options_of(plan), Keys(Key.of(plan), Key.new())
    moved = _move_dates(whole, keys.kept)
    left = Remaining.of(moved.cohort).keep(moved.kept, "truncated")
    drawn = left.cohort.rows_with(FIRST, method.choose(left.cohort.first, options, randomness))
    sampled = left.take(drawn, "unsampled")
    left = replace(sampled, undrawn=left.cohort.people - sampled.cohort.people)
    if plan.whole_patients:
        protected = Protector(method, options, randomness, moved.span).protect(left)
        parts = prepare_parts(whole, protected.left, keys)
    else:
        parts = prepare_parts(whole, left, keys)
        protected = Protected(left, recode_parts(parts, randomness))
    found = {name: finish_part(parts[name], own, randomness) for name, own in protected.finish().items()}
    return Recoded(parts, found, protected.left, moved)


def _move_dates(cohort: Cohort, key: Key) -> Moved:
    plan = cohort.plan
    cohort = cohort.with_links() if plan.whole_patients or plan.time_action == "shift" else cohort
    if plan.time_action is None:
        return Moved(cohort, cohort.every_row())
    announce("Moving the dates")
    return shift(cohort, key) if plan.time_action == "shift" else count_days(cohort, key)
