"""Tables too large to hold: the same results as in memory, in bounded memory, or a clear refusal."""

import csv
import gc
import gzip
import io
import tempfile
import zipfile

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cohortveil
from cohortveil.check.read import parse
from cohortveil.grouping import bisect
from cohortveil.runtime import memory
from cohortveil.sources.formats import read_text
from cohortveil.spec.input import Input
from cohortveil.storage.cells import Cells

from helpers.support import QUASI, SHAPES, coded_folders, cohort, cohort_spec, figures_of, skewed, with_people
from helpers.systems import WINDOWS, link
from reference import SPECS, workloads

AWKWARD = ["plain", "a,b", 'say "hi"', "two\nlines", "", " ", "é", "\ufeffmark", "=1+1", "cr\r\nlf"]


def csv_of(rows, **dialect):
    text = io.StringIO(newline="")
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("t.csv", content)
    return buffer.getvalue()


def outcome(path):
    try:
        text = read_text(path, Input())
    except cohortveil.BadInput as error:
        return str(error)
    places = [text.origin.place(row) for row in range(text.cells.height)]
    return text.cells.columns, text.cells.frame().rows(), text.notes, places, text.origin.sha256


ROWS = [["id", "age", "note"], *([f"P{at}", str(20 + at % 50), AWKWARD[at % 97 % 10]] for at in range(900))]
PLAIN = csv_of(row[:2] for row in ROWS)
FILES = {
    "quotes": csv_of(ROWS).encode(),
    "all quoted": csv_of(ROWS, quoting=csv.QUOTE_ALL, delimiter=";").encode(),
    "title and total": ("Ward 7\n\n" + PLAIN + "\nTotal,900\nSource: the registry\n").encode(),
    "empty lines": PLAIN.replace("0\r\n", "0\r\n\r\n\r\n").encode(),
    "empty rows": PLAIN.replace("0\r\n", "0\r\n,\r\n").encode(),
    "old line ends": PLAIN.replace("\r\n", "\r").encode(),
    "stray quotes": csv_of(ROWS).replace("P300,", 'P300",').replace("P650,", 'P650",').encode(),
    "spaced quotes": ('id,note\n1,5"\n' + '32, "a\n7,b"\n' * 400).encode(),
    "no-break spaces": "\n".join("\u00a0" if at % 2 else row[0] for at, row in enumerate(ROWS)).encode(),
    "one column": "\n".join("" if at % 7 == 3 else row[0] for at, row in enumerate(ROWS)).encode(),
    "trailing separator": ("id,age\n" + PLAIN.partition("\n")[2].replace("\r\n", ",\n")).encode(),
    "row names": ('"age"\n' + "".join(f'"{at}",{at % 9}\n' for at in range(1, 900))).encode(),
    "late accent": (PLAIN + "Pé,33\r\nPàçö,34\r\n").encode("cp1252"),
    "utf-16": csv_of(ROWS).encode("utf-16"),
    "gzip": gzip.compress(PLAIN[:3000].encode()) + gzip.compress(PLAIN[3000:].encode()),
    "zip": zipped(csv_of(ROWS)),
    "short row": csv_of([*ROWS[:700], ["P", "1"], *ROWS[700:]]).encode(),
    "long row": csv_of([*ROWS[:700], ["P", "1", "2", "3", "4"], *ROWS[700:]]).encode(),
    "header again": csv_of([*ROWS[:700], ROWS[0], *ROWS[700:]]).encode(),
    "unclosed": PLAIN.replace("P700", '"P700').encode(),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_read_in_blocks_gives_the_same_cells_lines_notes_and_errors(name, tmp_path, as_if_large):
    (path := tmp_path / "t.csv").write_bytes(FILES[name])
    expected = outcome(path)
    assert isinstance(expected, str) == (name in ("short row", "long row", "header again", "unclosed"))
    for block in (1500, 1506, 2047):
        as_if_large(block)
        assert outcome(path) == expected


@pytest.mark.parametrize("block", range(3000, 3006))
def test_an_encoding_is_not_guessed_from_half_a_character(block, tmp_path, as_if_large):
    cities = ["北京市", "上海市", "广州市", "深圳市", "我们的医院"]
    (path := tmp_path / "t.csv").write_bytes(
        csv_of([["id", "city"], *([at, cities[at % 5]] for at in range(900))]).encode()
    )
    as_if_large(block)
    assert read_text(path, Input()).cells["city"].to_list() == cities * 180


@given(
    st.lists(st.lists(st.sampled_from(AWKWARD), min_size=2, max_size=2), min_size=1, max_size=30), st.integers(40, 99)
)
def test_the_checker_parses_a_file_alike_however_it_is_cut(rows, block):
    written = csv_of([["a", "b"], *rows], lineterminator="\n").encode()
    blocks = [written[at : at + block] for at in range(0, len(written), block)]
    assert parse(blocks, "t").frame().rows() == [tuple(row) for row in rows]


def test_stored_cells_are_taken_and_changed_as_a_frame_is(as_if_large):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"few": rng.choice(["a", "", "b"], 9000), "many": rng.permutation(9000).astype(str)})
    frame = frame.with_columns(mixed=pl.when(pl.int_range(9000) < 3000).then("few").otherwise("many"))
    as_if_large()
    cells, rows = Cells.of_pieces(frame.iter_slices(1000)), rng.permutation(9000)[:500]
    assert cells.coded("few").at is not None and cells.coded("mixed").at is None
    assert pl.concat(cells.pieces()).equals(frame)
    assert cells.take(slice(950, 8000)).take(slice(20, 90)).frame().equals(frame[970:1040])
    assert cells.take(slice(10, None)).take(rows[rows < 8990]).frame().equals(frame[10:][rows[rows < 8990]])
    assert cells.take(rows).mapped(lambda text: text + "!").frame().equals(frame[rows].select(pl.all() + "!"))


@pytest.mark.parametrize("method", ["cluster", "mondrian", "lattice", "mdav", "cell-suppression"])
@pytest.mark.parametrize("shape", SHAPES[:2])
@pytest.mark.slow
def test_a_release_made_out_of_core_is_the_one_made_in_memory(method, shape, tmp_path, as_if_large):
    frame = cohort(3, shape, rows=700).with_columns(
        remark=pl.Series(AWKWARD * 70), place=pl.Series(list("edcba") * 140)
    )
    frame.write_csv(data := tmp_path / "t.csv")
    spec = cohort_spec({"l": 2, "max_suppression": 0.05}, ("dx", "cost"), name=method)
    spec["task"], spec["roles"]["keep"] = {"target": "flag"}, ["remark", "*"]
    spec["columns"] = {"remark": {"contains": "nothing-identifying"}}
    held = cohortveil.release(data, spec, tmp_path / "held", seed=1, report=False)
    as_if_large()
    stored = cohortveil.release(data, spec, tmp_path / "stored", seed=1, report=False)
    assert figures_of(stored) == pytest.approx(figures_of(held), abs=1e-9)
    for name in ("share/data.csv", "private/rows.csv"):
        assert (tmp_path / "stored" / name).read_bytes() == (tmp_path / "held" / name).read_bytes()
    assert stored.data.equals(held.data) and cohortveil.verify(tmp_path / "stored").holds


def test_a_row_changed_in_a_late_block_fails_the_rule(tmp_path, as_if_large):
    cohortveil.release(cohort(0, rows=700), cohort_spec({}), tmp_path / "out", report=False)
    file = tmp_path / "out/share/data.csv"
    frame = pl.read_csv(file, infer_schema=False)
    frame[650, "age"] = "19"
    frame.write_csv(file)
    as_if_large()
    assert cohortveil.verify(tmp_path / "out").k == 1


def test_cutting_a_large_table_part_by_part_meets_the_rule_and_loses_no_more(monkeypatch, oracle):
    frame, spec = cohort(0, rows=6000), cohort_spec({"l": 2}, effort="fast")
    whole = cohortveil.anonymize(frame, spec)
    monkeypatch.setattr(bisect, "_CACHED_ROWS", 300)
    parted = cohortveil.anonymize(frame, spec)
    found = oracle.assess(with_people(parted.data, frame), QUASI, ["dx"], "who")
    assert found["k"] >= 4 and found["l"] >= 2 and parted.loss < 1.1 * whole.loss


def test_a_folder_of_parquet_files_is_one_table(tmp_path):
    frame = cohort(0)
    frame.write_parquet(tmp_path / "parts", partition_by="sex")
    (tmp_path / "parts/_SUCCESS").touch()
    found, expected = (cohortveil.assess(data, cohort_spec({})) for data in (tmp_path / "parts", frame))
    assert found == expected
    cohortveil.release(tmp_path / "parts", cohort_spec({}), tmp_path / "out", report=False)
    frame.head(50).write_parquet(tmp_path / "other", partition_by="sex")
    with pytest.raises(cohortveil.BadInput, match="SHA-256"):
        cohortveil.attack(tmp_path / "out", tmp_path / "other")


def test_a_folder_name_is_a_cell_as_it_is_written(tmp_path):
    data = coded_folders(tmp_path / "mrn=77/in")
    table = cohortveil.read(data, {"roles": {"quasi": ["icd"], "keep": ["age"]}})
    assert table.cells["icd"].to_list() == [
        "02134",
        "02134",
        "250.1",
        "250.1",
        "250.10",
        "250.10",
        "",
        "",
        "a/b",
        "a/b",
    ]
    assert set(table.cells["age"]) == {"40", "41"}


@pytest.mark.parametrize("stray", ["a.txt", "z.txt", "z.parquet"])
def test_a_stray_file_in_a_parquet_folder_is_named(stray, tmp_path):
    cohort(0).write_parquet(tmp_path / "part.parquet")
    getattr(cohort(0).drop("flag"), "write_csv" if stray.endswith("txt") else "write_parquet")(tmp_path / stray)
    with pytest.raises(cohortveil.BadInput, match=stray):
        cohortveil.assess(tmp_path, cohort_spec({}))


def test_a_linked_folder_is_read_too(tmp_path):
    for name in ("in/site=a", "elsewhere"):
        (tmp_path / name).mkdir(parents=True)
        cohort(0).write_parquet(tmp_path / name / "part.parquet")
    link(tmp_path / "in/site=b", tmp_path / "elsewhere")
    assert cohortveil.assess(tmp_path / "in", cohort_spec({})).rows == 180


def test_files_under_unlike_folders_are_not_one_table(tmp_path):
    (tmp_path / "year=1").mkdir()
    for name in ("part.parquet", "year=1/part.parquet"):
        cohort(0).write_parquet(tmp_path / name)
    with pytest.raises(cohortveil.BadInput, match="NAME=VALUE"):
        cohortveil.assess(tmp_path, cohort_spec({}))


def test_what_cannot_fit_is_refused_before_any_work(release, tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "room", lambda: 500_000)
    monkeypatch.setattr(memory, "HELD", 0)
    found = release(cohort(0, rows=5000).write_csv(), 'roles.quasi = ["age"]\nroles.keep = ["*"]\nprivacy.k = 2')
    assert found.status == 2 and "5,000 rows needs about" in found.err and "--engine spark" in found.err
    assert "Grouping" not in found.err and not (tmp_path / "out").exists()


def test_a_file_far_too_long_is_refused_from_its_first_block(tmp_path, as_if_large, monkeypatch):
    (path := tmp_path / "t.csv").write_bytes(FILES["unclosed"])
    as_if_large()
    monkeypatch.setenv("COHORTVEIL_MEMORY_GB", "0.001")
    with pytest.raises(cohortveil.BadInput, match="rows needs about"):
        read_text(path, Input())


def test_too_little_memory_to_verify_is_no_verdict(tmp_path, monkeypatch):
    cohortveil.release(cohort(0), cohort_spec({}), tmp_path / "out", report=False)
    monkeypatch.setenv("COHORTVEIL_MEMORY_GB", "0.001")
    with pytest.raises(cohortveil.BadInput, match="GB of memory"):
        cohortveil.verify(tmp_path / "out")


def test_scratch_space_has_no_name_and_its_lack_is_a_clear_error(tmp_path, as_if_large, monkeypatch):
    as_if_large()
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    table = cohortveil.read(cohort(0, rows=700), cohort_spec({}))
    assert (WINDOWS or not list(scratch.iterdir())) and table.cells["row"][699] == "699"
    del table  # On Windows the file has a name for as long as it is open.
    gc.collect()
    scratch.rmdir()
    with pytest.raises(cohortveil.BadInput, match=r"(?s)scratch space.*TMPDIR"):
        cohortveil.read(cohort(0, rows=700), cohort_spec({}))


@pytest.mark.slow
@pytest.mark.parametrize("method", ["cluster", "mondrian", "lattice"])
@pytest.mark.parametrize("shape", ["class", "person"])
def test_skew_does_not_break_a_release(shape, method, oracle):
    frame = skewed(shape, 200_000)
    made = cohortveil.anonymize(frame, cohort_spec({"k": 11, "l": 2}, name=method))
    found = oracle.assess(with_people(made.data, frame), QUASI, ["dx"], "who")
    assert found["rows"] == 200_000 and found["k"] == made.after.k >= 11 and found["l"] >= 2


@pytest.mark.slow
def test_a_million_rows_pass_the_oracle_with_their_text_on_disk(public, oracle, tmp_path):
    data, out = tmp_path / "t.csv", tmp_path / "out"
    public(workloads.STAYS)
    workloads.diabetes(data, 10)
    spec = cohortveil.Spec.load(SPECS / "diabetes-benchmark.toml")
    made, quasi = cohortveil.release(data, spec, out, report=False), list(spec.roles.quasi)
    before, after = (pl.read_csv(file, infer_schema=False) for file in (data, out / "share/data.csv"))
    kept = list(made.spec.roles.keep)
    assert after.sort(pl.col("row").cast(int)).select(kept).equals(before.select(kept))
    before, after = (frame.select("row", *quasi).to_dicts() for frame in (before, after))
    assert oracle.assess(after, quasi)["k"] == made.after.k >= 5
    numbers = [name for name in quasi if name not in ("gender", "race")]
    assert oracle.loss(before, after, "row", numbers, ["gender", "race"]) == pytest.approx(made.loss)
