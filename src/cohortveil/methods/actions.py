"""What a spec can ask for a single column, whatever the method: pseudonyms, codes, masks, pooling and date shifts."""

from dataclasses import field

import numpy as np
import polars as pl

from cohortveil.cohort import Bools, Column, Table, read_column
from cohortveil.cohort.intervals import pool_ends
from cohortveil.cohort.people import refuse_rounded, respell_ids
from cohortveil.folder.layout import CODES, KEY
from cohortveil.grouping import Recoding, Rewrite
from cohortveil.methods.keys import Key
from cohortveil.methods.time.spelling import say_moved
from cohortveil.runtime import Record
from cohortveil.spec import ColumnSpec, TablePlan
from cohortveil.storage.coded import Coded
from cohortveil.text.identity import person_keys
from cohortveil.text.mask import SMALL_GROUP

OTHER = "(other)"
_MASK = "***"


class Actions(Record):
    """Made before the method runs, so that a bad key or cell stops the work early."""

    table: Table
    rewrites: dict[str, Rewrite] = field(default_factory=dict)
    private: dict[str, bytes] = field(default_factory=dict)
    """Files for private/."""

    def finish(self, recoding: Recoding) -> dict[str, Rewrite]:
        """The method's columns and these. Rare values are counted now, among the rows that are released."""
        table, rewrites = self.table, dict(self.rewrites)
        for name, settings in table.plan.columns.items():
            if settings.action == "pool":
                rewrites[name] = _pool(table, name, recoding.groups.kept)
        if twice := [name for name in rewrites if name in recoding.columns]:
            raise table.plan.refuse(
                f"columns.{twice[0]}",
                "the method and the column's own settings would both change it.",
                "Remove its action, top and bottom.",
            )
        return {**recoding.columns, **rewrites}


class Keys(Record):
    """What a cohort's tables share, so that a value has one pseudonym or code in all, and a person one shift."""

    kept: Key
    for_codes: Key
    """It is never saved."""


def prepare_actions(table: Table, keys: Keys) -> Actions:
    plan, actions = table.plan, Actions(table)
    asked = {settings.action for settings in plan.columns.values()}
    if asked & {"pseudonymize", "shift"}:
        actions.private[KEY] = keys.kept.secret
    codes = []
    for name, settings in plan.columns.items():
        if settings.action == "pseudonymize":
            texts, at = _each_id(table, name, keys.kept)
            actions.rewrites[name] = Rewrite(texts, "A keyed pseudonym. Equal values have equal pseudonyms.", at=at)
        elif settings.action == "code":
            text = _each_id(table, name, keys.for_codes).text
            actions.rewrites[name] = Rewrite(
                text, "A random code, new for this release. Equal values have equal codes."
            )
            pairs = pl.DataFrame({"value": table.cells[name].str.strip_chars(), "code": text}).filter(text != "")
            codes.append(pairs.unique(maintain_order=True).insert_column(0, pl.lit(name).alias("column")))
        elif settings.action == "blank":
            actions.rewrites[name] = Rewrite(pl.Series([""]), "Emptied.", at=np.zeros(table.rows, np.uint8))
        elif settings.action == "mask":
            actions.rewrites[name] = mask_column(table, name, plan)
        elif settings.is_dated and name in plan.roles.keep:  # Its cells were moved before the table came here.
            actions.rewrites[name] = Rewrite(table.cells[name], f"{say_moved(plan)} Intervals are exact.")
        elif settings.pools_ends and name in plan.roles.keep:
            column = _read(table, name, settings)
            text = pool_ends(column, settings, column.labels).gather(column.codes)
            actions.rewrites[name] = Rewrite(text, "Its true value, but the highest or lowest values are pooled.")
    if codes:
        actions.private[CODES] = pl.concat(codes).write_csv().encode()
    return actions


def _labels(table: Table, name: str) -> Column:
    return _read(table, name, ColumnSpec(type="category", missing=table.plan.column(name).missing))


def _read(table: Table, name: str, settings: ColumnSpec) -> Column:
    return read_column(table.cells[name], settings, table.origin)[0]


def _each_id(table: Table, name: str, key: Key) -> Coded:
    """All spellings of an id get one disguise. Blanks stay blank."""
    refuse_rounded(cells := table.cells[name].str.strip_chars(), table.origin)
    settings = table.plan.column(name)
    cells = cells.set(cells.is_in(settings.missing), "")
    if settings.per_person:
        cells = ("of" + table.person_names().cast(pl.String) + "no" + person_keys(cells)).set(cells == "", "")
    texts, at = Coded(cells).distinct()
    ids = respell_ids(texts, cells.filter(cells.is_last_distinct()))
    return Coded(key.disguise(ids, settings).set(ids == "", ""), at)


def mask_column(table: Table, name: str, plan: TablePlan) -> Rewrite:
    first, last = plan.column(name).show_first, plan.column(name).show_last

    def masked(value: str) -> str:
        return value[:first] + _MASK + value[len(value) - last :] if len(value) > first + last else _MASK

    column = _labels(table, name)
    text = pl.Series([label and masked(label) for label in column.labels], dtype=pl.String).gather(column.codes)
    return Rewrite(text, f"Masked, but for its first {first} and last {last} characters.")


def _pool(table: Table, name: str, released: Bools) -> Rewrite:
    column, least = _labels(table, name), table.plan.column(name).pool_below or table.plan.privacy.k or SMALL_GROUP
    people = table.count_people(np.where(released, column.codes + 1, 0), len(column.values) + 1)[1:]
    rare = (people < least) & ~np.isnan(column.values)
    change = f"As written, but values that fewer than {least:,} {table.unit} have are {OTHER}."
    return Rewrite(table.cells[name].set(pl.Series(rare[column.codes]), OTHER), change)
