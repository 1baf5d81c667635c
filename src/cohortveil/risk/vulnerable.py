"""The rows that Wei et al. call vulnerable."""

from cohortveil.core.results import HOMOGENEITY, THRESHOLDS
from cohortveil.groups.partition import Groups
from cohortveil.groups.rule import Rule
from cohortveil.groups.tally import HOMOGENEOUS
from cohortveil.table.codes import Bools, Floats
from cohortveil.table.table import Table


def vulnerable(table: Table) -> dict[str, Bools]:
    """For each threshold of linkage, and for homogeneity, which rows are open to that attack."""
    classes = Groups(table.classes)
    figures = Rule.of(table, watch_sensitive=True).figures(classes)
    homogeneous = (figures[:, :, HOMOGENEOUS].sum(axis=1) > 0)[classes.labels]
    return at_risk_of_linkage(1 / table.count_people(table.classes)[table.classes]) | {HOMOGENEITY: homogeneous}


def at_risk_of_linkage(risk: Floats) -> dict[str, Bools]:
    return {threshold: risk > float(threshold) for threshold in THRESHOLDS}
