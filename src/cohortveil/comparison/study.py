"""Checks a spec's task against the table, and sets up the researcher and the analyst that every candidate meets."""

from dataclasses import replace

import numpy as np

from cohortveil.cohort import Bands, Bools, Cohort, Table, bands_of
from cohortveil.comparison.exposure import mark_vulnerable
from cohortveil.comparison.features import Features
from cohortveil.comparison.joined import JoinedCohort
from cohortveil.comparison.results import VULNERABLE
from cohortveil.runtime import Record, import_extra, suggest
from cohortveil.spec import THRESHOLDS, locate
from cohortveil.spec.task import SweepSpec
from cohortveil.text.mask import SMALL_GROUP
from cohortveil.utility.conclusions import Analyst
from cohortveil.utility.divergence import Watched
from cohortveil.utility.models import LIGHT, THOROUGH
from cohortveil.utility.outcome import Outcome, outcome_of
from cohortveil.utility.sheet import Sheet, make_sheet
from cohortveil.utility.terms import terms_of
from cohortveil.utility.trial import Researcher

_LIGHT_ROWS, _COSTLY_ROWS = 16_000, 5_000
_BANDS_A_COLUMN = 12


class Study(Record):
    joined: JoinedCohort
    table: Table
    """The rows that the researcher works with."""
    sheet: Sheet
    features: Features | None
    bands: list[Bands]
    """These, the vulnerable and the subgroups are over the rows that the figures of risk count."""
    vulnerable: dict[str, Bools]
    subgroups: dict[tuple[str, str], Bools]
    """By column and band: the vulnerable, and each quasi-identifier's largest bands."""
    analyst: Analyst
    watched: Watched | None
    researcher: Researcher | None
    splits: int
    most_rows: int | None
    """To train on, and to test on."""
    seed: int | None

    @property
    def paper(self) -> bool:
        return self.table.plan.compare.protocol == "paper"

    @property
    def k(self) -> int:
        return self.table.plan.privacy.k or SMALL_GROUP

    def rng(self, *purpose: int) -> np.random.Generator:
        """A stream of its own for each purpose, so that no candidate's figures depend on which others there are."""
        return np.random.default_rng([self.seed or 0, *purpose])


def design_study(cohort: Cohort, thorough: bool, seed: int | None) -> Study:
    table = (joined := JoinedCohort(cohort)).table
    plan, asked, task = table.plan, table.plan.compare, table.plan.task
    _require_columns(table)
    features = Features.of(joined, task) if task else None
    predicted = [task.target, *filter(None, [task.time])] if task else []
    covariates = [name for name in asked.covariates or plan.roles.quasi if name not in predicted]
    swept = [asked.sweep.over, *asked.sweep.subgroup] if asked.sweep else []
    read = features.columns if features else ()
    sheet = make_sheet(table, [*plan.roles.quasi, *read, *covariates, *asked.match_on, *swept, *predicted])
    if features:
        sheet = replace(sheet, summaries=features.summarize(sheet, joined.share_input()))
    outcome = outcome_of(table, task, sheet.columns[task.target]) if task else None
    _require_fit(table, sheet, outcome)
    counted, exposed = joined.seen.first, mark_vulnerable(joined.seen)
    bands = [bands_of(counted, column) for column in counted.quasi]
    subgroups = {(VULNERABLE, "risk above 10%"): exposed[THRESHOLDS[-1]]}
    for column in bands:
        for band in sorted(np.argsort(-column.people, kind="stable")[:_BANDS_A_COLUMN]):
            subgroups[column.column, column.names[band]] = column.packed == band
    subgroups = {name: rows for name, rows in subgroups.items() if counted.people_among(rows) >= SMALL_GROUP}
    members = [joined.spread(rows, joined.counted, joined.join.base) for rows in subgroups.values()]
    own_bands = bands if counted is table else [bands_of(table, column) for column in table.quasi]
    size, costly = THOROUGH if thorough else LIGHT, None if thorough or asked.max_rows else _COSTLY_ROWS
    if asked.layers:
        size = replace(size, layers=asked.layers, steps=THOROUGH.steps)
    return Study(
        joined=joined,
        table=table,
        sheet=sheet,
        features=features,
        bands=bands,
        vulnerable=exposed,
        subgroups=subgroups,
        analyst=Analyst(sheet, own_bands, terms_of(sheet, covariates), outcome, task.time if task else None),
        watched=_watch(table, sheet, asked.sweep) if asked.sweep else None,
        researcher=Researcher(outcome, features.names, asked, size, costly, members) if outcome and features else None,
        splits=asked.splits or (100 if asked.protocol == "paper" else 10 if thorough else 5),
        most_rows=asked.max_rows or (None if thorough else _LIGHT_ROWS),
        seed=seed,
    )


def _watch(table: Table, sheet: Sheet, sweep: SweepSpec) -> Watched:
    columns = sheet.columns
    subgroup = {name: columns[name].values[columns[name].among(texts)] for name, texts in sweep.subgroup.items()}
    watched = Watched.of(sheet, subgroup, bands_of(table, columns[sweep.over]))
    if not len(watched.named):
        raise table.plan.refuse(
            "compare.sweep",
            f'no value of "{sweep.over}" has {SMALL_GROUP} {table.unit} of this subgroup.',
            "Spell the subgroup's values as the cells do, or choose a larger one.",
        )
    return watched


def _shared_columns(table: Table) -> list[str]:
    return [name for name in table.cells.columns if name in table.plan.roles.shared]


def _require_columns(table: Table) -> None:
    asked, task, shared = table.plan.compare, table.plan.task, _shared_columns(table)
    named = {"compare.covariates": asked.covariates, "compare.match_on": asked.match_on}
    if asked.sweep:
        named["compare.sweep"] = (asked.sweep.over, *asked.sweep.subgroup)
    if task:
        named |= {"task.target": (task.target,), "task.time": (task.time,) if task.time else ()}
        if task.target in (task.features or ()):
            raise table.plan.refuse("task.features", f'"{task.target}" is the target.', "Remove it here.")
    for key, names in named.items():
        for name in names or ():
            if name not in shared:
                raise table.plan.refuse(
                    key,
                    f'"{name}" is not a column that the researcher gets.',
                    suggest(name, shared) or "Name a column under quasi, facts, sensitive or keep.",
                )
            if task and name == task.target and key not in ("task.target", "compare.sweep"):
                raise table.plan.refuse(key, f'"{name}" is the target.', "Remove it here.")


def _require_fit(table: Table, sheet: Sheet, outcome: Outcome | None) -> None:
    asked, time = table.plan.compare, table.plan.task and table.plan.task.time
    kind = outcome.kind if outcome else None
    two = "a [task] of two outcomes"
    timed = time and sheet.columns[time].kind == "number" and sheet.columns[time].varies
    needs = {
        "compare.match_on": (asked.match_on, two, kind == "binary"),
        "compare.smote": (asked.smote, "a [task] with classes", kind in ("binary", "many-class")),
        "compare.impute": (asked.impute == "forward", "a person column", table.plan.roles.person),
        "compare.dp_sgd": (asked.dp_sgd, two, kind == "binary"),
        "task.time": (time, f"a column of numbers, and {two}", timed and kind == "binary"),
    }
    for key, (given, what, present) in needs.items():
        if given and not present:
            raise table.plan.refuse(key, f"needs {what}.", "Give it that, or remove this key.")
    if asked.dp_sgd:
        import_extra("opacus", "train", locate(table.plan, "compare.dp_sgd"))
    if asked.smote:
        import_extra("imblearn", "explain", locate(table.plan, "compare.smote"))
