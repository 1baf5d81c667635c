import tomllib

import numpy as np
import polars as pl

import cohortveil
from cohortveil.jobs.init_table import propose_table
from cohortveil.sources.patients import read_patients
from cohortveil.spec import Input

ROWS = 240


def stays():
    rng = np.random.default_rng(0)
    people = np.arange(ROWS) // 2
    admitted = np.datetime64("2019-01-01") + rng.integers(0, 1400, ROWS)
    length = rng.integers(1, 15, ROWS)
    return pl.DataFrame(
        {
            "patient_id": people + 1000,
            "sex": rng.choice(["F", "M"], ROWS)[people],
            "birth_date": (np.datetime64("1940-01-01") + rng.integers(0, 15_000, ROWS))[people],
            "admitted": admitted,
            "discharged": admitted + length,
            "los": length,
        }
    ).with_columns(
        death_date=pl.when(pl.col("patient_id") % 3 == 0).then(pl.col("discharged").max().over("patient_id")),
        onset=(pl.col("admitted") - pl.duration(days=pl.Series(rng.integers(60, 900, ROWS)))).dt.to_string("%Y-%m"),
        year=pl.col("admitted").dt.year(),
        weekday=pl.col("admitted").dt.to_string("%A"),
    )


def released(frame):
    spec = tomllib.loads(cohortveil.init(frame).toml)
    return spec, cohortveil.anonymize(frame, spec).data


def test_dates_become_days_and_repeated_patients_get_a_pseudonym():
    spec, data = released(stays())
    assert spec["roles"]["quasi"] == ["sex", "birth_date"]
    assert spec["roles"]["facts"] == ["admitted", "discharged", "los", "death_date", "onset"]
    assert spec["roles"]["identifier"] == ["year", "weekday"]
    assert data["patient_id"].n_unique() == ROWS // 2
    assert not any(column.cast(str).str.contains(r"^\d{4}-\d\d").any() for column in data)


def test_a_patients_only_date_counts_from_her_birth_or_else_stays_on_the_calendar():
    once = stays().gather_every(2)
    assert released(once["sex", "birth_date", "admitted"])[0]["columns"]["admitted"]["action"] == "days"
    for frame in (once["sex", "admitted"], once["sex", "birth_date", "death_date"]):
        spec, data = released(frame)
        assert spec["roles"]["facts"] == frame.columns[-1:]
        assert spec["columns"][frame.columns[-1]] == {"type": "date"}
        assert data[:, -1].value_counts()["count"].min() >= 11


def test_a_table_that_joins_others_is_given_its_person_and_keys():
    frame = stays().select(who="patient_id", stay=pl.int_range(ROWS), admitted="admitted").head(8)
    columns, notes = propose_table(read_patients(frame, Input()), person="who", keys=["stay"], first=False)
    assert [(column.role, column.settings["action"]) for column in columns] == [
        ("person", "pseudonymize"),
        ("identifier", "pseudonymize"),
        ("facts", "days"),
    ]
    assert not notes
