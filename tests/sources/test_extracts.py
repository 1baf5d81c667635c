import gzip
import random
import zipfile
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest

import cohortveil
from cohortveil import BadInput, Spec
from cohortveil.sources.extract import open_extract
from cohortveil.sources.patients import read_patients
from cohortveil.sources.source import Source
from cohortveil.sources.text import NoRows
from cohortveil.spec import Input, Plan

from helpers.extracts import FILES, KINDS, NAMES, extract_spec, make_frames, write_extract
from helpers.histories import histories_spec

ONE = {"roles": {"quasi": ["sex", "area"], "person": "who"}, "privacy": {"k": 2}}


@pytest.fixture
def frames(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return make_frames()


def read_all(data):
    with open_extract(data) as extract:
        return {name: read_patients(extract.locate(name), Input()).cells.frame() for name in extract.names}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_extract_gives_the_text_of_its_csv_files(frames, kind, as_if_large):
    as_if_large()
    found = read_all(write_extract(kind, frames))
    assert found.keys() == frames.keys()
    assert all(found[name].equals(pl.read_csv(f"{stem}.csv", infer_schema=False)) for stem, name in NAMES.items())


@pytest.mark.parametrize("kind", KINDS)
def test_a_missing_table_and_an_empty_one_are_told_apart(frames, kind):
    data = write_extract(kind, frames | {"notes": frames["PERSON"].clear()})
    with open_extract(data) as extract, pytest.raises(NoRows):
        read_patients(extract.locate("NOTES"), Input())
    plan = Plan.of(Spec.from_dict(ONE | {"table": "person"}))
    assert list(Source.of(data, plan, also=["notes", "absent", "diagnoses"]).tables) == ["data", "diagnoses"]
    with pytest.raises(BadInput, match=r'(?s)has no table "PERSONS".*Did you mean "PERSON"'):
        cohortveil.assess(data, ONE | {"table": "PERSONS"})


@pytest.mark.parametrize("kind", KINDS)
def test_an_extract_of_one_table_needs_no_name(frames, kind):
    data = write_extract(kind, {"PERSON": frames["PERSON"]})
    found = cohortveil.release(data, ONE, "out", report=False)
    assert (found.after.rows, Path("out/share/data.csv").exists(), found.tables) == (60, True, {})
    with open_extract(data) as extract:
        assert (extract is None) == (kind in ("parquet", "zip", "workbook"))


@pytest.mark.parametrize("kind", ["folder", "frames", "sqlite"])
def test_of_several_tables_none_is_guessed(frames, kind):
    with pytest.raises(BadInput, match=r'(?s)holds the tables.*table = "NAME"'):
        cohortveil.assess(write_extract(kind, frames), ONE)


def test_a_zip_file_in_a_folder_gives_the_tables_that_are_not_unpacked(frames):
    write_extract("folder", {"person": frames["PERSON"].head(9)}, "x")
    write_extract("zip", frames, "x/all.zip")
    Path("x/broken.zip").write_bytes(b"PK\3\4")
    with open_extract("x") as extract:
        assert set(extract.names) == {"person", "Hospital stays", "DIAGNOSES", "broken"}
    assert cohortveil.assess("x", ONE | {"table": "PERSON"}).rows == 9
    write_extract("zip", frames, "x/more.zip")
    with open_extract("x") as extract:
        assert {"all/DIAGNOSES", "more/DIAGNOSES"} < set(extract.names)


def test_a_mistyped_extract_is_called_missing(frames):
    with pytest.raises(BadInput, match="absent: cannot be read"):
        cohortveil.assess("absent", extract_spec())


def test_one_parquet_file_is_read_beside_litter_but_not_beside_an_unfinished_write(frames):
    data = write_extract("parquet", {"PERSON": frames["PERSON"]})
    Path(data, "README").touch()
    assert cohortveil.assess(data, ONE).rows == 60
    Path(data, "_temporary").mkdir()
    with pytest.raises(BadInput, match="has not finished"):
        cohortveil.assess(data, ONE)


def test_a_named_table_is_not_read_with_its_like(frames):
    data = write_extract("parquet", {"PERSON": frames["PERSON"], "PERSON_old": frames["PERSON"]})
    assert cohortveil.assess(data, ONE | {"table": "PERSON"}).rows == 60
    assert cohortveil.assess(data, ONE).rows == 120


def test_litter_is_skipped_and_folders_are_searched(frames):
    litter = "__MACOSX/a.csv ._a.csv ~$a.xlsx LICENSE.txt README spec.toml define.xml S_DataDictionary_1.csv a.db-wal"
    tables = "a.CSV.gz hosp/b.csv icu/b.csv c.csv c.tsv readmissions.txt v1.2.csv"
    with zipfile.ZipFile("x.zip", "w") as archive:
        for name in f"{litter} {tables}".split():
            text = b"who,sex\n1,F\n"
            archive.writestr(name, gzip.compress(text) if name.endswith("gz") else text)
        archive.extractall("x")
    expected = {"a", "hosp/b", "icu/b", "c.csv", "c.tsv", "readmissions", "v1.2"}
    assert read_all("x.zip").keys() == expected
    frames["PERSON"].write_parquet("x/parts", partition_by="sex")
    cohortveil.release("patients.csv", ONE, "x/release", report=False)
    found = read_all("x")
    assert (found.keys(), found["parts"].height) == (expected | {"parts"}, 60)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"table": None}, "the first table needs table"),
        ({"tables": {"a": {"roles": {}}}}, "needs either file"),
        ({"tables": {"a": {"roles": {}, "file": "a.csv", "table": "a"}}}, "needs either file"),
        ({"tables": {"a": {"roles": {}, "table": "person?"}}}, "both be released as person.csv"),
        ({"tables": {"person": {"roles": {}, "file": "a.csv"}}}, "both be released as person.csv"),
        ({}, "is no extract"),
    ],
)
def test_a_spec_that_cannot_place_its_tables_is_refused(frames, change, words):
    with pytest.raises(BadInput, match=words):
        cohortveil.assess("patients.csv", extract_spec() | change)


@pytest.mark.parametrize(
    ("name", "file"),
    [("../a b", "a_b"), ("CON", "CON_table"), ("Séjours", "Sejours"), ("患者", "患者"), ("?", "table")],
)
def test_a_table_is_released_under_a_safe_name(frames, name, file):
    cohortveil.release({name: frames["PERSON"]}, ONE | {"table": name}, "out", report=False)
    assert Path(f"out/share/{file}.csv").exists()
    assert cohortveil.verify("out").holds


@pytest.mark.slow
def test_a_release_of_an_extract_keeps_its_names_in_every_command(frames):
    data = write_extract("sqlite", frames)
    found = cohortveil.release(data, extract_spec(), "out", seed=1)
    assert sorted(path.name for path in Path("out/share").iterdir()) == FILES
    assert list(found.tables) == ["PERSON", "diagnoses", "stays"]
    plain = cohortveil.anonymize("patients.csv", histories_spec(dates="facts"), seed=1)
    again = cohortveil.anonymize(data, "out/evidence/spec.toml", seed=1)
    assert all(found.tables[name].equals(other.tables[name]) for other in (plain, again) for name in plain.tables)

    assert cohortveil.verify("out").holds
    assert cohortveil.assess("out/share/PERSON.csv", extract_spec()).k == found.after.k
    assert cohortveil.find_releases("CANARY0x1", "out").releases[0].status == "released"
    later = write_extract("folder", make_frames(people=90), "later")
    assert cohortveil.release(later, extract_spec(), "next", after="out").summary.series.release == 2
    for file in Path().glob("*/[se]*/*.*"):
        assert "data.csv" not in file.read_text("utf-8"), file
    with Path("out/share/PERSON.csv").open("a") as file:
        file.write("x,F,N\n")
    assert not cohortveil.verify("out").holds


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_a_release_is_attacked_with_the_very_extract(frames, kind):
    data = write_extract(kind, frames := make_frames(people=160))
    control = write_extract(kind, make_frames(people=160, seed=1), "control")
    cohortveil.release(data, extract_spec(), "out", register="register.json", formats="xpt")
    found = cohortveil.attack("out", data, control=control, targets=30, seed=1)
    assert {attack.table for attack in found.attacks} <= {None, "PERSON", "DIAGNOSES", "Hospital_stays"}
    assert "data.csv" not in Path("out/evidence/attacks.html").read_text("utf-8")
    assert cohortveil.verify("out").holds
    changed = frames | {"DIAGNOSES": frames["DIAGNOSES"].with_columns(code=pl.lit("code 1"))}
    with pytest.raises(BadInput, match="SHA-256"):
        cohortveil.attack("out", write_extract(kind, changed, "changed"))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["zip", "workbook", "sqlite", "duckdb"])
def test_a_damaged_extract_gives_a_result_or_bad_input(frames, kind):
    sound, rng = Path(write_extract(kind, frames)).read_bytes(), random.Random(0)
    filled = [at for at, byte in enumerate(sound) if byte]
    for _ in range(120):
        data = bytearray(sound)
        for at in rng.sample(filled, rng.choice([1, 3, 30])):
            data[at] = rng.randrange(256)
        Path("damaged").write_bytes(data[: rng.choice([None, None, None, rng.choice(filled)])])
        with suppress(BadInput):
            cohortveil.assess("damaged", extract_spec())
