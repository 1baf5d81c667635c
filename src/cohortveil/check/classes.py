"""The worst that any class shows, and the rule held against that. Classes may be measured some at a time."""

import json
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping
from math import floor
from typing import Any, NamedTuple

import polars as pl

from cohortveil.check import sensitive
from cohortveil.check.results import Check, at_least, at_most
from cohortveil.folder.layout import ANCESTORS, file_of
from cohortveil.runtime import RuleNotMet
from cohortveil.spec import ColumnSpec, TablePlan
from cohortveil.storage.blocks import Read, whole


class Figures(NamedTuple):
    """A figure is None where every cell is blank, which discloses nothing."""

    k: int | None = None
    l: int | None = None
    entropy_l: float | None = None
    numbers: int | None = None
    span: float | None = None
    """Those are the least in any class, and the next three the most."""
    t: float | None = None
    least_c: float | None = None
    best_guess: float | None = None
    rows: int = 0
    risk: float = 0.0
    """Summed over the rows."""
    homogeneous: int = 0
    disclosing: Mapping[str, tuple[str, ...] | None] | None = None
    """For each sensitive column, the values that `homogeneous` is about."""


def merge_figures(parts: Iterable[Figures]) -> Figures:
    ways: list[Callable[..., Any]] = [*[min] * 5, *[max] * 3, *[sum] * 3, lambda each: dict(ChainMap(*each))]
    found = ([figure for figure in each if figure is not None] for each in zip(*parts, strict=True))
    return Figures._make(way(each) if each else None for way, each in zip(ways, found, strict=True))


def measure(sizes: pl.DataFrame, counts: Mapping[str, pl.DataFrame], plan: TablePlan, read: Read) -> Figures:
    """`sizes` has each class's rows and people, and `counts` each sensitive column's rows by class and cell."""
    rows, people = sizes["rows"].to_numpy(), sizes["people"].to_numpy()
    own = Figures(k=int(people.min()), rows=int(rows.sum()), risk=float((rows / people).sum()))
    return merge_figures([own, *(_of_column(name, cells, plan, read) for name, cells in counts.items())])


def _of_column(name: str, cells: pl.DataFrame, plan: TablePlan, read: Read) -> Figures:
    settings = plan.column(name)
    counts = sensitive.by_value(cells, settings, fold=plan.input.fold_case and not plan.privacy.epsilon)
    own = counts.filter(sensitive.MEASURED)
    diversity: Any = sensitive.by_class(own, floor(plan.privacy.l or 1))
    disclosing = sensitive.list_disclosing(counts, settings)
    return Figures(
        l=diversity["distinct"].min(),
        entropy_l=diversity["entropy"].min(),
        numbers=diversity["distinct"].min() if settings.type == "number" else None,
        span=sensitive.smallest_span(own) if settings.type == "number" else None,
        t=float(_distances(name, cells, counts, plan, read).filter(sensitive.MEASURED)["t"].to_numpy().max(initial=0)),
        least_c=diversity["least_c"].max(),
        best_guess=diversity["largest_share"].max(),
        homogeneous=sensitive.count_homogeneous(counts, disclosing, settings),
        disclosing={name: disclosing},
    )


def _distances(name: str, cells: pl.DataFrame, counts: pl.DataFrame, plan: TablePlan, read: Read) -> pl.DataFrame:
    if (distance := plan.t_distance(name)) != "hierarchical":
        return sensitive.ordered_distance(counts) if distance == "ordered" else sensitive.equal_distance(counts)
    try:
        ancestors = json.loads(whole(read(file_of(plan.name, ANCESTORS))))[name]
        return sensitive.hierarchical_distance(sensitive.by_value(cells, ColumnSpec()), ancestors)
    except (ValueError, KeyError, TypeError, StopIteration, pl.exceptions.PolarsError):
        raise RuleNotMet("is damaged.", where=ANCESTORS) from None


def check_sizes(found: Figures, plan: TablePlan, unit: str) -> Iterator[Check]:
    privacy, risk = plan.privacy, found.risk / found.rows
    if privacy.k:
        yield at_least("k", privacy.k, found.k, f"Every class holds at least {privacy.k:,} {unit}.")
    if privacy.max_average_risk:
        words = f"The average risk is at most {privacy.max_average_risk:g}."
        yield at_most("max_average_risk", privacy.max_average_risk, risk, words)
    if privacy.kappa is not None:
        words = f"Privacy, 1 - the average risk, is at least {privacy.kappa:g}."
        yield at_least("kappa", privacy.kappa, 1 - risk, words)


def check_sensitive(found: Figures, plan: TablePlan) -> Iterator[Check]:
    privacy = plan.privacy
    if privacy.l is not None:
        least, what = (
            (found.entropy_l, f"an entropy l of at least {privacy.l:g}")
            if privacy.l_kind == "entropy"
            else (found.l, f"at least {privacy.l:g} different values")
        )
        yield at_least("l", privacy.l, least, f"In each sensitive column, every class has {what}.")
    if privacy.c is not None:
        most = found.least_c or 0.0
        words = f"No class's commonest sensitive value is {privacy.c:g} times as common as those from its l-th on."
        yield Check("c", privacy.c, most if most < float("inf") else None, most < privacy.c, words)
    if privacy.e is not None and privacy.k:
        words = f"Every class has at least {privacy.k:,} different sensitive numbers."
        yield at_least("distinct numbers", privacy.k, found.numbers, words)
        yield at_least("e", privacy.e, found.span, f"In every class they span at least {privacy.e:g}.")
    if privacy.no_homogeneity:
        which = "; ".join(f'in "{name}", {_say_disclosing(found, name)}' for name in plan.roles.sensitive)
        words = f"No class shares one disclosing sensitive value throughout: {which}."
        yield at_most("no_homogeneity", 0, found.homogeneous, words)
    if privacy.t is not None:
        words = f"No class's sensitive values are further than {privacy.t:g} from the whole file's"
        words += f", by {' or '.join(sorted(set(map(plan.t_distance, plan.roles.sensitive))))} distance."
        yield at_most("t", privacy.t, found.t, words)


def _say_disclosing(found: Figures, name: str) -> str:
    """Only 0 and 1 are quoted: another value may be one patient's own."""
    flags: dict[tuple[str, ...] | None, str] = {
        None: "any value",
        ("0", "1"): "both 0 and 1",
        ("0",): "only 0, so a class may be wholly 1",
        ("1",): "only 1, so a class may be wholly 0",
    }
    return flags.get((found.disclosing or {})[name], "only those that the spec lists")


def check_suppression(lost: int, people: int, plan: TablePlan, unit: str) -> Iterator[Check]:
    nothing = "No patient" if plan.whole_patients or plan.dates else "No row"
    if (limit := plan.privacy.max_suppression) < 1:
        words = f"At most {100 * limit:g}% of {unit} were suppressed." if limit else f"{nothing} was suppressed."
        yield at_most("max_suppression", limit, lost / people, words)
