import dataclasses
import re

import polars as pl
import pytest

import cohortveil
from cohortveil.grouping.recode import untouched
from cohortveil.jobs import demo
from cohortveil.methods import METHODS
from cohortveil.reading.table import read_table
from cohortveil.spec.plan import Plan
from cohortveil.vocabulary.safe_harbor import refuse_unknown_columns

METHOD = {"name": "safe-harbor", "reference_year": 2026}
VOUCHED = {"contains": "nothing-identifying"}


def through(name, cells, role="keep", settings=None, **method):
    frame = pl.DataFrame({"row": range(len(cells)), name: cells})
    spec = {"roles": {"quasi": ["row"]}, "columns": {"row": VOUCHED, name: settings or {}}, "method": METHOD | method}
    spec["roles"][role] = [*spec["roles"].get(role, []), name]
    return cohortveil.anonymize(frame, spec).data.sort(pl.col("row").cast(int))[name].to_list()


@pytest.mark.parametrize("role", ["quasi", "sensitive", "keep"])
@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("zip", ["02139-4307", "03601", "", "10027"], ["021", "000", "", "100"]),
        ("age", ["89", "90", "104", "89.5"], ["89", "90+", "90+", "89.5"]),
        ("ageGroup", ["[80-90)", "[90-100)", ">89"], ["[80-90)", "90+", "90+"]),
        ("x", ["2014-07-03", "1936-12-31", "1937-01-01"], ["2014", "1936 or earlier", "1937"]),
        ("BIRTHYR", ["1921.0", "1950.0"], ["1936 or earlier", "1950"]),
        ("ageatdx", ["95", "40"], ["90+", "40"]),
        ("age_group", ["70 or Older", "0 to 17"], ["70 or Older", "0 to 17"]),
        ("age_dx_date", ["2014-07-03"], ["2014"]),
        ("pat_zipcd", ["02139.0"], ["021"]),
        ("birth_year", ["1920", "1980"], ["1936 or earlier", "1980"]),
        ("ptage", ["104", "87"], ["90+", "87"]),
        ("age_band", ["[80,90)", "[90,100)"], ["[80,90)", "90+"]),
        ("zip3", ["601", "893"], ["601", "000"]),
        ("zip", ["601", "021"], ["601", "021"]),
    ],
)
def test_the_rules_values(name, cells, expected, role):
    assert through(name, cells, role) == expected


def test_dates_in_any_spelling_become_years():
    cells = [
        "03/04/2020",
        "2019-01-02 10:30:00",
        "3 March 2018",
        "Mar 3, 2017",
        "03JAN2016",
        "20150102",
        "06/2014",
        "July 3rd, 2013",
        "201207031022",
    ]
    assert through("x", cells) == ["2020", "2019", "2018", "2017", "2016", "2015", "2014", "2013", "2012"]


def test_the_list_of_small_areas_can_be_replaced():
    assert through("zip", ["02139", "03601"], restricted_zips=["021"]) == ["000", "036"]


@pytest.mark.parametrize(
    ("name", "cells", "message"),
    [
        ("x", ["CANARY@example.org"], "e-mail"),
        ("x", ["999-49-3983"], "social security"),
        ("x", ["(617) 555-0100"], "telephone"),
        ("x", ["02139", "10027"], "ZIP"),
        ("x", ["CANARY came in on 2020-01-02 with her son"], "free text"),
        ("x", ["since 2020-01-02"], "not a date"),
        ("x", ["03/04/20"], "four-digit year"),
        ("x", [f"MR{700000 + at}" for at in range(30)], "unique numbers"),
        ("last_name", ["CANARY"], "names"),
        ("county", ["CANARY"], "places"),
        ("age", ["50, call 617-555-1234"], "not an age"),
        ("age", ["1.02e2"], "not an age"),
        ("age", ["<95"], "not an age"),
        ("x", ["15-03-17"], "four-digit year"),
        ("x", ["20170823", "0"], "not a date"),
        ("x", ["2017-08-23", "9999-12-31"], "not a date"),
        ("x", ["2017-08-23 CANARY"], "not a date"),
        ("birth_month", ["3"], "parts of dates"),
        ("diagnosis", ["flu", "gout", "fall, age 97"], "age over 89"),
        ("diagnosis", ["flu", "gout", "flu 3/14"], "may give a day"),
        ("diagnosis", ["flu", "gout", "fall 14 March"], "may give a day"),
        ("x", ["02139", "10027", "XXXXX"], "ZIP"),
        ("x", ["pain"] * 40 + ["CANARY drove him from Boston"], "free text"),
        ("x", ["(617)555-1075"], "telephone"),
        ("x", [f"SMITH, {letter}NN" for letter in "ABCDEFGHIJKLMNOPQRSTUVW"], "names"),
        ("row_id", [str(number) for number in range(30)], "unique numbers"),
        ("zip", ["501", "02139"], "leading zeros"),
        ("zip", ["2139"], "leading zeros"),
        ("zip", ["601", "725"], "leading zeros"),
        ("zip", ["601.0"], "leading zeros"),
        ("zip", ["6011234"], "leading zeros"),
        ("zip", ["21394307", "100271234"], "leading zeros"),
        ("zip", ["601-1234"], "leading zeros"),
        ("age", ["1140", "480"], "not an age"),
        ("age", ["85-94", "95+"], "runs past 90"),
    ],
)
def test_what_it_cannot_make_safe_stops_the_work_until_someone_vouches(name, cells, message):
    with pytest.raises(cohortveil.BadInput, match=message) as error:
        through(name, cells)
    assert "CANARY" not in str(error.value)
    assert through(name, cells, settings=VOUCHED) == cells


def screen(columns, roles=None, **settings):
    """Stops as a release would, without the work of one."""
    frame = pl.DataFrame(columns)
    spec = {"roles": roles or {"keep": frame.columns}, "columns": settings, "method": METHOD}
    spec = cohortveil.Spec.from_dict(spec)
    refuse_unknown_columns(read_table(frame, plan := Plan.of(spec).first, need_quasi=False), plan)


MONTHS, OLD, DAYS, FLAGS = ["1", "7", "12"], ["93", "41", "104"], ["45123", "9001", "4500"], ["0", "1", "1"]
HIDDEN = [
    *(
        (name, MONTHS)
        for name in ("admit_mo", "m", "Monat", "月", "dx_mo", "wk", "death", "lab_day", "n_days", "bp_月")
    ),
    *((name, OLD) for name in ("Alter", "x7", "yrs", "diabetes", "dx_age_yrs_frac", "age_months", "agemos", "age_z")),
    *((name, DAYS) for name in ("t0", "discharge", "los", "died", "hosp_no", "lab_number", "value", "code", "id")),
    *((name, FLAGS) for name in ("over_95", "age_over_95", "aspen", "died_in_march", "died_2023_03_01", "died_3_12")),
    ("age_group", ["8", "9", "10"]),
    ("diagnosis", ["2019", "2020", "1931"]),
    ("dx", ["201903", "202011", "202011"]),
    ("diag_mm", MONTHS),
    ("rx_id", ["1001", "1001", "1002"]),
    ("treatment_hospital", ["Mercy", "Mercy", "Aspen"]),
    ("yob", ["31", "55", "80"]),
    ("weight", ["19001.0", "19002.0", "23010.0"]),
    ("outcome", ["Jan", "Feb", "March"]),
    ("treatment", ["2023Q1", "2023Q2", "2023Q3"]),
    ("diagnosis", ["Monday", "Friday", "Sunday"]),
    ("x", ["W12", "W13", "W01"]),
    ("residence", ["Aspen", "Ouray", "Aspen"]),
    ("state", ["Aspen", "Ouray", "CO"]),
    ("hospital", ["Mercy", "Mercy", "St Luke"]),
]


@pytest.mark.parametrize(("name", "cells"), HIDDEN)
def test_no_column_passes_by_being_unrecognized(name, cells):
    with pytest.raises(cohortveil.BadInput, match=f'\n  "{name}" '):
        screen({name: cells})


def test_an_ordinary_table_needs_only_its_names():
    screen(
        {
            "Sex": ["1", "2", "9"],
            "q7": ["male", "female", "male"],
            "race": ["White", "Black", "Asian"],
            "marital_status": ["Mar", "Single", "Widowed"],
            "state": ["CO", "MA", "PR"],
            "dx": ["gout", "flu", "March fracture"],
            "diag_2": ["250.01", "428", "V57"],
            "reason": ["E11.9", "I10", "S72.001A"],
            "cpt_code": ["99213", "27130", "99214"],
            "admission_type_id": ["1", "2", "28"],
            "HbA1c": ["5,6", "7,1", "n/a"],
            "systolicBP": ["120", "93", "104"],
            "weight_kg": ["93.5", "61", ">200"],
            "num_medications": MONTHS,
            "length_of_stay": MONTHS,
            "readmit_30d": FLAGS,
            "total_charges": ["45123", "90010", "20190"],
        }
    )


@pytest.mark.parametrize("role", ["quasi", "sensitive", "keep"])
def test_no_column_passes_by_a_glob(role):
    columns = {"sex": ["F", "M"], "age": ["93", "40"], "dx": ["flu", "gout"]}
    with pytest.raises(
        cohortveil.BadInput, match=r'"sex" is taken by a pattern.\n  "age" is taken by a pattern.\nName'
    ):
        screen(columns, {role: ["dx", "*"]})
    screen(columns, {role: ["dx", "*"]}, sex=VOUCHED, age={"contains": "age"})


def test_the_stop_says_what_to_write_and_the_verdict_what_rests_on_it(release):
    data = "sex,age,frailty (0-9),x,admit_mo\nF,93,3,CANARY,7\nM,40,5,CANARY,8\n"
    roles = 'method.name = "safe-harbor"\n[roles]\nquasi = ["sex", "age"]\nkeep = ["frailty (0-9)", "x"]\n'
    stopped = release(data, roles + 'sensitive = ["admit_mo"]')
    lines = [line for line in stopped.err.splitlines() if ".contains" in line]
    assert (stopped.status, len(lines)) == (2, 2) and "CANARY" not in stopped.err
    assert '"admit_mo" is named like dates, or parts of dates.' in stopped.err

    promise = release(data, "\n".join([roles, 'identifier = ["admit_mo"]', "[columns]", *lines]), "--json").json
    said = " ".join(check["statement"] for check in promise["guarantee"]["checks"])
    assert 'In "age", every age over 89 is pooled.' in said and "No column was taken for dates." in said
    assert promise["guarantee"]["statement"].startswith('Under Safe Harbor, ages over 89 were pooled in "age". ')
    vouched, recognized = promise["guarantee"]["limits"][:2]
    assert "steward's word alone" in vouched and vouched.endswith(': "frailty (0-9)", "x".')
    assert recognized.endswith('word: "sex".')


def test_three_digits_are_an_area_once_the_spec_says_so():
    assert through("zip", ["601", "893"], zip_areas=["zip"]) == ["601", "000"]


def test_an_early_reference_year_cannot_let_an_old_patients_birth_through():
    frame = pl.DataFrame({"who": [1, 1], "birth_year": ["1925", ""], "seen": ["", "2023-01-02"]})
    spec = {"roles": {"person": "who", "quasi": ["birth_year"], "keep": ["seen"]}}
    with pytest.raises(cohortveil.BadInput, match="reference_year: is so early"):
        cohortveil.anonymize(frame, spec | {"method": METHOD | {"reference_year": 2000}})


@pytest.mark.parametrize(
    ("role", "action"), [("identifier", "pseudonymize"), ("identifier", "mask"), ("keep", "shift")]
)
def test_nothing_derived_from_an_identifier_qualifies(role, action):
    with pytest.raises(cohortveil.BadInput, match="nothing derived"):
        through("x", ["2020-01-01"], role, {"action": action})


@pytest.mark.parametrize(("name", "cell"), [("zip", "02139"), ("age", "93"), ("x", "2020-01-02")])
def test_the_checker_finds_what_a_broken_method_left(monkeypatch, name, cell):
    method = METHODS["safe-harbor"]

    def run(table, options, chance):
        return dataclasses.replace(
            method.run(table, options, chance), columns={c.name: untouched(c) for c in table.quasi}
        )

    monkeypatch.setitem(METHODS, "safe-harbor", dataclasses.replace(method, run=run))
    with pytest.raises(cohortveil.RuleNotMet):
        through(name, [cell], "quasi")


def test_the_demo_cohort_leaves_no_identifier(tmp_path):
    visits = demo.make_visits()
    columns = {"patient_id": {"action": "code"}}
    made = cohortveil.release(
        visits,
        {
            "roles": demo.SPEC["roles"]
            | {"facts": [], "keep": ["admitted", "days_in_hospital", "emergency", "readmitted"]},
            "columns": columns,
            "method": METHOD,
        },
        tmp_path / "out",
    )
    text = " ".join(
        path.read_text("utf-8") for part in ("share", "evidence") for path in (tmp_path / "out" / part).iterdir()
    )
    created = re.search(r'"created": "(.{10})', text)[1]
    words = set(re.findall(r"[\w.-]+", text.replace(created, "")))

    for name in ("patient_id", "name", "phone", "visit_id", "birth_date", "admitted", "postcode"):
        assert not words & {word for cell in visits[name].cast(pl.String) for word in cell.split()}, name
    assert len(made.summary.method_figures["checklist"]) == 18 and "a person must confirm" in text
    assert made.data["patient_id"].n_unique() == 3000 and cohortveil.verify(tmp_path / "out").holds


def test_two_digit_years_are_refused():
    with pytest.raises(cohortveil.BadInput, match="two digits"):
        through("x", ["05-08-31"], settings={"format": "%d-%m-%y"})


def test_an_unused_hierarchy_stays_out_of_the_evidence(release, tmp_path):
    (tmp_path / "h.csv").write_text("02139;*\n", "utf-8")
    release("zip\n02139\n", 'roles.quasi = ["zip"]\ncolumns.zip.hierarchy = "h.csv"\nmethod.name = "safe-harbor"')
    assert not (tmp_path / "out/evidence/hierarchies").exists() and cohortveil.verify("out").holds
