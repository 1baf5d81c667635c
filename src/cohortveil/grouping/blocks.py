"""The blocks of rows that share a label of each fact, for all the classes of a table."""

from collections.abc import Sequence

import numpy as np

from cohortveil.cohort import Ints, Table
from cohortveil.cohort.codes import Packed
from cohortveil.grouping.bundles import Bundle
from cohortveil.grouping.partition import Groups
from cohortveil.grouping.rule import disclosing
from cohortveil.grouping.specialize import MOST_ROWS_OF_A_PERSON, Facts, Promise, Watched, specialize
from cohortveil.runtime import announce, parallel_map

_CELLS_A_BATCH = 300_000
_MOST_VALUES = 32


def promise_of(table: Table) -> Promise:
    privacy = table.plan.privacy
    l = int(privacy.l or 1) if privacy.l_kind == "distinct" else 1
    return Promise(privacy.k or 1, table.plan.knows, l, int(privacy.no_homogeneity))


def find_blocks(table: Table, bundles: Sequence[Bundle], classes: Groups, rng: np.random.Generator) -> list[Packed]:
    """For each bundle, each row's block, from 1; 0 for a suppressed row. No block spans two classes.

    Every class must meet the rule. Classes are independent, so batches of them run side by side.
    """
    promise = promise_of(table)
    watched, (nodes, offsets) = _watch(table, bundles, promise), _stack(bundles)
    ordered = np.array([bundle.ordered for bundle in bundles], np.int64)
    weights = np.array([bundle.weight for bundle in bundles])
    batch_of = classes.starts[:-1] * len(bundles) // _CELLS_A_BATCH
    edges = np.append(np.flatnonzero(np.diff(batch_of, prepend=-1)), classes.count)
    found, seeds = np.zeros((len(bundles), table.rows), np.int32), rng.integers(2**63, size=len(edges))

    def run(batch: int) -> None:
        starts = classes.starts[edges[batch] : edges[batch + 1] + 1]
        announce("Choosing the facts' labels", int(starts[0]), int(classes.starts[-1]))
        own = np.random.default_rng(seeds[batch])
        rows = own.permutation(classes.order[starts[0] : starts[-1]])
        rows = rows[np.lexsort((table.person[rows], classes.labels[rows]))]
        group = classes.labels[rows] - edges[batch]
        leaves = np.array([bundle.leaf[rows] for bundle in bundles], np.int32)
        order = np.array([_sort(leaf, group, own) for leaf in leaves], np.int32)
        first, block = _first_rows(group, table.person[rows]), np.zeros((len(rows), len(bundles)), np.int32)
        facts = Facts(leaves + offsets[:, None], nodes, ordered, weights, order, first, block)
        specialize(promise, facts, watched._replace(values=watched.values.take(rows, axis=1)), starts - starts[0])
        for fact, blocks in enumerate(block.T):  # A block is named by the place of one of its rows.
            placed = blocks[facts.order[fact]]
            begins = np.flatnonzero(np.diff(placed, prepend=-1) | np.diff(group, prepend=-1))
            found[fact, rows[facts.order[fact]]] = np.repeat(starts[0] + begins + 1, np.diff(begins, append=len(rows)))

    parallel_map(run, range(len(edges) - 1))
    return list(found)


def _sort(leaf: np.ndarray, group: Ints, rng: np.random.Generator) -> Ints:
    """Ties are broken afresh for each fact. Were the same rows always to give up their value, they could be told."""
    order = rng.permutation(len(leaf))
    keys = (group[order] * (int(leaf.max()) + 1) + leaf[order]) * len(leaf) + np.arange(len(leaf))
    return order[np.sort(keys) % len(leaf)]


def _first_rows(group: Ints, person: Ints) -> np.ndarray:
    places = np.arange(len(person))
    first = np.maximum.accumulate(places * ((np.diff(person, prepend=-1) | np.diff(group, prepend=-1)) != 0))
    return np.where(places - first < MOST_ROWS_OF_A_PERSON, first, -1).astype(np.int32)


def _stack(bundles: Sequence[Bundle]) -> tuple[np.ndarray, np.ndarray]:
    """All the trees side by side, made equally deep from the top; and where each one's leaves start."""
    depth = max(len(bundle.layers) for bundle in bundles)
    padded = [
        np.pad(np.array(bundle.layers, np.int32), ((depth - len(bundle.layers), 0), (0, 0))) for bundle in bundles
    ]
    return np.hstack(padded), np.cumsum([0, *(tree.shape[1] for tree in padded[:-1])], dtype=np.int32)


def _watch(table: Table, bundles: Sequence[Bundle], promise: Promise) -> Watched:
    """Of many values, several are counted as one. That can only understate a crowd's diversity."""
    columns = table.sensitive if promise.asks_diversity else ()
    width = min(max((len(column.values) for column in columns), default=1), max(_MOST_VALUES, 4 * promise.l))
    values, discloses = np.zeros((len(columns), table.rows), np.int32), np.zeros((len(columns), width), np.int32)
    for at, column in enumerate(columns):
        value = np.argsort(np.argsort(-column.counts, kind="stable")) % width
        known = ~np.isnan(column.values)
        values[at] = np.where(known, value, -1)[column.packed]
        discloses[at, value[known & disclosing(table, column)]] = 1
    facts = {column.name: at for at, bundle in enumerate(bundles) for column in bundle.columns}
    return Watched(values, discloses, np.array([facts.get(column.name, -1) for column in columns], np.int64))
