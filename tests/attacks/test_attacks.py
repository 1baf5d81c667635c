import datetime
import json
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cohortveil
from cohortveil.attacks.battery import Battery
from cohortveil.attacks.membership import roc
from cohortveil.attacks.nearest import find_nearest
from cohortveil.attacks.rates import estimate_rates
from cohortveil.attacks.scenario import People, Scenario
from cohortveil.attacks.staging import stage
from cohortveil.attacks.traits import read_trait
from cohortveil.releases.opened import open_release
from cohortveil.releases.original import Original
from cohortveil.storage.cells import Cells

from helpers.support import QUASI, cohort, cohort_spec, table
from reference import SPECS


def patients(rows=600, seed=0):
    """Synthetic, one row each, with nothing that predicts anything else."""
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "mrn": [f"CANARY{seed}x{row}" for row in range(rows)],
            "age": rng.integers(20, 90, rows),
            "height": rng.integers(150, 200, rows),
            "sex": rng.choice(["F", "M"], rows),
            "dx": rng.choice(list("abcdef"), rows),
            "cost": rng.integers(100, 9000, rows),
            "ward": rng.choice(["east", "west"], rows),
        }
    ).cast(pl.String)


def spec_of(k=1, quasi=("age", "height", "sex"), sensitive=("dx",), keep=("ward",), **more):
    roles = {"quasi": quasi, "sensitive": sensitive, "keep": keep, "identifier": ["*"]}
    return {"roles": roles, "privacy": {"k": k}} | more


@pytest.fixture
def attacked(cli):
    """Releases a table to out, and attacks it."""

    def call(data, spec, **options):
        cohortveil.release(data, spec, "out", force=True, seed=1, report=False)
        return cohortveil.attack("out", data, **{"seed": 1, "report": False} | options)

    return call


def named(found):
    return {attack.name: attack for attack in found.attacks}


def test_rates_are_wilsons():
    found = estimate_rates(np.arange(100) < 90, np.arange(100) < 80)
    assert (found["success"], found["control"], found["risk"]) == pytest.approx((0.8852, 0.7889, 0.4562), abs=5e-5)
    assert found["interval"] == pytest.approx((0.4562 - 0.3460, 0.4562 + 0.3460), abs=1e-4)
    assert estimate_rates(np.zeros(500))["interval"][0] == 0


def test_the_roc_curve_breaks_ties_at_random():
    assert roc(np.zeros(4), np.zeros(4)) == {"auroc": 0.5, "true_positives_at_1_percent": 0.01}
    assert roc(np.array([0.0, 2]), np.array([1.0, 3])) == {"auroc": 0.75, "true_positives_at_1_percent": 0.5}


@pytest.mark.parametrize(
    ("column", "values", "label", "covered"),
    [
        ({}, "1 5 9 10", "[5, 10)", "5 9"),
        ({}, "1 5 9 10", "[5, 10]", "5 9 10"),
        ({}, "-3 5 90 95", "90+", "90 95"),
        ({}, "-3 5 90 95", "<5", "-3"),
        ({}, "1 5 ?", "*", "1 5 ?"),
        ({}, "1 5 ?", "", "?"),
        ({"type": "ordinal"}, "0-4 5-9 10-14 15-19", "5-9 to 10-14", "5-9 10-14"),
        ({}, "2020-03-31 2020-04-01 2020-06-30 2020-07-01", "2020-Q2", "2020-04-01 2020-06-30"),
        ({}, "2020-03-31 2020-04-30 2020-05-01", "2020-04", "2020-04-30"),
        ({}, "2019-12-31 2020-01-01 2024-12-31 2025-01-01", "[2020, 2024]", "2020-01-01 2024-12-31"),
        ({}, "2020-01-01T23:59 2020-01-02T00:00", "2020-01-01", "2020-01-01T23:59"),
        ({"hierarchy": "icd9"}, "250.1 410 V57 240 428.0", "390-459", "410 428.0"),
        ({"hierarchy": "zip"}, "02139 10001 02140", "021**", "02139 02140"),
    ],
)
def test_a_label_covers_the_values_that_it_stands_for(column, values, label, covered):
    read = cohortveil.read(pl.DataFrame({"x": values.split()}), {"roles": {"quasi": ["x"]}, "columns": {"x": column}})
    trait = read_trait(read.quasi[0], read.cells["x"], read.hierarchies.get("x"), pl.Series([label]))
    inside = (trait.low[0] <= trait.truth) & (trait.truth <= trait.high[0])
    assert (read.cells["x"].filter(inside).to_list(), trait.unread) == (covered.split(), 0)


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(1, 300), st.integers(1, 6))
def test_the_search_finds_every_tie_that_brute_force_does(seed, rows, columns):
    rng = np.random.default_rng(seed)
    truth = pl.DataFrame(rng.integers(0, 9, (20, columns)))
    read = cohortveil.read(truth, {"roles": {"quasi": ["*"]}})
    ends = np.sort(rng.integers(0, 9, (2, columns, rows)), axis=0)
    traits = [
        read_trait(
            column, read.cells[column.name], None, pl.Series([f"[{a}, {b}]" for a, b in zip(*ends[:, at], strict=True)])
        )
        for at, column in enumerate(read.quasi)
    ]
    known = np.column_stack([trait.truth for trait in traits])
    found = find_nearest(traits, known, known, [True] * columns)
    values = truth.to_numpy()[:, :, None]
    gaps = np.maximum(np.maximum(ends[0] - values, values - ends[1]), 0) / np.maximum(np.ptp(values, axis=0), 1)
    distances = np.minimum(gaps, 1).mean(axis=1)
    assert found.distance == pytest.approx(distances.min(axis=1), abs=1e-12)
    covered = [[len({*values[:, at, 0]} & {*range(a, b + 1)}) or 1 for a, b in ends[:, at].T] for at in range(columns)]
    breadth = np.where(distances <= distances.min(axis=1, keepdims=True) + 1e-9, np.prod(covered, axis=0), np.inf)
    assert found.each(set) == [set(np.flatnonzero(row == row.min())) for row in breadth]


def test_an_unprotected_copy_falls_to_every_attack_on_single_rows(attacked):
    found = named(attacked(patients(), spec_of(keep=("cost", "ward"))))
    assert found["linkage"].figures["unique_success"] == 1
    for name in ("linkage", "linkage_kept", "singling_out", "linkability", "membership", "membership_kept"):
        assert found[name].interval[0] > 0.7, name
    for name in ("inference", "inference_kept", "homogeneity", "skewness"):
        assert found[name].interval[0] > 0.7, name
    assert found["membership"].figures["auroc"] > 0.95
    assert {band.column for band in found["inference"].subgroups} == {"age", "height", "sex"}


@pytest.mark.slow
def test_a_release_of_other_people_leaks_nothing():
    """Each interval misses zero once in 40 runs by design, so many runs are counted."""
    leaks = []
    for seed in range(12):
        read = cohortveil.read(patients(600, seed), spec_of(sensitive=("dx", "cost")))
        inside, outside = np.split(np.arange(600), 2)
        people, battery = People(read, {"age": 0, "sex": 0}, 300, seed), Battery()
        scene = Scenario(people, patients(300, 100 + seed).drop("mrn"), inside, None, outside)
        battery.with_control({"data": scene}, None)
        leaks += [attack.leaks for attack in battery.attacks]
    assert len(leaks) == 12 * 11
    assert sum(leaks) <= 0.05 * len(leaks)


@pytest.mark.parametrize(
    "method",
    [
        {"name": "cluster"},
        pytest.param({"name": "cluster", "values": "mean"}, marks=pytest.mark.slow),
        pytest.param({"name": "cluster", "values": "range"}, marks=pytest.mark.slow),
        {"name": "lattice"},
        {"name": "mondrian", "sample": 0.8},
        {"name": "cell-suppression"},
    ],
)
def test_k_bounds_linkage_but_not_with_kept_columns(attacked, method):
    result = attacked(patients(), spec_of(11, keep=("cost", "ward"), method=method))
    found = named(result)
    assert 0.005 < found["linkage"].successes / found["linkage"].targets <= 1 / 11 + 1e-9
    assert (found["linkage"].leaks, found["linkage"].allowed) == (False, 1 / 11)
    assert found["linkage_kept"].success > 0.95
    assert result.telling_columns[0].column == "cost"
    assert len(result.notes) == 1  # That a frame has no hash; every label was read.


def test_a_kept_value_that_one_patient_has_is_named(attacked):
    data = pl.DataFrame({"age": [40] * 11, "dx": ["flu"] * 10 + ["rare"], "ward": ["east"] * 11})
    found = attacked(data, spec_of(11, quasi=["age"], sensitive=[], keep=["dx", "ward"]))
    assert [(column.column, column.successes) for column in found.telling_columns] == [("dx", 1)]


@pytest.mark.slow
def test_approximate_knowledge_finds_fewer(attacked):
    exact, rough = (
        named(attacked(patients(), spec_of(), known=["sex", "height", age]))["linkage"] for age in ("age", "age~5")
    )
    assert exact.interval[0] > rough.interval[1] > 0.5
    assert '"age" to within 5' in rough.knows


def test_similar_values_disclose_although_they_differ(attacked):
    data = patients(600).with_columns(cost=pl.col("age").cast(int) * 100 + pl.int_range(600) % 50)
    control = patients(600, 1)
    spec = spec_of(4, quasi=["age"], sensitive=["cost"], keep=[]) | {"privacy": {"k": 4, "l": 2}}
    spec["columns"] = {"cost": {"contains": "nothing-identifying"}}
    found = named(attacked(data, spec, control=control))
    assert (found["similarity"].interval[0] > 0.8, found["similarity"].rerun) == (True, False)
    assert found["homogeneity"].successes == 0


def test_a_hierarchy_says_which_values_are_alike(attacked, tmp_path):
    (tmp_path / "dx.csv").write_text("a;heart;*\nd;heart;*\nb;lung;*\ne;lung;*\nc;gut;*\nf;gut;*\n")
    kind = np.random.default_rng(0).integers(0, 3, 200).repeat(2) + np.tile([0, 3], 200)
    data = pl.DataFrame({"mrn": range(400), "age": np.arange(400) // 2, "dx": np.array(list("abcdef"))[kind]})
    control = data.with_columns(pl.col("mrn") + 400, pl.col("dx").shuffle(0))
    spec = spec_of(2, quasi=["age"], keep=[], columns={"dx": {"hierarchy": str(tmp_path / "dx.csv")}})
    found = named(attacked(data, spec, control=control))
    assert (found["similarity"].successes, found["similarity"].leaks) == (400, True)


def test_anatomy_is_attacked_by_its_groups(attacked):
    found = named(attacked(patients(), spec_of(method={"name": "anatomy"}) | {"privacy": {"l": 3}}))
    assert found["linkage"].success > 0.9
    assert found["inference"].successes / found["inference"].targets == pytest.approx(1 / 3, abs=0.1)
    assert found["homogeneity"].successes == 0


@pytest.mark.slow
def test_top_coding_hides_the_extremes(attacked):
    data = patients().with_columns(cost=pl.int_range(600) + 100)
    columns = {"cost": {"top": 680, "bottom": 120}}
    bare, coded = (named(attacked(data, spec_of(11, keep=["cost"], columns=c)))["extremes"] for c in ({}, columns))
    assert (bare.successes, bare.figures["found_by"], bare.leaks) == (2, ["cost"], True)
    assert (coded.successes, coded.figures["found_by"]) == (pytest.approx(0.1), [])


@pytest.mark.slow
def test_cut_masked_pooled_and_shifted_columns_are_read_as_the_method_wrote_them(attacked):
    days = [str(datetime.date(1950, 1, 1) + datetime.timedelta(41 * row)) for row in range(600)]
    data = patients().with_columns(born=pl.Series(days), zip=pl.Series([f"{300 + row % 60}25" for row in range(600)]))
    harbor = spec_of(quasi=["born", "zip"], keep=[], method={"name": "safe-harbor"}) | {"privacy": {}}
    assert named(attacked(data, harbor))["linkage"].success > 0.95
    for name, column, least in [
        ("mrn", {"action": "mask", "show_last": 3}, 0.95),
        ("born", {"action": "shift"}, 0.3),
        ("zip", {"action": "pool", "pool_below": 10}, 0.5),
    ]:
        own = data.select("age", "height", "sex", "dx", name)
        found = attacked(own, spec_of(11, keep=[name], columns={name: column}))
        assert (named(found)["linkage_kept"].success > least, len(found.notes)) == (True, 1), name


@pytest.mark.slow
def test_a_pseudonym_gives_histories_away(attacked):
    data = patients(900).with_columns(who=pl.int_range(900) // 3)
    spec = spec_of(columns={"who": {"action": "pseudonymize"}}) | {"privacy": {"k": 5, "allow_linked_rows": True}}
    spec["roles"]["person"] = "who"
    found = named(attacked(data, spec))
    assert found["linkage"].success < 0.2 < 0.8 < found["sequences"].success
    assert "sequences" not in named(attacked(data, spec | {"columns": {}}))


def test_histories_are_counted_in_order_and_as_sets(attacked):
    data = table("who,event,on: 1,A,01 / 1,B,02 / 2,A,03 / 2,B,04 / 3,B,05 / 3,A,06").with_columns(
        on="2020-01-" + pl.col("on")
    )
    spec = {"roles": {"person": "who", "quasi": ["event"], "keep": ["on"]}, "columns": {"who": {"action": "code"}}}
    figures = named(attacked(data, spec | {"privacy": {"k": 1}}))["sequences"].figures
    assert [figures[f"unique_{how}"] for how in ("by_length", "as_sets", "in_order")] == [0, 0, 1]


@pytest.mark.slow
def test_a_real_outside_table_is_linked(attacked):
    data = patients()
    voters = pl.concat([data[:200], patients(50, 9)]).select(
        "mrn", "height", "sex", pl.col("age") + ".0", street=pl.lit("x")
    )
    every = attacked(data, spec_of(), outside=voters)
    assert 'not used: "street".' in every.notes[-1]
    found = named(every)["linkage_outside"]
    assert (found.targets, found.figures["outside_rows"], found.success > 0.9) == (200, 250, True)
    assert named(attacked(data, spec_of(11), outside=voters))["linkage_outside"].success < 0.1
    assert "could not be read" in attacked(data, spec_of(), outside=voters.with_columns(sex=pl.lit("female"))).notes[-1]


def test_a_column_that_stands_in_for_a_dropped_one_is_named(attacked):
    rows = np.arange(600)
    data = patients().with_columns(
        county=rows % 20 // 4, facility=rows % 20, copy="mrn", born=2020 - pl.col("age").cast(int)
    )
    found = attacked(
        data, spec_of(5, keep=["facility", "copy", "ward"]) | {"columns": {"copy": {"contains": "nothing-identifying"}}}
    )
    assert {(each.dropped, each.column) for each in found.stand_ins} == {
        ("county", "facility"),
        ("mrn", "copy"),
        ("born", "age"),
    }


def test_a_release_whose_rows_belong_to_nobody_is_still_attacked(cli, tmp_path):
    data = patients()
    cohortveil.release(data, spec_of(), "out", report=False)
    opened = open_release(tmp_path / "out")
    nobodys = replace(opened.first, source=None, released=opened.first.released.take(slice(400)))
    staged = stage(
        replace(opened, tables={"data": nobodys}),
        Original({"data": Cells.of(data)}),
        patients(600, 1),
        (),
        300,
        0,
    )
    battery = Battery()
    battery.on_rows(staged.scenarios, None)
    battery.with_control(staged.scenarios, staged.anonymize)
    assert {"linkage", "linkage_kept", "extremes", "sequences"} <= {each.name for each in battery.not_run}
    assert named(battery)["membership"].leaks
    listed = cohortveil.Attacks(tuple(battery.attacks), (), (), (), None, (), (), "", False).to_dict()["attacks"]
    assert (listed[0]["name"], listed[0]["risk"], listed[0].keys()) == ("linkage", None, listed[1].keys())


def test_people_whom_a_sample_left_out_are_the_control(attacked):
    found = named(attacked(patients(), spec_of(method={"sample": 0.25})))
    assert (found["linkage"].targets, found["membership"].targets, found["membership"].rerun) == (150, 150, False)
    assert ("random sample left out" in found["membership"].control_is, found["membership"].leaks) == (True, True)
    assert found["linkage"].success > 0.9


def test_a_table_too_small_to_halve_says_what_it_could_not_try(attacked):
    found = attacked(patients(12), spec_of(11))
    assert "linkage" in named(found)
    assert "fails on half of the people" in next(each.why for each in found.not_run if each.name == "membership")


@pytest.mark.parametrize("shape", ["blanks", "constant", "all equal", "heavy person", "exactly k"])
def test_odd_tables_are_attacked(attacked, shape):
    found = attacked(cohort(3, shape), cohort_spec({}, sensitive=("dx", "flag", "cost"), values="range"), report=True)
    assert named(found)["linkage"].interval[0] <= 1 / 4
    assert all(f'"{name}"' in named(found)["linkage"].knows for name in QUASI)


@pytest.fixture
def released(release):
    spec = (
        'roles = {identifier = ["mrn"], quasi = ["age", "height", "sex"], sensitive = ["dx"], keep = ["cost", "ward"]}'
    )
    data = patients(200).with_columns(patients(200)["dx"].scatter([0], "CANARY"))
    assert release(data.write_csv(), f"{spec}\nprivacy.k = 5\n").status == 0
    return data


def test_the_command_adds_to_the_evidence_and_the_release_still_verifies(released, cli, tmp_path):
    found, again = (cli("attack", "out", "--original", "data.csv", "--json", "--seed", 3) for _ in range(2))
    assert (found.status, found.json) == (0, again.json)
    assert found.json == json.loads((tmp_path / "out/evidence/attacks.json").read_text("utf-8"))
    for attack in found.json["attacks"]:
        assert attack["risk"] == pytest.approx(
            max(0, (attack["success"] - attack["control"]) / (1 - attack["control"]))
        )
        assert 0 <= attack["interval"][0] <= attack["risk"] + 1e-9 <= attack["interval"][1] + 2e-9
    said, page = (
        cli("attack", "out", "--original", "data.csv").out,
        (tmp_path / "out/evidence/attacks.html").read_text("utf-8"),
    )
    for text in (said, page):
        assert "Misuse by a lawful recipient" in text
        assert "leak found by this attack" in text
        assert "safe" not in text.lower().replace("unsafe-inline", "")
    assert "CANARY" not in said + page + found.out
    assert cli("verify", "out").status == 0


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--original", "other.csv"], "other.csv: is not the table that out was made from"),
        (["--control", "data.csv"], "holds people who are in the original"),
        (["--control", "narrow.csv"], 'narrow.csv: has no column "age"'),
        (["--control", "bad.csv"], 'bad.csv, line 2, column "age": not a number'),
        (["--known", "agee"], 'Did you mean "age"?'),
        (["--known", "mrn"], "no released column"),
        (["--known", "sex~1"], "cannot be known to within"),
        (["--known", "age~nan"], "cannot be known to within"),
        (["--targets", "0"], "whole number of 1 or more"),
        (["--outside", "narrow.csv"], "has no person or identifier column"),
        (["--earlier", "out"], "is the release that is being attacked"),
        (["--earlier", "."], "not a release folder"),
        (["--register", "nowhere.json"], "cannot be read"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(released, cli, tmp_path, flags, words):
    other = patients(200, 1)
    other.write_csv("other.csv")
    other.select("sex").write_csv("narrow.csv")
    other.with_columns(other["age"].scatter([0], "CANARY")).write_csv("bad.csv")
    result = cli("attack", "out", *([] if "--original" in flags else ["--original", "data.csv"]), *flags)
    assert (result.status, words in result.err, "CANARY" in result.err) == (2, True, False)
    assert not list((tmp_path / "out/evidence").glob("attacks.*"))


def test_a_wrong_frame_is_noticed_without_a_hash(released):
    for wrong in (released.reverse(), released[:100], released.drop("ward"), released.with_columns(age=pl.lit("x"))):
        with pytest.raises(cohortveil.BadInput, match="is not the table that out was made from"):
            cohortveil.attack("out", wrong)


def test_a_changed_or_incomplete_release_is_not_attacked(released, cli, tmp_path):
    with (tmp_path / "out/share/data.csv").open("a") as file:
        file.write("40,170,F,a,100,east\n")
    assert cli("attack", "out", "--original", "data.csv").status == 1
    shutil.rmtree("out/private")
    assert "Put its private/ folder back" in cli("attack", "out", "--original", "data.csv").err


@pytest.mark.slow
def test_linkage_on_the_diabetes_data(public, attacked):
    stays = pl.read_csv(public("diabetes130/diabetic_data.csv.gz"), infer_schema=False)
    spec = cohortveil.Spec.load(SPECS / "diabetes.toml").model_dump(exclude_defaults=True)
    bare = named(attacked(stays, spec | {"privacy": {"k": 1}, "method": {"name": "lattice"}}))["linkage"]
    assert (bare.figures["unique_targets"] > 100, bare.figures["unique_success"] >= 0.95) == (True, True)
    first = stays.unique("patient_nbr", keep="first", maintain_order=True)
    assert 0.02 < named(attacked(first, spec))["linkage"].interval[0] <= 1 / 11
