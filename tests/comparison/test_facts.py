"""Comparing releases with facts."""

import tomllib

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil.comparison.grid import list_settings
from cohortveil.storage.cells import Cells
from cohortveil.utility.sheet import UNKNOWN, make_sheet, read_sheets

SPEC = {
    "roles": {"quasi": ["age"], "facts": ["*"]},
    "columns": {"dx": {"hierarchy": "icd9"}},
    "privacy": {"k": 11},
}


def stays(rows=300):
    rng = np.random.default_rng(0)
    codes = ["250.1", "250.2", "410.1", "428.0", "V57.1"]
    return pl.DataFrame(
        {"age": rng.integers(40, 80, rows), "dx": rng.choice(codes, rows), "days": rng.integers(1, 40, rows)}
    )


def test_the_default_grid_varies_k_and_knows_one_at_a_time():
    spec = cohortveil.Spec.from_dict(SPEC | {"privacy": {"preset": "public"}})
    tried = {each.name: each.as_strict for each in list_settings(spec, thorough=False)[1:]}
    rules = {f"k={k} knows=2": k >= 11 for k in (5, 10, 11, 15, 20)} | {"k=11 knows=1": False}
    assert tried == {
        f"{m} {rule}": strict for m in ("cluster", "lattice", "mondrian") for rule, strict in rules.items()
    }


def test_knows_needs_facts():
    spec = cohortveil.Spec.from_dict({"roles": {"quasi": ["*"]}, "privacy": {"k": 2}, "compare": {"knows": [1]}})
    with pytest.raises(cohortveil.BadInput, match="needs a column under facts"):
        list_settings(spec, thorough=False)


def test_candidates_are_ranked_by_what_the_facts_lose_too(cli, tmp_path):
    asked = {"methods": ["mondrian", "mdav"], "k": [5, 11], "knows": [1, 2], "without_vulnerable": "none"}
    found = cohortveil.compare(stays(), SPEC | {"compare": asked}, "out")
    best, kept = found.candidate(found.recommended), found.candidate("mdav k=11")
    assert (best.name, found.failed) == ("mondrian k=11 knows=1", ())
    assert best.information_kept > found.candidate("mondrian k=11 knows=2").information_kept
    assert f"({100 * (1 - best.information_kept):.2f}% of the information)" in found.reason
    assert (kept.meets_rule, kept.information_kept > best.information_kept) == (False, True)
    assert best.with_facts[1].at_risk == 0 < best.with_facts[2].at_risk <= kept.with_facts[1].at_risk
    assert found.candidate("mondrian k=5 knows=1").with_facts[1].at_risk > 0  # Under the spec's k, not its own.
    assert "If facts are known" in (tmp_path / "out/report.html").read_text("utf-8")
    released = cohortveil.anonymize(stays(), "out/recommended.toml").summary
    assert released.information_kept == pytest.approx(best.information_kept)


def test_a_model_is_not_told_what_a_label_withholds():
    true = {"dx": ["250.1", "250.2", "410.1", "V57.1"], "days": ["1", "2", "9", "90"], "end": ["a", "b", "a", "b"]}
    shown = {
        "dx": ["250.1", "250", "390-459", "*"],
        "days": ["1", "[2, 9]", "[2, 9]", "*"],
        "end": ["a", "b", "*", "*"],
    }
    table = cohortveil.read(pl.DataFrame(true | {"age": ["1"] * 4}), SPEC | {"task": {"target": "end"}})
    whole = make_sheet(table, true)
    seen = read_sheets(table, whole, Cells.of(pl.DataFrame(shown)), np.arange(4))[0].values
    assert seen["dx"].tolist() == [whole.values["dx"][0]] * 2 + [UNKNOWN] * 2
    np.testing.assert_equal([seen["days"], seen["end"]], [[1, 5.5, 5.5, np.nan], [0, 1, np.nan, np.nan]])


@pytest.mark.slow
def test_a_model_learns_from_facts_nearly_as_from_the_original(cli):
    data = stays(900).with_columns(back=(pl.col("days") + pl.int_range(900) % 30 > 35).cast(int))
    asked = {"methods": ["cluster"], "k": [11], "models": ["lr"], "splits": 2}
    found = cohortveil.compare(data, SPEC | {"task": {"target": "back"}, "compare": asked}, "out")
    original, one = (found.candidate(name).models["lr"]["auroc"] for name in ("OR", "cluster k=11 knows=1"))
    assert one > original - 0.03 > 0.8
    assert tomllib.loads(found.spec)["privacy"] == {"k": 11, "knows": 1}
