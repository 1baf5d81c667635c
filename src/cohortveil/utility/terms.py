"""The terms of a researcher's tables, and the two tables that she makes of them: the baseline and the effects."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy import stats

from cohortveil.cohort import Bools, Floats
from cohortveil.cohort.bands import BLANK
from cohortveil.runtime import Record
from cohortveil.utility.regression import Estimates
from cohortveil.utility.results import Contrast, Effect
from cohortveil.utility.sheet import Sheet, unknown

_MOST_LEVELS = 8
_Z = 1.959964
_HOPELESS = 10  # A standard error this large, on a log scale or in deviations of the outcome, says nothing.


class Term(Record):
    """An ordered column, or a flag for some of a column's values. Infinity stands for the blank."""

    name: str
    column: str
    levels: Floats | None = None
    deviation: float = 1.0
    reference: bool = False

    def __call__(self, sheet: Sheet) -> Floats:
        values = sheet.values[self.column]
        if self.levels is None:
            return values
        flags = np.isin(np.nan_to_num(values, nan=np.inf), self.levels)
        return np.where(unknown(sheet.columns[self.column], values), np.nan, flags)


def terms_of(whole: Sheet, names: Sequence[str]) -> list[Term]:
    """The same terms serve every data set. None names a value that only a few people have."""
    return [term for name in names for term in _terms(whole, name)]


def _terms(whole: Sheet, name: str) -> Iterator[Term]:
    column = whole.columns[name]
    if column.ordered:
        if column.varies:
            yield Term(name, name, deviation=float(np.nanstd(column.numbers)))
            if column.blank >= 0:
                yield Term(f"{name}: {BLANK}", name, np.array([np.inf]))
        return
    levels, order = np.nan_to_num(column.values, nan=np.inf), np.argsort(-column.counts, kind="stable")
    named = [int(code) for code in order[:_MOST_LEVELS] if not whole.is_small(column.packed == code)]
    for code in named:
        yield Term(f"{name}: {column.labels[code] or BLANK}", name, levels[[code]], reference=code == named[0])
    if named and len(named) < len(levels):
        yield Term(f"{name}: (all others)", name, np.delete(levels, named))


def tabulate_baseline(sheet: Sheet, terms: Sequence[Term], cases: Bools, controls: Bools) -> tuple[Contrast, ...]:
    """A column's shares add up to 1, so where one alone is withheld, the smallest of the rest is too."""
    found = [_contrast(sheet, term, (cases, controls)) for term in terms]
    for name in {term.column for term in terms if not sheet.columns[term.column].ordered}:
        places = [at for at, term in enumerate(terms) if term.column == name]
        shown = [at for at in places if found[at].cases or found[at].controls]
        if shown and sum(found[at].cases is None for at in places) == 1:
            at = min(shown, key=lambda at: (not (found[at].cases and found[at].controls), found[at].controls))
            found[at] = Contrast(terms[at].name, None, None, None, None)
    return tuple(found)


def _contrast(sheet: Sheet, term: Term, sides: tuple[Bools, Bools]) -> Contrast:
    values = term(sheet)
    known = [side & ~np.isnan(values) for side in sides]
    cells = known if term.levels is None else [side & (values == flag) for side in known for flag in (0, 1)]
    if not all(side.any() for side in known) or any(map(sheet.is_small, cells)):
        return Contrast(term.name, None, None, None, None)
    figures = [(float(values[side].mean()), float(values[side].std(ddof=1)), int(side.sum())) for side in known]
    (first, first_deviation, _), (second, second_deviation, _) = figures
    pooled = float(np.hypot(first_deviation, second_deviation) / np.sqrt(2))
    if pooled < 1e-9 * term.deviation:
        return Contrast(term.name, first, second, None, None)
    p = stats.ttest_ind_from_stats(*figures[0], *figures[1], equal_var=False).pvalue
    return Contrast(term.name, first, second, (first - second) / pooled, float(p))


def fit_estimates(sheet: Sheet, terms: Sequence[Term], fit: Callable[[Floats], Estimates], unit: float = 1) -> Floats:
    """Each term's coefficient and its interval, adjusted for the others; NaN where there is none.

    An ordered column's is for one of the input's standard deviations. `unit` is a numeric outcome's own deviation.
    """
    columns = {at: _fill_blanks(term(sheet)) / term.deviation for at, term in enumerate(terms) if not term.reference}
    columns = {at: values for at, values in columns.items() if np.ptp(values) > 1e-9}
    found = np.full((len(terms), 3), np.nan)
    if columns:
        for at, slope, error in zip(columns, *fit(np.column_stack(list(columns.values()))), strict=True):
            if error < _HOPELESS * unit and (terms[at].levels is None or not sheet.is_small(columns[at] == 1)):
                found[at] = slope, slope - _Z * error, slope + _Z * error
    return found


def _fill_blanks(values: Floats) -> Floats:
    blank = np.isnan(values)
    return np.where(blank, 0 if blank.all() else values[~blank].mean(), values)


def compare_effects(terms: Sequence[Term], before: Floats, after: Floats, ratios: bool) -> tuple[Effect, ...]:
    """Overlap is that of Karr et al.: the mean share of each interval that lies in the other."""
    found = []
    for term, old, new in zip(terms, before, after, strict=True):
        if np.isnan(old[0]):
            continue
        was_clear = bool(old[1] * old[2] > 0)
        if np.isnan(new[0]):
            found.append(Effect(term.name, None, None, None, None, False, was_clear))
            continue
        shared = max(min(old[2], new[2]) - max(old[1], new[1]), 0)
        overlap = float(np.mean([shared / (high - low) if high > low else 1 for _, low, high in (old, new)]))
        estimate, low, high = (np.exp(new) if ratios else new).tolist()
        flipped, clear = bool(old[0] * new[0] < 0), bool(new[1] * new[2] > 0)
        found.append(Effect(term.name, estimate, low, high, overlap, flipped, was_clear != clear))
    return tuple(found)
