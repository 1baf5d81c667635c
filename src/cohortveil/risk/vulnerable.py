"""The rows that Wei et al. call vulnerable."""

from cohortveil.cohort import Bools, Floats, Table
from cohortveil.grouping import Groups, Rule
from cohortveil.grouping.tally import HOMOGENEOUS
from cohortveil.spec import THRESHOLDS
from cohortveil.spec.thresholds import HOMOGENEITY


def find_vulnerable(table: Table) -> dict[str, Bools]:
    """For each threshold of linkage, and for homogeneity, which rows are open to that attack."""
    classes = Groups(table.classes)
    figures = Rule.of(table, watch_sensitive=True).figures(classes)
    homogeneous = (figures[:, :, HOMOGENEOUS].sum(axis=1) > 0)[classes.labels]
    return at_risk_of_linkage(1 / table.count_people(table.classes)[table.classes]) | {HOMOGENEITY: homogeneous}


def at_risk_of_linkage(risk: Floats) -> dict[str, Bools]:
    return {threshold: risk > float(threshold) for threshold in THRESHOLDS}
