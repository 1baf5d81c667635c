"""`assess` reads a release under the spec of its original, and finds what the release said of itself."""

import shutil

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil import BadInput


def original(seed=0, rows=60):
    rng = np.random.default_rng(seed)
    days = [
        f"{day}.{month}.2020" for day, month in zip(rng.integers(13, 29, rows), rng.integers(1, 13, rows), strict=True)
    ]
    return pl.DataFrame(
        {
            "who": [f"p{row}" for row in range(rows)],
            "mrn_old": range(rows),
            "age": rng.integers(20, 95, rows),
            "zip": rng.choice(["02139", "02140", "10027", ""], rows),
            "seen": days,
            "job": rng.choice(["cook", "nurse", "=clerk"], rows),
            "dose": rng.choice(["1,5", "2,25", "10", "999"], rows),
            "onset": rng.choice(["13.01.2019", "14.02.2019", "15.03.2019"], rows),
            "ward": rng.choice(["east", "west"], rows),
        }
    )


def spec_of(tmp_path, method, **person):
    (tmp_path / "jobs.csv").write_text("cook;manual;*\nnurse;care;*\n=clerk;care;*\n")
    trees = {"age": {"hierarchy": "age"}, "zip": {"hierarchy": "zip"}, "job": {"hierarchy": str(tmp_path / "jobs.csv")}}
    roles = {"quasi": ["age", "zip", "seen", "job"], "sensitive": ["dose", "onset"], "keep": ["ward"]}
    habits = {name: {"format": "%d.%m.%Y"} for name in ("seen", "onset")} | {"dose": {"decimal": ",", "missing": [999]}}
    return {
        "roles": {"person": "who", "identifier": ["mrn_*"], **roles},
        "columns": habits | {"who": person} | (trees if method["name"] == "lattice" else {}),
        "privacy": {"k": 4},
        "method": method,
    }


def figures(found):
    return found.rows, found.k, found.classes, found.l, pytest.approx(found.t), found.homogeneous


@pytest.mark.parametrize(
    "method",
    [
        {"name": "cluster"},
        {"name": "lattice"},
        *(pytest.param({"name": name}, marks=pytest.mark.slow) for name in ("mondrian", "mdav", "cell-suppression")),
        *(pytest.param({"name": "cluster", "values": values}, marks=pytest.mark.slow) for values in ("range", "mean")),
    ],
)
def test_a_release_assesses_as_it_said(tmp_path, method):
    spec = spec_of(tmp_path, method)
    made = cohortveil.release(original(), spec, out := tmp_path / "out", report=False)
    shutil.copy(out / "share/data.csv", moved := tmp_path / "sent.csv")
    for data in (out / "share/data.csv", moved, made.data):
        for settings in (spec, out / "evidence/spec.toml"):
            found = cohortveil.assess(data, settings)
            assert figures(found) == figures(made.after)
            assert found.unit == "rows" and "each row counts as a person" in " ".join(found.notes)


def test_pseudonyms_still_count_people(tmp_path):
    spec = spec_of(tmp_path, {"name": "cluster"}, action="pseudonymize")
    spec["privacy"]["allow_linked_rows"] = True
    made = cohortveil.release(pl.concat([original(0), original(1)]), spec, tmp_path / "out", report=False)
    found = cohortveil.assess(tmp_path / "out/share/data.csv", spec)
    assert (figures(found), found.people) == (figures(made.after), 60)


def test_anatomy_is_assessed_on_both_its_files(tmp_path):
    spec = {"roles": {"quasi": ["age"], "sensitive": ["job"]}, "privacy": {"l": 2}, "method": {"name": "anatomy"}}
    made = cohortveil.release(original()["age", "job"], spec, tmp_path / "out", report=False)
    assert figures(cohortveil.assess(tmp_path / "out/share/data.csv", spec)) == figures(made.after)


def test_counts_with_ranges_are_not_taken_for_a_release():
    frame = pl.DataFrame({"age": ["[0, 17]", "[18, 99]"] * 2, "sex": [*"FFMM"], "cases": [1, 5, 2, 9]})
    with pytest.raises(BadInput, match="these are counts"):
        cohortveil.assess(frame, {"roles": {"quasi": ["age"], "keep": ["*"]}, "privacy": {"k": 2}})


def test_an_original_with_a_fault_is_not_taken_for_a_release():
    frame = pl.DataFrame({"patient_id": [1, 1, 2, 2], "age": 40})
    with pytest.raises(BadInput, match='no column "who"'):
        cohortveil.assess(frame, {"roles": {"person": "who", "quasi": ["age"], "keep": ["*"]}, "privacy": {"k": 4}})
    with pytest.raises(BadInput, match="code for missing"):
        cohortveil.assess(pl.DataFrame({"age": [40, 40, 999, 999]}), {"roles": {"quasi": ["age"]}, "privacy": {"k": 2}})
