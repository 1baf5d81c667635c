"""A release's summary: evidence/summary.json."""

from typing import Any

from cohortveil.check.results import Histories
from cohortveil.consent.results import ConsentSummary
from cohortveil.guarantees.results import Verdict
from cohortveil.risk.results import Assessment
from cohortveil.runtime import Result
from cohortveil.utility.results import SubgroupCost, Utility

SUMMARY_VERSION = 1


class ColumnChange(Result):
    """What became of one input column. `loss`, `false_cells` and `vanished` are for quasi-identifiers."""

    name: str
    role: str
    type: str | None
    change: str
    """What was done to it, in words."""
    loss: float | None = None
    false_cells: int = 0
    """For a quasi-identifier of categories: the released cells that show another category than the patient's."""
    vanished: tuple[str, ...] = ()
    """The bands that no released row shows. Those of a few people go under one name."""
    true: bool = False
    """Whether every released cell is true of its row."""
    bits: float | None = None
    """The entropy of its true cells."""
    bits_kept: float | None = None
    """For a quasi-identifier or a fact: the entropy of its true cells, and how much of that the released ones tell."""


class Contradiction(Result):
    """Released rows that break what held in every row of the input.

    `kind` is "order" where `first`'s date is now after `second`'s, and "flag" where it stands without `second`'s flag.
    """

    kind: str
    first: str
    second: str
    rows: int


class TableRows(Result):
    """What became of one table's rows. `removed` counts, by reason, those that went before or beside suppression."""

    name: str
    input_rows: int
    rows: int
    people: int
    removed: dict[str, int]
    """The rows that were `truncated`, `shortened`, `waiting` or `withheld`."""
    joined_with: dict[str, str]
    """The tables that its rows belong to, each with the column that says to which row."""
    file: str = ""
    """Its file in share/."""


class Timing(Result):
    """What became of the dates. `start` and `end` are the span within which they were shifted."""

    action: str
    start: str | None
    end: str | None
    blanked: int
    """The dates that were cut off or taken for placeholders."""
    singled_out: int | None
    """Where dates are kept: the patients with an interval that nobody else in their class has."""
    too_early: int = 0
    """The required dates that now precede an event which they followed."""


class Series(Result):
    """A release's place in its series. `after` is the SHA-256 of the last one's first table."""

    release: int
    """Its number in the series."""
    after: str
    """The hash of the first table's file in the release that it continues."""
    newcomers: int
    absent: int
    """The patients of the last release who are not in this one."""
    absent_exposed: int
    """Those of them whose class has fewer than k such patients."""


class Summary(Result):
    """A release's figures: evidence/summary.json."""

    method: str
    guarantee: Verdict
    holds: bool
    """Whether every check passed on the written files. A release that fails is never left."""
    before: Assessment
    """The input's risk."""
    after: Assessment
    """The risk of the files as they were written."""
    suppressed_rows: int
    """The rows that the method left out."""
    suppressed_people: int
    unsampled_rows: int
    """The rows that `sample` or the cap on a person's rows left out. They are not scored."""
    loss: float | None
    """The mean over the quasi-identifiers: 0 if untouched, and 1 if replaced by their overall mean or mode."""
    utility: Utility
    linked: tuple[Histories, ...]
    """For each column that links a person's rows."""
    columns: tuple[ColumnChange, ...]
    fairness: tuple[SubgroupCost, ...]
    """What each subgroup paid."""
    method_figures: dict[str, Any]
    """The method's own, such as `k_used`, `class_size`, `levels` or `marginals`."""
    kept_by_glob: tuple[str, ...]
    """The kept columns that the spec did not name one by one."""
    seeded: bool
    sha256: str
    """Of the first table's shared file."""
    notes: tuple[str, ...]
    consent: ConsentSummary | None = None
    contradictions: tuple[Contradiction, ...] = ()
    leaks_with_earlier: bool = False
    """Whether the register found an earlier release together with which an attack works."""
    information_kept: float | None = None
    """Over quasi-identifiers and facts: the mutual information of true and released cells, over the true cells'
    entropy."""
    overall_risk: float | None = None
    """That of `after`."""
    tables: tuple[TableRows, ...] = ()
    removed_rows: int = 0
    """The rows of all tables that were left out for a reason under `tables`."""
    removed_people: int = 0
    """Those who were truncated, wait or are withheld. They do not count as suppressed."""
    time: Timing | None = None
    series: Series | None = None
    version: int = SUMMARY_VERSION
