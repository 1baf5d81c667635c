"""Which rows of a one-to-many table go with each row that is predicted, by the keys and dates that a reader has."""

from typing import Literal

import numpy as np

from cohortveil.cohort import Cohort, Floats, Ints
from cohortveil.risk.joined import Join
from cohortveil.runtime import Record
from cohortveil.utility.summaries import Pairs

LATEST_ROWS = 200
_APART = 2.0**24
"""More days than lie between any two dates, so that all patients' rows can be sorted as one."""


class Tie(Record):
    """Rows go together if they have one number. -1 goes with nothing."""

    by: Literal["key", "patient", "date", "nothing"]
    """With "nothing", a patient has several predicted rows, and no reader can tell which came before which."""
    predicted: Ints
    own: Ints
    """Both for each of the input's rows."""

    def pair(self, predicted: Ints, own: Ints, days: tuple[Floats, Floats] | None) -> Pairs:
        """Among these of the input's rows, which a data set has, with the days that it shows for each side."""
        asked, given = self.predicted[predicted] * _APART, self.own[own] * _APART
        until, most = asked + _APART / 4, len(own)
        if self.by == "date" and days:
            until, given, most = asked + days[0], given + days[1], LATEST_ROWS
        order = np.flatnonzero((self.own[own] >= 0) & ~np.isnan(given))
        order = order[np.argsort(given[order], kind="stable")]
        stop = np.searchsorted(given[order], until, "right")
        sizes = np.where(np.isnan(until), 0, np.minimum(stop - np.searchsorted(given[order], asked - _APART / 2), most))
        row = np.repeat(np.arange(len(asked)), sizes)
        return Pairs(len(asked), row, order[np.arange(len(row)) + (stop - np.cumsum(sizes))[row]])


def find_ties(cohort: Cohort, join: Join, looked_up: dict[str, Ints], dated: set[str]) -> dict[str, Tie]:
    """For each table outside the join. `dated` are the tables whose rows have a day."""
    tables, owners, base = cohort.tables, cohort.owners, cohort.tables[join.base]
    others = [name for name in tables if name != join.base and name not in join.links]
    if base.people == base.rows:
        return {name: Tie("patient", owners[join.base], owners[name]) for name in others}
    keyed = {join.base: np.arange(base.rows)} | {name: looked_up[name] for name in join.list_keyed(tables)}
    found = {name: Tie("key", rows, np.arange(tables[name].rows)) for name, rows in keyed.items()}
    joins = {name: Join.of(tables, name).without_chance(tables) for name in others}
    for _ in others:  # A result may name its order, and only that the stay.
        for name in (name for name in others if name not in found):
            if parent := next((each for each in found if each in joins[name].list_keyed(tables)), None):
                own = np.append(found[parent].own, -1)[joins[name].rows(tables)[parent]]
                found[name] = Tie("key", found[parent].predicted, own)
    return {
        name: found.get(name)
        or Tie("date" if {join.base, name} <= dated else "nothing", owners[join.base], owners[name])
        for name in others
    }
