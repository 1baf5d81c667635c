"""The span of an extract, and which shifted dates may be released in it."""

import datetime
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cohortveil.cohort import Bools, Cohort, Floats
from cohortveil.methods.time.events import Days, order_events
from cohortveil.spec import FIRST

_VISITS = re.compile(r"visit|encounter|admission|stay|episode")
_STRAGGLERS = 0.01
_EPOCH = datetime.date(1970, 1, 1)
_SLACK = 12
"""Ends that differ by under a twelfth of the longest shift are taken for one."""


class Span(NamedTuple):
    """In days since 1970."""

    start: int
    end: int
    reach: int
    """The longest shift."""
    visits: str | None = None
    """The table that gave the start. A row of it from before then is a slip, and no history."""
    last_visit: int | None = None
    """The end for the dates on which its rows begin, where other dates run on much longer."""

    def allows(self, table: str, leading: bool, true: Floats, shifted: Floats) -> Bools:
        """Every date that passes fits `reach` true ones. Those from before the start were never cut off there."""
        visit = leading and table == self.visits
        end = self.last_visit if visit and self.last_visit is not None else self.end
        return ~((shifted > end) | ((shifted < self.start + self.reach) & (visit | (true >= self.start))))

    def after(self, earlier: "Span") -> "Span":
        """In a series the start stays, unless the extract has plainly lost its first part."""
        moved = self.start > earlier.start + self.reach / _SLACK
        return self._replace(start=self.start if moved else earlier.start, end=max(self.end, earlier.end))


def as_date(day: int) -> datetime.date:
    return _EPOCH + datetime.timedelta(day)


def as_day(date: datetime.date) -> int:
    return (date - _EPOCH).days


def find_span(cohort: Cohort, days: Mapping[str, Days]) -> Span:
    """What [time] says, or else the span of the visits."""
    time, reach = cohort.first.plan.time, cohort.first.plan.privacy.max_shift_days
    start, end = (None if date is None else as_day(date) for date in (time.start, time.end))
    events = {name: found for name, own in days.items() if (found := order_events(own))}
    if not events:
        known = np.concatenate([each[~np.isnan(each)] for own in days.values() for each in own.values()])
        last = end if end is not None else int(known.max(initial=as_day(datetime.date.min)))
        return Span(as_day(datetime.date.min) if start is None else start, last, reach)
    parents = {link.parent for link in cohort.links if link.owned}
    visits = max(events, key=lambda n: (bool(_VISITS.search(n)), n in parents, n != FIRST, cohort.tables[n].rows))
    (first, last), *others = (_find_ends(days[visits][name], reach) for name in events[visits])
    today, latest = as_day(datetime.date.today()), max([last, *(high for _, high in others)])
    latest = min(latest, today) if last <= today else latest  # Dates that are only planned were not recorded.
    return Span(
        first if start is None else start,
        latest if end is None else end,
        reach,
        visits if start is None else None,
        last if start is None and end is None and latest > last + reach / _SLACK else None,
    )


def _find_ends(days: Floats, reach: int) -> tuple[int, int]:
    """A few dates that lie far from all the rest are slips. As ends, they would leave the true ones open to view."""
    known = np.sort(days[~np.isnan(days)])
    gaps, few = np.flatnonzero(np.diff(known) > reach) + 1, _STRAGGLERS * len(known)
    low, high = gaps[gaps <= few].max(initial=0), gaps[gaps >= len(known) - few].min(initial=len(known))
    return int(known[low]), int(known[high - 1])
