"""A refresh's place in its series, and what it reveals that some patients are no longer in it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from cohortveil.guarantees.base import ONE_RELEASE
from cohortveil.methods.series.earlier import PERSON
from cohortveil.releases.results import Series, Summary
from cohortveil.releases.series import Continued
from cohortveil.text.mask import roughly


def with_series(summary: Summary, continued: Continued | None, names: pl.Series) -> Summary:
    """`names` are the pseudonyms of the first table's released rows."""
    if continued is None:
        return summary
    before, earlier = continued.patients, continued.earlier
    absent = ~before.names.is_in(names.implode()).to_numpy()
    alike = np.bincount(before.classes, absent)[before.classes]
    found = Series(
        release=earlier.release,
        after=continued.summary.sha256,
        newcomers=names.filter(~names.is_in(earlier.seen[PERSON].implode())).n_unique(),
        absent=int(absent.sum()),
        absent_exposed=int((absent & (alike < (continued.plan.first.privacy.k or 1))).sum()),
    )
    limits = [limit for limit in summary.guarantee.limits if limit != ONE_RELEASE]
    verdict = replace(summary.guarantee, limits=(*_list_limits(found, summary, continued), *limits))
    return replace(summary, series=found, guarantee=verdict)


def _list_limits(found: Series, summary: Summary, continued: Continued) -> Iterator[str]:
    if continued.overtaken:
        yield "A later release of this series exists than the one that this continues. Share only one of the two."
    if not any(check.rule == "series" for check in summary.guarantee.checks):
        yield "Earlier rows keep their labels, but with histories waived nothing is promised of the series as a whole."
    if found.absent:
        yield (
            f"Patients of the last release who are not in this one: {roughly(found.absent)}. Someone who knows a "
            "patient's quasi-identifiers and that she withdrew finds too small a crowd for "
            f"{roughly(found.absent_exposed)} of them. What an absence reveals is not promised."
        )
    yield f"This is release {found.release} of a series. Any release outside it can be combined with it to learn more."
