import contextlib
import datetime
import gzip
import io
import random
import zipfile

import polars as pl
import pytest
import xlsxwriter

import cohortveil
from cohortveil.sources import limits
from cohortveil.sources.formats import read_text
from cohortveil.spec.input import Input

FRAME = pl.DataFrame(
    {
        "age": [40, 40, None, 52, 61, 61],
        "zip": ["02139", "02139", "2139", "10027", "10027", "10027"],
        "day": [datetime.date(2020, 1, day) for day in (1, 1, 2, 3, 4, 4)],
        "dose": [1.5, 1e-12, 0.123456789012, None, 2.0, 3.0],
    }
)
SPEC = {"roles": {"quasi": ["age", "zip", "day"], "sensitive": ["dose"]}}


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def save(kind, path):
    text = FRAME.write_csv().encode()
    if kind == "xlsx":
        with xlsxwriter.Workbook(path) as book:
            book.add_worksheet("Read me").write_column(0, 0, ["Stays of 2020", "For the ward"])
            sheet = book.add_worksheet("Stays")
            sheet.merge_range("B1:E1", "Stays of 2020")
            FRAME.write_excel(book, sheet, position="B3")
            sheet.write("B11", "Source: the ward")
    elif kind == "parquet":
        FRAME.write_parquet(path)
    elif kind in ("sav", "dta", "xport"):
        getattr(pytest.importorskip("pyreadstat"), f"write_{kind}")(FRAME, str(path))
    else:
        path.write_bytes({"csv": text, "gz": gzip.compress(text), "zip": zipped(t=text)}[kind])
    return path


@pytest.mark.parametrize("kind", ["gz", "zip", "xlsx", "parquet", "sav", "dta", "xport"])
def test_each_format_gives_the_same_assessment(tmp_path, kind):
    paths = save(kind, tmp_path / "t"), save("csv", tmp_path / "t.csv")
    found, expected = (cohortveil.assess(path, SPEC).to_dict() | {"notes": None} for path in paths)
    assert found == expected
    assert cohortveil.read(paths[0], SPEC).sensitive[0].values[:2].tolist() == pytest.approx(
        [1e-12, 0.123456789012], 1e-13, 0
    )


def test_a_zip_of_several_files_needs_member(tmp_path):
    (tmp_path / "t.zip").write_bytes(zipped(a="x\n1\n", b="y\n2\n"))
    with pytest.raises(cohortveil.BadInput, match="member ="):
        read_text(tmp_path / "t.zip", Input())
    assert read_text(tmp_path / "t.zip", Input(member="b")).cells.frame().rows() == [("2",)]


@pytest.mark.parametrize("pack", [gzip.compress, lambda text: zipped(t=text)])
def test_too_much_unpacked_is_refused(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(limits, "_ALWAYS_UNPACKED", 2**20)
    (tmp_path / "t").write_bytes(pack(b"a\n" * 2**20))
    with pytest.raises(cohortveil.BadInput, match="unpacks to more"):
        read_text(tmp_path / "t", Input())


@pytest.mark.parametrize(
    "name",
    [
        *(f"sample.{end}" for end in ("sas7bdat", "xpt", "sav", "zsav", "dta")),
        "sample_bincompressed.sas7bdat",
        "sample_missing.sav",
    ],
)
def test_statistics_files_hold_the_values_of_their_csv(public, name):
    pytest.importorskip("pyreadstat")
    folder = public("formats/sas_spss_stata")
    spec = {"roles": {"quasi": ["mychar", "mynum", "mydate", "dtime", "mylabl", "myord"], "keep": ["mytime"]}}
    spec["columns"] = {"mynum": {"bounds": [-2000, 2000]}, "mylabl": {"type": "number"}, "myord": {"type": "number"}}
    found = cohortveil.read(folder / name, spec)
    expected = cohortveil.read(folder / ("sample_missing.csv" if "missing" in name else "sample.csv"), spec)
    for ours, theirs in zip(found.quasi, expected.quasi, strict=True):
        assert pl.Series(ours.numbers).equals(pl.Series(theirs.numbers))
    assert found.cells["mytime"][1] == "23:10:10"


def test_labels_and_lettered_missing_values(public):
    pytest.importorskip("pyreadstat")
    folder = public("formats/sas_spss_stata")
    for name in ("sample.sav", "sample.dta"):
        assert read_text(folder / name, Input(labels=True)).cells["myord"][:3].to_list() == ["low", "medium", "high"]
    for name in ("missing_test.dta", "missing_test.sas7bdat"):
        assert read_text(folder / name, Input()).cells.frame().rows() == [("",) * 8 + ("1",)]


@pytest.mark.parametrize("name", ["deaths.xlsx", "deaths.xls"])
@pytest.mark.parametrize("sheet", [None, "other"])
def test_a_sheet_with_titles_and_notes(public, name, sheet):
    text = read_text(public("formats/excel") / name, Input(sheet=sheet))
    assert (text.cells.frame().shape, text.cells.columns[4], text.origin.place(0)) == (
        (10, 6),
        "Date of birth",
        "row 6",
    )
    assert sheet or text.cells.frame().row(0)[2:5] == ("69", "true", "1947-01-08")


def test_other_public_samples(public):
    folder = public("formats")
    mixed = read_text(folder / "excel/type-me.xlsx", Input(sheet="text_coercion")).cells.frame()
    assert mixed["text"].to_list() == ["", "cabbage", "true", "1.3", "2016-09-24", "36436153"]
    assert read_text(folder / "excel/datasets.xlsx", Input(sheet="quakes")).cells.frame().shape == (1000, 5)
    counties = read_text(public("formats/csv/title_and_footnotes.csv"), Input(number_repeated_names=True)).cells.frame()
    assert (counties.shape, counties[-1, 0], counties[0, -1]) == ((97, 11), "Moore County", "-1.2")


@pytest.mark.parametrize(
    ("project", "shape", "person"),
    [("simple", (5, 24), "record_id"), pytest.param("longitudinal", (18, 125), "study_id", marks=pytest.mark.slow)],
)
def test_redcap_exports_find_their_dictionary(public, project, shape, person):
    path = public(f"formats/redcap/{project}_data.csv")
    text = read_text(path, Input(labels=True))
    assert (text.cells.frame().shape, text.origin.input.dictionary) == (shape, f"{project}_dictionary.csv")
    assert "Hispanic" in text.cells["ethnicity"][0]
    roles = {column.name: column.role for column in cohortveil.init(path).columns}
    assert (roles[person], roles["dob"], roles["comments"]) == ("person", "identifier", "identifier")


def damaged(content, chance):
    marks = [b",", b";", b'"', b"\n", b"\r", b"\0", b"\xff", b" ", b"*", b"=", b"[", b"9" * 30, b"Total", b"NA", b""]
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(content) + 1)
        content = content[:at] + chance.choice(marks) + content[at + chance.choice([0, 1, 1, 9]) :]
    return content


@pytest.mark.parametrize("target", ["csv", "gz", "zip", "xlsx", "parquet", "sav", "dta", "spec", "hierarchy"])
def test_a_damaged_input_gives_a_result_or_status_2(cli, tmp_path, target):
    save(target if target not in ("spec", "hierarchy") else "csv", tmp_path / "t")
    (tmp_path / "hierarchy").write_text("02139;0*\n2139;2*\n10027;1*\n", "utf-8")
    (tmp_path / "spec").write_text(
        '[roles]\nquasi = ["age", "zip", "day"]\nkeep = ["*"]\n[columns.zip]\nhierarchy = "hierarchy"\n'
        '[columns.day]\nformat = "%Y-%m-%d"\n',
        "utf-8",
    )
    assert cli("assess", "t", "--spec", "spec").status == 0
    path, chance = tmp_path / (target if target in ("spec", "hierarchy") else "t"), random.Random(target)
    whole = path.read_bytes()
    for _ in range(40):
        path.write_bytes(damaged(whole, chance))
        result = cli("assess", "t", "--spec", "spec")
        assert result.status in (0, 2), result.err
        if target == "csv":
            with contextlib.suppress(cohortveil.BadInput):
                assert cohortveil.init(path).rows
