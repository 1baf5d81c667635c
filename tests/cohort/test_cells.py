"""A cell means what its user saw: dates, codes, units and placeholders get their right value, or stop the work."""

import datetime

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil import BadInput

THIS_YEAR = datetime.date.today().year


def column(cells, name="x", role="quasi", **settings):
    frame = pl.DataFrame({name: [str(cell) for cell in cells], "other": "a"})
    roles = {"quasi": ["other"], role: [name, "other"] if role == "quasi" else [name]}
    found = cohortveil.read(frame, {"roles": roles, "columns": {name: settings}})
    return next(each for each in (*found.quasi, *found.sensitive) if each.name == name)


@pytest.mark.parametrize("spelling", ["%Y%m%d", "%Y%m%d.0", "%d%m%Y", "%m%d%Y", "%Y%m%d%H%M", "%Y%m%d%H%M%S"])
@pytest.mark.parametrize("seed", range(3))
def test_dates_stored_as_numbers_are_the_same_dates(spelling, seed):
    rng = np.random.default_rng(seed)
    days = [datetime.date(1930, 1, 1) + datetime.timedelta(int(day)) for day in rng.integers(0, 33_000, 40)]
    cells = [day.strftime(spelling).lstrip("0") for day in days]
    found = column(cells)
    assert found.text().to_list() == [day.isoformat() for day in days]
    assert column(cells, **found.guessed, type="date").text().equals(found.text())


def test_the_mean_of_two_dates_lies_between_them():
    spec = {"roles": {"quasi": ["admit"]}, "privacy": {"k": 2}}
    assert set(cohortveil.anonymize(pl.DataFrame({"admit": [20190227, 20190303]}), spec).data["admit"]) == {
        "2019-03-01"
    }


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("month", [202311, 202312, 202401, 202402]),
        ("week", [202351, 202352, 202401, 202402]),
        ("week", [202251, 202252, 202300, 202301]),
        ("DRG", [291, 392, 470, 871]),
        ("PLZ", [10115, 20095, 50667, 80331]),
        ("arrival_time", [1350, 1359, 1402, 1410]),
        ("site", [101, 105, 230, 9]),
    ],
)
def test_no_value_is_made_up_of_what_is_no_quantity(name, cells):
    made = cohortveil.anonymize(pl.DataFrame({name: cells}), {"roles": {"quasi": [name]}, "privacy": {"k": 4}})
    assert set(made.data[name]) <= {f"{min(cells)} to {max(cells)}", "*"}


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("sex", [1, 2], "category"),
        ("RaceCd", [1, 3, 5], "category"),
        ("ward_number", [12, 14, 31], "category"),
        ("smoker", [0, 1, 1, 0, 0, 0], "category"),
        ("wait", ["36:00", "2:30"], "category"),
        ("weight", ["70 kg", "154 lb"], "category"),
        ("number_inpatient", [0, 1, 1, 0, 0, 0], "number"),
        ("time_in_hospital", [1, 2, 114], "number"),
        ("survival_time", [130, 275, 1410], "number"),
        ("birth_weight", [2500, 3100, 4020], "number"),
        ("income", [20_000, 35_500, 41_000], "number"),
        ("cost", [20_231_230, 54_998_871, 12_345_678], "number"),
        ("saturation", ["95%", "97.5 %"], "number"),
        ("record_id", [20231230, 20240102], "category"),
    ],
)
def test_what_is_a_quantity(name, cells, kind):
    assert column(cells, name).kind == kind


def test_the_spec_decides_what_is_a_quantity():
    assert column([1, 2], "sex", type="number").kind == "number"
    assert column(["70 kg", "81.5kg"], type="number").numbers.tolist() == [70, 81.5]
    assert column([43831, 43900], "admit_date", format="excel").text()[0] == "2020-01-01"
    assert column([10175, 311275], format="%d%m%y").text().to_list() == ["1975-01-01", "1975-12-31"]


@pytest.mark.parametrize(
    ("name", "cells", "settings", "message"),
    [
        ("admit_date", [43831, 43900], {}, "as Excel counts"),
        ("discharge", [43831.5, 43900], {}, "as Excel counts"),
        ("dob", [750920, 540122], {}, "six digits"),
        ("dob", [19750000, 19540100], {}, "lack a part"),
        ("x", [3042020, 5062020], {}, "day first or month first"),
        ("x", [*range(20230101, 20230109), 20230230], {}, "row 8 .*not a date"),
        ("x", ["70 kg", "154 lb"], {"type": "number"}, "not a number"),
        ("x", ["70kg", "100 lbs"], {"type": "ordinal"}, "no natural place"),
        ("age", [*range(80, 89), ">89"], {}, "row 9 .*not a number"),
    ],
)
def test_what_could_be_misread_stops(name, cells, settings, message):
    with pytest.raises(BadInput, match=message):
        column(cells, name, **settings)


def test_numbers_in_several_units_have_no_mean():
    def read(*units):
        frame = pl.DataFrame({"AGE": [6, 2], "AGEU": units, "unit": ["ICU", "CCU"]})
        return cohortveil.read(frame, {"roles": {"quasi": ["AGE"], "keep": ["*"]}})

    assert read("YEARS", "yrs").quasi[0].kind == "number"
    with pytest.raises(BadInput, match='several units, as "AGEU" shows'):
        read("MONTHS", "YEARS")


@pytest.mark.parametrize("role", ["quasi", "sensitive"])
@pytest.mark.parametrize(
    ("name", "cells", "code"),
    [
        ("age", [0, 34, 81], -1),
        ("age", [34, 81, 89], 300),
        ("x", [18.5, 22.1, 31], -9),
        ("Weight (kg)", [55, 70, 110], 0),
        ("birth_year", [1941, 1965, 1990], 0),
        ("birth_year", [1941, 1965, 1990], 1900),
        ("birth_year", [1941, 1965, 1990], 9999),
        ("x", [0, 3, 120], -99),
        ("x", [1, 4, 12], 88),
        ("x", [1, 4, 12], 98),
        ("x", [1, 2, 3], 9),
        ("x", [120, 450, 999, 999], 999),
        ("x", [1200, 56_000], 99_999_999),
        ("x", ["1931-05-06", "1990-01-02"], "1900-01-01"),
        ("x", ["1931-05-06", "1990-01-02"], "1911-11-11"),
        ("x", ["2020-05-06", "2021-01-02"], "1899-12-30"),
        ("x", ["2020-05-06", "2021-01-02"], "1970-01-01"),
        ("x", ["2020-05-06", "2021-01-02"], "2099-12-31"),
    ],
)
def test_a_code_for_missing_stops_until_the_spec_says_what_it_is(role, name, cells, code):
    with pytest.raises(BadInput, match="code for missing"):
        column([*cells, code], name, role)
    assert column([*cells, code], name, role, missing=[code]).text()[-1] == ""
    real = {"values": [code]} if isinstance(code, str) else {"bounds": [-1e9, 1e9]}
    assert column([*cells, code], name, role, **real).text()[-1] == str(code)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("age", [61, 88, 97, 99, 104]),
        ("age_months", [3, 40, 90, 200]),
        ("pulse", [60, 72, 99]),
        ("weight_loss", [0, 4, 12]),
        ("birth_year", [1900, 1904, 1950]),
        ("x", [-1, 0, 1, 2]),
        ("x", [-12, -9, -1, 4, 30]),
        ("visit_count", [0, 1, 2, 9]),
        ("x", ["1955-03-02", "1970-01-01", "1961-01-02"]),
        ("x", ["1900-01-01", "1901-06-01", "1950-01-01"]),
    ],
)
def test_ordinary_values_are_no_codes(name, cells):
    assert column(cells, name).known == column(cells, name, "sensitive").known == len(cells)


def test_a_code_among_sensitive_labels_does_not_count_towards_l():
    with pytest.raises(BadInput, match="code for missing"):
        column(["flu", "gout", "999"], role="sensitive")
    assert column(["flu", "E11", "999"], role="sensitive").known == 3


def test_what_stands_for_no_date_is_a_blank():
    assert column(["2020-01-02", "0000-00-00"]).text().to_list() == ["2020-01-02", ""]
    assert column([20200102, 99999999, 0]).text().to_list() == ["2020-01-02", "", ""]
    assert column(["25/12/2020 10:00", "01/01/1900 00:00"], missing=["1900-01-01"]).text()[1] == ""


def years(name, *ago, **settings):
    cells = [f"01/01/{(THIS_YEAR - each) % 100:02}" for each in ago]
    return [THIS_YEAR - int(text[:4]) for text in column(cells, name, format="%d/%m/%y", **settings).text()]


def test_a_year_of_two_digits_is_in_the_past():
    assert years("dob", *range(11, 100)) == list(range(11, 100))
    assert years("admitted", 0, 3, 40) == [0, 3, 40]
    assert years("dob", 3, 80, last_year=THIS_YEAR) == [3, 80]
    assert years("dob", 103, 80, last_year=THIS_YEAR - 18) == [103, 80]
    assert years("due", -2, 1, last_year=THIS_YEAR + 5) == [-2, 1]


@pytest.mark.parametrize(("name", "ago"), [("dob", (3, 40)), ("x", (3, 80)), ("due", (-2, 1))])
def test_a_year_that_could_be_in_either_century_stops(name, ago):
    with pytest.raises(BadInput, match=r"(?s)row 0 .*two centuries.*last_year"):
        years(name, *ago)


@pytest.mark.parametrize(
    ("cell", "spelling"),
    [
        *((f"2020-03-01T23:30:00{zone}", None) for zone in ("Z", "-05:00", "+1100", ".000-08")),
        ("2020-03-01 23:30 EST", None),
        ("2020-03-01T23:30:00-05:00", "%Y-%m-%dT%H:%M:%S%:z"),
        ("01.03.2020 23:30 -0500", "%d.%m.%Y %H:%M %z"),
    ],
)
def test_a_zone_never_moves_a_patients_day(cell, spelling):
    assert column([cell], format=spelling).text()[0] == "2020-03-01 23:30:00"


def test_metres_among_centimetres_have_no_mean():
    with pytest.raises(BadInput, match=r"row 2 .*another unit"):
        column([150, 182, 1.75, 168], "height")
    assert column([3.1, 24, 80, 190], "weight").kind == "number"
