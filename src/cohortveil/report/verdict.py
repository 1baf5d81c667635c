"""What a release promises, and the limits that stand beside the promise."""

from collections.abc import Iterator

from cohortveil.core.errors import quoted
from cohortveil.core.results import Assessment, Check, Guarantee
from cohortveil.core.spec import Spec
from cohortveil.report.words import percent, rows_of

_NAMED_COLUMNS = 3


def guarantee(spec: Spec, checks: tuple[Check, ...], after: Assessment) -> Guarantee:
    k = spec.privacy.k or 1
    statement = f"Someone who knows only the quasi-identifiers of one row cannot narrow it below {k:,} {after.unit}."
    if k == 1:
        statement = "With k = 1, the quasi-identifiers hide nobody."
    return Guarantee("k-anonymity", statement, checks, tuple(_limits(spec, after)))


def kept_columns_limit(found: Assessment) -> str:
    if not found.unique_with_column:
        return "k says nothing of kept columns; there are none here."
    telling = sorted(found.unique_with_column, key=lambda name: -found.unique_with_column[name])[:_NAMED_COLUMNS]
    telling = [name for name in telling if found.unique_with_column[name]]
    return (
        "k says nothing of kept columns. Together with the quasi-identifiers, they single out "
        f"{rows_of(found.unique_with_kept, found.rows)}.{f' The most telling: {quoted(telling)}.' if telling else ''}"
    )


def _limits(spec: Spec, after: Assessment) -> Iterator[str]:
    yield kept_columns_limit(after)
    if not spec.roles.person:
        yield "k protects one row at a time, and counts rows: with no person column, a class could be one patient's."
    else:
        yield "k protects one row at a time. Someone who can link a person's rows sees a history, and most are unique."
        if after.largest_share * (spec.privacy.k or 1) > 1 + 1e-9:
            yield (
                f"One person holds {percent(after.largest_share, 0)} of the rows of some class, so her row is "
                "easier to guess than k suggests, and she may supply much of the class's diversity."
            )
    if after.homogeneous:
        yield (
            f"For {rows_of(after.homogeneous, after.rows)}, the whole class shares a sensitive value, which is then "
            "disclosed without finding the row. Setting l = 2 or no_homogeneity = true prevents that."
        )
    yield "The promise is for this release alone. Two releases of the same people can be combined to learn more."
