"""The blocks of entries that share a label of each fact, for all the classes of a table or a cohort."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from cohortveil.cohort.codes import Bools, Ints, Packed, combine, mark_repeats, row_with_each, sort_distinct
from cohortveil.cohort.column import Column
from cohortveil.cohort.table import Table
from cohortveil.grouping.bundles import Bundle
from cohortveil.grouping.partition import Groups
from cohortveil.grouping.rule import disclosing
from cohortveil.grouping.specialize import (
    ANYWHERE,
    BY_NODE,
    IN_STEPS,
    MOST_ROWS_OF_A_PERSON,
    Batch,
    Promise,
    Trees,
    Watched,
    specialize,
)
from cohortveil.runtime.progress import announce
from cohortveil.runtime.result import Record
from cohortveil.runtime.threads import parallel_map
from cohortveil.spec.plan import TablePlan

_ENTRIES_A_BATCH = 300_000
_MOST_VALUES, _MOST_OF_A_PATIENT = 32, 256


class Secret(NamedTuple):
    """A sensitive column that every crowd must be diverse in."""

    column: Column
    discloses: Bools
    unit: Ints | None = None
    """The unit of each of its rows; None where the units are the rows."""


class Holders(Record):
    """The units that hold the facts: rows, or whole patients."""

    promise: Promise
    classes: Groups
    person: Ints
    secrets: Sequence[Secret] = ()

    @classmethod
    def of_rows(cls, table: Table, classes: Groups) -> Self:
        promise = promise_of(table.plan)
        return cls(promise, classes, table.person, list_secrets(table) if promise.asks_diversity else ())


class Entries(Record):
    """One fact, as the units hold it."""

    leaf: Packed
    layers: Sequence[Ints]
    """Each leaf's node in each layer, from the broadest."""
    unit: Ints | None = None
    """The unit of each entry; None where every unit has one, in their order."""
    cut: int = BY_NODE
    weight: float = 1.0
    columns: tuple[Column, ...] = ()
    within: Packed | None = None
    """Blocks that it starts from, which must be safe."""
    ties: Ints | None = None
    """Of entries with one leaf, the lowest here stay behind first. By default chance decides."""
    smallest: int = 0

    @classmethod
    def of(cls, bundle: Bundle, unit: Ints | None = None) -> Self:
        """A patient who has a value twice gives up one of them first, and so still shows it."""
        ties = None if unit is None or bundle.ordered or not len(unit) else 1 - mark_repeats(unit, bundle.leaf)
        cut = ANYWHERE if bundle.ordered else BY_NODE
        return cls(bundle.leaf, bundle.layers, unit, cut, bundle.weight, bundle.columns, ties=ties)

    @classmethod
    def fixed(cls, labels: Packed, unit: Ints | None = None) -> Self:
        """A fact that has its labels already. The others are split around it."""
        return cls(np.zeros(len(labels), np.uint8), [np.zeros(1, np.int64)], unit, within=labels)


class Blocks(NamedTuple):
    block: Packed
    """Each entry's, from 1; 0 where its unit is suppressed. No block spans two classes."""
    leaf: Packed
    """Each entry's, which a cut in steps may have lowered."""


class _ByUnit(NamedTuple):
    """Entries in the order in which their units are worked on."""

    order: Ints
    ends: Ints

    @classmethod
    def of(cls, place: Ints, unit: Ints | None, units: Ints) -> "_ByUnit":
        if unit is None:
            return cls(units, np.arange(len(units) + 1))
        order = np.flatnonzero(place[unit] >= 0)
        order = order[np.argsort(place[unit[order]], kind="stable")]
        return cls(order, np.searchsorted(place[unit[order]], np.arange(len(units) + 1)))

    def between(self, low: int, high: int) -> tuple[Ints, Ints]:
        """Those of these units, and the unit of each, from 0."""
        ends = self.ends[low : high + 1]
        return self.order[ends[0] : ends[-1]], np.repeat(np.arange(high - low), np.diff(ends))


def promise_of(plan: TablePlan) -> Promise:
    privacy = plan.privacy
    l = int(privacy.l or 1) if privacy.l_kind == "distinct" else 1
    return Promise(privacy.k or 1, plan.knows, l, int(plan.forbids_shared_values))


def list_secrets(table: Table, unit: Ints | None = None) -> list[Secret]:
    return [Secret(column, disclosing(table, column), unit) for column in table.sensitive]


def find_blocks(holders: Holders, facts: Sequence[Entries], rng: np.random.Generator) -> list[Blocks]:
    """For each fact, the weightiest first. Every class must meet the rule.

    Classes are independent, so batches of them run side by side.
    """
    classes, (trees, offsets) = holders.classes, _stack(facts)
    units = classes.order[np.lexsort((holders.person[classes.order], classes.labels[classes.order]))]
    place = np.full(len(classes.labels), -1)
    place[units] = np.arange(len(units))
    shared = {id(fact.unit): fact.unit for fact in facts}  # The facts of one table have the same units.
    by_unit = {key: _ByUnit.of(place, unit, units) for key, unit in shared.items()}
    watched, values = _watch(holders, facts, place, units)
    batch_of = sum(by_unit[id(fact.unit)].ends[classes.starts[:-1]] for fact in facts) // _ENTRIES_A_BATCH
    edges = np.append(np.flatnonzero(np.diff(batch_of, prepend=-1)), classes.count)
    found = [Blocks(np.zeros(len(f.leaf), np.int32), f.leaf.copy() if f.cut == IN_STEPS else f.leaf) for f in facts]
    seeds = rng.integers(2**63, size=len(edges))

    def run(at: int) -> None:
        low, high = classes.starts[edges[at]], classes.starts[edges[at + 1]]
        announce("Choosing the facts' labels", int(low), len(units))
        group, own = classes.labels[units[low:high]] - edges[at], np.random.default_rng(seeds[at])
        between = {key: each.between(low, high) for key, each in by_unit.items()}
        entries = [between[id(fact.unit)] for fact in facts]
        if not any(len(rows) for rows, _ in entries):
            return
        batch, starts, number = _lay_out(facts, offsets, entries, group, holders.person[units[low:high]], own)
        held, whose = values.between(low, high)
        ends = np.searchsorted(whose, np.arange(high - low + 1))
        specialize(
            holders.promise, trees, batch, watched._replace(values=watched.values[held], value_ends=ends), starts
        )
        begins = np.diff(batch.block[batch.order], prepend=-1) | np.diff(group[batch.unit[batch.order]], prepend=-1)
        block = np.empty(len(number), np.int32)
        block[batch.order] = np.maximum.accumulate((begins != 0) * np.arange(len(number)))
        first = 0
        for fact, offset, (rows, _), into in zip(facts, offsets, entries, found, strict=True):
            mine = number[first : first + len(rows)]  # A block is named by the place of one of its entries.
            into.block[rows] = block[mine] - first + by_unit[id(fact.unit)].ends[low] + 1
            first += len(rows)
            if fact.cut == IN_STEPS:
                into.leaf[rows] = batch.leaf[mine] - offset

    parallel_map(run, range(len(edges) - 1))
    return found


def _lay_out(
    facts: Sequence[Entries],
    offsets: Ints,
    entries: Sequence[tuple[Ints, Ints]],
    group: Ints,
    person: Ints,
    rng: np.random.Generator,
) -> tuple[Batch, Ints, Ints]:
    """The batch, where each class's roots start, and its number for each of the entries, fact after fact."""
    orders, roots, first = [], [], 0
    for at, (fact, (rows, unit)) in enumerate(zip(facts, entries, strict=True)):
        root = group[unit] if fact.within is None else combine([group[unit], fact.within[rows]])
        order = _sort(root, fact.leaf[rows], None if fact.ties is None else fact.ties[rows], rng)
        begins = np.flatnonzero(np.diff(root[order], prepend=-1))
        fields = at, begins + first, np.append(begins[1:], len(rows))[: len(begins)] + first
        universal = fact.unit is None and fact.within is None
        roots.append(np.column_stack(np.broadcast_arrays(*fields, universal, group[unit[order[begins]]])))
        orders.append(order + first)
        first += len(rows)
    unit = np.concatenate([unit for _, unit in entries])
    leaf = np.concatenate([f.leaf[rows] + offset for f, offset, (rows, _) in zip(facts, offsets, entries, strict=True)])
    by_unit, listed = Groups(unit).order, np.concatenate(roots)
    number, listed = row_with_each(by_unit), listed[np.argsort(listed[:, -1], kind="stable")]
    batch = Batch(
        leaf=leaf[by_unit].astype(np.int32),
        unit=unit[by_unit].astype(np.int32),
        ends=np.searchsorted(unit[by_unit], np.arange(len(group) + 1)),
        first=_first_units(group, person),
        order=number[np.concatenate(orders)].astype(np.int32),
        roots=np.ascontiguousarray(listed[:, :-1]),
        block=np.zeros(len(unit), np.int32),
    )
    return batch, np.append(np.flatnonzero(np.diff(listed[:, -1], prepend=-1)), len(listed)), number


def _sort(root: Ints, leaf: Packed, ties: Ints | None, rng: np.random.Generator) -> Ints:
    """Ties are broken afresh for each fact. Were the same rows always to give up their value, they could be told."""
    order = rng.permutation(len(leaf))
    order = order if ties is None else order[np.argsort(ties[order], kind="stable")]
    keys = (root[order] * (int(leaf.max(initial=0)) + 1) + leaf[order]) * len(leaf) + np.arange(len(leaf))
    return order[np.sort(keys) % max(len(leaf), 1)]


def _first_units(group: Ints, person: Ints) -> np.ndarray:
    places = np.arange(len(person))
    first = np.maximum.accumulate(places * ((np.diff(person, prepend=-1) | np.diff(group, prepend=-1)) != 0))
    return np.where(places - first < MOST_ROWS_OF_A_PERSON, first, -1).astype(np.int32)


def _stack(facts: Sequence[Entries]) -> tuple[Trees, Ints]:
    """All the trees side by side, made equally deep from the top; and where each one's leaves start."""
    depth = max(len(fact.layers) for fact in facts)
    padded = [np.pad(np.array(fact.layers, np.int32), ((depth - len(fact.layers), 0), (0, 0))) for fact in facts]
    trees = Trees(
        np.hstack(padded),
        np.array([fact.cut for fact in facts], np.int64),
        np.array([fact.weight for fact in facts], np.float64),
        np.array([fact.smallest for fact in facts], np.int64),
    )
    return trees, np.cumsum([0, *(tree.shape[1] for tree in padded[:-1])])


def _watch(holders: Holders, facts: Sequence[Entries], place: Ints, units: Ints) -> tuple[Watched, _ByUnit]:
    """Of many values, several are counted as one. That can only understate a crowd's diversity."""
    secrets, nothing = holders.secrets, np.zeros(0, np.int64)
    most = _MOST_VALUES if all(each.unit is None for each in secrets) else _MOST_OF_A_PATIENT
    width = 1 + min(max((len(each.column.values) for each in secrets), default=1), max(most, 4 * holders.promise.l))
    discloses, pairs = np.zeros((len(secrets), width), np.int32), [nothing]
    for at, (column, telling, unit) in enumerate(secrets):
        value = 1 + np.argsort(np.argsort(-column.counts, kind="stable")) % (width - 1)
        discloses[at, value[telling & ~np.isnan(column.values)]] = 1
        rows = np.flatnonzero(column.codes != column.blank)
        start = (rows if unit is None else unit[rows]) * discloses.size + at * width
        pairs += [start, start + value[column.packed[rows]]]
    unit, values = np.divmod(sort_distinct(np.concatenate(pairs)), max(discloses.size, 1))
    own = [next((at for at, fact in enumerate(facts) if each.column in fact.columns), -1) for each in secrets]
    return Watched(values.astype(np.int32), nothing, discloses, np.array(own, np.int64)), _ByUnit.of(place, unit, units)
