import sqlite3
import tomllib

import polars as pl
import pytest

import cohortveil

from helpers.cohorts import hospital, read_release, require_parents
from helpers.support import read_rows
from reference import workloads


def extract():
    tables = hospital(1, 200)
    wards = pl.DataFrame({"ward": list("abcdefg"), "floor": list("1122334")})
    return {"patients": tables["data"].drop("age"), "stays": tables["stays"], "codes": tables["codes"], "wards": wards}


def roles_of(proposal):
    return {(column.table, column.name): (column.role, column.settings.get("action")) for column in proposal.columns}


def test_the_person_the_keys_the_lookups_and_the_dates_are_found(cli, tmp_path):
    (tmp_path / "in").mkdir()
    for name, frame in extract().items():
        frame.write_csv(tmp_path / f"in/{name}.csv")
    found = cli("init", "in", "--out", "spec.toml", "--json").json
    assert {table["name"]: table["key"] for table in found["tables"]} == {
        "patients": "data",
        "codes": "codes",
        "stays": "stays",
        "wards": None,
    }
    roles = roles_of(cohortveil.init("in"))
    assert {roles[name, "id"] for name in ("patients", "stays", "codes")} == {("person", "pseudonymize")}
    assert {roles[name, "stay"] for name in ("stays", "codes")} == {("identifier", "pseudonymize")}
    assert (roles["stays", "admitted"], roles["stays", "row"][1]) == (("facts", "days"), None)
    assert cli("release", "in", "--spec", "spec.toml", "--out", "out").status == 0
    assert sorted(file.name for file in (tmp_path / "out/share").glob("*.csv")) == [
        "codes.csv",
        "patients.csv",
        "stays.csv",
    ]
    (tmp_path / "out/share/patients.csv").rename(tmp_path / "out/share/data.csv")
    require_parents(read_release(tmp_path / "out", {"tables": ["stays", "codes"]}))


def test_a_table_with_no_person_finds_her_through_its_parent(tmp_path):
    tables = extract()
    tables["codes"] = tables["codes"].drop("id")
    spec = tomllib.loads(cohortveil.init(tables).toml) | {"method": {"effort": "fast"}}
    found = cohortveil.release(tables, spec, tmp_path / "out", report=False)
    assert spec["tables"]["codes"]["through"] == {"column": "stay", "table": "stays", "key": "stay"}
    assert set(found.tables["codes"].select("id", "stay").rows()) <= set(
        found.tables["stays"].select("id", "stay").rows()
    )
    assert found.tables["codes"].height > tables["codes"].height / 2
    assert cohortveil.attack(found.path, tables, targets=20, report=False).attacks


def test_a_catalogue_joins_columns_that_nothing_else_would(tmp_path):
    with sqlite3.connect(tmp_path / "in.db") as database:
        database.execute("create table people (n integer primary key, sex text, age integer)")
        database.execute("create table seen (whose integer references people (n), ward text)")
        database.executemany("insert into people values (?, ?, ?)", [(n, "FM"[n % 2], 40 + n % 7) for n in range(60)])
        database.executemany("insert into seen values (?, ?)", [(n % 60, "ab"[n % 7 % 2]) for n in range(150)])
    database.close()
    assert roles_of(cohortveil.init(tmp_path / "in.db"))["seen", "whose"] == ("person", "pseudonymize")


def test_what_would_stop_the_tables_together_is_left_out():
    tables = extract()
    years = tables["stays"].select("stay", period=pl.col("admitted").str.head(4) + " period")
    tables["codes"] = tables["codes"].join(years, on="stay").join(tables["patients"].select("id", form="sex"), on="id")
    proposal = cohortveil.init(tables)
    assert {(c.table, c.name) for c in proposal.columns if c.undecided} >= {("codes", "period"), ("codes", "form")}
    assert cohortveil.anonymize(tables, tomllib.loads(proposal.toml) | {"method": {"effort": "fast"}}).holds


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "codes"),
    [("histories", "diagnoses.code"), ("synthea", "conditions.CODE"), ("mimic_demo", "DIAGNOSES_ICD.icd9_code")],
)
def test_public_extracts_are_released_with_no_edit(cli, public, tmp_path, name, codes):
    folder = tmp_path / name if name == "histories" else public(name)
    if name == "histories":
        public(workloads.STAYS)
        workloads.histories(folder)
    assert cli("init", folder, "--out", "spec.toml").status == 0
    assert cli("release", folder, "--spec", "spec.toml", "--out", "out").status == 0
    table, column = codes.split(".")
    assert len({row[column] for row in read_rows(f"out/share/{table}.csv")}) > 5
