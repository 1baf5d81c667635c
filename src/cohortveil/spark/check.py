"""Holds a written release against its rule, over all its rows. Like `check`, it knows nothing of methods or parts."""

from functools import reduce
from pathlib import Path
from typing import NamedTuple

import polars as pl
from pyspark.sql import functions as F

from cohortveil.check import classes, crowds, histories, sensitive
from cohortveil.check.results import Check, Histories
from cohortveil.check.rows import OTHER_ROWS, require_layout, unit_of
from cohortveil.folder.layout import DATA, PEOPLE
from cohortveil.runtime import RuleNotMet
from cohortveil.spark.check_rows import measure_crowds, measure_histories
from cohortveil.spark.session import Job, parts_for
from cohortveil.spark.tasks import by_class, class_labels, collect, count_values
from cohortveil.spark.written import LINE, WHO, Written, read_written
from cohortveil.spec import TablePlan
from cohortveil.storage.files import read_under

INPUT_ROW = "input_row"
_SIZES = -1


class Checked(NamedTuple):
    figures: classes.Figures
    checks: tuple[Check, ...]
    file: Written
    """With `WHO` and `INPUT_ROW` for each row, if private/ is there."""
    people_lost: int
    linked: tuple[Histories, ...]
    homogeneous: int
    """The people whose crowd shares one sensitive value."""


def check(job: Job, folder: Path, plan: TablePlan, written: TablePlan, people_known: bool) -> Checked:
    """`written` is the plan by which classes are measured, in which a sensitive fact holds mere labels."""
    file = read_written(job, folder, DATA)
    require_layout(list(file.columns), file.rows, plan)
    job.expect(file.rows)
    unit, suppression, lost = unit_of(plan, people_known), list[Check](), 0
    if people_known:
        file, lost, people = _with_people(job, folder, file)
        suppression += classes.check_suppression(lost, people, plan, unit)
    found, homogeneous = _measure(file, folder, written), 0
    links = [measure_histories(file, name, plan) for name in histories.list_linking_columns(plan, people_known)]
    linked = tuple(each for each, _ in links)
    checks = [*classes.check_sizes(found, plan, unit), *histories.check(plan, linked, unit)]
    if plan.roles.facts:
        found_crowds = measure_crowds(job, file, folder, plan)
        homogeneous = found_crowds.homogeneous
        checks += [*crowds.check(found_crowds, plan, unit), *(each for _, own in links for each in own)]
    if not plan.roles.sensitive_facts:  # Beside one, only the rules on crowds can be set, and a class is one of those.
        checks += classes.check_sensitive(found, plan)
    return Checked(found, (*checks, *suppression), file, lost, linked, homogeneous)


def _with_people(job: Job, folder: Path, file: Written) -> tuple[Written, int, int]:
    """Also returns the people who lost a row, and all the people."""
    listed = read_written(job, folder, PEOPLE)
    if not {"input_row", "released_row", "person"} <= listed.columns.keys():
        raise RuleNotMet("is damaged.", where=PEOPLE)
    number, became, person = (F.col(listed.columns[name]) for name in ("input_row", "released_row", "person"))
    line = became.try_cast("long")
    mapped, lines, lost, people = listed.frame.agg(
        F.count_if(became != ""),
        F.count_distinct(F.when(line.between(1, file.rows), line)),
        F.count_distinct(F.when(became == "", person)),
        F.count_distinct(person),
    ).collect()[0]
    if not mapped == lines == file.rows:
        raise RuleNotMet(OTHER_ROWS)
    whose = listed.frame.select(line.alias(LINE), person.alias(WHO), number.try_cast("long").alias(INPUT_ROW))
    return file._replace(frame=job.cached(file.frame.join(whose, LINE))), lost, people


def _measure(file: Written, folder: Path, plan: TablePlan) -> classes.Figures:
    keys, values = ([file.columns[name] for name in names] for names in (plan.roles.quasi, plan.roles.sensitive))
    frame, rows, folder = file.frame, F.count("*").alias("rows"), folder.resolve()
    people = F.count_distinct(WHO) if WHO in frame.columns else F.count("*")
    counts = [frame.groupBy(*keys).agg(rows, people.alias("people")).withColumn("place", F.lit(_SIZES))]
    counts += [
        frame.groupBy(*keys, F.col(name).alias("cell")).agg(rows).withColumn("place", F.lit(place))
        for place, name in enumerate(values)
    ]
    overall = count_values(frame, values)

    def measure(part: pl.DataFrame) -> classes.Figures:
        part = part.with_columns(class_labels(part, keys).alias("class"))
        cells = {
            name: sensitive.with_the_rest(part.filter(place=place).select("class", "cell", "rows"), overall[place])
            for place, name in enumerate(plan.roles.sensitive)
        }
        return classes.measure(part.filter(place=_SIZES), cells, plan, read_under(folder))

    every = reduce(lambda one, other: one.unionByName(other, allowMissingColumns=True), counts)
    return classes.merge_figures(collect(by_class(every, keys, parts_for(file.rows)), measure))
