import csv
import sqlite3
import tomllib
import zipfile
from collections import defaultdict
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil.methods.keys import Key
from cohortveil.spec import ColumnSpec
from cohortveil.standards.omop import recognize_omop

from helpers.cohorts import read_day
from helpers.support import read_rows

ROOT, HEART, LUNG = 1, 10, 20


def synthetic(people=90):
    """In the style of 5.3. Concepts from 100 are of the heart and from 200 of the lungs; 150 is of both."""
    rng, rows = np.random.default_rng(0), defaultdict(list)
    for who in range(1, people + 1):
        born = 1950 + who % 2 * 60
        rows["person"].append((who, 8507 + who % 3 // 2 * 25, born, 3, 9, 8527, 38003564, f"MRN{who}", "x"))
        for day in sorted(rng.choice(3000, rng.integers(1, 4), replace=False)):
            visit, start = len(rows["visit_occurrence"]) + 1, date(2010, 6, 1) + timedelta(int(day))
            rows["visit_occurrence"].append((visit, who, 9201, start, start + timedelta(int(day % 4)), 44818517, 0))
            concept = rng.choice([150, rng.integers(100, 140), rng.integers(200, 240)])
            rows["condition_occurrence"].append(
                (visit, who, concept, start, f"{start} 08:00:00", 32020, visit, concept)
            )
    pairs = [(HEART, concept, 1) for concept in (*range(100, 140), 150)] + [
        (LUNG, c, 1) for c in (*range(200, 240), 150)
    ]
    rows["concept_ancestor"] = [*pairs, *((ROOT, c, 2) for _, c, _ in pairs), (ROOT, HEART, 1), (ROOT, LUNG, 1)]
    headers = {
        "person": "person_id gender_concept_id year_of_birth month_of_birth day_of_birth race_concept_id "
        "ethnicity_concept_id person_source_value our_own_field",
        "visit_occurrence": "visit_occurrence_id person_id visit_concept_id visit_start_date visit_end_date "
        "visit_type_concept_id discharge_to_concept_id",
        "condition_occurrence": "condition_occurrence_id person_id condition_concept_id condition_start_date "
        "condition_start_datetime condition_type_concept_id visit_occurrence_id condition_source_concept_id",
        "concept_ancestor": "ancestor_concept_id descendant_concept_id min_levels_of_separation",
    }
    texts = {name: [list(map(str, row)) for row in own] for name, own in rows.items()}
    return {name: pl.DataFrame(texts[name], header.split(), orient="row") for name, header in headers.items()}


def propose(data, k):
    spec = tomllib.loads((proposal := cohortveil.init(data)).toml)
    assert proposal.standard == "OMOP"
    return spec | {"privacy": {"k": k}, "method": {"effort": "fast"}}


def list_units(oracle, released, spec):
    """With each date as its days since the patient's first."""
    roles = {spec["table"]: spec["roles"], **{own["table"]: own["roles"] for own in spec["tables"].values()}}
    dates = [(row, c) for name, rows in released.items() for row in rows for c in row if c.endswith("_date") and row[c]]
    first = defaultdict(lambda: 10**9)
    for row, column in dates:
        first[row["person_id"]] = min(first[row["person_id"]], read_day(row[column]))
    for row, column in dates:
        row[column] = str(read_day(row[column]) - first[row["person_id"]])
    tables = {name: (released[name], own.get("quasi", ()), own.get("facts", ())) for name, own in roles.items()}
    return oracle.history_units(tables, "person_id")


def test_concepts_are_broadened_through_their_ancestors_and_the_series_goes_on(oracle, tmp_path):
    tables = synthetic()
    spec = propose(tables, 4)
    found = cohortveil.release(tables, spec, tmp_path / "q1", report=False)
    released = {name: read_rows(tmp_path / f"q1/share/{name}.csv") for name in tables if name != "concept_ancestor"}
    people, places = (
        {row["person_id"]: row for row in released["person"]},
        read_rows(tmp_path / "q1/private/rows-condition_occurrence.csv"),
    )
    above = defaultdict(
        set,
        {
            k: set(v)
            for k, v in tables["concept_ancestor"].group_by("descendant_concept_id").agg("ancestor_concept_id").rows()
        },
    )
    shown = set()
    for place in places:
        true, row = (
            tables["condition_occurrence"].row(int(place["input_row"]) - 1, named=True),
            released["condition_occurrence"][int(place["released_row"]) - 1],
        )
        assert row["condition_concept_id"] in {"0", true["condition_concept_id"], *above[true["condition_concept_id"]]}
        assert row["condition_start_datetime"] == row["condition_source_concept_id"] == ""
        assert int(people[row["person_id"]]["year_of_birth"]) <= int(row["condition_start_date"][:4])
        shown.add(row["condition_concept_id"])
    assert {"150", str(HEART), str(LUNG)} <= shown
    assert "our_own_field" not in released["person"][0]
    assert oracle.known(list_units(oracle, released, spec), 1, 4)["at_risk"] == 0
    again = cohortveil.release(tables, spec, tmp_path / "q2", after=found.path, report=False)
    assert sorted(again.data.rows()) == sorted(found.data.rows())
    assert cohortveil.verify(again.path).holds


def test_whole_number_pseudonyms_never_meet_and_owe_nothing_to_another_key():
    key, ids = Key.new(), pl.int_range(200_000, eager=True).cast(pl.String)
    one, other = (key.disguise(ids, ColumnSpec(action="code", type="number", key=name)).cast(int) for name in "ab")
    assert (one.n_unique(), one.min() >= 2**30, one.max() < 2**31) == (200_000, True, True)
    assert (one == other).sum() < 3
    assert abs(np.corrcoef(one, np.arange(200_000))[0, 1]) < 0.01


def test_every_standard_field_has_a_role_and_every_required_one_a_value(public):
    fields = defaultdict(dict)
    with public("omop/OMOP_CDMv5.4_Field_Level.csv").open(encoding="utf-8", errors="replace") as file:
        for row in csv.DictReader(file):
            fields[row["cdmTableName"]][row["cdmFieldName"]] = row["isRequired"] == "Yes"
    found = recognize_omop({table: list(own) for table, own in fields.items()})
    assert {*found.tables, *found.left_out} == set(fields)
    for table, own in found.tables.items():
        assert set(own) == set(fields[table])
        for name in (name for name, required in fields[table].items() if required):
            assert own[name].settings.get("action") != "blank"
            assert own[name].settings.get("withheld") != ""


@pytest.mark.slow
def test_the_synthea_extract_is_released_as_valid_omop(public, oracle, tmp_path):
    data = public("omop/Synthea27Nj_5.4.zip")
    spec = propose(data, 3)
    cohortveil.release(data, spec, tmp_path / "out")
    released = {file.stem: read_rows(file) for file in (tmp_path / "out/share").glob("*.csv")}
    with public("omop/OMOP_CDMv5.4_Field_Level.csv").open(encoding="utf-8", errors="replace") as file:
        fields = [row for row in csv.DictReader(file) if row["cdmTableName"].upper() in released]
    zipfile.ZipFile(data).extractall(tmp_path)
    database = sqlite3.connect(":memory:")
    database.execute("pragma foreign_keys = on")
    database.execute("begin")
    for name in released:
        columns = []
        for field in (field for field in fields if field["cdmTableName"].upper() == name):
            kind = {"integer": "integer", "float": "real"}.get(field["cdmDatatype"].lower(), "text")
            parent = f"references {field['fkTableName']} deferrable initially deferred" * (
                field["fkTableName"] in released
            )
            key, required = (
                "primary key" * (field["isPrimaryKey"] == "Yes"),
                "not null" * (field["isRequired"] == "Yes"),
            )
            columns.append(f"{field['cdmFieldName']} {kind} {key} {required} {parent}")
        database.execute(f"create table {name} ({', '.join(columns)}) strict")
    for name, rows in released.items():
        source = read_rows(next(path for path in tmp_path.glob(f"**/{name}.csv") if "share" not in path.parts))
        for row in rows:
            database.execute(
                f"insert into {name} ({', '.join(row)}) values ({', '.join('?' * len(row))})",
                [c or None for c in row.values()],
            )
        for column in source[0]:
            if (
                column.endswith(("source_value", "datetime", "_of_birth", f"{name.lower()}_id"))
                and column != "year_of_birth"
            ):
                assert {row[column] for row in rows} & {row[column] for row in source} <= {""}
    database.commit()
    assert sum(row["condition_concept_id"] != "0" for row in released["CONDITION_OCCURRENCE"]) >= 470 / 2
    assert oracle.known(list_units(oracle, released, spec), 1, 3)["at_risk"] == 0
