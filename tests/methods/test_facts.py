"""The promise to someone who knows a few facts, held against the oracle and against brute force."""

import re
import tomllib
from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil.grouping import untouched
from cohortveil.methods import facts as method
from cohortveil.text.codes import icd9

from helpers.facts import FACTS, QUASI, facts_spec, stays
from helpers.support import class_passes, classes_of, with_people
from reference import load_spec

METHODS = ["cluster", "mondrian", "lattice"]
AGREEMENT = {"setting": "agreement", "attempt": 0.1, "prevalence": 0.0013}


def crowds(rows, knows, columns=FACTS):
    chosen = (names for count in range(knows + 1) for names in combinations(columns, count))
    return [crowd for names in chosen for crowd in classes_of(rows, [*QUASI, *names])]


def covers(name, true, shown):
    if shown in (true, "*"):
        return True
    if name == "dx":
        return bool(true) and shown in icd9(true)
    low, high = re.fullmatch(r"\[?(\w+)(?:, | to )(\w+)\]?", shown).groups()
    return low <= true <= high if name == "grade" else int(low) <= int(true) <= int(high)


@pytest.mark.parametrize("knows", [1, 2, 3])
@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("seed", range(3))
def test_every_release_passes_the_oracle_and_no_cell_is_false(oracle, seed, name, knows):
    frame, k = stays(seed, rows=[60, 400, 900][seed], people=[None, None, 25][seed]), [3, 5, 2][seed]
    options = {"values": "range"} if name == "cluster" else {}
    made = cohortveil.anonymize(frame, facts_spec(name, options=options, k=k, knows=knows))
    rows, original = with_people(made.data, frame), frame.to_dicts()

    assert oracle.known(oracle.row_units(rows, QUASI, FACTS, "who"), knows)["k"] >= k
    assert all(covers(column, original[int(row["row"])][column], row[column]) for row in rows for column in FACTS)
    kept = oracle.information_kept(original, rows, "row", [*QUASI, *FACTS])
    assert made.summary.information_kept == pytest.approx(kept)
    assert kept > 0.2  # On the least table, seeds give 0.22 to 0.31 with three facts known.


@pytest.mark.parametrize("rule", [{"l": 2}, {"l": 3}, {"no_homogeneity": True}, {"l": 2, "t": 0.4}])
@pytest.mark.parametrize(("name", "knows"), [("cluster", 1), ("mondrian", 2), ("lattice", 1)])
def test_diversity_holds_in_every_crowd(name, knows, rule):
    frame = stays(4, rows=500)
    rows = with_people(cohortveil.anonymize(frame, facts_spec(name, knows=knows, **rule)).data, frame)
    in_crowds = {"k": 4} | {key: value for key, value in rule.items() if key != "t"}

    assert all(class_passes(crowd, rows, in_crowds, ["outcome"], "who") for crowd in crowds(rows, knows))
    assert all(class_passes(each, rows, {"k": 4} | rule, ["outcome"], "who") for each in classes_of(rows, QUASI))


@pytest.mark.parametrize("knows", [1, 2])
def test_a_sensitive_fact_is_diverse_in_the_crowds_of_the_other_facts(oracle, tmp_path, knows):
    frame = stays(5, rows=600)
    made = cohortveil.release(frame, facts_spec(sensitive=["dx", "days"], l=2, knows=knows), tmp_path / "out")
    rows = with_people(made.data, frame)

    for name in ("dx", "days"):
        true = [row | {"secret": frame[name][int(row["row"])]} for row in rows]
        found = crowds(true, knows, [column for column in FACTS if column != name])
        assert all(class_passes(crowd, true, {"k": 4, "l": 2}, ["secret"], "who") for crowd in found)
    assert cohortveil.verify(tmp_path / "out").holds
    assert made.data["dx"].n_unique() > 3
    assert made.after.l == oracle.assess(rows, QUASI, ["dx", "days"], "who")["l"]


def test_with_no_rule_on_diversity_the_verdict_counts_whose_crowd_shares_a_value():
    frame = stays(6, rows=900, blanks=0)
    made = cohortveil.anonymize(frame, facts_spec())
    alike = [crowd for crowd in crowds(with_people(made.data, frame), 1) if len({r["outcome"] for r in crowd}) == 1]
    people = len({row["who"] for crowd in alike for row in crowd})

    assert people > 10
    assert any(limit.startswith(f"For {people} of the") for limit in made.guarantee.limits)


@pytest.mark.parametrize("knows", [1, 2])
def test_the_checker_refuses_a_method_that_leaves_a_fact_as_it_is(monkeypatch, knows):
    def careless(table, *rest):
        found = label(table, *rest)
        return replace(found, columns={**found.columns, "flag": untouched(table.typed["flag"])})

    label = method.label_facts
    monkeypatch.setattr(method, "label_facts", careless)
    frame = stays(7).with_columns(flag=pl.when(pl.col("row") == "0").then(pl.lit("1")).otherwise(pl.lit("0")))
    with pytest.raises(cohortveil.RuleNotMet, match="its crowd"):
        cohortveil.anonymize(frame, facts_spec(knows=knows))


def test_numbers_are_means_by_default_and_a_blank_is_never_filled():
    frame = stays(8, rows=600)
    rows = cohortveil.anonymize(frame, facts_spec()).data.join(frame, on="row")

    assert rows["days"].str.contains(r"^(\d+|\*|)$").all()
    assert (rows["days"] != rows["days_right"]).any()
    assert rows.filter(days_right="")["days"].is_in(["", "*"]).all()
    assert (rows.filter(days="")["days_right"] == "").all()


def test_a_code_for_missing_is_never_averaged():
    frame = stays(8, rows=600, blanks=0)
    frame = frame.with_columns(frame["days"].scatter([0, 1], "999"))
    made = cohortveil.anonymize(frame, facts_spec())

    assert all(covers("days", frame["days"][int(row["row"])], row["days"]) for row in made.data.to_dicts())


def test_a_code_and_its_name_are_one_fact(oracle):
    frame = stays(9, rows=900, blanks=0).with_columns(kind=pl.col("ward").str.to_uppercase() + " wing")
    spec = facts_spec()
    spec["roles"]["facts"] = [*FACTS, "kind"]
    made = cohortveil.anonymize(frame, spec)

    assert made.summary.method_figures["together"] == [["ward", "kind"]]
    assert ((made.data["ward"] == "*") == (made.data["kind"] == "*")).all()
    assert (made.data["ward"] == "*").any()


@pytest.mark.parametrize("rule", [{"l": 2}, {"no_homogeneity": True}])
def test_under_a_rule_on_diversity_no_fact_may_follow_from_a_sensitive_one(rule):
    frame = stays(9, rows=900, blanks=0).with_columns(group=pl.col("dx").str.head(1))
    spec = facts_spec(sensitive=["dx"], **rule)
    spec["roles"]["facts"] = [*FACTS, "group"]

    with pytest.raises(cohortveil.BadInput, match='"group" and the sensitive fact "dx" describe one thing'):
        cohortveil.anonymize(frame, spec)


@pytest.mark.parametrize("proposed", [False, True])
@pytest.mark.parametrize("values", [[1, 2, 3, 4, 5], list(range(3722, 9900, 411))])
def test_numbers_that_may_be_codes_or_grades_are_never_averaged(values, proposed):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"age": rng.integers(20, 90, 300), "x": rng.choice(values, 300, p=_falling(len(values)))})
    spec = {"roles": {"quasi": ["age"], "facts": ["x"]}, "privacy": {"k": 11}}
    made = cohortveil.anonymize(frame, tomllib.loads(cohortveil.init(frame).toml) if proposed else spec)

    assert next(column.true for column in made.summary.columns if column.name == "x")
    assert made.data["x"].str.contains(", | to ").any()


def _falling(count):
    shares = 0.4 ** np.arange(count) + 0.02
    return shares / shares.sum()


def test_a_kept_column_may_not_be_a_fact_under_another_name():
    frame = stays(9, rows=900).with_columns(kind=pl.col("ward").str.to_uppercase() + " wing")
    spec = facts_spec()
    spec["roles"]["keep"].append("kind")

    with pytest.raises(cohortveil.BadInput, match=r'"kind" gives back the fact "ward"(?s:.*)under facts'):
        cohortveil.anonymize(frame, spec)


def test_other_rows_hide_the_rare_value_of_each_fact():
    flags = {f"f{at}": ["yes" if row == at else "no" for row in range(400)] for at in range(8)}
    frame = pl.DataFrame({"sex": ["F"] * 400, **flags})
    made = cohortveil.anonymize(frame, {"roles": {"quasi": ["sex"], "facts": ["*"]}, "privacy": {"k": 11}})
    withheld = (made.data.drop("sex").to_numpy() == "*").astype(int)

    assert (withheld.sum(axis=0) == 11).all()
    assert withheld.sum(axis=1).max() <= 3


def test_dates_stay_in_order():
    rng = np.random.default_rng(0)
    admitted = np.datetime64("2024-01-01") + rng.integers(0, 60, 600)
    frame = pl.DataFrame(
        {"sex": rng.choice(["F", "M"], 600), "in": admitted, "out": admitted + rng.geometric(0.05, 600)}
    )
    made = cohortveil.anonymize(frame, {"roles": {"quasi": ["sex"], "facts": ["*"]}, "privacy": {"k": 40}})

    assert not made.summary.contradictions
    assert (made.data["in"].str.extract(r"([\d-]+)") <= made.data["out"].str.extract(r"([\d-]+)\]?$")).all()


@pytest.mark.parametrize("spared", [{"columns": {"days": {"weight": 8}}}, {"task": {"target": "days"}}])
def test_weight_and_the_target_say_what_to_spare(spared):
    def kept(more):
        spec = facts_spec("mondrian", knows=2)
        made = cohortveil.anonymize(
            stays(10, rows=900), spec | more | {"columns": spec["columns"] | more.get("columns", {})}
        )
        return next(column.bits_kept for column in made.summary.columns if column.name == "days")

    assert kept(spared) > 1.2 * kept({})


def test_in_a_cohort_of_3000_the_default_keeps_common_flags_and_grades():
    rng, rows = np.random.default_rng(0), 3000
    flags = {name: (rng.random(rows) < share) * 1 for name, share in {"smoker": 0.2, "copd": 0.12, "htn": 0.4}.items()}
    frame = pl.DataFrame(
        {
            "age": rng.integers(18, 95, rows),
            "sex": rng.choice(["F", "M"], rows),
            "race": rng.choice(["White", "Black", "Asian"], rows, p=[0.79, 0.2, 0.01]),
            "grade": rng.choice([1, 2, 3, 4], rows, p=[0.3, 0.35, 0.25, 0.1]),
            **flags,
        }
    )
    made = cohortveil.anonymize(frame, tomllib.loads(cohortveil.init(frame).toml))

    assert made.after.known[1].at_risk == 0
    assert all(column.bits_kept > 0.8 * column.bits for column in made.summary.columns if column.role == "facts")
    assert "Asian" in made.data["race"]


def test_the_verdict_names_who_is_stopped_and_who_is_not():
    frame, spec = stays(11, rows=900), facts_spec(k=11)
    uncovered = cohortveil.anonymize(frame, spec).guarantee.statement
    spec["roles"] |= {"identifier": ["row", "outcome"], "keep": [], "sensitive": []}
    covered = cohortveil.anonymize(frame, spec)

    assert uncovered.startswith("Someone who knows the quasi-identifiers and any one fact")
    assert uncovered.endswith('Those are "outcome", "row".')
    assert f"two facts can, for {covered.after.known[2].at_risk} of the {covered.after.people} patients" in (
        covered.guarantee.statement
    )


def test_where_too_little_is_left_the_verdict_says_so_first():
    verdict = cohortveil.anonymize(stays(12, rows=40), facts_spec(k=11, knows=2)).guarantee

    assert verdict.too_little_left
    assert verdict.statement.startswith("Too little is left")
    assert "Fewer columns" in verdict.statement


@pytest.mark.parametrize("name", [*METHODS, "mdav"])
def test_an_agreement_is_met_and_keeps_more_than_k_of_11(oracle, name):
    frame, spec = stays(13), facts_spec(name, k=2, max_overall_risk=0.05)
    strict, columns = facts_spec(name, k=11), FACTS * (name in METHODS)
    for each in (spec, strict) if not columns else ():
        each["roles"] |= {"facts": [], "keep": ["row", *FACTS], "quasi": ["age", "sex", "days"]}
        each["roles"]["keep"].remove("days")
        each["columns"] = {}
    made = cohortveil.anonymize(frame, spec | {"context": AGREEMENT})
    units = oracle.row_units(with_people(made.data, frame), spec["roles"]["quasi"], columns, "who")

    assert made.summary.overall_risk == pytest.approx(0.27 * oracle.known(units, 1)["average_risk"])
    assert made.summary.overall_risk <= 0.05
    assert made.summary.information_kept > cohortveil.anonymize(frame, strict).summary.information_kept + 0.03


def test_in_public_the_smallest_crowd_counts():
    made = cohortveil.anonymize(stays(14), facts_spec(k=2, max_overall_risk=0.09) | {"context": {"setting": "public"}})

    assert made.summary.overall_risk == pytest.approx(1 / 12)


def test_the_public_preset_knows_two_facts():
    spec = facts_spec() | {"privacy": {"preset": "public"}}

    assert cohortveil.anonymize(stays(15), spec).spec.privacy.knows == 2


def test_a_glob_takes_no_sensitive_column_as_a_fact():
    roles = {"identifier": ["row"], "person": "who", "quasi": QUASI, "sensitive": ["out*", "dx"], "facts": ["*", "dx"]}
    found = cohortveil.anonymize(stays(16), facts_spec() | {"roles": roles}).spec.roles

    assert (sorted(found.facts), sorted(found.sensitive)) == (sorted(FACTS), ["dx", "outcome"])


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (facts_spec("mdav"), 'cannot enforce "facts"'),
        (facts_spec(sensitive=["dx"], t=0.5), "not also facts"),
        (facts_spec(l=2, options={"permute": True}), "method.permute"),
        (facts_spec(knows=4), "privacy.knows"),
        (facts_spec(knows=1) | {"roles": {"quasi": QUASI, "identifier": ["*"]}, "columns": {}}, "a column under facts"),
        (facts_spec() | {"columns": {"ward": {"truthful": False}}}, "never made false"),
    ],
)
def test_what_cannot_be_kept_is_refused(spec, words):
    with pytest.raises(cohortveil.BadInput, match=words):
        cohortveil.anonymize(stays(17), spec)


def test_too_few_people_are_refused():
    with pytest.raises(cohortveil.RuleNotMet, match="k = 4 cannot be met"):
        cohortveil.anonymize(stays(17, people=3), facts_spec())


def test_no_other_key_may_join_the_facts_of_several_rows():
    spec = facts_spec() | {"columns": {"stay": {"action": "code"}}}
    spec["roles"]["identifier"] = ["stay"]
    pairs = stays(18).with_columns(stay=pl.int_range(300).shuffle(1) // 2, age=pl.lit("50"), sex=pl.lit("F"))

    assert cohortveil.anonymize(stays(18).with_columns(stay=pl.int_range(300).shuffle(0)), spec).holds
    with pytest.raises(cohortveil.RuleNotMet, match="links no two rows"):
        cohortveil.anonymize(pairs, spec)


def test_the_dictionary_counts_what_the_file_shows(tmp_path):
    made = cohortveil.release(stays(19, rows=600), facts_spec("mondrian"), tmp_path / "out")
    withheld, broad = (made.data["grade"] == "*").mean(), made.data["grade"].str.contains(" to ").mean()

    line = f"| grade | {1 - withheld - broad:.1%} | {broad:.1%} | {withheld:.1%} |"
    assert line in (tmp_path / "out/share/dictionary.md").read_text("utf-8")


@pytest.mark.slow
@pytest.mark.parametrize(("knows", "least"), [(1, 0.925), (2, 0.47)])
def test_diabetes_keeps_its_information(public, oracle, tmp_path, knows, least):
    data = public("diabetes130/diabetic_data.csv.gz")
    spec = load_spec("diabetes-facts.toml")
    spec["privacy"]["knows"] = knows
    made = cohortveil.release(data, spec, tmp_path / "out")
    source = pl.read_csv(tmp_path / "out/private/rows.csv").sort("released_row")
    rows = made.data.with_columns(source["person"], key=source["input_row"]).to_dicts()
    original = [row | {"key": at} for at, row in enumerate(oracle.read(data), start=1)]
    quasi, facts = made.spec.roles.quasi, made.spec.roles.facts
    some = [row for row in rows if knows == 1 or row["race"] != "Caucasian"]

    assert made.suppressed_rows == 0
    assert oracle.known(oracle.row_units(some, quasi, facts, "person"), knows)["k"] >= 11
    assert made.summary.information_kept == pytest.approx(
        oracle.information_kept(original, rows, "key", [*quasi, *facts])
    )
    assert made.summary.information_kept >= least


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["diabetes130/diabetic_data.csv.gz", "support2/support2.csv.gz", "sparcs/hip_replacement_2016.csv.gz"]
)
def test_the_proposed_spec_leaves_nobody_exposed_but_by_columns_that_the_verdict_names(public, name):
    made = cohortveil.anonymize(public(name), tomllib.loads(cohortveil.init(public(name)).toml))
    exposing = {column for column, people in made.after.exposed_by.items() if people}

    assert made.after.known[0].at_risk == 0
    assert exposing.isdisjoint(made.spec.roles.facts)
    assert all(f'"{column}"' in made.guarantee.statement for column in exposing)
    assert len(made.spec.roles.facts) > len(made.spec.roles.keep)


@pytest.mark.parametrize(
    "more",
    [
        {"method": {"name": "lattice"}, "privacy": {"k": 11, "max_suppression": 0.2}},
        {"method": {"name": "mondrian", "sample": 0.5}, "population": {"fraction": 0.1}},
        {"method": {"name": "mondrian"}, "privacy": {"k": 2, "max_average_risk": 0.02}},
        {"output": {"formats": ["parquet", "xlsx", "sav"]}},
    ],
)
def test_facts_go_with_other_settings(oracle, tmp_path, more):
    frame = stays(20)
    made = cohortveil.release(frame, spec := facts_spec() | more, tmp_path / "out", seed=0)
    rows = with_people(made.data, frame)

    assert oracle.known(oracle.row_units(rows, QUASI, FACTS, "who"), 1)["k"] >= spec["privacy"]["k"]
    kept = oracle.information_kept(frame.to_dicts(), rows, "row", [*QUASI, *FACTS])
    assert made.summary.information_kept == pytest.approx(kept)
    assert cohortveil.verify(tmp_path / "out").holds
    assert cohortveil.assess(tmp_path / "out/share/data.csv", spec).exposed_by["dx"] == 0


def test_a_large_table_gets_the_same_cells(as_if_large):
    frame, spec = stays(21, rows=600), facts_spec("mondrian", knows=2, l=2)
    small = cohortveil.anonymize(frame, spec, seed=0)
    as_if_large()
    large = cohortveil.anonymize(frame, spec, seed=0)

    assert large.data.equals(small.data)
    assert large.after.known == small.after.known
