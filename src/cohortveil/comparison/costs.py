"""What a data set lost of the input, over all its tables, once any vulnerable rows have gone too."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from cohortveil.cohort import Bools, Floats
from cohortveil.comparison.data_set import DataSet
from cohortveil.grouping import SUPPRESSED, Groups, column_losses, released_values
from cohortveil.spec import released_columns
from cohortveil.utility.information import entropy, measure_columns, mutual_information


def mark_released(data_set: DataSet, kept: Bools) -> dict[str, Bools]:
    """For each table, the input's rows that are left with these counted ones. Who loses them all is in no table."""
    joined, found = data_set.joined, {}
    left, before = data_set.mark_input(kept), data_set.mark_input(np.ones_like(kept))
    for name, table in joined.cohort.tables.items():
        gone = joined.spread(before, joined.counted, name) & ~joined.spread(left, joined.counted, name)
        found[name] = (np.bincount(data_set.origin[name], minlength=table.rows) > 0) & ~gone
    return found


def measure_losses(data_set: DataSet, released: Mapping[str, Bools]) -> tuple[float, Floats]:
    """The loss, and each counted input row's part of it; NaN for one that the method was not given.

    What a patient lost in other tables is shared among her counted rows.
    """
    cohort, counted, draft = data_set.joined.cohort, data_set.joined.counted, data_set.draft
    owners, parts, columns = cohort.owners[counted], np.full(cohort.tables[counted].rows, np.nan), 0
    elsewhere = np.zeros(cohort.people)
    for name, table in cohort.tables.items():
        sample, values = np.arange(table.rows), [column.numbers for column in table.quasi]
        if draft:
            table, sample = draft.tables[name].table, draft.tables[name].sample
            values = released_values(table, draft.tables[name].recoding) if table.quasi and table.rows else []
        losses = column_losses(table, values, released[name][sample]) if values else []
        own, columns = np.sum([np.zeros(len(sample)), *losses], axis=0), columns + len(losses)
        if name == counted:
            parts[sample] = own
        else:
            elsewhere += np.bincount(cohort.owners[name][sample], own, cohort.people)
    scored = np.bincount(owners[~np.isnan(parts)], minlength=cohort.people)
    total = float(np.nansum(parts) + elsewhere.sum()) / columns
    return total, (parts + (elsewhere / np.maximum(scored, 1))[owners]) / columns


def measure_information(data_set: DataSet, released: Mapping[str, Bools]) -> float:
    """The share of the bits in the steward's quasi-identifiers and facts that these rows keep."""
    found: list[tuple[float, float]] = []
    for name, table in data_set.joined.cohort.tables.items():
        rewritten, shown = {}, table.plan.roles.shared
        if data_set.draft:
            own = data_set.draft.tables[name]
            groups = Groups.of(np.where(released[name][own.sample], own.recoding.groups.labels, SUPPRESSED))
            bits = measure_columns(own.whole, own.sample, replace(own.recoding, groups=groups), own.table)
            rewritten, shown = (
                {key: bits[key] for key in bits if key in own.recoding.columns},
                released_columns(own.plan),
            )
        for column in (*table.quasi, *table.facts):
            exact = (column.codes + 1) * released[name] * (column.name in shown)
            found.append(rewritten.get(column.name) or (entropy(column.codes), mutual_information(column.codes, exact)))
    whole, kept = np.sum(found, axis=0).tolist()
    return min(kept / whole, 1.0) if whole else 1.0
