"""Published figures and the peers' values, on the public data."""

import tomllib

import pytest

import cohortveil

from helpers.support import read_rows
from reference import SPECS, workloads

DIABETES = "diabetes130/diabetic_data.csv.gz"
ADULT = "adult/adult_complete.csv.gz"
QUASI = ["age", "gender", "race", "time_in_hospital", "num_medications", "number_inpatient"]
BEST_ON_CASC = {"census": (4.75, 7.39, 11.42), "tarragona": (14.70, 20.20, 30.25), "eia": (0.357, 0.74, 1.96)}


def changed(path, privacy=None, **method):
    spec = tomllib.loads(path.read_text("utf-8"))
    return spec | {"privacy": spec["privacy"] | (privacy or {}), "method": spec.get("method", {}) | method}


def casc_loss(public, name, k, /, **method):
    left_out = ["UTILNAME", "STATE", "YEAR", "MONTH"] if name == "eia" else []
    spec = {
        "roles": {"quasi": ["*"], "identifier": left_out},
        "privacy": {"k": k},
        "method": {"values": "mean", **method},
    }
    return 100 * cohortveil.anonymize(public(f"casc/{name}.csv"), spec).loss


@pytest.fixture(scope="module")
def diabetes_workload(public, tmp_path_factory):
    public(workloads.STAYS)
    workloads.diabetes(path := tmp_path_factory.mktemp("workload") / "diabetes.csv")
    return path


def test_diabetes_assessment(public):
    found = cohortveil.assess(public(DIABETES), SPECS / "diabetes.toml")
    assert (found.rows, found.people, found.classes, found.uniques) == (101_766, 71_518, 29_637, 17_004)
    assert (list(found.at_risk.values()), found.homogeneous) == ([70_584, 61_774, 53_698], 24_112)
    assert found.t == pytest.approx(0.8884008411)  # pycanon's


def test_adult_assessment_is_the_mo_obam_papers(public):
    found = cohortveil.assess(public(ADULT), SPECS / "adult-clustering.toml")
    assert (found.classes, found.uniques, found.homogeneous) == (1900, 555, 634)
    assert list(found.at_risk.values()) == [6506, 4906, 3910]
    ages = [(group.rows, group.at_risk) for group in found.subgroups if group.column == "age"]
    assert ages == [(11_888, 707), (22_199, 1532), (11_135, 1671)]


@pytest.mark.slow
def test_the_diabetes_release_passes_the_oracle(public, oracle, tmp_path):
    made = cohortveil.release(public(DIABETES), SPECS / "diabetes.toml", tmp_path / "out")
    original, released = oracle.read(public(DIABETES)), oracle.read(tmp_path / "out/share/data.csv")
    assert list(released[0]) == list(original[0])[2:] and len(released) == len(original)
    untouched = [name for name in released[0] if name not in QUASI]
    for old, link in zip(original, read_rows(tmp_path / "out/private/rows.csv"), strict=True):
        new = released[int(link["released_row"]) - 1]
        assert [new[name] for name in untouched] == [old[name] for name in untouched]
        new["patient"] = old["patient_nbr"]

    found = oracle.assess(released, QUASI, ["readmitted"], "patient")

    assert found["k"] >= 11 and found["l"] >= 2 and found["homogeneous"] == 0
    assert made.after.unique_with_kept > 100_000


@pytest.mark.parametrize("k", [3, 5, 10])
@pytest.mark.parametrize("name", BEST_ON_CASC)
def test_mdav_gives_sdcmicros_loss(public, peers, name, k):
    expected = peers["sdcmicro"]["mdav"][name][f"k{k}"]
    assert casc_loss(public, name, k, name="mdav") == pytest.approx(expected, abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", BEST_ON_CASC)
def test_best_is_below_every_published_loss(public, name):
    for k, most in zip((3, 5, 10), BEST_ON_CASC[name], strict=True):
        assert casc_loss(public, name, k, effort="best") <= most


@pytest.mark.parametrize(
    ("effort", "k", "most"),
    [
        ("fast", 5, 0.719),
        ("balanced", 5, 0.58),
        ("balanced", 10, 1.10),
        pytest.param("best", 5, 0.525, marks=pytest.mark.slow),
        pytest.param("best", 10, 1.06, marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_loss_on_the_diabetes_workload(diabetes_workload, effort, k, most):
    spec = changed(SPECS / "diabetes-benchmark.toml", {"k": k}, effort=effort)
    assert 100 * cohortveil.anonymize(diabetes_workload, spec).loss <= most


@pytest.mark.slow
def test_loss_on_the_continuous_workload(peers, tmp_path):
    workloads.continuous(tmp_path / "continuous.csv")
    spec = {"roles": {"quasi": ["x*"], "keep": ["row"]}, "privacy": {"k": 5}, "method": {"values": "mean"}}
    mdav = peers["sdcmicro"]["mdav"]["continuous"]
    assert cohortveil.anonymize(tmp_path / "continuous.csv", spec).loss <= 0.88 * mdav


@pytest.mark.slow
@pytest.mark.parametrize(("data", "spec"), [(ADULT, "adult-clustering.toml"), (DIABETES, "diabetes.toml")])
def test_cluster_loses_less_than_the_papers_three_methods(public, data, spec):
    names = ("cluster", "mdav", "zheng", "mo-obam")
    ours, *others = (
        cohortveil.anonymize(public(data), changed(SPECS / spec, name=name, categories="mode")) for name in names
    )
    assert ours.after.homogeneous == 0
    assert ours.loss < min(made.loss for made in others)


def test_mo_obams_information_loss_is_near_the_papers(public):
    spec = changed(SPECS / "adult-clustering.toml", name="mo-obam", clusters=4, solver="swarm")
    made = cohortveil.anonymize(public(ADULT), spec)
    assert made.summary.method_figures["information_loss"] == pytest.approx(0.1074, rel=0.1)
