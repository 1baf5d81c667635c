import datetime
import gzip
import io
import random
import uuid
import zipfile
import zoneinfo

import polars as pl
import pytest

import cohortveil
from cohortveil.folder.copies import to_copy
from cohortveil.sources.formats import read_text
from cohortveil.spec.input import Input
from cohortveil.spec.spec import Spec
from cohortveil.text.codes import icd10

DAY = (datetime.date(2020, 3, 14) - datetime.date(1960, 1, 1)).days
SECOND = DAY * 86_400 + 3_661
SPSS = (datetime.date(2020, 3, 14) - datetime.date(1582, 10, 14)).days * 86_400
FORMATS = {
    "dta": [
        *((code, DAY, "2020-03-14") for code in ("%tdDD/NN/CCYY", "%-td", "%d", "%dD_m_Y", "%tdMon_CCYY")),
        ("%tcCCYY-NN-DD_HH:MM", SECOND * 1000, "2020-03-14 01:01:01"),
        ("%tC", (SECOND + 27) * 1000, "2020-03-14 01:01:01"),
        ("%tcHH:MM", 36 * 3_600_000, "36:00:00"),
        ("%tw", 60 * 52 + 2, "2020-01-15"),
        ("%tmCCYY!mNN", -1, "1959-12-01"),
        ("%tq", 241, "2020-04-01"),
        ("%th", 121, "2020-07-01"),
        ("%ty", 2020, "2020"),
        ("%05.0f", 2139, "02139"),
        ("%9.0g", 2139, "2139"),
    ],
    "xport": [
        *((code, DAY, "2020-03-14") for code in ("WORDDATE18.", "MONYY7.", "YYMMDDN8.", "E8601DA.", "YEAR4.")),
        *((code, SECOND, "2020-03-14 01:01:01") for code in ("E8601DT19.", "DTDATE9.", "DATEAMPM.", "TOD8.")),
        ("TIME8.", 129_600, "36:00:00"),
        ("HHMM5.", -5_400, "-01:30:00"),
        ("Z5.", 2139, "02139"),
        ("Z6.2", 38.9, "038.90"),
        ("DAYGRP.", 3, "3"),
    ],
    "sav": [
        *((code, SPSS, "2020-03-14") for code in ("ADATE10", "MOYR8", "QYR8", "WKYR10", "JDATE7")),
        ("YMDHMS19", SPSS + 3_661, "2020-03-14 01:01:01"),
        *((code, 129_600, "36:00:00") for code in ("TIME8", "DTIME11")),
        ("N5", 2139, "02139"),
        ("MONTH3", 3, "3"),
    ],
}


def rows(data, **settings):
    return read_text(data, Input(**settings)).cells.frame().rows()


@pytest.mark.parametrize("kind", FORMATS)
def test_display_formats_of_statistics_files(tmp_path, kind):
    cases = {f"v{at}": case for at, case in enumerate(FORMATS[kind])}
    frame = pl.DataFrame({name: [float(value), None] for name, (_, value, _) in cases.items()} | {"last": "x"})
    write = getattr(pytest.importorskip("pyreadstat"), f"write_{kind}")
    write(frame, str(tmp_path / "t"), variable_format={name: code for name, (code, *_) in cases.items()})
    assert rows(tmp_path / "t") == [(*(text for *_, text in cases.values()), "x"), (*[""] * len(cases), "x")]


@pytest.mark.parametrize(("code", "cause"), [("%td", "row 1.*not a date"), ("%tbward", "business calendar")])
def test_a_stata_date_that_cannot_be_known_stops(tmp_path, code, cause):
    write = pytest.importorskip("pyreadstat").write_dta
    write(pl.DataFrame({"v": [1e9]}), str(tmp_path / "t"), variable_format={"v": code})
    with pytest.raises(cohortveil.BadInput, match=cause):
        rows(tmp_path / "t")


def test_stata_copies_are_format_118():
    pytest.importorskip("pyreadstat")
    assert b"<release>118<" in to_copy(pl.DataFrame({"a": ["1"]}), "dta", Spec(roles={"quasi": ["a"]}), "data.csv")


@pytest.mark.parametrize("int96", [True, False])
def test_parquet_types(tmp_path, int96):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    ids = [uuid.UUID(int=5), uuid.UUID(int=random.Random(1).getrandbits(128))]
    table = {
        "end": pa.array([datetime.datetime(9999, 12, 31), datetime.datetime(1600, 1, 1)]),
        "fine": pa.array([1_000, None], pa.timestamp("ns")),
        "id": pa.array([each.bytes for each in ids], pa.uuid()),
        "text": pa.array([b"sixteen letters!", None]),
    }
    pq.write_table(pa.table(table), tmp_path / "t", use_deprecated_int96_timestamps=int96, store_schema=not int96)
    assert rows(tmp_path / "t") == [
        ("9999-12-31", "1970-01-01 00:00:00.000001", str(ids[0]), "sixteen letters!"),
        ("1600-01-01", "", str(ids[1]), ""),
    ]


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Asia/Kolkata"])
def test_times_keep_their_own_clock_and_durations_their_days(tmp_path, zone):
    pytest.importorskip("pandas")
    times = [datetime.datetime(2020, 12, 31, hour, tzinfo=zoneinfo.ZoneInfo(zone)) for hour in (1, 23)]
    frame = pl.DataFrame({"at": times, "wait": [datetime.timedelta(hours=36), None]})
    frame.write_parquet(tmp_path / "t")
    for data in (frame, tmp_path / "t", frame.to_pandas(), frame.to_pandas().astype(object)):
        assert rows(data) == [("2020-12-31 01:00:00", "36:00:00"), ("2020-12-31 23:00:00", "")]


def test_a_duration_as_spark_writes_it(tmp_path):
    schema = '{"fields": [{"name": "wait", "type": "interval day to second"}, {"name": "n", "type": "long"}]}'
    metadata = {"org.apache.spark.sql.parquet.row.metadata": schema}
    pl.DataFrame({"wait": [129_600_000_000], "n": [5]}).write_parquet(tmp_path / "t", metadata=metadata)
    assert rows(tmp_path / "t") == [("36:00:00", "5")]


def test_parquet_with_an_offset_of_half_an_hour_names_the_cause(tmp_path):
    pd = pytest.importorskip("pandas")
    pd.DataFrame({"at": pd.to_datetime(["2020-01-01 01:00+05:30"])}).to_parquet(tmp_path / "t[1]")
    with pytest.raises(cohortveil.BadInput, match="no whole hour"):
        rows(tmp_path / "t[1]")


@pytest.mark.parametrize(
    ("mark", "given", "cause"),
    [
        ("_delta_log/0.json", "", "is a Delta"),
        ("_delta_log/0.json", "data/year=2020", "part of a Delta"),
        ("data/.hoodie/a", "", "Hudi"),
        ("metadata/v1.metadata.json", "data", "Iceberg"),
        ("_temporary/0/part", "", "not finished"),
        ("data/_started_7", "", "not finished"),
    ],
)
def test_a_folder_under_a_log_or_half_written_stops(tmp_path, mark, given, cause):
    pl.DataFrame({"a": [1]}).write_parquet(tmp_path / "data/year=2020/part[1].parquet", mkdir=True)
    (tmp_path / "_SUCCESS").touch()
    assert rows(tmp_path / given)
    (tmp_path / mark).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / mark).touch()
    with pytest.raises(cohortveil.BadInput, match=cause):
        rows(tmp_path / given)


def zipped(*names):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, "<a/>")
    return buffer.getvalue()


LETTER = (
    "Dear Dr Canary,\n\nThank you for seeing this lady, who is 54.\nShe has had a cough for a month.\n\nYours,\nA\n"
)


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (LETTER, "prose"),
        (LETTER.encode("utf-16"), "prose"),
        ("Discharge summary\nCanary was admitted on Monday.\nShe went home a week later.\n", "prose"),
        ("Canary came in with chest pain, and was seen at once.\n" * 9, "prose"),
        ("id age sex name dx\n" + "1 40 F Canary flu\n" * 5, "spaces"),
        ("\n<!DOCTYPE html>\n<html><p>Canary, 54</p>", "HTML"),
        ('<table border="1">\n<tr><td>Canary</td></tr>', "HTML"),
        ('<Patient id="1">\n <name>Canary</name>\n</Patient>', "XML"),
        ('[\n {"name": "Canary", "age": 3}\n]', "JSON"),
        (gzip.compress(b'{"a":"Canary","b":1}\n' * 5), "JSON"),
        ("| name | age |\n|---|---|\n| Canary | 3 |\n", "Markdown"),
        ("{\\rtf1\\ansi Canary}", "RTF"),
        ("MSH|^~\\&|A|B\rPID|1||Canary\r", "HL7"),
        ("-- dump\nCREATE TABLE a (b, c);\n", "SQL"),
        ('[roles]\nquasi = ["Canary"]\n', "spec"),
        (b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n", "PDF"),
        (b"\x89PNG\r\n\x1a\n\0\0", "image"),
        (gzip.compress(b"SQLite format 3\0", mtime=0), "SQLite"),
        (zipped("word/document.xml", "a"), "Word"),
        (zipped("META-INF/manifest.xml", "content.xml"), "no sheet"),
    ],
    ids=lambda given: given if len(given) < 9 else "",
)
def test_what_is_no_table_is_told_so(tmp_path, content, kind):
    (tmp_path / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(cohortveil.BadInput, match=f"not a table.*{kind}") as caught:
        cohortveil.init(tmp_path / "t.csv")
    assert "Canary" not in str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        "age\n40\n41\n",
        "note\nShe was seen in the clinic today.\nHe was sent home with some pills.\n",
        "Main diagnosis\nFracture of the neck of the left femur\nAcute infection of the upper airways\n",
        'id,note\n1,"Seen today.\n' + "She has had a cough for a month, and no fever.\n" * 9 + '"\n2,Well\n',
        'Clinic note\n"Seen today.\n\nShe has had a cough for a month.\n"\nHe is as well as ever.\n',
        "BMI,MZ\n20,1\n21,0\n",
        "[id],[age]\n1,40\n2,41\n",
        "<id>,<age>\n1,40\n2,41\n",
        "id, note\n1, she was seen in the clinic by the nurse today\n2, he was sent home with some pills to take\n",
        "This extract was made for the audit of the ward and is not to be shared.\n\na,b\n1,2\n3,4\n",
    ],
)
def test_a_table_that_is_a_little_like_one_of_those_is_read(tmp_path, text):
    (tmp_path / "t").write_text(text, "utf-8")
    assert len(rows(tmp_path / "t")) == 2


@pytest.mark.parametrize("header", ["record_id,q7,added", "Record ID,Locker,added"])
def test_a_redcap_report_uses_its_dictionary(tmp_path, header):
    fields = [
        ["field_name", *"abcdefghij"],
        *(
            [name, "f", "", "text", label, *[""] * 5, flag]
            for name, label, flag in (("record_id", "Record ID", ""), ("q7", "Locker", "y"))
        ),
    ]
    (tmp_path / "A_DICTIONARY.CSV").write_text("".join(",".join(row) + "\n" for row in fields), "utf-8")
    (tmp_path / "t.csv").write_text(header + "\n" + "".join(f"{at},{at % 2},1\n" for at in range(30)), "utf-8")
    assert read_text(tmp_path / "t.csv", Input()).origin.variables[header.split(",")[1]].identifier
    assert cohortveil.init(tmp_path / "t.csv").columns[1].role == "identifier"


@pytest.mark.parametrize("separator", ";\t,")
@pytest.mark.parametrize("label", ["{a, b, c, d}", "[1, 5[", "]1, 5]", "(1,5]", "[1;5]", "low, or none"])
def test_a_hierarchy_whose_labels_hold_commas(tmp_path, separator, label):
    written = f'"{label}"' if separator in label and (separator == ";" or label[0].isalpha()) else label
    (tmp_path / "h").write_text("".join(separator.join([leaf, written, written, "*\n"]) for leaf in "ab"), "utf-8")
    spec = {"roles": {"quasi": ["x"]}, "columns": {"x": {"hierarchy": str(tmp_path / "h")}}}
    assert cohortveil.read(pl.DataFrame({"x": ["a", "b"]}), spec).hierarchies["x"].labels[2].to_list() == [label] * 2


def test_newer_and_national_icd10_codes():
    for new, old in (("QA0.0142", "Q21.0"), ("qa00101", "Q90"), ("U99.0", "U07.1"), ("G01*", "G40"), ("I10.-", "I21")):
        assert icd10(new)[1] == icd10(old)[1]
    assert (icd10("QA0.0142")[0], icd10("D90")[0], icd10("QB1")) == ("QA0", "D90", None)


@pytest.mark.parametrize("table", ['AGE,PEOPLE\n40,"1,200"\n41,"3,000"\n', "age;People\n40;4.197\n41;3\n"])
def test_a_population_table_as_people_write_it(tmp_path, table):
    (tmp_path / "p").write_text(table, "utf-8")
    spec = {"roles": {"quasi": ["age"]}, "population": {"table": str(tmp_path / "p"), "count": "people"}}
    assert cohortveil.assess(pl.DataFrame({"age": [40, 41]}), spec).population.size == 4200
