import datetime
import io
import random
import re
import zipfile

import polars as pl
import pytest
import xlsxwriter

import cohortveil
from cohortveil.sources.formats import read_text
from cohortveil.sources.number_formats import NumberFormat
from cohortveil.sources.sheets import name_column
from cohortveil.spec.input import Input

SHOWN = [
    (2139, "00000", "02139"),
    (21391234, "00000-0000", "02139-1234"),
    (2139, "[<=99999]00000;00000\\-0000", "02139"),
    (1234567, "000\\-00\\-0000", "001-23-4567"),
    (6175550100, "[<=9999999]###\\-####;\\(###\\)\\ ###\\-####", "(617) 555-0100"),
    (42, '"MRN"000000', "MRN000042"),
    (38.9, "000.00", "038.90"),
    (250, "000.00", "250.00"),
    (0.55, "0%", "55%"),
    (0.071, "0.0%", "7.1%"),
    (-3, "0.0;[Red]\\(0.0\\)", "-3.0"),
    (1234.5, "#,##0.00", "1234.5"),
    (0, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "0"),
    (70.5, '0.0\\ "kg"', "70.5 kg"),
    (93, '[>89]"90+";0', "90+"),
    (1.25, "# ?/?", "1.25"),
    (123456789012, "0.00E+00", "123456789012"),
    (1.5, "[h]:mm", "36:00"),
    (3.1, "[h]:mm:ss", "74:24:00"),
    (0.25, "h:mm AM/PM", "06:00:00"),
    (1.5, "h:mm", "36:00:00"),
    (43904, "dd/mm/yyyy", "2020-03-14"),
    (43904, "[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy", "2020-03-14"),
    (43904.75, "m/d/yy h:mm", "2020-03-14 18:00:00"),
    (43904.75, "m/d/yy", "2020-03-14"),
    (43904, "mmm-yy", "2020-03"),
    (43904, "yyyy", "2020"),
    (43904, "dddd", "Saturday"),
    (59, "m/d/yy", "1900-02-28"),
    (7, ";;;", ""),
    ("secret", ";;;", ""),
]
ROWS = [("id", "age", "sex"), *((at, 30 + at, "FM"[at % 2]) for at in range(1, 7))]


@pytest.fixture
def book(tmp_path):
    """Writes `ROWS`, lets a function change the sheet, and gives the path."""

    def make(change=lambda sheet, style: None, rows=ROWS, **options):
        with xlsxwriter.Workbook(tmp_path / "t.xlsx", options) as workbook:
            sheet = workbook.add_worksheet("stays")
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
            change(sheet, lambda code: workbook.add_format({"num_format": code}))
        return tmp_path / "t.xlsx"

    return make


def cells(path, **settings):
    return read_text(path, Input(**settings)).cells.frame()


def edit(path, old, new, part="xl/worksheets/sheet1.xml"):
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as before, zipfile.ZipFile(path, "w") as after:
        for name in before.namelist():
            text = before.read(name).decode()
            after.writestr(name, re.sub(old, new, text) if name == part else text)
    return path


def test_a_cell_is_what_the_sheet_shows(book):
    def write(sheet, style):
        for at, (value, code, _) in enumerate(SHOWN):
            sheet.write(1, at, value, style(code))

    path = book(write, [[f"c{at}" for at in range(len(SHOWN))]])
    assert list(cells(path).row(0)) == [shown for *_, shown in SHOWN]


def test_no_numeric_format_changes_a_number():
    chance = random.Random(1)
    for _ in range(2000):
        number = round(chance.uniform(-1, 1) * 10 ** chance.randint(0, 8), chance.randint(0, 6))
        code = chance.choice(["0", "000", "#", "#,##0", "$0", "?0"]) + chance.choice(["", ".0", ".00#", ".###"])
        shown, stored, _ = NumberFormat(code).read(number)
        assert float(stored) == number
        assert float(shown) == pytest.approx(number, abs=0.5001 / 10 ** len(code.partition(".")[2]))


def test_what_a_format_hides_is_named_and_the_spec_decides(book):
    def write(sheet, style):
        sheet.write(1, 0, 24.45, style("0.0"))
        sheet.write(1, 1, 19000, style("yyyy"))

    path = book(write, [("bmi", "born")])
    text = read_text(path, Input())
    assert text.cells.frame().row(0) == ("24.45", "1952")
    assert ['"bmi"' in text.notes[0], '"born"' in text.notes[1]] == [True, True]
    assert cells(path, precision="shown").row(0) == ("24.5", "1952")
    assert cells(path, precision="stored").row(0) == ("24.45", "1952-01-07")


@pytest.mark.parametrize("mac", [False, True])
@pytest.mark.parametrize("inline", [False, True])
def test_dates_text_and_errors(book, mac, inline):
    def write(sheet, style):
        sheet.write(1, 0, datetime.date(1951, 2, 3), style(14))
        sheet.write(1, 1, datetime.timedelta(hours=50), style(46))
        sheet.write_row(1, 2, [True, " a\rb _x0041_ "])
        sheet.write_rich_string(1, 4, "one ", style("0"), "two")
        sheet.write_formula(1, 5, "=1/0", None, "#DIV/0!")

    path = book(write, ["abcdef"], date_1904=mac, constant_memory=inline)
    assert cells(path).row(0) == ("1951-02-03", "50:00:00", "true", " a\rb _x0041_ ", "one two", "")


@pytest.mark.parametrize("stored", ["<v>0</v>", "<v/>", ""])
def test_a_formula_that_was_never_worked_out_stops(book, stored):
    path = edit(book(lambda sheet, _: sheet.write("B3", "=A3+30")), "<v>0</v>(?=</c><c r=.C3)", stored)
    with pytest.raises(cohortveil.BadInput, match="row 3, column B: a formula"):
        cells(path)


def test_formulas_with_values_or_in_a_total_are_no_trouble(book):
    def write(sheet, _):
        sheet.write_formula("B2", "=31", None, 31)
        sheet.write_formula("B3", "=0", None, 0)
        sheet.write_row("A8", ["Total", None, "=COUNTA(C2:C7)"])

    assert cells(book(write))["age"].to_list() == ["31", "0", "33", "34", "35", "36"]


def test_a_merged_cell_belongs_to_each_of_its_rows(book):
    path = book(lambda sheet, style: sheet.merge_range("A2:A4", 7, style("000")))
    assert cells(path)["id"].to_list() == ["007", "007", "007", "4", "5", "6"]


@pytest.mark.parametrize("how", ['hidden="1"', 'hidden="true" outlineLevel="1"', 'ht="0" customHeight="1"'])
def test_hidden_rows_stop_until_the_spec_decides(book, how):
    path = edit(book(), r'<row r="([35])"', rf'<row {how} r="\1"')
    with pytest.raises(cohortveil.BadInput, match=r"(?s)row 3: the row is hidden.*: 2\).*hidden_rows"):
        cells(path)
    text = read_text(path, Input(hidden_rows="skip"))
    assert (text.cells["id"].to_list(), text.origin.place(1)) == (["1", "3", "5", "6"], "row 4")
    assert cells(path, hidden_rows="read").height == 6


def test_hidden_titles_and_empty_rows_stop_nothing(book):
    def hide(sheet, _):
        sheet.autofilter("A2:C8")
        for row in (0, 20):
            sheet.set_row(row, None, None, {"hidden": True})

    assert cells(book(hide, [["Stays"], *ROWS])).shape == (6, 3)


def test_a_hidden_column_is_released_only_on_purpose(book):
    path = book(
        lambda sheet, _: sheet.set_column("D:D", None, None, {"hidden": True}),
        [(*row, "v" if at == 0 else at // 4) for at, row in enumerate(ROWS)],
    )
    spec = {"roles": {"identifier": ["id", "age"], "quasi": ["sex"], "keep": ["*"]}, "privacy": {"k": 2}}
    with pytest.raises(cohortveil.BadInput, match=r'"v".*hides'):
        cohortveil.release(path, spec, path.with_name("out"))
    assert cohortveil.init(path).columns[3].role == "identifier"
    assert cells(path, hidden_columns="skip").columns == ["id", "age", "sex"]
    assert not read_text(path, Input(hidden_columns="read")).origin.variables


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as workbook:
        workbook.add_worksheet("summary").write_row(0, 0, ["a", "b"])
        pl.DataFrame(ROWS[1:], ROWS[0], orient="row").write_excel(workbook, sheet := workbook.add_worksheet("raw"))
        sheet.hide()
    with pytest.raises(cohortveil.BadInput, match='hidden sheet "raw"'):
        read_text(path, Input(), ["age"])
    assert cells(path, sheet="raw").height == 6


def with_cells(path, *places):
    rows = "".join(f'<row r="{row}"><c r="{column}{row}"><v>3</v></c></row>' for column, row in places)
    return edit(path, "(?=</sheetData>)", rows)


@pytest.mark.parametrize("dimension", ['<dimension ref="A1:XFD1048576"/>', "", '<dimension ref="A1:C7"/>'])
def test_a_stray_far_cell_is_no_patient(book, dimension):
    assert cells(edit(with_cells(book(), ("XFD", 1048576)), "<dimension[^>]*>", dimension)).shape == (6, 3)
    with pytest.raises(cohortveil.BadInput, match=r"(?s)row 900000.*footer_rows"):
        cells(path := with_cells(book(), ("B", 900000)))
    assert cells(path, footer_rows=1).shape == (6, 3)


def test_a_sheet_of_scattered_cells_is_refused(book):
    with pytest.raises(cohortveil.BadInput, match="span more"):
        cells(with_cells(book(), *((name_column(at), at) for at in range(9, 15_000))))


def test_a_binary_workbook_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "t", "w") as archive:
        archive.writestr("xl/workbook.bin", "")
    with pytest.raises(cohortveil.BadInput, match=r"\.xlsb"):
        cells(tmp_path / "t")


def test_an_opendocument_sheet(tmp_path):
    def cell(shown, kind="string", value=""):
        return f'<t:table-cell o:value-type="{kind}" {value}><x:p>{shown}</x:p></t:table-cell>'

    row = [
        cell("02139", "float", 'o:value="2139"'),
        cell("038,90", "float", 'o:value="38.9"'),
        cell("55 %", "percentage", 'o:value="0.55"'),
        cell("36:00", "time", 'o:time-value="PT36H00M00S"'),
        cell("Mar 20", "date", 'o:date-value="2020-03-14"'),
        cell('a<x:s x:c="2"/>b'),
    ]
    spaces = {"o": "office", "t": "table", "x": "text"}
    declared = " ".join(f'xmlns:{key}="urn:oasis:names:tc:opendocument:xmlns:{it}:1.0"' for key, it in spaces.items())
    with zipfile.ZipFile(path := tmp_path / "t", "w") as archive:
        archive.writestr("META-INF/manifest.xml", "")
        archive.writestr(
            "content.xml",
            f'<o:document-content {declared}><o:body><o:spreadsheet><t:table t:name="a">'
            f"<t:table-row>{''.join(map(cell, 'abcdef'))}</t:table-row>"
            f'<t:table-row t:number-rows-repeated="2">{"".join(row)}</t:table-row>'
            f'<t:table-row t:visibility="filter">{"".join(row)}</t:table-row>'
            '<t:table-row t:number-rows-repeated="1048000"><t:table-cell t:number-columns-repeated="16384"/>'
            "</t:table-row></t:table></o:spreadsheet></o:body></o:document-content>",
        )
    with pytest.raises(cohortveil.BadInput, match="row 4: the row is hidden"):
        cells(path)
    assert cells(path, hidden_rows="skip").rows() == [("02139", "038.90", "55 %", "36:00:00", "2020-03", "a  b")] * 2
