"""Holds a parsed release against its spec's rule."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import floor

import polars as pl

from cohortveil.check import sensitive
from cohortveil.core.errors import RuleNotMet
from cohortveil.core.results import Check
from cohortveil.core.spec import Spec

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Measured:
    rows: int
    k: int
    l: int | None
    t: float | None
    checks: tuple[Check, ...]


def measure(file: pl.DataFrame, spec: Spec, people: pl.DataFrame | None) -> Measured:
    """`people` has each input row's `person` and `released_row` (null if suppressed). With none, rows count."""
    roles = spec.roles
    if sorted(file.columns) != sorted([*roles.quasi, *roles.sensitive, *roles.keep]):
        raise RuleNotMet("The file's columns are not the ones that the spec releases.")
    if file.is_empty():
        raise RuleNotMet("The file has no rows.")
    person = pl.int_range(file.height, eager=True) if people is None else _person_by_row(people, file.height)
    keys = [f"q{at}" for at in range(len(roles.quasi))]
    rows = pl.DataFrame(
        [*(file[name].alias(key) for name, key in zip(roles.quasi, keys, strict=True)), person.alias("person")]
    )
    classes = rows.with_row_index().select(pl.col("index").first().over(keys).alias("class"), "person")
    k = classes.group_by("class").agg(pl.col("person").n_unique()).select(pl.col("person").min()).item()
    counts = {name: sensitive.count_values(classes["class"], file[name], spec.column(name)) for name in roles.sensitive}
    diversity = {name: sensitive.by_class(table, floor(spec.privacy.l or 1)) for name, table in counts.items()}
    l = min((table["distinct"].to_numpy().min().item() for table in diversity.values() if table.height), default=None)
    t = max((_closeness(table, spec, name) for name, table in counts.items()), default=None)

    unit = "people" if roles.person and people is not None else "rows"
    checks = []
    if spec.privacy.k:
        checks.append(_at_least("k", spec.privacy.k, k, f"Every class holds at least {spec.privacy.k:,} {unit}."))
    checks += _diversity_checks(spec, counts, diversity)
    if spec.privacy.t is not None:
        words = f"No class's sensitive values are further than {spec.privacy.t:g} from the whole file's."
        checks.append(_at_most("t", spec.privacy.t, t, words))
    if people is not None:
        lost = people.filter(pl.col("released_row").is_null())["person"].n_unique() / people["person"].n_unique()
        limit = spec.privacy.max_suppression
        words = f"At most {100 * limit:g}% of {unit} were suppressed." if limit else "No row was suppressed."
        checks.append(_at_most("max_suppression", limit, lost, words))
    return Measured(file.height, k, l, t, tuple(checks))


def _person_by_row(people: pl.DataFrame, rows: int) -> pl.Series:
    released = people.drop_nulls("released_row").sort("released_row")
    if released.height != rows or (released["released_row"] != pl.int_range(1, rows + 1, eager=True)).any():
        raise RuleNotMet("The file's rows are not the ones that were released.")
    return released["person"]


def _closeness(counts: pl.DataFrame, spec: Spec, name: str) -> float:
    distance = sensitive.ordered_distance if spec.t_distance(name) == "ordered" else sensitive.equal_distance
    return float(distance(counts)["t"].to_numpy().max(initial=0.0))


def _diversity_checks(
    spec: Spec, counts: dict[str, pl.DataFrame], diversity: dict[str, pl.DataFrame]
) -> Iterator[Check]:
    privacy = spec.privacy
    numbers = [name for name in counts if spec.column(name).type == "number"]

    def figures(field: str, names: list[str]) -> list[float]:
        return [figure for name in names for figure in diversity[name][field].to_list()]

    if privacy.l is not None:
        field = "entropy" if privacy.l_kind == "entropy" else "distinct"
        what = (
            f"an entropy l of at least {privacy.l:g}"
            if field == "entropy"
            else f"at least {privacy.l:g} different values"
        )
        least = min(figures(field, list(counts)), default=None)
        yield _at_least("l", privacy.l, least, f"In each sensitive column, every class has {what}.")
    if privacy.c is not None:
        most = max(figures("least_c", list(counts)), default=0.0)
        words = f"No class's commonest sensitive value is {privacy.c:g} times as common as those from its l-th on."
        yield Check("c", privacy.c, most if most < float("inf") else None, most < privacy.c, words)
    if privacy.e is not None and privacy.k:
        words = f"Every class has at least {privacy.k:,} different sensitive numbers."
        yield _at_least("distinct numbers", privacy.k, min(figures("distinct", numbers), default=None), words)
        spans = [span for name in numbers if (span := sensitive.smallest_span(counts[name])) is not None]
        yield _at_least("e", privacy.e, min(spans, default=None), f"In every class they span at least {privacy.e:g}.")
    if privacy.no_homogeneity:
        found = sum(sensitive.homogeneous_classes(table, spec.column(name)) for name, table in counts.items())
        yield _at_most("no_homogeneity", 0, found, "No class shares one disclosing sensitive value throughout.")


def _at_least(rule: str, required: float, measured: float | None, statement: str) -> Check:
    """A figure is None where every cell is blank, which discloses nothing."""
    return Check(rule, required, measured, measured is None or measured >= required * (1 - _ROUNDING), statement)


def _at_most(rule: str, required: float, measured: float | None, statement: str) -> Check:
    return Check(rule, required, measured, measured is None or measured <= required + _ROUNDING, statement)
