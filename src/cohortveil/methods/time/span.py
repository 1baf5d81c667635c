"""The span of an extract, and which shifted dates may be released in it."""

import datetime
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cohortveil.cohort import Bools, Cohort, Floats
from cohortveil.methods.time.events import Days, order_events
from cohortveil.spec import FIRST
from cohortveil.text.glossary import in_english

_VISITS = re.compile(r"visit|encounter|admission|stay|episode")
_STRAGGLERS, _MISSED = 0.01, 10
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
    own: Mapping[tuple[str, str], tuple[int, int]] = {}
    """The start and end of each column that plainly was recorded for a shorter time."""

    def find_ends(self, table: str, column: str) -> tuple[int, int]:
        return self.own.get((table, column), (self.start, self.end))

    def allows(self, table: str, column: str, leading: bool, shifted: Floats) -> Bools:
        """Every date that passes fits `reach` true ones: all in the span, or all in the history before it."""
        start, end = self.find_ends(table, column)
        history = (shifted < self.start) & (not leading or table != self.visits)
        return ~((shifted > end) | ((shifted < start + self.reach) & ~history))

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
        every = np.concatenate([each[~np.isnan(each)] for own in days.values() for each in own.values()])
        last = end if end is not None else int(every.max(initial=as_day(datetime.date.min)))
        return Span(as_day(datetime.date.min) if start is None else start, last, reach)
    parents = {link.parent for link in cohort.links if link.owned}
    visits = max(
        events, key=lambda n: (bool(_VISITS.search(in_english(n))), n in parents, n != FIRST, cohort.tables[n].rows)
    )
    today = as_day(datetime.date.today())
    planned = today if np.nanmedian(days[visits][events[visits][0]]) <= today else np.inf  # Those were not recorded.
    known = {
        (name, column): own
        for name, columns in events.items()
        for column in columns
        if len(own := _without_slips(days[name][column], planned, reach))
    }
    first = int(known[visits, events[visits][0]][0])
    last = max(int(own[-1]) for (name, _), own in known.items() if name == visits)
    span = Span(
        first if start is None else start, last if end is None else end, reach, visits if start is None else None
    )
    return span._replace(own={key: _narrow(span, own, start is None, end is None) for key, own in known.items()})


def _narrow(span: Span, days: Floats, may_start: bool, may_end: bool) -> tuple[int, int]:
    """A column has an end of its own where, at its pace near there, many more of its dates would have followed."""
    gaps = days[0] - span.start, span.end - days[-1]
    near = (days < days[0] + span.reach).sum(), (days > days[-1] - span.reach).sum()
    late, early = (
        gap > span.reach / _SLACK and dates * min(gap / span.reach, 1) > _MISSED
        for gap, dates in zip(gaps, near, strict=True)
    )
    return int(days[0]) if late and may_start else span.start, int(days[-1]) if early and may_end and days[
        -1
    ] > span.start else span.end


def _without_slips(days: Floats, latest: float, reach: int) -> Floats:
    """In order. A few dates that lie far from all the rest, taken for its ends, would leave the true ones open."""
    known = np.sort(days[days <= latest])
    gaps, few = np.flatnonzero(np.diff(known) > reach) + 1, _STRAGGLERS * len(known)
    return known[gaps[gaps <= few].max(initial=0) : gaps[gaps >= len(known) - few].min(initial=len(known))]
