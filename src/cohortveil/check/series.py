"""Holds a release against the earlier ones of its series, for a reader who knows in which each thing first showed."""

import io
from collections.abc import Iterator
from itertools import chain

import numpy as np
import polars as pl

from cohortveil.check.crowds import Facts, Held, measure_units, number
from cohortveil.check.patients import Patients
from cohortveil.check.results import Check, at_least
from cohortveil.folder.layout import CLASS, SEEN
from cohortveil.runtime import RuleNotMet
from cohortveil.spec import FIRST
from cohortveil.storage.blocks import Read, whole
from cohortveil.text.notation import as_before_defusing
from cohortveil.text.words import say_facts

_WHAT = ["person", "table", "fact", "value"]


def add_seen(earlier: pl.DataFrame | None, patients: Patients, release: int) -> pl.DataFrame:
    """All that the series has shown, once these patients are released."""
    now = pl.concat(_list_shown(patients)).unique().with_columns(release=pl.lit(release, pl.Int64))
    return now if earlier is None else pl.concat([earlier, now.join(earlier, on=_WHAT, how="anti")])


def read_seen(read: Read) -> pl.DataFrame:
    try:
        return pl.read_parquet(io.BytesIO(whole(read(SEEN)))).select(*_WHAT, "release")
    except pl.exceptions.PolarsError:
        raise RuleNotMet("is damaged.", where=SEEN) from None


def check(read: Read, patients: Patients) -> Iterator[Check]:
    """Where histories are waived, nothing is promised of several of them."""
    plan, earlier = patients.plan.first, read_seen(read)
    if not plan.privacy.k or (plan.privacy.allow_linked_rows and not plan.whole_patients):
        return
    seen = add_seen(earlier, patients, int(earlier["release"].to_numpy().max()) + 1).with_columns(
        who=pl.col("person").rank("dense").cast(pl.Int64) - 1,
        item=pl.struct("table", "fact", "value", "release").rank("dense").cast(pl.Int64),
    )
    classes = seen.filter(fact=CLASS).sort("item").group_by("who").agg(pl.col("item").cast(pl.String).str.join(" "))
    facts: Facts = {
        (str(name),): Held.of(own["item"].to_numpy(), own["who"].to_numpy(), classes.height)
        for name, own in seen.filter(pl.col("fact") != CLASS).group_by("table", "fact")
    }
    found = measure_units(number(classes.sort("who")["item"]), np.arange(classes.height), facts, [], plan.knows)
    known = f" and any {say_facts(plan.knows)} of hers" * bool(plan.knows)
    words = (
        f"Over all the releases of the series, at least {plan.privacy.k:,} people share each patient's class{known}, "
        "and the release in which each first showed."
    )
    yield at_least("series", plan.privacy.k, int(found.sizes.min()), words)


def _list_shown(patients: Patients) -> Iterator[pl.DataFrame]:
    plans = patients.plan.tables
    classes = [
        (name, (CLASS,), patients.owners[name], patients.files[name].select(*sorted(own.roles.quasi)))
        for name, own in plans.items()
        if own.roles.quasi
    ]
    for table, names, owners, cells in chain(classes, patients.list_facts() if plans[FIRST].has_facts else ()):
        texts = cells.mapped(as_before_defusing) if plans[table].output.apostrophe else cells
        yield pl.select(
            person=patients.names.gather(owners),
            table=pl.repeat(table, len(owners), eager=True),
            fact=pl.repeat("\t".join(names), len(owners), eager=True),
            value=texts.frame().select(pl.concat_str(pl.all(), separator="\t")).to_series(),
        )
