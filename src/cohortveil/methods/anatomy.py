"""Anatomy: Xiao and Tao, "Anatomy: simple and effective privacy preservation"."""

import heapq

import numpy as np

from cohortveil.cohort import Ints, Table
from cohortveil.folder.layout import COUNT, GROUP
from cohortveil.grouping import Groups, Recoding, untouched
from cohortveil.guarantees.anatomy import ANATOMIZED
from cohortveil.methods.base import Method, Options, Randomness
from cohortveil.runtime import BadInput, RuleNotMet
from cohortveil.spec import locate


def anatomy(table: Table, options: Options, randomness: Randomness) -> Recoding:
    """Put rows at random in groups of l or more different sensitive values, which are published apart from the rows.

    Guarantees: a guess at a row's sensitive value from its group succeeds at most once in l.
    Assumes: the attacker has no other clue to it. A quasi-identifier or kept column that predicts it undoes this.
    Leaves open: quasi-identifiers stay exact, so there is no k-anonymity and membership shows.
    """
    _require_fit(table)
    column, l = table.sensitive[0], int(table.plan.privacy.l or 1)
    rows = randomness.secret.permutation(np.flatnonzero(column.codes != column.blank))
    counts = np.bincount(column.codes[rows], minlength=1)
    if counts.max() * l > len(rows):
        raise RuleNotMet(
            f'Anatomy cannot give l = {l}: one value of "{column.name}" is in more than 1 in {l} of the rows.',
            remedy=f"Lower l to {len(rows) // counts.max()}, or use a method that forms classes.",
        )
    labels = np.full(table.rows, table.rows)  # Blanks hide nothing, so they share a group of their own.
    labels[rows[np.argsort(column.codes[rows], kind="stable")]] = _deal(counts, l, randomness.secret)
    groups = Groups.of(labels)
    unordered = Groups(randomness.secret.permutation(groups.count)[groups.labels])
    return Recoding(unordered, {column.name: untouched(column) for column in table.quasi})


def _deal(counts: Ints, l: int, rng: np.random.Generator) -> Ints:
    """The group of each row, value after value. Each group takes a row from each of the l fullest buckets."""
    dealt: list[list[int]] = [[] for _ in counts]
    buckets = [(-int(count), rng.random(), code) for code, count in enumerate(counts) if count]
    heapq.heapify(buckets)
    groups = 0
    while len(buckets) >= l:
        for left, _, code in [heapq.heappop(buckets) for _ in range(l)]:
            dealt[code].append(groups)
            if left < -1:
                heapq.heappush(buckets, (left + 1, rng.random(), code))
        groups += 1
    for left, _, code in buckets:
        dealt[code] += rng.choice(np.setdiff1d(np.arange(groups), dealt[code]), -left, replace=False).tolist()
    return np.array([group for of_value in dealt for group in of_value], np.int64)


def _require_fit(table: Table) -> None:
    plan = table.plan
    if len(table.sensitive) != 1 or plan.privacy.l_kind != "distinct":
        raise BadInput(
            "anatomy takes one sensitive column and a plain l.",
            where=locate(plan),
            remedy="Change the spec so, or use a method that forms classes.",
        )
    if clash := [name for name in table.cells.columns if name == GROUP or name == table.sensitive[0].name == COUNT]:
        raise BadInput(
            "anatomy writes a column of this name.", where=table.origin.locate(clash[0]), remedy="Rename it."
        )
    links = (table.cells[name].str.strip_chars() for name in plan.released_identifiers)
    if table.people < table.rows or any(link.filter(link != "").is_duplicated().any() for link in links):
        raise RuleNotMet(
            "Anatomy cannot protect people who have several rows: the value that their groups share is theirs.",
            remedy="Keep one row for each person, or use a method that forms classes.",
        )


ANATOMY = Method(
    "anatomy",
    anatomy,
    Options,
    meets=frozenset({"l"}),
    needs="l",
    guarantee=ANATOMIZED,
    writes_labels=False,
    description="Rows were put in groups, and their sensitive values moved to a second file that gives them by group.",
    offer=(
        "Two files",
        "Sensitive values are given only by group. The rest is exact, and shows who is in the file.",
    ),
)
