"""The verdict counts who is singled out and what was made false, and says first who has vanished."""

from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import cohortveil

from helpers.support import QUASI, cohort, cohort_spec

OWN_DECISION = {"contains": "nothing-identifying"}


@pytest.mark.parametrize("seed", range(4))
def test_sensitive_columns_count_among_those_that_single_out(seed):
    frame = cohort(seed, "blanks").drop("row").with_columns(pl.col("age").str.head(1))
    roles = {"person": "who", "quasi": ["age", "sex"], "sensitive": ["dx", "cost"], "keep": ["flag"]}
    found = cohortveil.assess(frame, {"roles": roles | {"identifier": ["dose", "place"]}})

    def alone(*names):
        return frame.filter(pl.col("who").n_unique().over("age", "sex", *names) == 1).height

    assert found.unique_with_column == {name: alone(name) for name in ("flag", "dx", "cost")}
    assert found.unique_with_kept == alone("flag", "dx", "cost")


def test_a_sensitive_date_is_named_in_the_verdict_the_report_and_the_attack(release, cli):
    days = np.datetime64("2022-01-01") + np.random.default_rng(0).permutation(300)[:60]
    data = pl.DataFrame({"sex": ["F", "M"] * 30, "died": days}).write_csv()
    done = release(data, 'roles.quasi = ["sex"]\nroles.sensitive = ["died"]\nprivacy.k = 11')
    assert "one more fact can, for 60 of the 60 rows" in done.out and 'expose most: "died"' in done.out
    assert "finds a crowd of under 11 for 60 of the 60 rows" in Path("out/evidence/report.html").read_text("utf-8")
    telling = cli("attack", "out", "--original", "data.csv", "--json").json["telling_columns"]
    assert [each["column"] for each in telling] == ["died"]


@pytest.mark.parametrize(
    ("method", "settings"), [("mdav", {}), ("cluster", {"truthful": False}), ("cluster", {"truthful": True})]
)
@pytest.mark.parametrize("shape", ["plain", "blanks"])
def test_false_cells_and_vanished_subgroups_equal_a_plain_count(method, settings, shape):
    frame = cohort(3, shape, 200)
    frame = frame.with_columns(frame["place"].scatter([0, 1], "z"))
    spec = cohort_spec({"k": 11}, name=method) | {"columns": {"sex": settings, "place": settings, "row": OWN_DECISION}}
    made = cohortveil.anonymize(frame, spec)
    pairs, found = frame.join(made.data, on="row"), {column.name: column for column in made.summary.columns}
    false = Counter()
    for name in QUASI[2:]:
        false[name] = sum(new not in (old, "*") for old, new in pairs.select(name, f"{name}_right").rows())
        gone = set(frame[name]) - set(made.data[name]) - {""}
        people = {value: frame.filter(pl.col(name) == value)["who"].n_unique() for value in gone}
        assert found[name].false_cells == false[name]
        assert set(found[name].vanished) == {v if n >= 11 else "(small groups, pooled)" for v, n in people.items()}
    assert made.guarantee.limits[0].startswith("A whole subgroup has vanished")
    assert bool(false.total()) == (settings != {"truthful": True})
    assert bool(false.total()) == made.guarantee.limits[1].startswith(f"Cells made false: {false.total()}, in")


@pytest.mark.parametrize(
    "method",
    ['method.name = "mdav"', "columns.race.truthful = true", 'method.name = "lattice"\nprivacy.max_suppression = 0.2'],
)
def test_a_subgroup_that_has_vanished_is_said_first_and_a_small_one_is_not_named(release, method):
    data = "race\n" + "White\n" * 100 + "Asian\n" * 12 + "CANARY7\n" * 2
    done = release(data, f'roles.quasi = ["race"]\nprivacy.k = 30\n{method}')
    said = 'no released row shows "Asian" in "race", or some value of "race" that fewer than 11 patients have'
    report = Path("out/evidence/report.html").read_text("utf-8").replace("&#34;", '"')
    assert said in done.out.splitlines()[0]
    assert said in report.partition("<li>")[2].partition("</li>")[0]
    assert "CANARY7" not in done.out + done.err + report


def test_a_broader_label_still_shows_a_subgroup(release):
    Path("races.csv").write_text("Korean;Asian;*\nThai;Asian;*\nWhite;White;*\n")
    data = "race\n" + "White\n" * 30 + "Korean\n" * 12 + "Thai\n" * 12
    spec = 'roles.quasi = ["race"]\nprivacy.k = 20\ncolumns.race.hierarchy = "races.csv"\nmethod.name = "lattice"'
    done = release(data, spec)
    assert done.status == 0
    assert "vanished" not in done.out


def test_noise_counts_the_rows_that_it_makes_impossible():
    rng = np.random.default_rng(0)
    admitted = np.datetime64("2021-01-01") + rng.integers(0, 700, 300)
    frame = pl.DataFrame({"admitted": admitted, "left": admitted + rng.integers(0, 5, 300)})
    spec = {"roles": {"quasi": frame.columns}, "method": {"name": "noise"}}
    made = cohortveil.anonymize(frame, spec, seed=1)
    rows = (made.data["admitted"] > made.data["left"]).sum()
    assert made.to_dict()["contradictions"] == [{"kind": "order", "first": "admitted", "second": "left", "rows": rows}]
    assert f'Impossible rows, in which "admitted" is after "left": {rows}.' in made.guarantee.limits
