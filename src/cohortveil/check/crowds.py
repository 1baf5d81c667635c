"""Holds every crowd of a written file against the rule, by trying each set of fact columns in turn."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations_with_replacement, pairwise
from typing import NamedTuple, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cohortveil.check import sensitive
from cohortveil.check.results import Check, at_least, at_most
from cohortveil.check.rows import number_classes
from cohortveil.folder.layout import BROADENED, file_of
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
    exposed: Sequence[int] | Numbers = ()
    """Who those are, by their place in `sizes`."""


class Held(NamedTuple):
    """One column, as the units have it: rows, or whole patients."""

    codes: Numbers
    ends: Numbers | None = None
    """Where each unit's codes start, and where the last one's end. None where each has one."""

    @classmethod
    def of(cls, codes: Numbers, unit: Numbers | None, units: int) -> "Held":
        """A unit has a code once, however many of its rows do. Each open cell may be a value of its own."""
        if unit is None:
            return cls(codes)
        order = np.lexsort((codes, unit))
        codes, unit = codes[order], unit[order]
        new = (np.diff(unit, prepend=-1) != 0) | (np.diff(codes, prepend=_OPEN) != 0) | (codes == _OPEN)
        return cls(codes[new], np.searchsorted(unit[new], np.arange(units + 1)))

    def spread(self, units: Numbers | slice) -> tuple[Numbers | slice, Numbers]:
        """The codes of these units, and for each, which of them it is of."""
        if self.ends is None:
            return slice(None), self.codes[units]
        starts, counts = self.ends[:-1][units], np.diff(self.ends)[units]
        of = np.repeat(np.arange(len(counts)), counts)
        return of, self.codes[np.arange(len(of)) + (starts - np.cumsum(counts) + counts)[of]]

    def take(self, units: Numbers) -> "Held":
        of, codes = self.spread(units)
        return Held(codes, None if isinstance(of, slice) else np.searchsorted(of, np.arange(len(units) + 1)))


class Secret(NamedTuple):
    name: str
    values: Held
    """`_OPEN` for a cell that was broadened or withheld, which may stand for a value of its own."""
    discloses: NDArray[np.bool_]
    """For each value."""


Facts = Mapping[tuple[str, ...], Held]
"""By the columns that each is made of."""


def measure(
    file: Cells,
    plan: TablePlan,
    classes: pl.Series,
    person: pl.Series,
    read: Read,
    spellings: Mapping[str, pl.Series] | None = None,
) -> Crowds:
    """Of rows that are each seen alone.

    Where these are only some of a file's classes, `spellings` has every text of each sensitive column in all of it.
    """
    facts = {names: Held(number(number_classes(file, names)).astype(np.int32)) for names in plan.list_facts()}
    watched = plan.roles.sensitive if plan.roles.facts else ()
    secrets = [read_secret(file, name, plan, read, (spellings or {}).get(name)) for name in watched]
    return measure_units(number(classes), number(person), facts, secrets, plan.knows)


def measure_units(groups: Numbers, people: Numbers, facts: Facts, secrets: Sequence[Secret], knows: int) -> Crowds:
    """Classes are independent, so they are measured in parts that fit the processor's cache."""
    order = np.lexsort((people, groups))
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    parts = np.split(order, starts[np.flatnonzero(np.diff(starts // _ROWS_A_PART)) + 1])
    done = iter(range(len(parts)))

    def of_part(units: Numbers) -> tuple[Numbers, NDArray[np.bool_], list[int]]:
        announce("Checking the crowds", next(done), len(parts))
        taken = ((names, held.take(units)) for names, held in facts.items())
        own = {names: held._replace(codes=_close_up(held.codes)) for names, held in taken if len(held.codes)}
        hidden = [each._replace(values=each.values.take(units)) for each in secrets]
        return _measure_part(_close_up(groups[units]), _close_up(people[units]), own, hidden, knows)

    found = parallel_map(of_part, parts)
    sizes = np.full(people.max() + 1, len(people))
    np.minimum.at(sizes, people[order], np.concatenate([each[0] for each in found]))
    exposed = np.unique(people[order][np.concatenate([each[1] for each in found])])
    return Crowds(sizes, min((l for each in found for l in each[2]), default=None), len(exposed), exposed)


def number(cells: pl.Series) -> Numbers:
    return cells.rank("dense").cast(pl.Int64).to_numpy() - 1


def _close_up(keys: np.ndarray) -> Numbers:
    """Numbers from 0, equal where the keys are."""
    if keys.max() > 8 * len(keys):
        return np.unique(keys, return_inverse=True)[1]
    return (np.cumsum(np.bincount(keys) > 0) - 1)[keys]


def _count_pairs(crowd: Numbers, values: Numbers) -> tuple[Numbers, Numbers, Numbers]:
    """Each crowd and value that go together, and how often."""
    width = int(values.max(initial=0)) + 1
    pairs = np.sort(crowd * width + values)
    starts = np.flatnonzero(np.diff(pairs, prepend=-1))
    return *np.divmod(pairs[starts], width), np.diff(starts, append=len(pairs))


def _measure_part(
    groups: Numbers, person: Numbers, facts: Facts, secrets: Sequence[Secret], knows: int
) -> tuple[Numbers, NDArray[np.bool_], list[int]]:
    """Each unit's smallest crowd, whether one of its crowds is homogeneous, and each set of columns' l."""
    least, homogeneous, diversity = np.full(len(groups), len(groups)), np.zeros(len(groups), bool), list[int]()
    again, every = np.flatnonzero(np.bincount(person)[person] > 1), np.arange(len(groups))
    varying = [names for names, held in facts.items() if held.ends is not None or held.codes.any()]
    for chosen in (each for count in range(knows + 1) for each in combinations_with_replacement(varying, count)):
        if any(one == other and facts[one].ends is None for one, other in pairwise(chosen)):
            continue
        crowd, units = groups, cast("Numbers | slice", slice(None))
        for names in chosen:
            of, codes = facts[names].spread(units)
            units = units if isinstance(of, slice) else every[units][of]
            crowd = crowd[of] * (facts[names].codes.max() + 1) + codes
            crowd = _close_up(crowd) if crowd.max(initial=0) > len(crowd) else crowd
        people = np.bincount(crowd)
        people -= np.bincount(crowd[again], minlength=len(people))  # Only rows that are seen alone share a person.
        people += np.bincount(_count_pairs(crowd[again], person[again])[0], minlength=len(people))
        np.minimum.at(least, every[units], people[crowd])
        for secret in (each for each in secrets if not any(each.name in names for names in chosen)):
            values, shared = _measure_secret(secret, crowd, units, len(people))
            diversity += [int(values[values > 0].min())] if values.any() else []
            homogeneous[every[units][shared[crowd]]] = True
    return least, homogeneous, diversity


def _measure_secret(
    secret: Secret, crowd: Numbers, units: Numbers | slice, crowds: int
) -> tuple[Numbers, NDArray[np.bool_]]:
    """For each crowd: the values that it leaves possible, and whether all who have any share a disclosing one."""
    of, values = secret.values.spread(units)
    whose, told = np.arange(len(crowd))[of], np.zeros(len(crowd), bool)
    told[whose[values != _BLANK]] = True
    where, value, holders = _count_pairs(crowd[whose[values >= 0]], values[values >= 0])
    shared = np.zeros(crowds, bool)
    shared[where[secret.discloses[value] & (holders == np.bincount(crowd[told], minlength=crowds)[where])]] = True
    return np.bincount(np.append(where, crowd[whose[values == _OPEN]]), minlength=crowds), shared


def read_secret(file: Cells, name: str, plan: TablePlan, read: Read, spellings: pl.Series | None = None) -> Secret:
    settings, cells = plan.column(name), file[name]
    try:
        broad = json.loads(whole(read(file_of(plan.name, BROADENED))))[name] if name in plan.roles.facts else []
        broad = pl.Series(broad, dtype=pl.String).implode()
    except (ValueError, KeyError, TypeError):
        raise RuleNotMet("is damaged.", where=BROADENED) from None
    texts, open_ = cells.unique() if spellings is None else spellings, as_before_defusing(cells).is_in(broad)
    texts = texts.set(as_before_defusing(texts).is_in(broad), "").unique()
    counts = sensitive.count_cells(pl.int_range(len(texts), eager=True), texts)
    values = sensitive.by_value(counts, settings, fold=plan.input.fold_case).sort("class")
    listed, value = sensitive.list_disclosing(values, settings), values["value"]
    discloses = value.is_not_null() if listed is None else sensitive.among(value, listed, settings).fill_null(False)
    at = cells.set(open_, "").replace_strict(texts, pl.int_range(len(texts), eager=True)).to_numpy()
    numbers = (value.rank("dense").cast(pl.Int64) - 1).fill_null(_BLANK).to_numpy()
    telling = np.isin(np.arange(len(numbers)), numbers[discloses.to_numpy()])
    return Secret(name, Held(np.where(open_, _OPEN, numbers[at])), telling)


def check(found: Crowds, plan: TablePlan, unit: str) -> Iterator[Check]:
    privacy, facts = plan.privacy, say_facts(plan.knows)
    if plan.has_facts:
        words = f"At least {privacy.k or 1:,} {unit} share each row's class and any {facts} of it: its crowd."
        if plan.whole_patients:
            words = f"At least {privacy.k or 1:,} {unit} share each patient's class and any {facts} of hers: her crowd."
        yield at_least("knows", privacy.k or 1, int(found.sizes.min()), words)
    if plan.has_facts and privacy.l is not None and privacy.l_kind == "distinct":
        words = f"In each sensitive column, every crowd leaves at least {privacy.l:g} different values possible."
        yield at_least("l in crowds", privacy.l, found.l, words)
    if plan.has_facts and plan.forbids_shared_values:
        words = "No crowd shares one disclosing sensitive value throughout."
        yield at_most("no_homogeneity in crowds", 0, found.homogeneous, words)
    if privacy.max_overall_risk and (context := plan.context):
        risk = context.chance_of_attempt * float((np.max if context.is_public else np.mean)(1 / found.sizes))
        words = f"The overall risk in its context is at most {privacy.max_overall_risk:g}."
        yield at_most("max_overall_risk", privacy.max_overall_risk, risk, words)
