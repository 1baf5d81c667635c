"""Holds every crowd of a written file against the rule, by trying each set of fact columns in turn."""

import json
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cohortveil.check import sensitive
from cohortveil.check.results import Check, at_least, at_most
from cohortveil.check.rows import number_classes
from cohortveil.folder.layout import BROADENED
from cohortveil.runtime import RuleNotMet, announce, parallel_map
from cohortveil.spec import TablePlan
from cohortveil.storage.blocks import Read, whole
from cohortveil.storage.cells import Cells
from cohortveil.text.notation import as_before_defusing
from cohortveil.text.words import say_facts

Numbers = NDArray[np.int64]
_ROWS_A_PART = 20_000
_BLANK, _OPEN = -1, -2


class Crowds(NamedTuple):
    sizes: Numbers
    """Each person's crowd."""
    l: int | None
    """The fewest values that a crowd's cells leave possible in a sensitive column; None if all are blank."""
    homogeneous: int
    """The people in a crowd that shares one disclosing value."""


class _Secret(NamedTuple):
    name: str
    values: Numbers
    """`_OPEN` for a cell that was broadened or withheld, which may stand for a value of its own."""
    discloses: NDArray[np.bool_]


def measure(file: Cells, plan: TablePlan, classes: pl.Series, person: pl.Series, read: Read) -> Crowds:
    """Classes are independent, so they are measured in parts that fit the processor's cache."""
    groups, people = _number(classes), _number(person)
    facts = {name: _number(number_classes(file, [name])).astype(np.int32) for name in plan.roles.facts}
    secrets = [_read_secret(file, name, plan, read) for name in plan.roles.sensitive if plan.roles.facts]
    order = np.lexsort((people, groups))
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    parts = np.split(order, starts[np.flatnonzero(np.diff(starts // _ROWS_A_PART)) + 1])

    done = iter(range(len(parts)))

    def of_part(rows: Numbers) -> tuple[Numbers, NDArray[np.bool_], list[int]]:
        announce("Checking the crowds", next(done), len(parts))
        own = {name: _close_up(labels[rows]) for name, labels in facts.items()}
        hidden = [each._replace(values=each.values[rows], discloses=each.discloses[rows]) for each in secrets]
        return _measure_rows(_close_up(groups[rows]), _close_up(people[rows]), own, hidden, plan.knows)

    found = parallel_map(of_part, parts)
    sizes = np.full(people.max() + 1, len(people))
    np.minimum.at(sizes, people[order], np.concatenate([each[0] for each in found]))
    exposed = np.unique(people[order][np.concatenate([each[1] for each in found])])
    return Crowds(sizes, min((l for each in found for l in each[2]), default=None), len(exposed))


def _number(cells: pl.Series) -> Numbers:
    return cells.rank("dense").cast(pl.Int64).to_numpy() - 1


def _close_up(keys: np.ndarray) -> Numbers:
    """Numbers from 0, equal where the keys are."""
    if keys.max() > 8 * len(keys):
        return np.unique(keys, return_inverse=True)[1]
    return (np.cumsum(np.bincount(keys) > 0) - 1)[keys]


def _count_different(crowd: Numbers, values: Numbers, crowds: int) -> Numbers:
    width = int(values.max(initial=0)) + 1
    pairs = np.sort(crowd * width + values)
    return np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] // width, minlength=crowds)


def _measure_rows(
    groups: Numbers, person: Numbers, facts: dict[str, Numbers], secrets: Sequence[_Secret], knows: int
) -> tuple[Numbers, NDArray[np.bool_], list[int]]:
    """Each row's smallest crowd, whether one of its crowds is homogeneous, and each set of columns' l."""
    least, homogeneous, diversity = np.full(len(groups), len(groups)), np.zeros(len(groups), bool), []
    again = np.flatnonzero(np.bincount(person)[person] > 1)
    known = [(each, np.flatnonzero(each.values >= 0), np.flatnonzero(each.values == _OPEN)) for each in secrets]
    varying = [name for name, labels in facts.items() if labels.any()]
    for names in (names for count in range(knows + 1) for names in combinations(varying, count)):
        crowd = groups
        for name in names:
            crowd = crowd * (facts[name].max() + 1) + facts[name]
            crowd = _close_up(crowd) if crowd.max() > len(crowd) else crowd
        rows = np.bincount(crowd)
        people = rows - np.bincount(crowd[again], minlength=len(rows))
        people += _count_different(crowd[again], person[again], len(rows))
        np.minimum(least, people[crowd], out=least)
        for secret, exact, open_ in (each for each in known if each[0].name not in names):
            values = _count_different(crowd[exact], secret.values[exact], len(rows))
            values += np.bincount(crowd[open_], minlength=len(rows))
            diversity += [int(values[values > 0].min())] if values.any() else []
            if (values == 1).any():
                homogeneous |= ((values == 1) & (np.bincount(crowd, secret.discloses) > 0))[crowd]
    return least, homogeneous, diversity


def _read_secret(file: Cells, name: str, plan: TablePlan, read: Read) -> _Secret:
    settings, cells = plan.column(name), file[name]
    try:
        broad = json.loads(whole(read(BROADENED)))[name] if name in plan.roles.facts else []
        open_ = as_before_defusing(cells).is_in(pl.Series(broad, dtype=pl.String).implode())
    except (ValueError, KeyError, TypeError):
        raise RuleNotMet("is damaged.", where=BROADENED) from None
    texts = cells.set(open_, "").unique()
    counts = sensitive.count_cells(pl.int_range(len(texts), eager=True), texts)
    values = sensitive.by_value(counts, settings, fold=plan.input.fold_case).sort("class")
    listed, value = sensitive.list_disclosing(values, settings), values["value"]
    discloses = value.is_not_null() if listed is None else sensitive.among(value, listed, settings).fill_null(False)
    at = cells.set(open_, "").replace_strict(texts, pl.int_range(len(texts), eager=True)).to_numpy()
    numbers = (value.rank("dense").cast(pl.Int64) - 1).fill_null(_BLANK).to_numpy()
    return _Secret(name, np.where(open_, _OPEN, numbers[at]), discloses.to_numpy()[at])


def check(found: Crowds, plan: TablePlan, unit: str) -> Iterator[Check]:
    privacy, facts = plan.privacy, say_facts(plan.knows)
    if plan.roles.facts:
        words = f"At least {privacy.k or 1:,} {unit} share each row's class and any {facts} of it: its crowd."
        yield at_least("knows", privacy.k or 1, int(found.sizes.min()), words)
    if plan.roles.facts and privacy.l is not None and privacy.l_kind == "distinct":
        words = f"In each sensitive column, every crowd leaves at least {privacy.l:g} different values possible."
        yield at_least("l in crowds", privacy.l, found.l, words)
    if plan.roles.facts and privacy.no_homogeneity:
        words = "No crowd shares one disclosing sensitive value throughout."
        yield at_most("no_homogeneity in crowds", 0, found.homogeneous, words)
    if privacy.max_overall_risk and (context := plan.context):
        risk = context.chance_of_attempt * float((np.max if context.is_public else np.mean)(1 / found.sizes))
        words = f"The overall risk in its context is at most {privacy.max_overall_risk:g}."
        yield at_most("max_overall_risk", privacy.max_overall_risk, risk, words)
