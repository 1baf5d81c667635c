import datetime
import itertools
import re

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cohortveil
from cohortveil.cohort.intervals import generate
from cohortveil.spec.columns import ColumnSpec

from helpers.support import QUASI, SHAPES, cohort, cohort_spec, table

SPEC = 'roles.quasi = ["zip"]\ncolumns.zip.hierarchy = "h.csv"\nprivacy.k = 2\nmethod.name = "lattice"\n'
DATA = "zip\n112\n111\n113\n113\n"
TREE = "111;11x;*\n112;11x;*\n113;11y;*\n"


def ladder(cell, **settings):
    found = cohortveil.read(pl.DataFrame({"x": [cell]}), {"roles": {"quasi": ["x"]}, "columns": {"x": settings}})
    return [level[0] for level in found.hierarchies["x"].labels]


@pytest.mark.parametrize(
    "tree",
    [TREE, TREE.replace(";", ",").replace("\n", "\r\n"), TREE.replace(";*", ""), "\ufeff" + TREE.replace("*", "*;")],
)
def test_a_file_is_used_and_the_evidence_keeps_it(release, cli, tmp_path, tree):
    (tmp_path / "h.csv").write_text(tree, "utf-8")
    assert release(DATA, SPEC).status == 0
    (tmp_path / "h.csv").unlink()

    assert cli("release", "data.csv", "--spec", "out/evidence/spec.toml", "--out", "again").status == 0
    assert sorted((tmp_path / "again/share/data.csv").read_text("utf-8").split()) == ["11x", "11x", "11y", "11y", "zip"]


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        (
            TREE.replace("111;11x;*\n", ""),
            'data.csv, line 3, column "zip": h.csv lacks this value (values that it lacks: 1)',
        ),
        ("111;11x;a\n113;11y;a\n112;11x;b\n", 'h.csv, lines 1 and 3: the hierarchy of "zip" is not a tree'),
        (TREE + "111;11y;*\n", "lines 1 and 4"),
        (TREE + "114;*\n", "h.csv, line 4"),
        ("\n", "is empty"),
    ],
)
def test_a_bad_file_is_located_and_no_value_is_quoted(release, tmp_path, tree, message):
    (tmp_path / "h.csv").write_text(tree, "utf-8")
    result = release(DATA, SPEC)
    assert result.status == 2
    assert message in result.err and "111" not in result.err


@pytest.mark.parametrize(
    ("cell", "name", "labels"),
    [
        ("47", "age", ["[45, 49]", "[40, 49]", "[40, 59]"]),
        ("89", "age", ["[85, 89]", "[80, 89]", "[80, 89]"]),
        ("02139-4307", "zip", ["0213*", "021**", "02***", "0****"]),
        ("250.83", "icd9", ["250", "240-279"]),
        ("38", "icd9", ["038", "001-139"]),
        ("0389", "icd9", ["038", "001-139"]),
        ("V57", "icd9", ["V57", "V01-V91"]),
        ("E8798", "icd9", ["E879", "E000-E999"]),
        ("E11.9", "icd10", ["E11", "E00-E90"]),
        ("C4A.0", "icd10", ["C4A", "C00-D49"]),
        ("D509", "icd10", ["D50", "D50-D89"]),
    ],
)
def test_built_ins(cell, name, labels):
    assert ladder(cell, hierarchy=name) == [cell, *labels, "*"]


@pytest.mark.parametrize(("cell", "name"), [("2139", "zip"), ("CANARY", "icd9"), ("250.1", "icd10")])
def test_what_is_no_code_is_refused(cell, name):
    with pytest.raises(cohortveil.BadInput, match=r"not an? "):
        ladder(cell, hierarchy=name)


def test_every_diagnosis_of_the_diabetes_table_is_icd9(public):
    columns = {"diag_1": {"hierarchy": "icd9", "missing": ["?"]}}
    spec = {"roles": {"quasi": ["diag_1"], "keep": ["*"]}, "columns": columns}
    chapters = set(cohortveil.read(public("diabetes130/diabetic_data.csv.gz"), spec).hierarchies["diag_1"].labels[2])
    assert {"390-459", "V01-V91", ""} <= chapters and len(chapters) <= 20


def test_top_and_bottom_coding_hold_at_every_level():
    assert ladder("93", hierarchy="age") == ["90+"] * 4 + ["*"]
    assert ladder("3", widths=[10], bottom=18) == ["<18", "<18", "*"]
    assert ladder("19", widths=[10], bottom=18) == ["19", "[18, 19]", "*"]
    assert ladder("1920-05-01", bottom=datetime.date(1930, 1, 1))[:2] == ["<1930-01-01"] * 2


def test_dates_climb_the_calendar():
    assert ladder("2014-07-03", type="date", widths=[10]) == [
        "2014-07-03",
        "2014-07",
        "2014-Q3",
        "2014",
        "[2010, 2019]",
        "*",
    ]


def contains(label, cell):
    if found := re.fullmatch(r"\[(\S+), (\S+)([])])", label):
        low, high = float(found[1]), float(found[2])
        return cell != "" and low <= float(cell) <= high and (found[3] == "]" or float(cell) < high)
    return label in ("*", cell) or ("" not in (label, cell) and float(label) == float(cell))


@given(st.lists(st.integers(-(10**6), 10**6), min_size=1, max_size=40), st.sampled_from([1, 10, 1000, 7e5]))
def test_generated_intervals_hold_their_values_and_nest(whole, divisor):
    frame = pl.DataFrame({"x": [number / divisor for number in whole]})
    column = cohortveil.read(frame, {"roles": {"quasi": ["x"]}, "columns": {"x": {"bounds": [-1e9, 1e9]}}}).quasi[0]
    levels = generate(column, ColumnSpec()).labels

    assert all(contains(label, cell) for level in levels for label, cell in zip(level, column.labels, strict=True))
    for lower, upper in itertools.pairwise(levels):
        assert len(set(zip(lower, upper, strict=True))) == lower.n_unique()


@pytest.mark.parametrize(
    "method",
    [{"name": "lattice"}, {"name": "mondrian"}, {"name": "cell-suppression"}, {"values": "range", "effort": "fast"}],
)
@pytest.mark.parametrize("columns", [{}, {"dose": {"widths": [0.5, 2]}}])
@pytest.mark.slow
def test_every_generalized_cell_contains_its_value(method, columns):
    for seed, shape in enumerate(SHAPES):
        frame = cohort(seed, shape)
        made = cohortveil.anonymize(
            frame, cohort_spec({"l": 2, "max_suppression": 0.1}, **method) | {"columns": columns}
        )
        rows = made.data.join(frame, on="row").to_dicts()
        assert rows and all(contains(row[name], row[f"{name}_right"]) for row in rows for name in QUASI)


@pytest.mark.parametrize(("pairs", "t"), [("abcd", 0.5), ("acbd", 0.25)])
def test_hierarchical_t(tmp_path, pairs, t):
    (tmp_path / "h.csv").write_text("a;x;*\nb;x;*\nc;y;*\nd;y;*\n", "utf-8")
    spec = {
        "roles": {"quasi": ["q"], "sensitive": ["dx"]},
        "columns": {"dx": {"hierarchy": str(tmp_path / "h.csv")}},
        "privacy": {"k": 2, "t": 0.5, "t_distance": "hierarchical"},
    }
    made = cohortveil.release(pl.DataFrame({"q": list("ppqq"), "dx": list(pairs)}), spec, tmp_path / "out")
    assert (made.before.t, made.after.t, cohortveil.verify(tmp_path / "out").t) == pytest.approx((t, t, t))


@pytest.mark.parametrize("name", ["cluster", "mdav", "zheng", "mo-obam", "lattice", "mondrian", "cell-suppression"])
def test_every_grouping_method_meets_hierarchical_t(name):
    for shape in ("plain", "blanks"):
        spec = cohort_spec({"t": 0.15, "t_distance": "hierarchical", "max_suppression": 0.1}, ["cost"], name=name)
        made = cohortveil.anonymize(cohort(1, shape), spec | {"columns": {"cost": {"widths": [50, 100]}}})
        assert made.after.t <= 0.15 + 1e-9 < made.before.t


def test_mondrian_writes_the_lowest_label_that_covers_a_class():
    frame = table("dx: E11.9 / E11.9 / I50.1 / I50.9 / J18.9 / J44.1")
    spec = {"roles": {"quasi": ["dx"]}, "columns": {"dx": {"hierarchy": "icd10"}}, "privacy": {"k": 2}}
    made = cohortveil.anonymize(frame, spec | {"method": {"name": "mondrian"}})
    assert set(made.data["dx"]) == {"E11.9", "I50", "J00-J99"}
