"""Kar's outcome pipeline and choice of epsilon."""

from collections import Counter, defaultdict

import numpy as np
import polars as pl
import pytest
from scipy import stats

import cohortveil
from cohortveil import BadInput
from cohortveil.utility import importance
from cohortveil.utility.divergence import choose_most_useful, kl
from cohortveil.utility.encode import point_biserial
from cohortveil.vocabulary.charlson import CATEGORIES, CONDITIONS, prefixes

from helpers.support import read_rows


def derived(codes, **settings):
    frame = pl.DataFrame({"age": [60], **{f"dx{at}": [code] for at, code in enumerate(codes)}})
    spec = {
        "roles": {"quasi": ["age"], "keep": ["index"], "identifier": ["dx*"]},
        "derived": {"index": {"charlson": frame.columns[1:], "system": "icd9", **settings}},
    }
    return cohortveil.read(frame, spec).cells["index"].item()


def test_charlsons_index_gives_the_worked_values():
    codes = ["410.1", "428.0", "250.00", "250.40", "162.9", "197.0"]
    assert (derived(codes), derived(codes, weights=2011), derived(codes, gives="category")) == ("10", "9", "severe")
    assert derived(["250", "?"]) == "0"
    assert derived(["42", "428", "4280"]) == "7"  # 42 is 042, and heart failure counts once.
    assert derived(["i21.9", "K70.3", "K70.4"], system="icd10") == "4"


def test_codes_of_the_other_system_are_refused_unquoted():
    with pytest.raises(BadInput, match="not one code of icd9") as caught:
        derived(["I21.9"])
    assert "I21" not in str(caught.value)


def test_the_coding_is_quans(public):
    listed = defaultdict(lambda: defaultdict(set))
    for row in read_rows(public("charlson.csv")):
        weights = int(row["charlson_weight"]), int(row["quan2011_weight"])
        listed[row["condition"], weights][row["system"].removesuffix("cm")].add(row["prefix"])
    ours = [
        (condition.weights, {system: set(prefixes(name, system)) for system in ("icd9", "icd10")})
        for name, condition in CONDITIONS.items()
    ]
    assert ours == [(weights, systems) for (_, weights), systems in listed.items()]


def test_charlsons_index_on_diabetes(public):
    index = {"charlson": ["diag_1", "diag_2", "diag_3"], "system": "icd9"}
    spec = {"roles": {"quasi": ["age"], "keep": ["*"]}, "derived": {"a": index, "b": index | {"gives": "category"}}}
    cells = cohortveil.read(public("diabetes130/diabetic_data.csv.gz"), spec).cells.frame()
    assert cells["a"].cast(int).sum() == 99_250
    assert [Counter(cells["b"])[name] for name in CATEGORIES] == [42_059, 52_215, 5_354, 2_138]


def test_a_derived_column_serves_every_job(cli, tmp_path):
    rows = (f"{20 + at % 50},{['428.0', '401.9', '197.0'][at % 3]}\n" for at in range(120))
    (tmp_path / "data.csv").write_text("age,dx\n" + "".join(rows), "utf-8")
    (tmp_path / "spec.toml").write_text(
        'roles = { quasi = ["age"], sensitive = ["cci"], identifier = ["dx"] }\nprivacy = { k = 5, l = 2 }\n'
        'derived.cci = { charlson = "dx", system = "icd9", gives = "category" }\n',
        "utf-8",
    )
    assert cli("release", "data.csv", "--spec", "spec.toml", "--out", "out").status == 0
    released = Counter(row["cci"] for row in read_rows(tmp_path / "out/share/data.csv"))
    assert released == {"healthy": 40, "mild": 40, "severe": 40}
    assert cli("verify", "out").status == 0
    assert cli("attack", "out", "--original", "data.csv").status == 0


def test_a_refusal_of_the_diagnoses_covers_what_is_derived_from_them(tmp_path):
    (tmp_path / "consent.csv").write_text("person,purpose,decision,resource\n0,*,deny,dx\n", "utf-8")
    spec = {
        "roles": {"person": "who", "quasi": ["age"], "keep": ["cci"], "identifier": ["dx"]},
        "derived": {"cci": {"charlson": "dx", "system": "icd9"}},
        "privacy": {"k": 2},
        "consent": {"table": str(tmp_path / "consent.csv"), "purpose": "research", "opt_out": True},
    }
    frame = pl.DataFrame({"who": range(6), "age": 50, "dx": ["197.0", *["401.9"] * 5]})
    assert cohortveil.anonymize(frame, spec).data["cci"].to_list() == ["0"] * 5


def test_the_divergence_and_the_choice_give_the_worked_values():
    assert kl(np.array([0.5, 0.5]), np.array([0.9, 0.1])) == pytest.approx(0.510826, abs=1e-6)
    divergences, accuracies = [17.08, 3.00, 1.22, 0.000015], [12.4, 17.7, 90.9, 99.2]
    assert choose_most_useful(divergences, accuracies, (1, 3)) == 2
    assert choose_most_useful(divergences, accuracies, (4, 10)) is None


def test_point_biserial_gives_the_worked_value_and_scipys():
    values, outcome = np.array([1, 2, 3, 3, 5, 7], np.float32), np.repeat([0.0, 1.0], 3)
    found = point_biserial(values[:, None], outcome)[0]
    assert found == pytest.approx(0.757937, abs=1e-6)
    assert found == pytest.approx(stats.pointbiserialr(outcome, values).statistic)


def wards(rows=4000):
    rng = np.random.default_rng(0)
    age = rng.integers(20, 90, rows)
    columns = {
        "age": age,
        "ward": rng.choice(list("abc"), rows, p=[0.8, 0.15, 0.05]),
        "group": rng.integers(2, size=rows),
    }
    return pl.DataFrame(columns | {"died": ((age - 65) / 5 + rng.logistic(size=rows) > 0).astype(int)})


def private_spec(**compare):
    return {
        "roles": {"quasi": ["age", "ward", "group"], "sensitive": ["died"]},
        "columns": {
            "age": {"bounds": [20, 90]},
            "ward": {"values": list("abc")},
            **{name: {"values": [0, 1]} for name in ("group", "died")},
        },
        "privacy": {"epsilon": 400.0},
        "task": {"target": "died"},
        "compare": {"models": ["lr"], "splits": 2, "without_vulnerable": "none", **compare},
    }


@pytest.mark.slow
def test_every_private_method_takes_part_and_only_a_true_epsilon_is_recommended(monkeypatch, tmp_path):
    monkeypatch.setattr(importance, "find_spec", lambda name: None)
    options = {"hybrid": {"grouping": "mondrian"}}
    spec = private_spec(k=[5, 20], epsilon=[2.0, 4.0], options=options)
    found = cohortveil.compare(wards(), spec, tmp_path / "out")
    releases = [each for each in found.candidates if each.data == "FA"]
    assert {each.method for each in releases} == {"laplace", "hybrid", "sample-k", "synthetic"}
    assert {(each.k, each.epsilon) for each in releases if each.method == "hybrid"} == {
        (5, 2),
        (5, 4),
        (20, 2),
        (20, 4),
    }
    assert all(each.meets_rule == (each.method != "hybrid") for each in releases)
    assert found.candidate("synthetic epsilon=4").models["lr"]["auroc"] > 0.85
    assert cohortveil.anonymize(wards(), tmp_path / "out/recommended.toml").guarantee.kind == "dp"
    assert "for each k and ε" in (tmp_path / "out/report.html").read_text("utf-8")


def test_the_sweep_picks_the_most_useful_epsilon_within_its_limits(monkeypatch, tmp_path):
    monkeypatch.setattr(importance, "find_spec", lambda name: None)
    sweep = {"subgroup": {"group": 1}, "over": "ward", "kl": [0.1, 1.0]}
    spec = private_spec(methods=["laplace"], epsilon=[0.01, 400.0], sweep=sweep, top_features=1)
    found = cohortveil.compare(wards(), spec, tmp_path / "out")
    noisy, exact = found.sweep.points
    shares = wards().filter(group=1)["ward"].value_counts(normalize=True).sort("ward")["proportion"].to_numpy()
    assert noisy.kl == pytest.approx(stats.entropy(shares, np.ones(3)), abs=0.15)
    assert exact.kl < 1e-4
    assert exact.scores["auroc"] > 0.9
    assert found.design.top_features == ("age",)
    assert found.sweep.chosen == found.recommended == noisy.name
    assert "sweep reads the data" in (tmp_path / "out/report.html").read_text("utf-8")


@pytest.mark.slow
def test_dp_sgd_is_priced_as_the_worked_example_and_never_overspends():
    pytest.importorskip("opacus", reason="the train extra is absent")
    from cohortveil.utility.private_training import noise_for, spent

    assert spent(0.01, 1.0, 1000, 1e-5) == pytest.approx(2.1078, abs=1e-4)
    with pytest.raises(BadInput, match="so small an epsilon"):
        noise_for(0.001, 1e-9)
    for epsilon in (0.05, 1.0):
        assert 0.98 * epsilon < spent(1 / 25, noise_for(epsilon, 1e-6), 100, 1e-6) <= epsilon


@pytest.mark.slow
def test_kars_network_trains_with_smote_with_dp_sgd_and_is_explained(tmp_path):
    pytest.importorskip("opacus", reason="the train extra is absent")
    pipeline = {"models": ["nn"], "layers": [128, 64, 32], "smote": True, "dp_sgd": True, "top_features": 2}
    spec = private_spec(methods=["synthetic"], epsilon=[8.0], sweep={"over": "ward"}, **pipeline)
    found = cohortveil.compare(wards(), spec, tmp_path / "out")
    assert not found.failed
    assert [point.method for point in found.sweep.points] == ["synthetic", "dp-sgd"]
    assert all(point.scores["auroc"] > 0.85 and point.kl < 0.01 for point in found.sweep.points)
    by_level = {
        level: [d.shap for d in found.beeswarm if (d.column, d.level) == ("age", level)] for level in ("low", "high")
    }
    assert np.mean(by_level["low"]) < 0 < np.mean(by_level["high"])
