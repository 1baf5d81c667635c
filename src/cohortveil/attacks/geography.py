"""Where the patients are, from their demographics and public tables: the attack of Kar et al."""

import numpy as np
import polars as pl

from cohortveil.attacks.public import Public
from cohortveil.attacks.rates import estimate_rates, wilson
from cohortveil.attacks.results import ChiSquare, Facility, Geography, GroupShare, Located, Rates
from cohortveil.attacks.scenario import Scenario
from cohortveil.cohort import Bools, Floats, Ints, rank_labels, row_with_each
from cohortveil.cohort.people import count_people
from cohortveil.grouping import Groups
from cohortveil.runtime import BadInput, Record, quoted, suggest
from cohortveil.storage.cells import Cells
from cohortveil.text.mask import SMALL_GROUP

_AREAS_SHOWN = 3
_LEAST_EXPECTED = 5


class _Patients(Record):
    """One table's rows, as far as it shows them."""

    person: Ints
    group: Ints
    """A public group, or -1."""
    outcome: Bools | None
    facility: pl.Series | None
    area: Ints | None
    """The true area, or -1."""

    def count(self, labels: Ints, length: int, among: Bools | None = None) -> Ints:
        """People under each label. Only those of a public group count."""
        rows = np.flatnonzero((self.group >= 0) & (True if among is None else among))
        return count_people(labels[rows], self.person[rows], length)


def locate_patients(scenario: Scenario, public: Public) -> Geography:
    cohort, table = public.cohort, scenario.people.table
    original = table.cells.take(scenario.members)
    area = _positions(original[cohort.area], public.areas) if cohort.area else None
    before = _patients(original, table.person[scenario.members], area, public)
    after = _read_release(scenario, before, public)
    # A public group that the table has no word for, as Hispanic where that is another column, is not zero people.
    used = np.isin(np.arange(len(public.groups)), before.group) | np.isin(public.groups, list(cohort.labels.values()))
    used &= public.population.sum(axis=0) > 0
    if used.sum() < 2:
        raise BadInput(
            f'fewer than two values of "{cohort.group}" are groups of the population table.',
            where=f"{public.origin}, cohort.labels",
            remedy=f"Say under labels which value is which of {quoted(public.groups)}.",
        )
    if area is not None and (area < 0).all():
        raise BadInput(
            f'no value of "{cohort.area}" is an area of the population table.',
            where=f"{public.origin}, cohort.area",
            remedy="Name columns that spell the areas alike.",
        )
    subgroup = _subgroup(before, public)
    chances = posterior(public.population[:, subgroup], None if public.disease is None else public.disease[:, subgroup])
    notes = []
    if np.isnan(chances).all():
        notes.append("The public tables give the subgroup no cases in any area, so there is no posterior.")
    if not used.all():
        unused = quoted(name for name, there in zip(public.groups, used, strict=True) if not there)
        notes.append(f"Public groups that the table does not have are left out: {unused}.")
    if (before.group < 0).any():
        notes.append(f'Rows whose "{cohort.group}" is no public group are left out. Map them under labels.')
    if area is not None and (area < 0).any():
        notes.append("Facilities whose true area is not in the population table are ranked, and not scored.")
    return Geography(
        subgroup=public.groups[subgroup],
        proposed=cohort.subgroup is None,
        before=_locate(before, public, used, subgroup),
        after=_locate(after, public, used, subgroup),
        posterior={public.areas[at]: float(chances[at]) for at in np.argsort(-chances) if not np.isnan(chances[at])},
        unknown_areas=tuple(public.areas[at] for at in np.flatnonzero(np.isnan(chances))),
        notes=tuple(notes),
    )


def posterior(population: Floats, disease: Floats | None) -> Floats:
    """P(area given group and disease), over the areas whose rate is known; NaN for the others."""
    cases = population * (1.0 if disease is None else disease)
    return cases / (np.nansum(cases) or np.nan)


def chi_square(counts: Ints, shares: Floats) -> ChiSquare | None:
    """Cells that expect fewer than 5 are pooled, the smallest first. None if only one cell is left."""
    from scipy.special import chdtrc

    order = np.argsort(shares)
    observed, expected = counts[order], counts.sum() * shares[order] / shares.sum()
    pooled = max(int((expected < _LEAST_EXPECTED).sum()), int((np.cumsum(expected) < _LEAST_EXPECTED).sum()) + 1)
    if pooled >= len(counts):
        return None
    observed, expected = (np.append(cells[:pooled].sum(), cells[pooled:]) for cells in (observed, expected))
    statistic = float(((observed - expected) ** 2 / expected).sum())
    return ChiSquare(statistic, len(expected) - 1, float(chdtrc(len(expected) - 1, statistic)))


def rank_areas(counts: Ints, population: Floats) -> Ints:
    """For each row of counts by group, the areas by multinomial likelihood times population, the likeliest first."""
    people = population + 0.5  # One patient of a group that the census missed must not rule an area out.
    total = people.sum(axis=1)
    return np.argsort(-(counts @ np.log(people / total[:, None]).T + np.log(total)), axis=1, kind="stable")


def _positions(cells: pl.Series, names: list[str]) -> Ints:
    places = {name.lower(): at for at, name in enumerate(names)}
    return (
        cells.str.strip_chars().str.to_lowercase().replace_strict(places, default=-1, return_dtype=pl.Int64).to_numpy()
    )


def _patients(cells: Cells | pl.DataFrame, person: Ints, area: Ints | None, public: Public) -> _Patients:
    cohort = public.cohort
    group, outcome, facility = (
        cells[name].str.strip_chars() if name in cells.columns else None
        for name in (cohort.group, cohort.outcome or "", cohort.facility or "")
    )
    return _Patients(
        person,
        np.full(cells.height, -1) if group is None else _positions(group.replace(cohort.labels), public.groups),
        None if outcome is None else outcome.is_in(cohort.positive).to_numpy(),
        facility,
        area,
    )


def _read_release(scenario: Scenario, before: _Patients, public: Public) -> _Patients:
    """A released row's true area is that of the row it came from, or else that of the facility it names."""
    area = None
    if scenario.source is not None:
        area = None if before.area is None else before.area[np.searchsorted(scenario.members, scenario.source)]
        return _patients(scenario.released, scenario.owner, area, public)
    name = public.cohort.facility
    if before.area is not None and before.facility is not None and name in scenario.released.columns:
        lies_in = dict(zip(before.facility, before.area.tolist(), strict=True))
        area = scenario.released[str(name)].replace_strict(lies_in, default=-1, return_dtype=pl.Int64).to_numpy()
    return _patients(scenario.released, np.arange(scenario.released.height), area, public)


def _subgroup(patients: _Patients, public: Public) -> int:
    """Of the minorities, the one whose outcome is surest to be common; with no outcome, the largest."""
    if (named := public.cohort.subgroup) is not None:
        if (named := public.cohort.labels.get(named, named)) not in public.groups:
            remedy = suggest(named, public.groups) or f"The groups are {quoted(public.groups)}."
            raise BadInput(
                "is no group of the population table.", where=f"{public.origin}, cohort.subgroup", remedy=remedy
            )
        return public.groups.index(named)
    people = patients.count(patients.group, len(public.groups))
    largest, *others = np.argsort(-people, kind="stable").tolist()
    minorities = [group for group in others if people[group] >= SMALL_GROUP] or [largest]
    if patients.outcome is None:
        return int(minorities[0])
    cases = patients.count(patients.group, len(public.groups), patients.outcome)
    least = [np.subtract(*wilson(float(cases[group]), int(people[group]) or 1)) for group in minorities]
    return int(minorities[np.argmax(least)])


def _locate(patients: _Patients, public: Public, used: Bools, subgroup: int) -> Located:
    people = patients.count(patients.group, len(used))
    cases = None if patients.outcome is None else patients.count(patients.group, len(used), patients.outcome)
    shares = public.population.sum(axis=0) * used / public.population[:, used].sum()
    named = people[people >= SMALL_GROUP].sum()  # Shares of everyone would give back a small group's count.
    groups = tuple(
        GroupShare(
            public.groups[at],
            float(people[at] / named),
            float(shares[at]),
            None if cases is None else _share(cases[at], people[at]),
        )
        for at in np.argsort(-people, kind="stable")
        if people[at] >= SMALL_GROUP
    )
    resemblance = chi_square(people[used], shares[used])
    if patients.facility is None or not people.any():
        return Located(groups, resemblance, (), None)

    place = rank_labels(patients.facility)
    names, places = patients.facility.gather(row_with_each(place)), int(place.max()) + 1
    counts = patients.count(place * len(used) + patients.group, places * len(used)).reshape(places, -1)
    ranking = rank_areas(counts[:, used], public.population[:, used])
    truth = np.full(places, -1) if patients.area is None else Groups(place).modes(patients.area + 1) - 1
    large = (counts.sum(axis=1) >= SMALL_GROUP) & (names != "").to_numpy()
    own = patients.group == subgroup
    ill = None if patients.outcome is None else patients.count(place, places, patients.outcome & own)
    using = np.where(counts[:, subgroup] >= SMALL_GROUP, counts[:, subgroup], 0)
    busiest = [at for at in np.lexsort((-counts.sum(axis=1), -using)).tolist() if large[at]]
    facilities = tuple(
        Facility(
            names[at],
            _share(counts[at, subgroup], counts[at].sum()),
            None if ill is None else _share(ill[at], counts[at, subgroup]),
            tuple(public.areas[area] for area in ranking[at, :_AREAS_SHOWN]),
            int((ranking[at] == truth[at]).argmax()) + 1 if truth[at] >= 0 else None,
        )
        for at in busiest
    )
    scored, populous = large & (truth >= 0), public.population[:, used].sum(axis=1).argmax()
    if not scored.any():
        return Located(groups, resemblance, facilities, None)
    first = Rates(**estimate_rates(ranking[scored, 0] == truth[scored], truth[scored] == populous))
    return Located(groups, resemblance, facilities, first)


def _share(part: int, whole: int) -> float | None:
    """None where the share would give back a count of a few people."""
    return None if 0 < part < SMALL_GROUP or 0 < whole - part < SMALL_GROUP or not whole else float(part / whole)
