"""laplace, hybrid, sample-k and synthetic: what they write, what they claim, and what the checker refuses."""

import json
from math import exp

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil import BadInput, RuleNotMet
from cohortveil.check import accounts as checker
from cohortveil.dp import noise, sampling
from cohortveil.folder.accounts import ACCOUNTS
from cohortveil.folder.layout import DATA
from cohortveil.guarantees.measure import measure
from cohortveil.spec.domains import domain_of

from helpers.support import QUASI, SHAPES, cohort, draft, table

COLUMNS = {
    "age": {"bounds": [0, 100]},
    "dose": {"bounds": [0, 20], "precision": 1, "missing": [""]},
    "sex": {"values": ["M", "F", "X", "=1+1"]},
    "place": {"values": ["a", "b", "c", "d", "e", ""]},
    "dx": {"values": ["heart", "flu", "gout", "ulcer"]},
    "cost": {"bounds": [0, 300]},
}
METHODS = {
    "laplace": ({"name": "laplace"}, {}),
    "k-first": ({"name": "hybrid", "grouping": "mdav"}, {"k": 4}),
    "noise-first": ({"name": "hybrid", "order": "noise-first", "grouping": "mondrian"}, {"k": 4}),
    "sample-k": (
        {"name": "sample-k", "levels": {"age": 2, "dose": 2, "cost": 2, "place": 1, "dx": 1}},
        {"delta": 1e-3},
    ),
    "synthetic": ({"name": "synthetic"}, {}),
}


def spec_for(name, roles=(), columns=(), **privacy):
    method, more = METHODS[name]
    return {
        "roles": {"person": "who", "quasi": QUASI, "sensitive": ["dx", "cost"], "identifier": ["*"], **dict(roles)},
        "columns": {name: settings for name, settings in (COLUMNS | dict(columns)).items() if settings},
        "privacy": {"epsilon": 3.0, "max_rows_per_person": 2, **more, **privacy},
        "method": method,
        "task": {"target": "dx", "positive": ["heart"]},
    }


def simple(name, columns, epsilon=1.0, privacy=(), **method):
    privacy = {"epsilon": epsilon, **dict(privacy)}
    return {"roles": {"quasi": ["*"]}, "columns": columns, "privacy": privacy, "method": {"name": name, **method}}


@pytest.mark.parametrize(
    ("name", "promise"),
    [
        ("laplace", ("dp", 3, 0, False, None)),
        ("k-first", ("k-anonymity", None, None, False, 3)),
        ("noise-first", ("k-anonymity", None, None, False, 3)),
        ("sample-k", ("dp", 3, 1e-3, True, None)),
        ("synthetic", ("dp", 3, 1e-9, True, None)),
    ],
)
def test_each_release_says_what_it_promises_and_verifies(name, promise, tmp_path):
    frame = cohort(1, "blanks", rows=900).with_columns(pl.col("dx").replace("gout", "CANARY7"))
    found = cohortveil.release(frame, spec_for(name), tmp_path / "out").to_dict()["guarantee"]

    assert tuple(found[key] for key in ("kind", "epsilon", "delta", "hides_presence", "conditional_epsilon")) == promise
    assert cohortveil.verify(tmp_path / "out").holds
    shared = "".join(file.read_text("utf-8") for file in (tmp_path / "out/share").iterdir())
    assert "CANARY7" not in shared
    assert ("synthetic" in shared) == (name == "synthetic")


@pytest.mark.parametrize("name", ["laplace", "k-first", "noise-first", "synthetic"])
def test_every_shape_of_table(name):
    for seed, shape in enumerate(SHAPES):
        frame = cohort(seed, shape)
        places = {"place": {"values": sorted(set(frame["place"]))}}
        made = cohortveil.anonymize(frame, spec_for(name, columns=places))
        json.dumps(made.to_dict(), allow_nan=False)
        assert made.after.k >= METHODS[name][1].get("k", 1)


@pytest.mark.parametrize("name", ["laplace", "sample-k", "synthetic"])
def test_the_dictionary_and_the_spelling_of_cells_do_not_depend_on_the_data(name, tmp_path):
    plain = cohort(2, rows=900)
    odd = plain.with_columns(
        age=plain["age"].scatter([0, 1, 2], ["41.125", "", "250"]), sex=plain["sex"].scatter(0, "?")
    )
    spec = spec_for(name, columns={"sex": {"values": ["M", "F", "X"]}})
    made = [cohortveil.release(frame, spec, tmp_path / str(at)) for at, frame in enumerate((plain, odd))]

    words = [
        (each.path / "share/dictionary.md").read_text("utf-8").replace(f"{each.data.height:,} rows", "")
        for each in made
    ]
    assert words[0] == words[1]
    assert made[1].data["age"].str.contains(r"^(\d+|\*)$").all()


def test_the_noise_of_the_worked_example():
    frame = pl.DataFrame({"who": np.arange(2000) // 2} | {name: [50] * 2000 for name in "abcde"})
    spec = simple("laplace", {name: {"bounds": [0, 100]} for name in "abcde"}, clamp=False)
    spec["roles"]["person"], spec["privacy"]["max_rows_per_person"] = "who", 2
    cells = cohortveil.anonymize(frame, spec).data.cast(pl.Int64).to_numpy()
    assert np.abs(cells - 50).mean() == pytest.approx(1000, rel=0.07)


def test_the_mechanisms_have_their_textbook_distributions():
    draws = noise.laplace(1, 1.0)(np.zeros(40_000, np.int64))
    assert (draws == 0).mean() == pytest.approx(0.462117, abs=0.015)
    assert (np.abs(draws) > 3).mean() == pytest.approx(0.026780, abs=0.005)
    assert noise.laplace_reach(1, 0.0268) == 3 and noise.laplace_reach(1, 0.0267) == 4
    for states, epsilon in ((2, 3.0), (5, 1.0), (7, 0.1)):
        shares = np.bincount(noise.response(states, epsilon)(np.ones(40_000, np.int64))) / 40_000
        weights = np.where(np.arange(states) == 1, exp(epsilon), 1)
        assert shares == pytest.approx(weights / weights.sum(), abs=0.015)
    assert noise.rho_within(1.0, 1e-6) == pytest.approx(0.024356, abs=1e-6)
    assert checker._epsilon_of(0.024356, 1e-6) == pytest.approx(1, abs=1e-5)


def test_the_delta_of_sampling():
    rate = sampling.highest_rate(1)
    assert (sampling.least_k(rate, 1, 1e-5), sampling.least_k(rate, 1, 1e-6)) == (61, 74)
    for delta_of in (sampling.delta_of, checker._sampling_delta):
        assert [delta_of(k, rate, 1) for k in (60, 61)] == pytest.approx([1.033e-5, 7.803e-6], rel=1e-3)
    for case in ((1, 0.1, 0.2), (5, 0.09, 0.1), (30, 0.6, 3), (12, 0.01, 2), (40, 0.66, 50)):
        assert sampling.delta_of(*case) == pytest.approx(checker._sampling_delta(*case), rel=1e-9)


@pytest.mark.parametrize(
    "change",
    [
        {"roles": {"keep": ["flag"]}},
        {"columns": {"sex": {"truthful": True}}},
        {"columns": {"row": {"action": "pseudonymize"}}},
    ],
)
def test_one_untouched_column_voids_the_claim(change, tmp_path):
    made = cohortveil.release(cohort(0), spec_for("laplace", **change), tmp_path / "out", report=False)
    name = (change.get("roles", {}).get("keep") or [*change["columns"]])[0]

    assert (made.guarantee.kind, made.guarantee.epsilon, made.guarantee.conditional_epsilon) == ("noise", None, None)
    assert f'but not to "{name}"' in made.guarantee.statement
    assert cohortveil.verify(made.path).holds


@pytest.mark.parametrize("name", METHODS)
def test_what_is_lacking_is_refused_with_what_to_add(name):
    with pytest.raises(BadInput, match=r'(?s)"dx", "cost".*"dx" = \{ values = .*"cost" = \{ bounds = ') as error:
        draft(cohort(0), spec_for(name, columns={"dx": None, "cost": None}), None)
    assert "heart" not in str(error.value)
    for privacy, words in (
        ({"max_rows_per_person": None}, "needs max_rows_per_person"),
        ({"epsilon": None}, "needs epsilon"),
        ({"l": 2}, 'cannot enforce "l"'),
        ({"nu": 0.1}, "does not go with epsilon"),
    ):
        with pytest.raises(BadInput, match=words):
            draft("never-read.csv", spec_for(name, **privacy), None)


@pytest.mark.parametrize("name", ["sample-k", "synthetic"])
def test_a_method_that_hides_presence_lets_nothing_past(name):
    for change, words in (
        ({"roles": {"keep": ["flag"]}}, 'bounds or values for "flag"'),
        ({"columns": {"who": {"action": "code"}}}, "writes every released column"),
        ({"delta": 0.0}, "delta above 0"),
    ):
        with pytest.raises(BadInput, match=words):
            draft(cohort(0), spec_for(name, **change), None)


@pytest.mark.parametrize("name", METHODS)
def test_no_seed_fixes_the_noise(name):
    frame = cohort(0, rows=900).with_columns(who=pl.col("row"))
    assert len({draft(frame, spec_for(name), 1).files[DATA] for _ in range(3)}) > 1


def test_the_hybrids_classes_do_not_depend_on_the_noised_columns():
    frame = cohort(0).with_columns(who=pl.col("row"))
    spec = spec_for("k-first") | {"method": {"name": "hybrid"}}
    other = frame.with_columns(pl.col("dx", "cost").reverse())
    first, second = (cohortveil.anonymize(each, spec).data.select(QUASI).sort(QUASI) for each in (frame, other))
    assert first.equals(second)


def test_a_heavy_person_is_capped_and_synthetic_rows_are_nobodys():
    frame = pl.DataFrame({"who": np.r_[np.zeros(1000, int), 1:101], "x": ["a"] * 1000 + ["b"] * 100})
    for name in ("laplace", "synthetic"):
        spec = simple(name, {"x": {"values": ["a", "b"]}}, 1e4, {"max_rows_per_person": 3})
        spec["roles"]["person"] = "who"
        made = draft(frame, spec, None)
        # Synthesis deals its rows from smoothed estimates, which can round either way.
        assert made.files[DATA].count(b"a") == pytest.approx(3, abs=made.guarantee.synthetic * 1)
        assert (made.guarantee.synthetic, len(made.first.rows)) == ((True, 0) if name == "synthetic" else (False, 103))


def test_synthesis_keeps_links_blanks_and_heaps():
    rng = np.random.default_rng(0)
    a, b = rng.integers(2, size=(2, 8000))
    cost = np.where(a, rng.integers(50_000, 90_000, 8000), 0).astype(str)
    frame = pl.DataFrame({"a": a, "b": b, "y": a ^ b, "cost": np.where(a & b, "", cost)})
    columns = {name: {"values": [0, 1]} for name in "aby"} | {"cost": {"bounds": [0, 10**6], "missing": [""]}}
    made = cohortveil.anonymize(frame, simple("synthetic", columns, 8.0) | {"task": {"target": "y"}})

    rows = made.data
    assert made.loss is None and rows.height == pytest.approx(8000, abs=100)
    assert ((rows["a"] != rows["b"]) == (rows["y"] == "1")).mean() > 0.95
    assert [(rows["cost"] == text).mean() for text in ("0", "")] == pytest.approx([0.5, 0.25], abs=0.04)


def test_a_label_that_the_input_never_had_is_a_loss():
    made = cohortveil.anonymize(
        table("x: " + " / ".join("ab" * 200)), simple("laplace", {"x": {"values": [*"abcdefgh"]}}, 0.01)
    )
    assert made.loss == pytest.approx(7 / 8 * 2, abs=0.2)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"bounds": [0, 110]}, (0, 111, 0)),
        ({"bounds": [0, 1]}, (0, 101, 2)),
        ({"bounds": [-0.5, 20]}, (-5, 206, 1)),
        ({"bounds": [0.25, 9.75], "precision": 0}, (1, 9, 0)),
        ({"bounds": [3, 3]}, (3, 1, 0)),
    ],
)
def test_precision_comes_from_the_spec(settings, expected):
    domain = domain_of(cohortveil.Spec.from_dict(simple("laplace", {"x": settings})), "x")
    assert (domain.first, domain.size, domain.precision) == expected


def test_sample_k_refuses_an_empty_release():
    with pytest.raises(RuleNotMet, match="are alike in every released column"):
        cohortveil.anonymize(cohort(0), spec_for("sample-k", delta=1e-30))


@pytest.mark.parametrize("name", METHODS)
def test_the_checker_refuses_too_little_noise_a_missing_column_and_a_stray_cell(name):
    made = draft(cohort(0, rows=900), spec_for(name), None)
    accounts, everyone = json.loads(made.files[ACCOUNTS]), made.first.people()

    def failed(charges=accounts["charges"], data=made.files[DATA], people=everyone):
        files = {DATA: data, ACCOUNTS: json.dumps(accounts | {"charges": charges}).encode()}
        found = measure(files.__getitem__, made.plan, made.guarantee, lambda table: people)
        return {check.rule for check in found.checks if not check.holds}

    assert not failed()
    for at, charge in enumerate(accounts["charges"]):
        chance = charge["mechanism"] in ("response", "blank", "sample")
        weaker = charge | {"parameter": (1 + charge["parameter"]) / 2 if chance else charge["parameter"] / 2}
        charges = [*accounts["charges"][:at], weaker, *accounts["charges"][at + 1 :]]
        assert failed(charges) & {"epsilon", "conditional_epsilon", "delta"}
    without = [each | {"columns": [n for n in each["columns"] if n != "cost"]} for each in accounts["charges"]]
    assert "domains" in failed([each for each in without if each["columns"]])
    if made.guarantee.covers_file:
        assert "domains" in failed(data=made.files[DATA].replace(b",F,", b",rare,"))
    assert "max_rows_per_person" in failed(people=everyone.with_columns(person=pl.lit("one")))
