"""Only patients count as patients: no header, label, total or count does."""

import itertools

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil import BadInput

HEADER = "id,ward,sex,weight"
ROWS = [f"{at + 1},{'AB'[at // 4]},{'FM'[at % 2]},{60 + at}" for at in range(8)]
SPEC = {"roles": {"quasi": ["sex"], "keep": ["*"]}}


@pytest.fixture
def saved(tmp_path):
    def save(*lines):
        (tmp_path / "t.csv").write_text("\n".join(lines) + "\n", "utf-8")
        return tmp_path / "t.csv"

    return save


def rows(path, **settings):
    return [",".join(row) for row in cohortveil.read(path, SPEC | {"input": settings}).cells.frame().rows()]


@pytest.mark.parametrize(
    "labels",
    [
        ["Patient number,Ward on arrival,What is your sex?,Body weight"],
        ["No.,Place,Gender,(kg)"],
        ["--,----,---,------"],
        ["Response,Which ward?,Your sex,Your weight", ",".join(f'"{{""ImportId"":""QID{n}""}}"' for n in range(4))],
        ["Record,Ward,Sex,Weight", ",,,kg"],
    ],
)
def test_labels_under_the_header_are_left_out(saved, labels):
    path = saved(HEADER, *labels, *ROWS)
    found = cohortveil.read(path, SPEC)
    assert rows(path) == ROWS and found.spec.input.label_rows == len(labels) and "label_rows" in found.notes[0]
    assert found.origin.place(0) == f"line {len(labels) + 2}"
    assert cohortveil.read(path, found.spec).rows == cohortveil.init(path).rows == len(ROWS)
    assert len(rows(path, label_rows=0)) == len(ROWS) + len(labels)
    with pytest.raises(BadInput, match=f"label_rows = {len(labels)}"):
        rows(path, literal=True)


def test_a_row_that_may_be_labels_stops(saved):
    with pytest.raises(BadInput, match=r"(?s)line 2: this row may hold labels.*label_rows = 1"):
        rows(saved(HEADER, "Nummer,Station,Geschlecht,Gewicht", *ROWS))
    with pytest.raises(BadInput, match="may hold labels"):
        cohortveil.read(pl.read_csv(saved(HEADER, "No.,Ward,Gender,kg", *ROWS)), SPEC)


@pytest.mark.parametrize("first", ["9,A,F,refused", "X9,A,F,", ",C,X,unknown", "9,,,<40"])
def test_an_odd_first_patient_stays(saved, first):
    assert rows(saved(HEADER, first, *ROWS))[0] == first


@pytest.mark.parametrize(
    "lines",
    [
        [*ROWS[:4], "Total,,,246", *ROWS[4:], "Total,,,262"],
        [*ROWS[:4], ",A Total,,246", *ROWS[4:], ",B Total,,262", ",Grand Total,,508"],
        [*ROWS[:4], "Subtotal,A,,4", *ROWS[4:]],
        [",All,,508", *ROWS],
        [",Total A,,246", *ROWS[:4], ",Total B,,262", *ROWS[4:]],
    ],
)
def test_totals_anywhere_are_left_out(saved, lines):
    path = saved(HEADER, *lines)
    assert rows(path) == ROWS == rows(path, **cohortveil.read(path, SPEC).spec.input.model_dump())
    assert len(rows(path, subtotals=False)) > len(ROWS)
    with pytest.raises(BadInput, match="is not guessed"):
        rows(path, literal=True)


def test_a_total_that_does_not_add_up_stops_and_a_total_hip_stays(saved):
    with pytest.raises(BadInput, match=r"(?s)line 6: this row may be a total.*subtotals"):
        rows(saved(HEADER, *ROWS[:4], ",Total,,7", *ROWS[4:]))
    assert len(rows(saved(HEADER, *ROWS[:4], "9,Total,F,70", "10,Bilirubin total,M,71", *ROWS[4:]))) == 10


@pytest.mark.parametrize("header", ["who,Ward,sex,Hispanic,2019", "Nummer,Station,sex,Hispanic,Gewicht"])
def test_a_header_under_a_title_is_no_patient(saved, header):
    path = saved("Audit,,,,", ",,,,", header, *(f"{n},A,F,{'Not ' * (n % 2)}Hispanic,{60 + n}" for n in range(8)))
    found = cohortveil.init(path)
    assert (found.rows, [each.name for each in found.columns]) == (8, header.split(","))


TOWNS = ["Ashby", "Brent", "Corby", "Derby", "Epsom", "Filey", "Goole", "Hythe"]


@pytest.mark.parametrize(
    ("first", "other"),
    [
        ("Canary Okoro,sixty,F,lupus", "{} Obi,fifty,M,flu"),
        ("Canary,lupus", "{},flu"),
        ("canary,Female,lupus", "{},Male,flu"),
        ("CANARY,refused,yes", "{},61,no"),
        ("Canary,K50.1", "{},E11.9"),
    ],
)
def test_a_table_with_no_header_stops_every_command_and_is_not_quoted(saved, first, other):
    path = saved(first, *map(other.format, TOWNS))
    specs = ({"roles": {"quasi": quasi}} for quasi in (["*"], ["canari", "sex"]))
    for run in (lambda: cohortveil.init(path), *(lambda spec=spec: cohortveil.assess(path, spec) for spec in specs)):
        with pytest.raises(BadInput, match="header_line") as error:
            run()
        assert "canary" not in str(error.value).lower().replace(str(path).lower(), "")


@pytest.mark.parametrize("header", ["Full Name,Sex,Diagnosis", "Nazwisko,Płeć,Rozpoznanie", "v1,v2,v3", "who,g,what"])
def test_a_header_over_nothing_but_text_passes(saved, header):
    assert cohortveil.init(saved(header, *(f"{town} Obi,{'FM'[len(town) % 2]},flu" for town in TOWNS))).rows == 8


def grid(seed, **columns):
    rng = np.random.default_rng(seed)
    frame = pl.DataFrame(itertools.product(TOWNS, ["0-17", "18-64", "65+"]), ["town", "band"], orient="row")
    return frame.with_columns(pl.Series(name, rng.integers(0, most, 24)) for name, most in columns.items())


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "names", [["n"], ["Freq"], ["Number of patients"], ["admissions"], ["Male", "Female"], ["2019", "2020"]]
)
def test_a_table_of_counts_is_told_so(seed, names):
    frame = grid(seed, **dict.fromkeys(names, 40))
    frame = frame.with_columns(frame[names[0]].cast(pl.String).scatter(3, "<5"))
    spec = {"roles": {"quasi": ["band"], "keep": ["*"]}, "privacy": {"k": 2}}
    for run in (
        cohortveil.init,
        lambda data: cohortveil.assess(data, spec),
        lambda data: cohortveil.anonymize(data, spec),
    ):
        with pytest.raises(BadInput, match=r"(?s)these are counts.*rows_are_patients"):
            run(frame)
    assert cohortveil.assess(frame, spec | {"input": {"rows_are_patients": True}}).k == 8


@pytest.mark.parametrize("name", ["platelet_count", "number_of_visits", "count", "deaths", "population"])
def test_patients_with_a_count_pass(name):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"age": rng.integers(20, 90, 60), "town": rng.choice(TOWNS, 60), name: rng.integers(0, 9, 60)})
    assert cohortveil.init(frame.with_row_index("patient_id")).rows == 60
    assert cohortveil.init(pl.concat([frame, frame[:5]])).rows == 65


def test_published_counts_stop_and_published_patients_pass(public):
    for path in public("counties").glob("*.csv"):
        with pytest.raises(BadInput, match="these are counts"):
            cohortveil.init(path)
    assert cohortveil.init(public("sepsis_norway/validation_cohort.csv")).rows == 137


@pytest.mark.parametrize(
    "lines", [[*ROWS[:4], "Second ward,,,", *ROWS[4:]], [*ROWS[:3], ",,,183", *ROWS[3:6], ",,,192", *ROWS[6:]]]
)
def test_a_heading_or_a_bare_sum_among_the_rows_stops(saved, lines):
    with pytest.raises(BadInput, match="a heading or a sum"):
        rows(saved(HEADER, *lines))
    assert rows(saved(HEADER, *lines), subtotals=False) == lines


def test_a_tumours_stage_is_no_count():
    frame = pl.DataFrame({"Sex": list("FFFFMMMM"), "T": [1, 2, 3, 4] * 2, "N": [0, 2, 1, 3, 0, 0, 2, 1]})
    assert cohortveil.init(frame).rows == 8
