"""Private statistics against a budget."""

from collections.abc import Iterator, Sequence
from math import prod
from numbers import Real
from typing import Any

import numpy as np

from cohortveil.cohort import Bools, Ints, Table
from cohortveil.dp import statistics
from cohortveil.dp.cells import UNLISTED, numbers_in
from cohortveil.dp.ledger import Book, Entry, Ledger, amount, fingerprint, require_epsilon
from cohortveil.dp.questions import Axis, bounds_of, by_bins, by_list, match_condition, parts_of
from cohortveil.dp.results import CONFIDENCE, Answer
from cohortveil.dp.unit import cap_rows, find_occupied
from cohortveil.guarantees.budget import limits_of_unit, unit_of_account
from cohortveil.reading.consent import find_allowed_rows, limits_of_query, require_current
from cohortveil.reading.literal import find_repeats, read_literal_text, read_people_only
from cohortveil.runtime import BadInput, announce, suggest
from cohortveil.spec import Plan, TablePlan, make_literal, resolve_roles, rows_per_person
from cohortveil.spec.spec import SpecLike, as_spec
from cohortveil.storage.files import PathLike, local_path

STATISTICS = ("count", "sum", "mean", "quantile", "histogram")
_MOST_DRAWS = 10**6


def query(
    data: Any,
    spec: SpecLike,
    statistic: str,
    column: str | None = None,
    *,
    ledger: PathLike,
    epsilon: float,
    by: str | Sequence[str] = (),
    where: str | Sequence[str] = (),
    q: float | None = None,
    bins: int | None = None,
) -> Answer:
    """One statistic with noise, paid for in the ledger before it is returned.

    Raises `RuleNotMet` if the budget does not cover it, or `BadInput`. Either way nothing is spent.
    """
    by, where = ([given] if isinstance(given, str) else list(given or ()) for given in (by, where))
    require_epsilon(epsilon)
    _require_sense(statistic, column, q, bins)
    plan = make_literal(Plan.of(as_spec(spec)).only_table())
    require_current(plan)
    cap, q = rows_per_person(plan), 0.5 if q is None else q
    announce("Reading the table")
    # No column is typed from its cells: a guess, a note or an error about one would be an answer that nobody paid for.
    text = read_literal_text(data, plan)
    cells, roles = text.cells, resolve_roles(plan, text.cells.columns, text.origin.name, need_quasi=False)
    plan = plan.model_copy(update={"roles": roles})
    book = Ledger(local_path(ledger), plan, fingerprint(cells))
    axes = [by_list(cells, plan, name) for name in by]
    if column and statistic == "histogram":
        axes.append(by_bins(cells, plan, column, bins))
    measured = column if statistic != "histogram" else None
    bounds = bounds_of(plan, measured) if measured else (0, 0)
    numbers = numbers_in(cells[measured], plan.column(measured)) if measured else np.zeros(cells.height)
    groups = prod(len(axis.labels) for axis in axes)
    if groups * (statistics.QUANTILE_STEPS if statistic == "quantile" else 1) > _MOST_DRAWS:
        raise BadInput(
            f"{groups:,} groups are too many for this statistic.", remedy="Group by fewer columns or values."
        )
    wanted = [~np.isnan(numbers), *(axis.places != UNLISTED for axis in axes)]
    wanted += [match_condition(cells, plan, each) for each in where]
    asked = frozenset([*by, *filter(None, [column]), *(parts_of(each)[0] for each in where)])
    used = _rows_used(read_people_only(text, plan), wanted, asked)

    question = _in_words(statistic, column, by, where, q)
    entry = Entry(what=question, epsilon=amount(epsilon))
    book.require(entry)
    announce("Drawing noise")
    group = np.zeros(len(used), np.int64)
    for axis in axes:
        group = group * len(axis.labels) + axis.places[used]
    rows, numbers, epsilon = statistics.Rows(group, groups, cap), numbers[used], float(epsilon)
    if statistic == "quantile":
        found = statistics.quantile(rows, numbers, bounds, epsilon, q)
    elif measured:
        found = (statistics.total if statistic == "sum" else statistics.mean)(rows, numbers, bounds, epsilon)
    else:
        found = statistics.count(rows, epsilon)
    values, lows, highs = ([_tidy(x) for x in part.tolist()] for part in (found.values, found.low, found.high))
    answer, interval = _nest(axes, values), _nest(axes, [[low, high] for low, high in zip(lows, highs, strict=True)])
    paid = book.spend(entry.model_copy(update={"result": answer}))
    return Answer(
        question=question,
        answer=answer,
        interval=interval,
        confidence=CONFIDENCE,
        epsilon=epsilon,
        spent=float(paid.spent()),
        remaining=float(paid.remaining()),
        statement=f"This answer is differentially private with ε = {epsilon:g} for {unit_of_account(plan)} added "
        "or removed.",
        limits=tuple(_limits(plan, paid, bool(axes), measured)),
    )


def _require_sense(statistic: str, column: str | None, q: float | None, bins: int | None) -> None:
    if statistic not in STATISTICS:
        remedy = suggest(str(statistic), STATISTICS) or f"The statistics are {', '.join(STATISTICS)}."
        raise BadInput(f'There is no statistic "{statistic}".', remedy=remedy)
    if statistic == "count" and column is not None:
        raise BadInput("count takes no column.", remedy="To count each of its values, use --by.")
    if statistic != "count" and not column:
        raise BadInput(f"{statistic} needs a column.", remedy=f"Name it next, as in: {statistic} age.")
    if q is not None and not (statistic == "quantile" and isinstance(q, Real) and 0 < q < 1):
        raise BadInput("q is for quantile, and lies between 0 and 1.", remedy="Leave it out for the median.")
    if bins is not None and not (statistic == "histogram" and isinstance(bins, int) and 0 < bins <= 10_000):
        raise BadInput("bins is for histogram, and is from 1 to 10,000.", remedy="Correct it, or leave it out.")


def _rows_used(table: Table, wanted: list[Bools], columns: frozenset[str]) -> Ints:
    """The cap comes last, so that a person's share goes to rows that count."""
    counted = find_occupied(table.cells) & find_allowed_rows(table, columns) & np.all(wanted, axis=0)
    if table.plan.input.drop_duplicates:
        counted[find_repeats(table.cells, table.plan, table.person)] = False
    rows = np.flatnonzero(counted)
    return rows[cap_rows(table.person[rows], rows_per_person(table.plan))]


def _nest(axes: list[Axis], values: list[Any]) -> Any:
    if not axes:
        return values[0]
    each = len(values) // len(axes[0].labels)
    return {label: _nest(axes[1:], values[at * each : (at + 1) * each]) for at, label in enumerate(axes[0].labels)}


def _tidy(number: float) -> float:
    return number if isinstance(number, int) else float(f"{number:.14g}")


def _in_words(statistic: str, column: str | None, by: list[str], where: list[str], q: float) -> str:
    words = [f"{q:g} quantile" if statistic == "quantile" else statistic, f"of {column or 'rows'}"]
    words += [f"by {' and '.join(by)}"] if by else []
    return " ".join(words + ([f"where {' and '.join(where)}"] if where else []))


def _limits(plan: TablePlan, book: Book, grouped: bool, measured: str | None) -> Iterator[str]:
    yield from limits_of_unit(plan)
    yield from limits_of_query(plan)
    if plan.roles.person:
        yield f"At most {rows_per_person(plan):,} of each person's rows counted. The interval covers only the noise."
    if measured:
        yield f'"{measured}" was held within its bounds, and a cell that is blank or not a number was left out.'
    if grouped:
        yield "A row whose value is blank or not listed is in no group, unless the list has a blank."
    yield from book.limits()
    if delta := book.spent("delta"):
        yield f"Releases on this ledger have also spent δ = {float(delta):g}."
