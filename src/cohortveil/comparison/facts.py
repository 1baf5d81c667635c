"""Facts in a comparison: a plan that keeps them as written, and figures on one scale for all candidates."""

from typing import TypeVar

import numpy as np

from cohortveil.check.results import Known
from cohortveil.cohort import Ints, Table, rank_labels
from cohortveil.risk.known import measure_known
from cohortveil.risk.shown import Shown
from cohortveil.spec import ColumnSpec, Sections, with_privacy
from cohortveil.spec.roles import ROLES, SETTING_ROLES
from cohortveil.utility.information import entropy, mutual_information

S = TypeVar("S", bound=Sections)


def keep_facts(plan: S) -> S:
    """For a method that cannot protect them. A sensitive one stays sensitive."""
    roles, columns = plan.roles, dict(plan.columns)
    kept = tuple(name for name in roles.facts if name not in roles.sensitive)
    for name in set(roles.facts) & columns.keys():
        role, settings = "keep" if name in kept else "sensitive", columns[name].model_dump(exclude_defaults=True)
        columns[name] = ColumnSpec(**{key: settings[key] for key in settings if role in SETTING_ROLES.get(key, ROLES)})
    return plan.replace(roles=roles.replace(facts=(), keep=(*roles.keep, *kept)), columns=columns)


def show(table: Table) -> Shown:
    return Shown(table.cells, table.plan, table.classes, table.person, table.typed)


def measure_crowds(whole: Table, table: Table, k: int) -> tuple[Known, ...]:
    """`known` over the steward's facts and under her k, whatever this data set's own rule is."""
    names = [
        name for name in (*whole.plan.roles.facts, *whole.plan.released_identifiers) if name in table.cells.columns
    ]
    return measure_known([show(table)._replace(cells=table.cells.select(*names), plan=with_privacy(table.plan, k=k))])


def measure_information(whole: Table, table: Table, origin: Ints) -> float:
    """The share of the bits in the quasi-identifiers and facts that these rows keep."""
    bits = kept = 0.0
    for column in (*whole.quasi, *whole.facts):
        codes, shown = column.codes, np.zeros(whole.rows, np.int64)
        if column.name in table.cells.columns:
            shown[origin] = rank_labels(table.cells[column.name]) + 1
        bits, kept = bits + entropy(codes), kept + mutual_information(codes, shown)
    return min(kept / bits, 1.0) if bits else 1.0
