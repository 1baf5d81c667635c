import random
import tomllib
import uuid

import numpy as np
import polars as pl
import pytest

import cohortveil

ROWS = 60
_chance = random.Random(0)


def drawn(make):
    return [make(_chance) for _ in range(ROWS)]


GIVEN = ["Mary", "Ahmed", "Olga", "Luis", "Tendai", "Wei", "Bronagh"]
DIRECT = {
    "given names": drawn(lambda c: c.choice(GIVEN)),
    "full names": drawn(lambda c: f"{c.choice(GIVEN)} O{''.join(c.sample('abcdefghijk', 5))}"),
    "ssn": drawn(lambda c: f"999-{c.randint(10, 99)}-{c.randint(1000, 9999)}"),
    "national numbers": drawn(lambda c: str(c.randint(10**9, 10**10 - 1))),
    "record numbers": drawn(lambda c: f"MR{c.randint(10**5, 10**7)}"),
    "phones": drawn(lambda c: f"(555) 555-{c.randint(1000, 9999)}"),
    "one e-mail address": ["fine"] * (ROWS - 1) + ["canary@example.org"],
    "addresses": drawn(lambda c: f"{c.randint(1, 999)} Mill Road"),
    "keys": drawn(lambda c: str(uuid.UUID(int=c.getrandbits(128)))),
    "free text": drawn(lambda c: f"seen by the nurse in bed {c.random()}"),
}
DOUBTFUL = {
    "coordinates": drawn(lambda c: f"{c.uniform(40, 42):.6f}"),
    "rare words": drawn(lambda c: "".join(c.sample("abcdefghijk", 5))),
}
BASE = pl.DataFrame({"age": drawn(lambda c: c.randint(20, 80)), "sex": drawn(lambda c: c.choice("FM"))})
GLOB = {"roles": {"quasi": ["age", "sex"], "keep": ["*"]}, "privacy": {"k": 2}}


@pytest.mark.parametrize("kind", [*DIRECT, *DOUBTFUL])
def test_init_keeps_back_an_identifier_whatever_it_is_called(kind):
    cells = (DIRECT | DOUBTFUL)[kind]
    found = cohortveil.init(BASE.with_columns(c3=pl.Series(cells)))
    assert (found.columns[2].role, found.columns[2].undecided) == ("identifier", kind in DOUBTFUL)
    assert not any(cell in str(found.to_dict()) for cell in cells)


@pytest.mark.parametrize("kind", DIRECT)
def test_a_glob_may_not_keep_an_identifier_but_a_name_may(kind):
    frame = BASE.with_columns(c3=pl.Series(DIRECT[kind]))
    with pytest.raises(cohortveil.BadInput, match='"c3" looks like'):
        cohortveil.anonymize(frame, GLOB)
    assert "c3" in cohortveil.anonymize(frame, GLOB | {"roles": {"quasi": ["age", "sex"], "keep": ["c3"]}}).data


def test_a_glob_keeps_codes_flags_and_amounts():
    frame = BASE.with_columns(
        admission_type_id=pl.Series(drawn(lambda c: c.randint(1, 8))),
        phone_consent=pl.Series(drawn(lambda c: c.choice(["given", "refused"]))),
        email=pl.Series(drawn(lambda c: c.choice(["yes", "no"]))),
        income=pl.Series(drawn(lambda c: c.randint(100_000, 999_999))),
        diagnosis=pl.Series(drawn(lambda c: c.choice(["Diseases of the heart and its vessels", "Lung Cancer"]))),
    )
    assert cohortveil.anonymize(frame, GLOB).data.columns == frame.columns


def test_the_command_writes_a_spec_that_refuses_a_new_column(cli, tmp_path):
    frame = BASE.with_columns(pl.lit("a").alias('odd "name" [mg]\n*'), icd=pl.lit("E11.9"), zip=pl.lit("02139"))
    frame.write_csv(tmp_path / "t.csv")
    found = cli("init", "t.csv", "--out", "spec.toml", "--json").json
    assert found["toml"] == (tmp_path / "spec.toml").read_text("utf-8") == cli("init", "t.csv").out
    assert [column["settings"].get("hierarchy") for column in found["columns"][3:]] == ["icd10", "zip"]
    assert cli("release", "t.csv", "--spec", "spec.toml", "--out", "out").status == 0
    assert "already exists" in cli("init", "t.csv", "--out", "spec.toml").err
    assert "the table itself" in cli("init", "t.csv", "--out", "t.csv", "--force").err
    frame.with_columns(new=1).write_csv(tmp_path / "t.csv")
    assert 'no role for "new"' in cli("release", "t.csv", "--spec", "spec.toml", "--out", "next").err


def test_a_table_with_no_header_is_not_quoted(cli, tmp_path):
    (tmp_path / "t.csv").write_text("CANARY,F,1961-03-04\nx,M,1970-01-01\n")
    result = cli("init", "t.csv")
    assert result.status == 2 and "CANARY" not in result.out + result.err
    assert cli("init", "t.csv", "--input", "header_line=1").status == 0


def test_the_person_is_found_by_contents():
    people = pl.DataFrame({"c1": range(1, 31), "c2": ["F", "M"] * 15})
    stays = pl.concat([people] * 3).with_columns(c3=pl.int_range(90) // 3)
    assert [column.role for column in cohortveil.init(stays).columns] == ["person", "quasi", "facts"]


def test_a_column_that_would_be_misread_is_left_undecided():
    age = cohortveil.init(pl.DataFrame({"age": [40, 42, 999], "sex": list("FMF")})).columns[0]
    assert age.undecided and "code for missing" in age.reason


@pytest.mark.parametrize("renamed", [False, True])
def test_nothing_of_synthea_identifies_anyone_after_init_and_release(public, tmp_path, renamed):
    patients = pl.read_csv(public("synthea/patients.csv"), infer_schema=False)
    names = {name: f"c{at}" for at, name in enumerate(patients.columns, start=1)}
    patients.rename(names if renamed else {}).write_csv(tmp_path / "t.csv")
    cohortveil.init(tmp_path / "t.csv", tmp_path / "spec.toml")
    cohortveil.release(tmp_path / "t.csv", tmp_path / "spec.toml", tmp_path / "out")
    files = [tmp_path / "spec.toml", *tmp_path.glob("out/share/*"), *tmp_path.glob("out/evidence/*")]
    written = " ".join(path.read_text("utf-8") for path in files)
    for name in ("Id", "BIRTHDATE", "SSN", "DRIVERS", "PASSPORT", "FIRST", "LAST", "MAIDEN", "ADDRESS", "LAT", "LON"):
        assert not any(cell in written for cell in patients[name].drop_nulls()), name


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "person"),
    [
        ("diabetes130/diabetic_data.csv.gz", "patient_nbr"),
        ("support2/support2.csv.gz", None),
        ("sparcs/hip_replacement_2016.csv.gz", None),
    ],
)
def test_public_tables_release_with_no_edit_and_with_a_glob(public, name, person):
    spec = tomllib.loads(cohortveil.init(public(name)).toml)
    assert spec["roles"].get("person") == person
    assert cohortveil.anonymize(public(name), spec).after.k >= 11
    spec["roles"] |= {
        "facts": ["*", *spec["roles"]["sensitive"]],
        "keep": [],
        "identifier": ["encounter_id"] if person else [],
    }
    assert cohortveil.anonymize(public(name), spec).holds


def test_only_measurements_are_kept_and_what_could_be_known_is_a_fact():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "sex": rng.choice(["F", "M"], 400),
            "serum_sodium": rng.integers(125, 150, 400),
            "weight_kg": rng.integers(50, 110, 400),
            "x17": rng.integers(0, 40, 400),
            "ecog": rng.integers(0, 4, 400),
            "diagnosis": rng.choice(["E11.9", "I50.9", "J18.9"], 400),
            "died": rng.integers(0, 2, 400),
            "birth_month": rng.integers(1, 13, 400),
        }
    )
    spec = tomllib.loads(cohortveil.init(frame).toml)

    assert spec["roles"] == {
        "identifier": ["birth_month"],
        "quasi": ["sex"],
        "facts": ["weight_kg", "x17", "ecog", "diagnosis"],
        "sensitive": ["diagnosis", "died"],
        "keep": ["serum_sodium"],
    }
    assert spec["columns"]["ecog"] == {"type": "ordinal"}
