"""The checks that need a file's rows and not only counts: crowds and histories, over parts that hold them whole."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from pyspark.sql import functions as F

from cohortveil.check import crowds, histories
from cohortveil.check.results import Check, Histories
from cohortveil.spark.session import Job, parts_for
from cohortveil.spark.tasks import by_class, by_history, class_labels, collect, count_values, in_parts, rewrite
from cohortveil.spark.written import LINE, WHO, Written
from cohortveil.spec import TablePlan
from cohortveil.storage.cells import Cells
from cohortveil.storage.files import read_under


def measure_crowds(job: Job, file: Written, folder: Path, plan: TablePlan) -> crowds.Crowds:
    """Of the people's crowds, it gives the least in each part."""
    roles, folder = plan.roles, folder.resolve()
    keys, columns = _list_keys(file, plan), {name: file.columns[name] for name in (*roles.facts, *roles.sensitive)}
    counts = count_values(file.frame, [columns[name] for name in roles.sensitive])
    spellings = {name: each["cell"] for name, each in zip(roles.sensitive, counts, strict=True)}

    def measure(rows: pl.DataFrame) -> tuple[pl.DataFrame, tuple[int, int | None]]:
        cells = Cells.of(rows[at].alias(name) for name, at in columns.items())
        person = class_labels(rows, [WHO])
        found = crowds.measure(cells, plan, class_labels(rows, keys), person, read_under(folder), spellings)
        exposed = rows.select(WHO).filter(np.isin(person.to_numpy(), found.exposed))
        return exposed, (int(found.sizes.min()), found.l)

    parts = by_class(file.frame.select(*keys, *columns.values(), file.who), keys, parts_for(file.rows, len(columns)))
    exposed, reports = rewrite(job, parts, measure, {WHO: pl.String}, whole=True)
    sizes, diversities = zip(*reports, strict=True)
    l = min((each for each in diversities if each is not None), default=None)
    return crowds.Crowds(np.array(sizes), l, exposed.distinct().count())


def measure_histories(file: Written, name: str, plan: TablePlan) -> tuple[Histories, list[Check]]:
    """What one released column links; and, where there are facts, the check that it links no rows."""
    keys, link, links = _list_keys(file, plan), file.columns[name], histories.list_linking_columns(plan, False)
    columns = {each: file.columns[each] for each in links}

    def measure(rows: pl.DataFrame) -> tuple[Histories, list[Check]]:
        cells = Cells.of(rows[at].alias(each) for each, at in columns.items())
        found = histories.measure(class_labels(rows, keys), rows[WHO], cells[name], plan)
        return found, list(histories.check_facts(plan, cells))[links.index(name) :][:1]

    history = by_history(keys, [F.col(link), F.when(F.col(link) == "", F.col(LINE))])
    rows = file.frame.select(*keys, *columns.values(), file.who, history.alias("history"))
    found, checks = zip(*collect(in_parts(rows, F.col("history"), parts_for(file.rows)), measure), strict=True)
    counts = sum(each.histories for each in found), sum(each.unique for each in found), min(each.k for each in found)
    return Histories(name, *counts), list(map(_add_up, zip(*checks, strict=True)))


def _add_up(parts: Sequence[Check]) -> Check:
    """A check that counts rows of which there must be none."""
    return replace(parts[0], measured=sum(each.measured or 0 for each in parts), holds=all(e.holds for e in parts))


def _list_keys(file: Written, plan: TablePlan) -> list[str]:
    return [file.columns[name] for name in plan.roles.quasi]
