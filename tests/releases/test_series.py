import shutil
from collections import defaultdict
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil import BadInput, RuleNotMet
from cohortveil.methods.series import settling

from helpers.cohorts import (
    DAYS,
    START,
    hospital,
    list_events,
    list_units,
    read_day,
    read_release,
    require_parents,
    write_spec,
)
from helpers.support import read_rows

STORED = Path(__file__).parents[1] / "stored" / "v1"


def extract(tables, quarters_left, withdrawn):
    """The hospital as it was so many quarters before its end."""
    end = str(START + timedelta(DAYS - 91 * quarters_left))
    stays = tables["stays"].filter(pl.col("admitted") <= end, ~pl.col("id").is_in(withdrawn))
    found = {"data": tables["data"].filter(pl.col("id").is_in(stays["id"].implode()))}
    found["stays"] = stays.with_columns(left=pl.when(pl.col("left") <= end).then("left").otherwise(pl.lit("")))
    children = {
        name: own.filter(pl.col("stay").is_in(stays["stay"].implode()))
        for name, own in tables.items()
        if name in ("codes", "labs")
    }
    return found | {
        name: own.filter(pl.col("taken") <= end) if name == "labs" else own for name, own in children.items()
    }


def run_series(tmp_path, seed, people, names, quarters=5, withdrawals=3, **settings):
    tables, rng, gone, after = hospital(seed, people), np.random.default_rng(seed), [], None
    tables = {name: tables[name] for name in names}
    for quarter in range(quarters):
        now = extract(tables, 2 * (quarters - 1 - quarter), gone)
        spec, out = write_spec(tmp_path, now, **settings), tmp_path / f"q{quarter}"
        found = cohortveil.release(now["data"], spec, out, after=after, report=quarter == 1)
        yield found, read_release(out, spec), now, spec
        gone, after = [*gone, *rng.choice(now["data"]["id"], withdrawals)], out


SERIES = [
    (("data", "stays", "codes"), {"dates": "keep"}),
    (("data", "stays", "codes", "labs"), {"dates": "facts"}),
    (("data", "stays", "labs"), {"dates": "facts", "action": "days", "linked_quasi": True}),
    (("data", "stays", "codes"), {"knows": 2}),
    (("data", "stays"), {"dates": "keep", "action": "days", "quasi": ("born", "sex")}),
]


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 12))])
def test_each_release_and_the_whole_series_pass_the_oracle(oracle, tmp_path, seed):
    names, settings = SERIES[seed % len(SERIES)]
    units, labels, shifts, knows = [], {}, defaultdict(set), settings.get("knows", 1)
    for found, released, tables, spec in run_series(tmp_path, seed, 400, names, **settings):
        units.append(list_units(oracle, released, spec))
        assert oracle.known(units[-1], knows, 4)["at_risk"] == 0
        assert oracle.known(oracle.series_units(units), knows, 4)["at_risk"] == 0
        require_parents(released)
        for row in released["data"]:
            own = [row[name] for name in ("id", *spec["roles"]["quasi"])]
            assert labels.setdefault(row["row"], own) == own
        assert {row["row"] for row in released["data"]} <= set(tables["data"]["row"])
        for who, events in list_events(released, tables).items() if settings.get("dates") == "keep" else ():
            shifts[who] |= {shown - true for true, shown in events}
        assert cohortveil.verify(found.path).holds
    assert all(len(own) == 1 for own in shifts.values())
    assert found.summary.series.release == 5
    assert len(units[-1]) > len(units[0]) * (0.8 if knows == 1 else 0.3)


def test_no_shift_can_be_narrowed_from_the_series(tmp_path):
    """A reader knows each extract's ends. An event's day, and when it and its patient first show, fit every shift."""
    appeared, last_end = set(), 0
    for _, released, tables, _ in run_series(tmp_path, 3, 500, ("data", "stays"), 4, 0, dates="keep"):
        true = [read_day(cell) for column in ("admitted", "left") for cell in tables["stays"][column] if cell]
        days = [day for events in list_events(released, tables).values() for _, day in events]
        assert min(true) + 90 <= min(days) < last_end + 1 or not last_end
        assert last_end < max(days) <= max(true)
        last_end, with_stays = max(true), {row["id"] for row in released["stays"]}
        assert {row["id"] for row in released["data"]} - appeared <= with_stays
        appeared |= with_stays


def test_rows_keep_their_labels_when_nobody_withdraws(tmp_path):
    labels, counts = {}, []
    for _, released, _, _ in run_series(tmp_path, 4, 400, ("data", "stays", "codes"), 3, 0):
        now = {(name, row["row"]): row for name, rows in released.items() for row in rows}
        assert all(now.get(key) == row for key, row in labels.items())
        labels = now
        counts.append(len(now))
    assert counts == sorted(set(counts))


def people(ages, start=0):
    rows = [(f"p{start + n}", str(age), "FM"[age % 2], str(n % 3)) for n, age in enumerate(ages)]
    return pl.DataFrame(rows, ["id", "age", "sex", "dx"], orient="row")


SPEC = {
    "roles": {"person": "id", "quasi": ["age", "sex"], "sensitive": ["dx"]},
    "columns": {"id": {"action": "pseudonymize"}},
    "privacy": {"k": 3},
}
FIRST = people([20, 22, 24, 61, 63, 65, 80, 82, 84])


def labels_of(release):
    return {row["id"]: (row["age"], row["sex"]) for row in release.data.to_dicts()}


def test_newcomers_wait_until_there_are_enough(tmp_path):
    one = cohortveil.release(FIRST, SPEC, tmp_path / "q1")
    two = cohortveil.release(pl.concat([FIRST, people([40, 42], 10)]), SPEC, tmp_path / "q2", after=one.path)
    assert (labels_of(two), two.summary.tables[0].removed, two.summary.removed_people) == (
        labels_of(one),
        {"waiting": 2},
        2,
    )
    three = cohortveil.release(pl.concat([FIRST, people([40, 42, 44], 10)]), SPEC, tmp_path / "q3", after=two.path)
    assert sorted(set(labels_of(three).items()) - set(labels_of(one).items()))[0][1] == ("42", "F")
    assert (three.summary.series.newcomers, three.summary.series.release) == (3, 3)


def test_a_class_that_falls_short_is_withheld_until_it_is_refilled(tmp_path):
    one, fewer = cohortveil.release(FIRST, SPEC, tmp_path / "q1"), FIRST.filter(pl.col("age") != "22")
    two = cohortveil.release(fewer, SPEC, tmp_path / "q2", after=one.path)
    assert ("22", "F") not in labels_of(two).values()
    assert (two.summary.tables[0].removed, two.summary.series.absent, two.summary.series.absent_exposed) == (
        {"withheld": 2},
        3,
        0,
    )
    three = cohortveil.release(pl.concat([fewer, people([20, 20, 22], 10)]), SPEC, tmp_path / "q3", after=two.path)
    assert list(labels_of(three).values()).count(("22", "F")) == 5


def test_what_an_absence_reveals_is_measured(tmp_path):
    table = people([30] * 8)
    one = cohortveil.release(table, SPEC, tmp_path / "q1")
    two = cohortveil.release(table[1:], SPEC, tmp_path / "q2", after=one.path)
    assert (two.summary.series.absent, two.summary.series.absent_exposed) == (1, 1)
    assert "absence" in " ".join(two.guarantee.limits)


def test_a_corrected_category_is_never_released_under_its_old_label(tmp_path):
    table = people([30] * 8)
    one = cohortveil.release(table, SPEC, tmp_path / "q1")
    two = cohortveil.release(
        table.with_columns(table["sex"].clone().scatter(0, "M")), SPEC, tmp_path / "q2", after=one.path
    )
    assert two.data["sex"].to_list() == ["F"] * 7


def with_key(folder, **privacy):
    return SPEC | {"privacy": {"k": 3, "key_file": str(folder / "private/key.txt"), **privacy}}


def test_a_key_inside_a_release_continues_the_latest_of_its_series(tmp_path):
    cohortveil.release(FIRST, SPEC, tmp_path / "q1")
    more = pl.concat([FIRST, people([21, 23, 64], 10)])
    two = cohortveil.release(more, with_key(tmp_path / "q1"), tmp_path / "q2")
    three = cohortveil.release(pl.concat([more, people([25, 66, 68], 20)]), with_key(tmp_path / "q1"), tmp_path / "q3")
    assert labels_of(two).items() < labels_of(three).items()
    assert "Share only one" in " ".join(cohortveil.anonymize(more, SPEC, after=tmp_path / "q1").guarantee.limits)


@pytest.mark.parametrize(
    "changes",
    [
        {"roles": {"person": "id", "quasi": ["age"], "sensitive": ["dx", "sex"]}},
        {"privacy": {"k": 4}},
        {"columns": {"id": {"action": "code"}}},
        {"method": {"sample": 0.9}},
    ],
)
def test_a_spec_that_has_changed_too_much_stops(tmp_path, changes):
    cohortveil.release(FIRST, SPEC, tmp_path / "q1")
    spec = SPEC | changes
    spec["privacy"] = spec["privacy"] | {"key_file": str(tmp_path / "q1/private/key.txt")}
    with pytest.raises(BadInput, match="cannot continue"):
        cohortveil.release(FIRST, spec, tmp_path / "q2")


@pytest.mark.parametrize(("harm", "said"), [("private", "Put its private"), ("share/data.csv", "is missing")])
def test_an_earlier_release_must_be_whole(cli, tmp_path, harm, said):
    cohortveil.release(FIRST, SPEC, tmp_path / "q1")
    FIRST.write_csv(tmp_path / "in.csv")
    (tmp_path / "spec.toml").write_text(cohortveil.Spec.from_dict(SPEC).to_toml())
    (tmp_path / "q1" / harm).rename(tmp_path / "away")
    done = cli("release", "in.csv", "--spec", "spec.toml", "--out", "q2", "--after", "q1")
    assert (done.status, said in done.err, (tmp_path / "q2").exists()) == (2, True, False)


def test_a_release_with_the_old_shift_cannot_be_continued(tmp_path):
    shutil.copytree(STORED / "plain", tmp_path / "q1")
    with pytest.raises(BadInput, match="old two-sided shift"):
        cohortveil.anonymize(FIRST, SPEC, after=tmp_path / "q1")


def test_the_checker_refuses_a_refresh_that_shows_too_few_something_new(tmp_path, monkeypatch):
    honest = settling.Settler._blame

    def forgetful(self, items, size):
        return honest(self, items.with_columns(release=pl.lit(0, pl.Int64)), size)

    monkeypatch.setattr(settling.Settler, "_blame", forgetful)
    with pytest.raises(RuleNotMet, match="Over all the releases"):
        list(run_series(tmp_path, 5, 300, ("data", "stays"), 2, 0))


def test_the_second_quarter_of_support2_joins_the_first_safely(public, oracle, tmp_path):
    quasi = ["age", "sex", "race", "edu"]
    roles = {"quasi": quasi, "sensitive": ["hospdead"]}
    read = cohortveil.read(public("support2/support2.csv.gz"), {"roles": roles | {"identifier": ["*"]}})
    patients = read.cells.frame().select(*quasi, "hospdead").head(1100).with_row_index("patient_id")
    spec = {"roles": roles | {"person": "patient_id"}, "privacy": {"k": 11}}
    spec["columns"] = {"patient_id": {"action": "pseudonymize"}}
    cohortveil.release(patients.head(1000), spec, tmp_path / "q1")
    cohortveil.release(patients, spec, tmp_path / "q2", after=tmp_path / "q1")
    rows = [read_rows(tmp_path / name / "share/data.csv") for name in ("q1", "q2")]
    units = [oracle.history_units({"data": (own, quasi, [])}, "patient_id") for own in rows]
    assert oracle.known(oracle.series_units(units), 0)["k"] >= 11
    assert len(rows[1]) == len(patients) > len(rows[0])


def test_someone_who_has_died_since_is_not_shown_alive(tmp_path):
    table, spec = people([30] * 8).with_columns(died=pl.Series([""] * 5 + ["2020-03-04"] * 3)), dict(SPEC)
    spec["roles"] = SPEC["roles"] | {"quasi": ["age", "sex", "died"]}
    one = cohortveil.release(table, spec, tmp_path / "q1")
    two = cohortveil.release(
        table.with_columns(table["died"].clone().scatter(0, "2021-01-01")), spec, tmp_path / "q2", after=one.path
    )
    assert two.data["died"].to_list().count("") == 4
