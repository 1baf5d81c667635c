"""Prosecutor, journalist and marketer risk, and the columns that drive them."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from math import comb

import numpy as np

from cohortveil.cohort import Floats, Ints, Table, combine, rank_labels
from cohortveil.risk.results import Driver, PopulationRisk, Uniqueness
from cohortveil.risk.weights import Weights
from cohortveil.sources.figures import require_columns
from cohortveil.sources.text import Text
from cohortveil.spec.population import Population

_PITMAN_UP_TO = 0.1
_MOST_COMBINATIONS, _COMBINATIONS_SHOWN = 300, 5
_ASSUMES = {
    None: "Nothing is known of the population. For more, give [population] a fraction, a weight or a table.",
    "fraction": "These are estimates, and assume a random sample. One hospital's patients seldom are one.",
    "weight": "These are estimates, and assume that each weight is the number of people whom the patient stands for.",
    "table": "These assume that the population table is complete, and that the attacker cannot narrow it further.",
}


def measure_population(
    table: Table, settings: Population, weights: Weights | None, classes: Ints | None = None
) -> PopulationRisk:
    """`classes` are a release's. They are not the table's own, so its drivers and exact uniqueness do not apply."""
    labels = table.classes if classes is None else classes
    sizes, notes = table.count_people(labels), [_ASSUMES[settings.basis]]
    risk = None if weights is None else individual_risk(table, labels, weights.of_row, exact=bool(settings.table))
    uniqueness = None
    if weights and not (settings.table and classes is not None):
        uniqueness = _uniqueness(sizes, weights.size / table.people, weights)
        if uniqueness.pitman is None and weights.uniques is None:
            notes.append("Pitman's model did not converge on these classes, so its share of uniques is not estimable.")
    return PopulationRisk(
        basis=settings.basis,
        size=weights.size if weights else None,
        prosecutor=float(1 / sizes.min()),
        prosecutor_average=float((1 / sizes[labels]).mean()),
        journalist=None if risk is None else float(risk.max()),
        marketer=None if risk is None else float(risk.mean()),
        expected_matches=None if risk is None else float(risk.sum()),
        household=float(household_risk(table, settings.household, risk).mean())
        if risk is not None and settings.household
        else None,
        uniqueness=uniqueness,
        drivers=tuple(_drivers(table)) if classes is None else (),
        notes=tuple(notes),
    )


def individual_risk(table: Table, classes: Ints, weights: Floats, exact: bool) -> Floats:
    """Each row's 1/F; where F is only an estimate, its expectation by Benedetti and Franconi, "Statistical and
    technological solutions for controlled data dissemination"."""
    visit = combine([classes, table.person])
    f, total = table.count_people(classes), np.bincount(classes, weights / np.bincount(visit)[visit])
    if exact:
        return 1 / total[classes]
    whole = f / total > 1 - 1e-6
    p = np.where(whole, 0.5, f / total)
    odds = p / (1 - p)
    risk = np.select([whole, f == 1, f == 2], [1 / f, -odds * np.log(p), odds + odds**2 * np.log(p)], p / (f - 1 + p))
    return risk[classes]


def household_risk(table: Table, name: str, risk: Floats) -> Floats:
    """For each row, the chance that someone in its household is found. A blank is a household by itself."""
    require_columns(Text(table.cells, table.origin), [name], "Correct household under [population].")
    cells = table.cells[name].str.strip_chars()
    homes = np.where((cells == "").to_numpy(), table.rows + table.person, rank_labels(cells))
    missed = np.ones(homes.max() + 1)
    np.multiply.at(missed, homes, 1 - risk)
    return 1 - missed[homes]


def _uniqueness(sizes: Ints, scale: float, weights: Weights) -> Uniqueness:
    sample = float((sizes == 1).sum() / sizes.sum())
    if weights.uniques is not None:
        return Uniqueness(sample, weights.uniques / weights.size, "table")
    from cohortveil.risk.uniqueness import pitman, zayatz  # scipy is slow to import.

    population = round(int(sizes.sum()) * scale)
    by_zayatz, by_pitman = zayatz(sizes, population), pitman(sizes, population)
    if by_pitman is not None and int(sizes.sum()) <= _PITMAN_UP_TO * (population + 1):
        return Uniqueness(sample, by_pitman, "pitman", by_zayatz, by_pitman)
    return Uniqueness(sample, by_zayatz, "zayatz", by_zayatz, by_pitman)


def _drivers(table: Table) -> Iterator[Driver]:
    """Every column, then the worst pairs and triples. Of very many columns, only the most telling are combined."""
    codes = {column.name: column.codes for column in table.quasi}

    def measure(names: Sequence[str]) -> tuple[float, int]:
        classes = combine([codes[name] for name in names] or [np.zeros(table.rows, np.int64)])
        people = table.count_people(classes)
        return float((1 / people[classes]).mean()), int((people == 1).sum())

    alone = [
        Driver((name,), *measure([name]), measure([other for other in codes if other != name])[0]) for name in codes
    ]
    yield from sorted(alone, key=lambda driver: driver.average_risk_without or 0)
    telling = [driver.columns[0] for driver in sorted(alone, key=lambda driver: -driver.average_risk)]
    for size in (2, 3):
        count = max(count for count in range(len(telling) + 1) if comb(count, size) <= _MOST_COMBINATIONS)
        found = [Driver(names, *measure(names), None) for names in combinations(telling[:count], size)]
        yield from sorted(found, key=lambda driver: -driver.average_risk)[:_COMBINATIONS_SHOWN]
