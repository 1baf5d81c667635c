import zipfile

import polars as pl
import pyreadstat
import pytest
import xlsxwriter

import cohortveil
from cohortveil import BadInput, RuleNotMet
from cohortveil.folder import copies
from cohortveil.folder.manifest import hashes_under, make_manifest
from cohortveil.releases import share
from cohortveil.spec.output import LIBRARY_NAMES
from cohortveil.storage.cells import Cells

from helpers.support import read_rows, table

FORMATS = ["parquet", "xlsx", "sav", "dta", "xpt"]
ODD = [
    "=1+1",
    "@x",
    "<r>a</r>",
    "<script>",
    "NULL",
    "NA",
    " a ",
    " ",
    "é中😀",
    "a\nb",
    "a\r\nb",
    "_x000D_",
    "TRUE",
    "",
    "-",
]


def spec_of(frame, **more):
    return {"roles": {"quasi": frame.columns[:1], "keep": frame.columns[1:]}, "privacy": {"k": 2}, **more}


@pytest.mark.parametrize("kind", FORMATS)
def test_a_copy_holds_the_checked_table(tmp_path, kind):
    n = len(ODD)
    frame = pl.DataFrame(
        {
            "age": ["40"] * n,
            "row": [str(at) for at in range(n)],
            "text": ODD,
            "zip": ["02139"] * (n - 1) + ["2139"],
            "dose": ["1.50"] * n,
            "digits": ["12345678901234567"] * n,
            "tiny": ["0.00000000001234", "-3.5", *[""] * (n - 2)],
            "=Bad name": [""] * n,
            "nulls": ["NULL"] * n,
        }
    )
    cohortveil.release(frame, spec_of(frame), tmp_path / "out", formats=kind, report=False)
    assert cohortveil.verify(tmp_path / "out").checks[-1].statement.startswith(f"share/data.{kind} holds the same")
    file = tmp_path / f"out/share/data.{kind}"
    if kind == "xlsx":
        found = pl.read_excel(file, schema_overrides={"nulls": pl.String}, drop_empty_cols=False)
        assert b"<f>" not in zipfile.ZipFile(file).read("xl/worksheets/sheet1.xml")
    else:
        read = getattr(pyreadstat, f"read_{LIBRARY_NAMES.get(kind)}", None)
        found = read(file, output_format="polars")[0] if read else pl.read_parquet(file)
    found, stats = found.sort("row"), kind in LIBRARY_NAMES
    assert found.columns[-2] == ("Bad_name" if stats else "=Bad name")
    assert found["text"].fill_null("").to_list() == [cell.rstrip(" ") if stats else cell for cell in ODD]
    assert found["zip", "dose", "digits"].equals(frame["zip", "dose", "digits"])
    assert (found["age"][0], *found["tiny"][:3]) == (40, 1.234e-11, -3.5, None)


@pytest.mark.parametrize("kind", FORMATS)
def test_rows_of_blanks_and_the_second_file_of_an_anatomy_are_copied(tmp_path, kind):
    frame = table("a: _ / _ / _ / x / x")
    for seed in range(3 * (kind != "xpt")):
        assert cohortveil.release(frame, spec_of(frame), tmp_path / f"{seed}", formats=kind, seed=seed, report=False)
    spec = {"roles": {"quasi": "a", "sensitive": "dx"}, "privacy": {"l": 2}, "method": {"name": "anatomy"}}
    cohortveil.release(table("a,dx: 1,x / 2,y"), spec | {"output": {"formats": kind}}, tmp_path / "out", report=False)
    assert (tmp_path / f"out/share/sensitive.{kind}").exists()


@pytest.mark.parametrize(
    ("name", "column", "cell", "version"),
    [
        ("dm", "ARMCD", "x" * 200, 5),
        ("dm", "ARM_NAMES", "x", 8),
        ("dm", "ARM", "é" * 101, 8),
        ("diagnoses", "A", "x", 8),
    ],
)
def test_xpt_is_version_5_where_the_table_fits_and_has_its_name(tmp_path, name, column, cell, version):
    frame = pl.DataFrame({"AGE": [40, 40], column: [cell] * 2})
    cohortveil.release({name: frame}, spec_of(frame, table=name), tmp_path / "out", formats="xpt", report=False)
    found, facts = pyreadstat.read_xport(file := tmp_path / f"out/share/{name}.xpt", output_format="polars")
    assert (facts.table_name, found.rows()) == (name.upper(), frame.rows())
    assert file.read_bytes()[20:27] == (b"LIBRARY" if version == 5 else b"LIBV8  ")


def test_xpt_is_refused_where_it_would_take_the_last_rows_for_padding(tmp_path):
    frame = table("a: " + "_ / " * 40 + "x / x")
    with pytest.raises(RuleNotMet, match="That format cannot hold"):
        cohortveil.release(frame, spec_of(frame), tmp_path / "out", formats="xpt", seed=0, report=False)


DATA, SPEC = "age,zip\n40,01\n40,02\n", 'roles = {quasi = ["age"], keep = ["zip"]}\nprivacy.k = 2\n'


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize(
    "fault",
    [
        lambda cells: cells.with_columns(pl.col("zip").cast(pl.Int64)),
        lambda cells: cells.with_columns(age=pl.Series([40, 41])),
        lambda cells: cells.with_columns(name=pl.lit("x")),
        lambda cells: cells.reverse(),
        lambda cells: cells.head(1),
    ],
)
def test_a_copy_that_differs_is_never_released(release, tmp_path, monkeypatch, kind, fault):
    monkeypatch.setattr(share, "to_copy", lambda cells, *rest: copies.to_copy(fault(cells).cast(pl.String), *rest))
    done = release(DATA, SPEC, "--format", kind)
    assert (done.status, f"data.{kind}" in done.err, (tmp_path / "out").exists()) == (1, True, False)


def test_verify_reads_a_copy_and_does_not_trust_the_hashes(release, tmp_path):
    release(DATA, SPEC + 'output.formats = ["csv", "xlsx"]', "--no-report")
    with xlsxwriter.Workbook(tmp_path / "out/share/data.xlsx") as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([("age", "zip"), *(row.values() for row in read_rows("out/share/data.csv"))]):
            sheet.write_row(at, 0, row)
        sheet.write_formula(1, 0, "=39+1", None, 40)
    (manifest := tmp_path / "out/evidence/manifest.json").unlink()
    manifest.write_bytes(make_manifest(hashes_under(tmp_path / "out", ""), {}))
    assert "holds a formula" in cohortveil.verify("out").problems[0]


@pytest.mark.parametrize(
    ("kind", "columns", "complaint"),
    [
        ("dta", {"n" * 33: "x"}, "at most 32"),
        ("sav", {"n" * 65: "x"}, "at most 64"),
        ("sav", {"a b": "x", "A_b": "x"}, "would have the name"),
        ("dta", {"note": "CANARY" * 400}, "2,045 bytes"),
        ("xlsx", {"note": "CANARY" * 6000}, "32,767 bytes"),
        ("xls", {}, "'xlsx'"),
    ],
)
def test_a_formats_limits_stop_the_work_before_the_method(tmp_path, kind, columns, complaint):
    frame = pl.DataFrame({"age": "40", **columns})  # The method would refuse k = 2, with another error.
    with pytest.raises(BadInput, match=complaint) as error:
        cohortveil.release(frame, spec_of(frame), tmp_path / "out", formats=[kind])
    assert "CANARY" not in str(error.value)


def test_excel_holds_about_a_million_rows():
    source = cohortveil.read(table("a: 1"), {"roles": {"quasi": "a"}}).origin
    cells = pl.repeat("1", 2**20, eager=True).to_frame()
    copies.require_fit(Cells.of(cells[1:]), ["xlsx"], source)
    with pytest.raises(BadInput, match="1,048,575"):
        copies.require_fit(Cells.of(cells), ["xlsx"], source)


@pytest.mark.parametrize(("switch", "mark"), [("", "'"), ("output.apostrophe = false", "")])
def test_headers_and_cells_that_would_run(release, cli, tmp_path, switch, mark):
    spec = f'roles = {{quasi = ["=age"], sensitive = ["@dx"], keep = ["-", "\'=x"]}}\nprivacy.k = 2\n{switch}'
    done = release("=age,@dx,-,'=x\n40,=1+1,-3.5,++\n40,=1+1,-3.5,++\n", spec, "--format", "parquet")
    lines = (tmp_path / "out/share/data.csv").read_text("utf-8").splitlines()
    assert lines[:2] == [f"{mark}=age,{mark}@dx,-,''=x", f"40,{mark}=1+1,-3.5,++"]
    copy = pl.read_parquet(tmp_path / "out/share/data.parquet")
    assert copy.row(0, named=True) == {"=age": 40, "@dx": "=1+1", "-": -3.5, "'=x": "++"}
    assert ("would run text" in done.err) == (not mark)
    assert ("leading apostrophe, so" if mark else "would run as") in (tmp_path / "out/share/dictionary.md").read_text(
        "utf-8"
    )
    assert cli("verify", "out").status == 0


@pytest.mark.parametrize("withheld", [False, True])
def test_the_dictionary_labels_only_common_codes_that_are_shared(tmp_path, withheld):
    codes = [1.0] * 12 + [2.0] * 11 + [3.0]
    names = ["sex", "grade", "dx", "smoker", "hospital", "dropped", "seen_by"]
    labels = {name: dict.fromkeys((1, 2, 3, 4), "CANARY") for name in names}
    labels |= {
        name: {1: f"{name} one", 2: f"<{name}> two", 3: "CANARY", 4: "CANARY"} for name in ("sex", "dx", "smoker")
    }
    labels["seen_by"] = {code: f"canary{code}@example.org" for code in (1, 2, 3)}
    pyreadstat.write_sav(pl.DataFrame(dict.fromkeys(names, codes)), tmp_path / "a.sav", variable_value_labels=labels)
    roles = {"identifier": "dropped", "quasi": ["sex", "grade"], "sensitive": "dx", "keep": names[3:5] + names[6:]}
    columns = {name: {"contains": "nothing-identifying"} for name in ("dx", *roles["keep"])}
    columns |= {"sex": {"type": "category"}, "grade": {"type": "number"}}
    spec = {"roles": roles, "columns": columns, "privacy": {"k": 2}}
    cohortveil.release(tmp_path / "a.sav", spec | {"output": {"value_labels": not withheld}}, tmp_path / "out")
    text = (tmp_path / "out/share/dictionary.md").read_text("utf-8")
    assert "canary" not in text.lower()
    for line in ("| sex | 1 | sex one |", "| dx | 2 | \\<dx> two |", "| smoker | 1 | smoker one |"):
        assert (line in text) != withheld


@pytest.mark.parametrize(
    ("column", "noted"),
    [
        ("x: 43831 / 43900", True),
        ("x: 2020-01-01 / 2020-01-02 / 43831", True),
        ("birth_year: 1950 / 2001", False),
        ("cost: 120 / 43831", False),
    ],
)
def test_excels_date_serials_are_not_numbers_in_silence(column, noted):
    notes = cohortveil.assess(frame := table(column), spec_of(frame)).notes
    assert any('format = "excel"' in note for note in notes) == noted


def test_excels_date_serials_under_a_dates_name_stop():
    with pytest.raises(cohortveil.BadInput, match='format = "excel"'):
        cohortveil.assess(frame := table("dob: 9000 / 43831.5"), spec_of(frame))


def test_excels_date_serials_are_read_on_request():
    frame = table("x: 59 / 61 / 43831 / 2020-01-02")
    column = cohortveil.read(frame, spec_of(frame, columns={"x": {"format": "excel"}})).quasi[0]
    assert column.text().to_list() == ["1900-02-28", "1900-03-01", "2020-01-01", "2020-01-02"]
