"""Takes back, step by step, whatever a refresh would show of too few: in itself, or with the earlier releases.

Nothing can be added to mend a crowd, as each new thing needs k patients of its own. So a label becomes `*`, a `*` takes
its row with it, and a band of rows is lowered or its patients are withheld. What is new gives way first.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl

from cohortveil.cohort import Bools, Floats, Ints, Table, combine
from cohortveil.folder.layout import LENGTH, ROWS
from cohortveil.grouping import SUPPRESSED, Groups
from cohortveil.grouping.blocks import promise_of
from cohortveil.grouping.bundles import Bundle
from cohortveil.grouping.diversity import asks_of_values, list_values
from cohortveil.grouping.rule import disclosing
from cohortveil.grouping.specialize import Promise
from cohortveil.grouping.withholding import spell_withheld
from cohortveil.methods.patients.classes import list_quasi_tables
from cohortveil.methods.patients.shortening import Shortener, count_most, find_bands
from cohortveil.methods.series.crowds import Secrets, find_short
from cohortveil.methods.series.earlier import PERSON
from cohortveil.methods.series.refreshed import Refreshed
from cohortveil.methods.time.events import order_events
from cohortveil.methods.time.order import Events
from cohortveil.methods.time.steps import mark_adrift
from cohortveil.runtime import Record, announce
from cohortveil.spec import FIRST
from cohortveil.text.notation import ANY

_NEW, _LEFT_BEHIND, _LABEL, _WITHHELD, _BAND = range(5)
"""The order in which a crowd's items give way."""
_MOST_PADDINGS = 3


class _Fact(NamedTuple):
    table: str
    columns: tuple[str, ...]
    """As the series names it."""
    hidden_with: tuple[str, ...]
    """The columns that are withheld when it is. A band of rows has none."""


class Settler(Record):
    found: Refreshed
    names: pl.Series
    settled: Mapping[str, Bools]
    """The rows that were released before, and the newcomers'."""
    bundles: Mapping[str, Sequence[Bundle]]
    anchoring: Sequence[tuple[str, str]]
    rng: np.random.Generator
    padded: Counter[tuple[int, int]] = field(default_factory=Counter)

    def settle(self, with_facts: bool) -> None:
        facts = [at for at, fact in enumerate(self.facts) if with_facts or not fact.hidden_with]
        while self.found.kept[FIRST].any() and (self._mend_classes(with_facts) or self._mend_crowds(facts)):
            announce("Holding the refresh against the earlier releases")

    @cached_property
    def facts(self) -> list[_Fact]:
        return [
            fact for name, table in self.found.cohort.tables.items() for fact in _list_facts(table, self.bundles[name])
        ]

    @cached_property
    def classes(self) -> Ints:
        """Each patient's, by her labels."""
        cohort, found = self.found.cohort, []
        for name in list_quasi_tables(cohort):
            kept, own = self.found.kept[name], np.zeros(cohort.people, np.int64)
            own[cohort.owners[name][kept]] = self.found.number_classes(name)[kept] + 1
            found.append(own)
        return combine(found)

    @cached_property
    def cohorts(self) -> Ints:
        """The same, split by the release in which she first showed."""
        first = np.full(len(self.names), self.found.earlier.release)
        np.minimum.at(first, self.seen["who"].to_numpy(), self.seen["release"].to_numpy())
        return combine([self.classes, first])

    @cached_property
    def seen(self) -> pl.DataFrame:
        """What today's patients have shown: `who`, `fact`, `value` and `release`."""
        named = pl.DataFrame(
            [(at, each.table, "\t".join(each.columns)) for at, each in enumerate(self.facts)],
            ["at", "table", "fact"],
            orient="row",
        )
        seen = self.found.earlier.seen.join(self.names.to_frame(PERSON).with_row_index("who"), PERSON).join(
            named, ["table", "fact"]
        )
        return seen.select(pl.col("who").cast(pl.Int64), "value", "release", fact="at")

    @cached_property
    def _promise(self) -> Promise:
        return promise_of(self.found.cohort.first.plan)._replace(k=self.found.earlier.k)

    @cached_property
    def _shortener(self) -> Shortener:
        return Shortener(self.found.cohort, self.rng)

    def _has_rows(self, name: str, among: Bools | bool = True) -> Bools:
        return self.found.cohort.count_rows(name, self.found.kept[name] & among) > 0

    def _mend_classes(self, with_facts: bool) -> bool:
        """Whether it had to. A patient must have rows in the tables that give her class, and show her anchor."""
        found, cohort, k, present = self.found, self.found.cohort, self._promise.k, self._has_rows(FIRST)
        new = ~np.isin(np.arange(cohort.people), self.seen["who"].to_numpy())
        gone = (np.bincount(self.classes, present)[self.classes] < k) | (
            new & (np.bincount(self.cohorts, present)[self.cohorts] < k)
        )
        for name in (name for name, table in cohort.tables.items() if table.quasi):
            had = self.names.is_in(found.earlier.labels[name][PERSON].implode()).to_numpy()
            gone |= (had | (new & np.isin(self.classes, self.classes[self._has_rows(name)]))) & ~self._has_rows(name)
        if (gone & present).any():
            found.drop(FIRST, gone[cohort.first.person])
            return True
        for values in list_values(cohort, found.kept) if asks_of_values(cohort.first.plan) else ():
            classes = Groups.of(np.where(present, self.classes, SUPPRESSED))
            if (failing := values.mark_failing(classes)[classes.of_row] & present).any():
                return self._give_up(failing, self.classes)
        if with_facts and self.anchoring:
            dates = [(name, column) for name, table in cohort.tables.items() for column in table.plan.dated_facts]
            events = {
                each: Events(cohort.owners[each[0]], np.zeros(0), read_labelled_days(found, *each)) for each in dates
            }
            if (
                adrift := mark_adrift(cohort.people, [*events.values()], [events[each] for each in self.anchoring])
            ).any():
                return self._give_up(adrift, np.arange(cohort.people))
        return False

    def _give_up(self, people: Bools, groups: Ints) -> bool:
        """The new rows of these patients; or, in a group of them that has none, the patients."""
        cohort = self.found.cohort
        has_new = np.any([self._has_rows(name, ~own) for name, own in self.settled.items()], axis=0)
        self.found.drop(FIRST, (people & ~np.isin(groups, groups[people & has_new]))[cohort.first.person])
        for name, own in self.settled.items():
            self.found.drop(name, people[cohort.owners[name]] & ~own)
        return True

    def _list_entries(self, at: int) -> pl.DataFrame:
        """`who`, `fact` and `value`, with the `row` that shows it and whether that is `withheld` already."""
        (table, columns, hidden_with), found = self.facts[at], self.found
        if not hidden_with:
            who = np.flatnonzero(self._has_rows(FIRST))
            value = pl.Series(find_bands(found.cohort.count_rows(table, found.kept[table]))[who]).cast(pl.String)
            rows, withheld = np.full(len(who), -1), np.zeros(len(who), bool)
        else:
            rows, labels = np.flatnonzero(found.kept[table]), found.labels[table]
            plan = found.cohort.tables[table].plan
            written = (spell_withheld(labels[name], plan.column(name)) for name in columns if name != LENGTH)
            text = pl.concat_str(*map(pl.lit, written), separator="\t")
            if LENGTH in columns:
                start, end = (pl.lit(labels[name]).cast(pl.Int64, strict=False) for name in columns[:2])
                text = (end - start).cast(pl.String).fill_null(ANY)
            who, value = found.cohort.owners[table][rows], pl.select(text).to_series().gather(rows)
            withheld = np.all([(labels[name] == ANY).to_numpy()[rows] for name in hidden_with], axis=0)
        return pl.DataFrame(
            {"who": who, "fact": np.full(len(who), at), "value": value, "row": rows, "withheld": withheld}
        )

    def _mend_crowds(self, facts: Sequence[int]) -> bool:
        """Whether it had to. In each class, only the items that give way first do so, as that may mend the others."""
        entries, now = pl.concat(map(self._list_entries, facts)), self.found.earlier.release
        shown = entries.group_by("who", "fact", "value").agg(pl.col("withheld").all())
        items = shown.join(self.seen, ["who", "fact", "value"], "full", coalesce=True).with_columns(
            pl.col("release").fill_null(now)
        )
        items = items.sort("who", "fact", "value")
        for size in range(1, self._promise.knows + 1):
            if (blamed := self._blame(items, size)).height:
                for (at,), own in blamed.sort("fact").group_by("fact", maintain_order=True):
                    if self.facts[at].hidden_with:
                        self._withhold_labels(at, own, entries.filter(fact=at), items.filter(fact=at))
                    else:
                        self._lower_bands(self.facts[at].table, own)
                return True
        return False

    def _blame(self, items: pl.DataFrame, size: int) -> pl.DataFrame:
        """For each set of so many items that fails, the one that should give way."""
        who, new = items["who"].to_numpy(), pl.col("release") == self.found.earlier.release
        what, promise = ("fact", "value"), self._promise
        items = items.with_columns(
            pl.Series("class", self.classes[who]), cohort=self.cohorts[who], rung=self._rank(items)
        )
        today = items.drop_nulls("withheld").with_columns(item=pl.struct(*what).rank("dense"))
        ever = items.with_columns(pl.col("cohort").alias("class"), item=pl.struct(*what, "release").rank("dense"))
        found = []
        for own, secrets, counts in ((today, self._list_secrets(), pl.lit(True)), (ever, None, new)):
            short = find_short(own, size, promise, secrets).join(
                own.with_columns(support=pl.len().over("class", "item")), ["who", "item"]
            )
            found.append(short.filter(counts).sort("rung", "support", "item").unique(["who", "crowd"], keep="first"))
        blamed = pl.concat(found).unique(["who", *what])
        blamed = blamed.with_columns(pl.Series("class", self.classes[blamed["who"].to_numpy()]))
        return blamed.filter(pl.col("rung") == pl.col("rung").min().over("class")).sort("who")

    def _rank(self, items: pl.DataFrame) -> Ints:
        who, fact = items["who"].to_numpy(), items["fact"].to_numpy()
        rung = np.where(items["withheld"].fill_null(False).to_numpy(), _WITHHELD, _LABEL)
        for at, each in enumerate(self.facts):
            if not each.hidden_with and len(rows := np.flatnonzero(fact == at)):
                bands = items["value"].gather(rows).cast(pl.Int64).to_numpy()
                rung[rows] = np.where(self._were_left(each.table, who[rows], bands)[0], _LEFT_BEHIND, _BAND)
        return np.where((items["release"] == self.found.earlier.release).to_numpy(), _NEW, rung)

    def _were_left(self, name: str, who: Ints, bands: Ints) -> tuple[Bools, Bools]:
        """Which of these patients' bands others of her class have left by their new rows; and who those others are."""
        cohort, kept = self.found.cohort, self.found.kept[name]
        before, now = (find_bands(cohort.count_rows(name, own)) for own in (kept & self.settled[name], kept))
        left, theirs = self.classes * 64 + before, self.classes[who] * 64 + bands
        return np.isin(theirs, left[now > before]), (now > before) & np.isin(left, theirs)

    def _lower_bands(self, name: str, blamed: pl.DataFrame) -> None:
        """The highest first, as its patients may then make up the next."""
        found, cohort = self.found, self.found.cohort
        blamed = blamed.with_columns(band=pl.col("value").cast(pl.Int64)).filter(
            pl.col("band") == pl.col("band").max().over("class")
        )
        who, bands = blamed["who"].to_numpy(), blamed["band"].to_numpy()
        before, most = cohort.count_rows(name, found.kept[name] & self.settled[name]), cohort.count_rows(name)
        rose = find_bands(before[who]) < bands
        waits = rose | np.isin(self.classes[who], self.classes[who[rose]])
        left, leavers = self._were_left(name, who[~waits], bands[~waits])
        most[who[rose]], most[leavers] = count_most(bands[rose] - 1), count_most(find_bands(before[leavers]))
        found.kept.update(self._shortener.cut(found.kept, name, most, self.settled[name]))
        found.drop(FIRST, np.isin(cohort.first.person, who[~waits][~left]))

    def _withhold_labels(self, at: int, blamed: pl.DataFrame, entries: pl.DataFrame, items: pl.DataFrame) -> None:
        name, rows = self.facts[at].table, entries.join(blamed.select("who", "value", "cohort"), ["who", "value"])
        if not (labelled := rows.filter(~pl.col("withheld"))).is_empty():
            self._hide(at, labelled["row"].to_numpy())
        rows = rows.join(labelled, "cohort", "anti")
        rows = rows.with_columns(old=self.settled[name][rows["row"].to_numpy()])
        gone = np.zeros(len(self.settled[name]), bool)
        for (group,), own in rows.sort("cohort").group_by("cohort", maintain_order=True):
            self.padded[at, group] += int(own["old"].any())
            if not (
                own["old"].any()
                and self.padded[at, group] <= _MOST_PADDINGS
                and self._pad(at, group, own, entries, items)
            ):
                gone[own.filter(~pl.col("old") | pl.col("old").all())["row"].to_numpy()] = True
        self.found.drop(name, gone)

    def _pad(self, at: int, group: int, short: pl.DataFrame, entries: pl.DataFrame, items: pl.DataFrame) -> bool:
        """Has others of a class give up a common label, so that a `*` is new to k. Returns whether enough could."""
        k, value = self._promise.k, short["value"][0]
        has = items.filter(value=value).filter(pl.col("who").is_in(np.flatnonzero(self.cohorts == group).tolist()))
        needed = k - has.filter(release=self.found.earlier.release).height
        others = entries.filter(self.cohorts[entries["who"].to_numpy()] == group).filter(~pl.col("withheld"))
        others = others.filter(pl.col("value") != "0") if self.anchoring else others
        others = others.unique(["who", "value"], keep="last", maintain_order=True).with_columns(
            spare=pl.len().over("value") - k
        )
        others = others.join(has, "who", "anti", maintain_order="left").sample(
            fraction=1, shuffle=True, seed=int(self.rng.integers(2**32))
        )
        others = others.sort("spare", descending=True, maintain_order=True).unique(
            "who", keep="first", maintain_order=True
        )
        others = others.filter(pl.int_range(pl.len()).over("value") < pl.col("spare")).head(max(needed, 0))
        if enough := self._promise.knows == 1 and 0 < needed == others.height:
            self._hide(at, others["row"].to_numpy())
        return enough

    def _hide(self, at: int, rows: Ints) -> None:
        self.found.relabel(self.facts[at].table, np.unique(rows), dict.fromkeys(self.facts[at].hidden_with, ANY))

    def _list_secrets(self) -> Secrets | None:
        if not self._promise.asks_diversity:
            return None
        values, found_by = [], []
        for at, each in enumerate(list_values(self.found.cohort, self.found.kept)):
            own = pl.DataFrame(
                {
                    "who": each.person,
                    "value": each.column.codes,
                    "discloses": disclosing(each.table, each.column)[each.column.codes],
                }
            )
            values.append(own.filter(pl.col("value") != each.column.blank).with_columns(secret=pl.lit(at, pl.Int64)))
            found_by += [
                (at, n)
                for n, fact in enumerate(self.facts)
                if fact.table == each.table.plan.name and each.column.name in fact.columns
            ]
        schema = {"secret": pl.Int64, "fact": pl.Int64}
        return Secrets(pl.concat(values), pl.DataFrame(found_by, schema, orient="row")) if values else None


def read_labelled_days(found: Refreshed, name: str, column: str) -> Floats:
    return np.where(found.kept[name], found.labels[name][column].cast(pl.Float64, strict=False).to_numpy(), np.nan)


def _list_facts(table: Table, bundles: Sequence[Bundle]) -> Iterator[_Fact]:
    """A date is withheld with those that follow it, and any other fact with those that describe the same thing."""
    plan = table.plan
    days = {name: table.typed[name].numbers for name in plan.dated_facts}
    dates = list(dict.fromkeys([*order_events(days), *days]))
    hidden = {name: tuple(dates[at:]) for at, name in enumerate(dates)}
    hidden |= {column.name: tuple(each.name for each in own.columns) for own in bundles for column in own.columns}
    yield _Fact(plan.name, (ROWS,), ())
    yield from (_Fact(plan.name, names, hidden.get(names[0], names)) for names in plan.list_facts())
    for pair in combinations(sorted(dates), 2):
        yield _Fact(plan.name, (*pair, LENGTH), hidden[max(pair, key=dates.index)])
