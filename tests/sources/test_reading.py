import datetime
import gzip
import json
import random

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cohortveil
from cohortveil.sources import delimited, limits
from cohortveil.sources.formats import read_text
from cohortveil.sources.regular import read_regular
from cohortveil.spec.input import Input

from helpers.support import table

CLEAN = "age,town\n40,Zürich\n41,Orléans\n"
ALL_QUASI = {"roles": {"quasi": ["*"]}}


def read(tmp_path, content, **spec):
    (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return cohortveil.read(tmp_path / "t.csv", ALL_QUASI | spec)


def column(cells, name="x", **settings):
    return cohortveil.read(pl.DataFrame({name: cells}), ALL_QUASI | {"columns": {name: settings}}).quasi[0]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        gzip.compress(CLEAN.encode(), mtime=0),
        gzip.compress(CLEAN.encode()[:9], mtime=0) + gzip.compress(CLEAN.encode()[9:], mtime=0),
        "\n" + CLEAN.replace("\n", "\n\n"),
        CLEAN + ",\n , \n",
        CLEAN.replace("town", "town,"),
        CLEAN.replace("\n", ",\n"),
        ' age ,"town"\n"40","Zürich"\n41,Orléans\n',
        "age,town\n1,40,Zürich\n2,41,Orléans\n",
        CLEAN.encode("utf-32"),
        CLEAN + "\x1a",
        'age, town\n40, "Zürich" \n41, "Orléans"\n',
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Stays, by town\n\n" + CLEAN.replace(",", ";"),
        "Stays in 2020,\n,\n" + CLEAN,
        CLEAN + "Source: the ward, 2020, as found\n",
        CLEAN + "\nConfidential\n",
        CLEAN + "\n(2 rows affected)\n",
        CLEAN + "Total,2\n,\nFor the ward only,\n",
        ",,\n,age,town\n,40,Zürich\n,41,Orléans\n",
    ],
)
def test_the_same_table_however_it_was_saved(tmp_path, content):
    assert read(tmp_path, content).cells.frame().to_dict(as_series=False) == {
        "age": ["40", "41"],
        "town": ["Zürich", "Orléans"],
    }


def saved(tmp_path, cells, encoding):
    (path := tmp_path / "t.csv").write_bytes("".join(f"{cell}\t7\n" for cell in ["name", *cells]).encode(encoding))
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-32"])
@pytest.mark.parametrize(("before", "times"), [(0, 1), (0, 40), (20_000, 1)])
def test_western_text_is_read_rightly_and_its_encoding_named(tmp_path, encoding, before, times):
    names = [
        "Hélène",
        "Größe",
        "Muñoz",
        "Conceição",
        "Niccolò",
        "Søren",
        "Å",
        "“mild”",
        "€50",
        "10\u201320",
        "5µg",
        "37°C",
    ]
    for cell in names + ["≥65", "Łódź", "東京"] * (encoding != "cp1252"):
        cells = ["Smith"] * before + [cell] * times
        text = read_text(saved(tmp_path, cells, encoding), Input(header_line=1))
        assert text.cells["name"].to_list() == cells
        assert text.origin.input.encoding == (None if encoding.startswith("utf-8") else encoding)


@pytest.mark.parametrize(("cell", "encoding"), [("Wałęsa", "cp1250"), ("Москва", "cp1251"), ("北京市", "gbk")])
def test_another_code_page_is_noted_and_can_be_stated(tmp_path, cell, encoding):
    path = saved(tmp_path, [cell], encoding)
    assert "Read as cp1252" in read_text(path, Input(header_line=1)).notes[0]
    assert read_text(path, Input(header_line=1, encoding=encoding)).cells["name"].to_list() == [cell]


@pytest.mark.parametrize(("cell", "encoding"), [("Zoë", "utf-16-le"), ("Zoe", "utf-16-be"), ("高血圧、", "cp932")])
def test_an_encoding_that_is_not_guessed_is_asked_for(tmp_path, cell, encoding):
    path = saved(tmp_path, [cell], encoding)
    with pytest.raises(cohortveil.BadInput, match=r"encoding under \[input\]"):
        read_text(path, Input(header_line=1))
    assert read_text(path, Input(header_line=1, encoding=encoding)).cells["name"].to_list() == [cell]


@pytest.mark.parametrize(
    ("content", "place"),
    [
        ("a,b\n1,2\nCANARY\n5,6\n", "line 3: 1 fields"),
        ("a,b\n1,2\n3,4,CANARY\n", "line 3: 3 fields"),
        ("a,b\n1,2\n3,4,\n", "line 3: 3 fields"),
        ("a,b\n1\n3,4,CANARY\n", "line 2: 1 fields"),
        ('a,b\n"x\ny",2\n\nCANARY\n', "line 5: 1 fields"),
        ('a,b\n"x,y"\n3,4\n', "line 2: 1 fields"),
        ('a,b\n1,"CANARY\n3,4\n', "line 2: a quoted cell"),
        ("a,b, a\n1,2,3\n", "columns 1 and 3"),
        ("a,*\n1,2\n", "column 2 has a pattern"),
        ("a,b\n1,CANARY,\n2,x,\n", "row_names = true"),
        ("a,b\nx,CANARY,1\ny,z,2\n", "line 2: 3 fields"),
        ("a,b\n1,2\na,b\n", "line 3: the header is repeated"),
        ("", "empty"),
        ("a,b\n", "no rows"),
        (b"PK\x03\x04\0\0CANARY", "damaged"),
        (b"\x89PNG\0\0\0\xff\xfeCANARY", "not a table"),
        pytest.param(random.Random(1).randbytes(3000), "a binary file", id="binary"),
        pytest.param((CLEAN + "42,Köln\n" * 9999).encode() + b"43,CANARY\xe9\n", "not text in 'utf-8'", id="late byte"),
        ("a,b\n1,2\n3,4\n5\n", "line 4: 1 fields"),
        ("a,b\n1,2\n3,4\nCANARY\n", "line 4: 1 fields"),
        ("id,name,age\n1,CANARY,Jo,40\n2,Lee,Al,41\n", "a separator inside a cell"),
        ("x,name,age\n1,CANARY, Jo,40\n2,Lee, Al,41\n", "a separator inside a cell"),
        ("weight\n1,5\n2,5\n", "a separator inside a cell"),
        ("a;b\n1.200;x\n3;y\n", 'line 2, column "a".*thousands or decimals'),
        ("a,b,a\n1,2,3\n", "number_repeated_names"),
        pytest.param("a," * limits.MOST_COLUMNS + "b\n1\n", "limit of 20,000 columns", id="wide"),
        pytest.param("a,b\n1," + "x" * (limits.LONGEST_CELL + 1) + "\n", "line 2.*longer than the limit", id="long"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "damaged"),
    ],
)
def test_a_broken_file_is_located_and_never_quoted(tmp_path, content, place):
    with pytest.raises(cohortveil.BadInput, match=place) as error:
        read(tmp_path, content)
    assert "CANARY" not in str(error.value)


@given(
    st.lists(
        st.sampled_from(["a", ",", ",", '"', "\n", "\n", "\r\n", "\r", " ", '"b,"', "1,2\n", '""', '"c\n"']),
        max_size=12,
    )
)
def test_the_fast_reader_agrees_with_the_careful_one_or_stands_back(pieces):
    data = ("x,y\n" + "".join(pieces)).encode()
    fast = read_regular(data, ",")
    if fast is not None:
        assert list(zip(fast.lines + 1, map(list, fast.cells.rows()), strict=True)) == list(
            delimited.read_records(data, ",", "t")
        )


def test_csv_spectrum(public):
    for expected in sorted(public("formats/csv").glob("*.json")):
        cells = read_text(expected.with_suffix(".csv"), Input()).cells.frame()
        assert cells.to_dicts() == json.loads(expected.read_text("utf-8")), expected.name


def test_support2_has_a_header_one_name_short(public):
    found = cohortveil.read(public("support2/support2.csv.gz"), {"roles": {"quasi": ["age"], "keep": ["*"]}})
    assert (found.cells.frame().shape, found.quasi[0].numbers[0]) == ((9105, 47), 62.84998)
    assert "one name short" in found.notes[0]


@pytest.mark.parametrize(
    ("cells", "settings", "values"),
    [
        (["40", " 42 ", "?", "NA", "", "."], {}, [40, 42, None, None, None, None]),
        (["40", "42", "999.0"], {"missing": [999]}, [40, 42, None]),
        (["40", "42", "999"], {"bounds": [0, 1000]}, [40, 42, 999]),
        (["3,5", "1.200,25", "7"], {}, [3.5, 1200.25, 7]),
        (["1,200.5", "3"], {}, [1200.5, 3]),
        (["1,200", "3"], {"decimal": ","}, [1.2, 3]),
        (["1e-3", "-2"], {}, [0.001, -2]),
    ],
)
def test_numbers(cells, settings, values):
    assert pl.Series(column(cells, **settings).numbers).fill_nan(None).to_list() == values


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", ["02139", "2139"]),
        ("x", ["250.1", "250.10", "428", "401", "V57"]),
        ("zip", ["10027", "68504"]),
        ("x", ["1", "a"]),
        ("x", ["10939881000119105", "10939881000119104"]),
        ("REASONCODE", ["444814009", "10509002"]),
    ],
)
def test_codes_are_not_numbers_and_the_steward_is_told(name, cells):
    found = cohortveil.read(pl.DataFrame({name: cells}), ALL_QUASI)
    assert (found.quasi[0].kind, len(found.quasi[0].labels)) == ("category", len(cells))
    assert "read as categories" in found.notes[0]


@pytest.mark.parametrize(
    ("cells", "settings"),
    [
        (["2020-04-03", "2020-12-25"], {}),
        (["03/04/2020", "25/12/2020"], {}),
        (["4/3/2020", "12/25/2020"], {}),
        (["03.04.2020", "25.12.2020"], {}),
        (["03-Apr-2020", "25-Dec-2020"], {}),
        (["2020-04-03 00:00:00", "2020-12-25"], {}),
        (["April 3, 2020", "25/12/2020"], {}),
        (["03APR2020:00:00:00", "2020/12/25"], {}),
        (["4/3/2020 12:00:00 AM", "12/25/2020 12:00:00 AM"], {}),
        (["03/04/20", "25/12/20"], {"format": "%d/%m/%y"}),
    ],
)
def test_dates(cells, settings):
    assert column(cells, **settings).text().to_list() == ["2020-04-03", "2020-12-25"]


def test_ordinals_sort_by_their_numbers():
    labels = ["<5", "[5-10)", "[10-15)", "[100-105)", ">105"]
    assert column(labels[::-1], type="ordinal").labels.to_list() == labels


@pytest.mark.parametrize(
    ("cells", "settings", "message"),
    [
        (["61", "CANARY"], {"type": "number"}, "row 1 .*not a number"),
        (["61", "inf"], {"type": "number"}, "not a number"),
        ([*"123456789", "CANARY"], {}, "row 9 .*not a number"),
        (["40", "42", "?", "999"], {}, "row 3 .*code for missing"),
        (["40", "42", "998", "999"], {}, "code for missing"),
        (["140", "142", "260", "999"], {}, "code for missing"),
        (["2020-01-01", "9999-12-31"], {}, "code for missing"),
        (["1e-200", "3e-200"], {}, "too small"),
        (["6 months", "2 years"], {"type": "ordinal"}, "no natural place"),
        (["1,200", "3"], {}, "thousands or decimals"),
        (["03/04/2020", "05/06/2020"], {}, "day first or month first"),
        (["03/04/2020", "25.12.2020"], {}, "day first or month first"),
        (["2020-01-01", "2020-02-30"], {}, "row 1 .*not a date"),
        (["03/04/20", "25/12/20"], {}, "not a date"),
        (["low", "CANARY"], {"type": "ordinal"}, "no natural place"),
        (["low", "CANARY"], {"order": ["low", "high"]}, "row 1 .*not among"),
    ],
)
def test_a_cell_that_could_be_misread_stops_the_work(cells, settings, message):
    with pytest.raises(cohortveil.BadInput, match=message) as error:
        column(cells, **settings)
    assert "CANARY" not in str(error.value)


@pytest.mark.parametrize("blank", ["_", "NA"])
def test_a_blank_person_is_refused(blank):
    with pytest.raises(cohortveil.BadInput, match="person is blank"):
        cohortveil.read(table(f"who,age: a,1 / {blank},2"), {"roles": {"person": "who", "quasi": ["age"]}})


def test_paths_polars_and_pandas_give_the_same_text(tmp_path):
    values = {"n": [40, None], "x": [1.5, 2.25], "day": [datetime.datetime(2020, 1, 2), None], "s": ["007", None]}
    expected = read(tmp_path, "n,x,day,s\n40,1.5,2020-01-02,007\n,2.25,,\n").cells.frame()
    for frame in (pl.DataFrame(values), pd.DataFrame(values), pd.DataFrame(values).convert_dtypes()):
        assert cohortveil.read(frame, ALL_QUASI).cells.frame().equals(expected)


@pytest.mark.parametrize(
    "moments", [pd.to_datetime([datetime.date(2020, 1, 2)]), pd.to_datetime(["2020-01-02"], utc=True)]
)
def test_pandas_dates_of_any_unit_or_zone(moments):
    assert cohortveil.read(pd.DataFrame({"x": moments}), ALL_QUASI).quasi[0].text().to_list() == ["2020-01-02"]


def test_two_spellings_of_an_id_are_one_person():
    found = cohortveil.read(
        table("who,age: 1001,1 / 1001.0,2 / ab7,3 / AB7,4"), {"roles": {"person": "who", "quasi": ["age"]}}
    )
    assert found.people == 2 and "one person" in found.notes[0]


@pytest.mark.parametrize("quasi", ["female", "canary"])
def test_a_first_line_that_may_be_a_patient_is_never_quoted(tmp_path, quasi):
    with pytest.raises(cohortveil.BadInput) as error:
        read(tmp_path, "CANARY,female,1961-03-04\nx,male,1970-01-01\n", roles={"quasi": [quasi]})
    assert "CANARY" not in str(error.value)


def test_a_sparse_patient_and_a_label_called_total_stay(tmp_path):
    assert read(tmp_path, "sex,age,dx\nF,40,a\nM,41,b\nF,,\n").rows == 3
    assert read(tmp_path, "repair,age\nPartial,40\nRevision,41\nTotal,52\n").rows == 3
    assert read(tmp_path, "ward,cost\nA,40\nB,41\nTotal,81\n").rows == 2
    assert read(tmp_path, "ward,cost\nA,40\nB,41\nC,1\n,82\n").rows == 3


def test_a_nameless_column_does_not_make_a_patient_the_header(tmp_path):
    assert read(tmp_path, "sex,,dx\nF,x,a\nF,y,250\n").cells.columns == ["sex", "column_2", "dx"]
    assert read(tmp_path, ",age\n0,40\n1,41\n").cells.columns == ["column_1", "age"]


def test_every_guess_is_shown_saved_and_can_be_set(tmp_path):
    content = "Stays\nday;kg;cost\n03.04.2020;3,5;1.200\n25.12.2020;4;7\nTotal;7,5;1.207\n"
    found = read(tmp_path, content)
    assert found.quasi[2].numbers.tolist() == [1200, 7]
    assert found.spec.input == Input(separator=";", header_line=2, footer_rows=1)
    assert (found.spec.column("day").format, found.spec.column("cost").decimal) == ("%d.%m.%Y", ",")
    assert len(found.notes) == 6
    (tmp_path / "again.toml").write_text(found.spec.to_toml(), "utf-8")
    again = cohortveil.read(tmp_path / "t.csv", tmp_path / "again.toml")
    assert again.spec.to_toml() == found.spec.to_toml() and again.cells.frame().equals(found.cells.frame())
    assert read(tmp_path, "a,b\nx,1\nTotal,1\n,\n", input={"footer_rows": 0}).rows == 2


def test_a_header_in_other_letter_case_takes_the_specs_names(tmp_path):
    assert read(tmp_path, "AGE,Sex\n1,F\n", roles={"quasi": ["age", "sex"]}).cells.columns == ["age", "sex"]


def test_folded_labels_are_what_is_written():
    frame = pl.DataFrame({"race": ["Not said", "NOT SAID", " not  said", "Not said"], "dx": ["flu", "Flu", "flu", "x"]})
    spec = {"roles": {"quasi": ["race"], "sensitive": ["dx"]}, "privacy": {"k": 4}}
    made = cohortveil.anonymize(frame, spec)
    assert (made.before.k, made.before.l, made.loss) == (4, 2, 0)
    assert sorted(made.data.rows()) == [("Not said", "flu")] * 3 + [("Not said", "x")]
    assert cohortveil.assess(frame, spec | {"input": {"fold_case": False}}).k == 1


@pytest.mark.parametrize(
    ("other", "settings", "l"),
    [("N/A", {}, 1), ("?", {}, 1), ("FLU", {}, 1), ("None", {}, 2), ("-", {}, 2), ("NA", {"values": ["NA", "flu"]}, 2)],
)
def test_what_counts_towards_l(other, settings, l):
    frame = pl.DataFrame({"sex": ["F"] * 3, "dx": ["flu", "flu", other]})
    spec = {"roles": {"quasi": ["sex"], "sensitive": ["dx"]}, "columns": {"dx": settings}, "privacy": {"k": 3}}
    made = cohortveil.anonymize(frame, spec)
    assert made.before.l == made.after.l == l


def test_spellings_of_a_blank_make_one_class():
    assert column(["a", "", "N/A", "?"]).text().to_list() == ["a", "", "", ""]
    assert column(["DE", "NA", ""]).text().to_list() == ["DE", "NA", ""]


def test_duplicates_are_reported_and_dropped_on_request(release, tmp_path):
    data = "age,x\n40,a\n40,a\n40,b\n41,a\n40,a\n41,c\n"
    spec = 'roles.quasi = ["age"]\nroles.keep = ["x"]\nprivacy.k = 2\n'
    assert "in every column: 2. Each counts towards k" in release(data, spec).err
    assert release(data, spec + "input.drop_duplicates = true", "--force", "--json").json["before"]["rows"] == 4
    assert pl.read_csv(tmp_path / "out/private/rows.csv")["input_row"].to_list() == [1, 3, 4, 6]
    assert cohortveil.verify(tmp_path / "out").holds


def test_labels_typed_or_encoded_another_way_are_one():
    assert set(column(["Zürich", "Zu\u0308rich", "Zürich.", "\uff3aürich", "Zürich"]).text()) == {"Zürich"}
    assert set(column(["Zu\u0308rich"]).text()) == {"Zürich"}


def test_points_beside_decimal_commas_and_units_are_not_read_in_silence():
    with pytest.raises(cohortveil.BadInput, match="thousands or decimals"):
        cohortveil.read(pl.DataFrame({"a": ["1.200", "15"], "b": ["3,5", "4"]}), ALL_QUASI)
    assert "has units" in cohortveil.read(pl.DataFrame({"a": ["70 kg", "81.5 kg"]}), ALL_QUASI).notes[0]
