"""Whether a researcher would conclude from a data set what she would from the input."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cohortveil.cohort import Bands, Bools, Floats, Ints
from cohortveil.utility.descriptive import answer_queries, assign_bands, measure_spread
from cohortveil.utility.outcome import Outcome
from cohortveil.utility.regression import fit_cox, fit_linear, fit_logistic
from cohortveil.utility.results import Conclusions, Curve
from cohortveil.utility.sheet import Sheet
from cohortveil.utility.terms import Term, compare_effects, fit_estimates, tabulate_baseline

_TIMES = 20
_CURVES_A_COLUMN = 6


class Analyst:
    """Runs one analysis on the input, and then on each data set."""

    def __init__(
        self, whole: Sheet, bands: Sequence[Bands], terms: Sequence[Term], outcome: Outcome | None, time: str | None
    ) -> None:
        self._whole, self._bands, self._terms, self._outcome, self._time = whole, bands, terms, outcome, time
        self._banded = {column.column: column.of_row for column in bands}
        self._effects, self._hazards = self._estimates(whole)
        if time:  # Follow-up stops short of the last patients, whose times would show.
            self._times = np.linspace(0, float(f"{np.nanquantile(whole.values[time], 0.9):.2g}"), _TIMES + 1)

    def __call__(self, sheet: Sheet) -> Conclusions:
        seen = {column.column: assign_bands(sheet, column) for column in self._bands}
        spreads = (measure_spread(column, sheet.values[name]) for name, column in self._whole.columns.items())
        changed = tuple(found for found in spreads if found.column in seen or found.total_variation > 1e-12)
        # Beside the input's means, those of all but a few people would give theirs away.
        if telling := sheet.origin is not None and self._whole.is_small(
            ~np.isin(np.arange(self._whole.rows), sheet.origin)
        ):
            changed = tuple(replace(found, mean=None, deviation=None) for found in changed)
        if not self._outcome:
            return Conclusions(changed, answer_queries(self._banded, seen, None))
        cases, (slopes, hazards) = self._cases(sheet), self._estimates(sheet)
        if self._outcome.classes:
            sides = cases == 1, cases == 0
        else:
            median = np.nanmedian(self._cases(self._whole))
            sides = cases > median, cases <= median
        return Conclusions(
            columns=changed,
            queries=answer_queries(self._banded, seen, (self._cases(self._whole), cases)),
            baseline=() if telling else tabulate_baseline(sheet, self._terms, *sides),
            effects=compare_effects(self._terms, self._effects, slopes, ratios=bool(self._outcome.classes)),
            hazard_ratios=compare_effects(self._terms, self._hazards, hazards, ratios=True),
            survival=tuple(self._curves(sheet, seen)) if self._time else (),
        )

    def _cases(self, sheet: Sheet) -> Floats:
        assert self._outcome
        return self._outcome.cases(sheet.values[self._outcome.column.name])

    def _follow_up(self, sheet: Sheet) -> tuple[Bools, Floats, Bools]:
        """The rows with a time and an outcome; and each row's time, and whether it ended in the event."""
        assert self._time
        time, cases = sheet.values[self._time], self._cases(sheet)
        return ~np.isnan(time + cases), time, cases == 1

    def _estimates(self, sheet: Sheet) -> tuple[Floats, Floats]:
        slopes = hazards = np.full((len(self._terms), 3), np.nan)
        if not self._outcome:
            return slopes, hazards
        cases = self._cases(sheet)
        known = ~np.isnan(cases)
        if known.any() and np.ptp(cases[known]):
            fit, unit = (fit_logistic, 1) if self._outcome.classes else (fit_linear, cases[known].std())
            slopes = fit_estimates(sheet.take(known), self._terms, lambda terms: fit(terms, cases[known]), unit)
        if self._time:
            known, time, event = self._follow_up(sheet)
            if event[known].any():
                hazards = fit_estimates(
                    sheet.take(known), self._terms, partial(fit_cox, time=time[known], event=event[known])
                )
        return slopes, hazards

    def _curves(self, sheet: Sheet, seen: dict[str, Ints]) -> Iterator[Curve]:
        for bands in self._bands:
            for band in sorted(np.argsort(-bands.people, kind="stable")[:_CURVES_A_COLUMN]):
                before = self._survival(self._whole, bands.packed == band)
                after = self._survival(sheet, seen[bands.column] == band)
                if before is not None and after is not None:
                    times, gap = tuple(self._times.tolist()), float(np.abs(after - before).max())
                    yield Curve(bands.column, bands.names[band], times, tuple(after.tolist()), gap)

    def _survival(self, sheet: Sheet, rows: Bools) -> Floats | None:
        known, time, event = self._follow_up(sheet)
        rows = rows & known
        if not rows.any() or sheet.is_small(rows) or sheet.is_small(rows & event):
            return None
        return kaplan_meier(time[rows], event[rows], self._times)


def kaplan_meier(time: Floats, event: Bools, at: Floats) -> Floats:
    times, codes, leaving = np.unique(time, return_inverse=True, return_counts=True)
    at_risk = np.cumsum(leaving[::-1])[::-1]
    return np.append(1, np.cumprod(1 - np.bincount(codes, event) / at_risk))[np.searchsorted(times, at, side="right")]
