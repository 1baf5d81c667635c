"""What the default method adds: optimality on small tables, weights, diversity, suppression and fairness."""

from collections import Counter

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil.grouping import exact
from cohortveil.runtime import threads

from helpers.support import QUASI, class_passes, classes_of, cohort, cohort_spec, partitions, table


def plain_loss(rows, groups, numbers, categories):
    def spread(group, name):
        cells = [row[name] for row in group]
        if name in categories:
            return len(cells) - max(Counter(cells).values())
        return float(np.var([float(cell) for cell in cells])) * len(cells)

    names = [*numbers, *categories]
    return sum(sum(spread(group, name) for group in groups) / (spread(rows, name) or 1) for name in names) / len(names)


@pytest.mark.parametrize("search_only", [False, True])
@pytest.mark.parametrize("privacy", [{"k": 2}, {"k": 3}, {"k": 2, "l": 2}])
def test_small_tables_equal_brute_force(privacy, search_only, monkeypatch):
    if search_only:
        monkeypatch.setattr(exact, "MOST_ROWS", 0)
    for seed in range(4):
        frame = cohort(seed, rows=8).with_columns(who=pl.format("p{}", "row"), row=pl.lit("x"))
        rows = frame.to_dicts()
        allowed = (p for p in partitions(rows) if all(class_passes(g, rows, privacy, ["dx"], "who") for g in p))
        least = min(plain_loss(rows, groups, ["age", "dose"], ["sex", "place"]) for groups in allowed)

        made = cohortveil.anonymize(frame, cohort_spec(privacy, values="mean", categories="mode"))
        assert made.loss == pytest.approx(least, rel=0.02 if search_only else 1e-9)


@pytest.mark.parametrize("k", [2, 3, 7])
def test_one_number_is_cut_at_the_best_places(k):
    values = np.sort(np.random.default_rng(k).lognormal(size=60).round(3))
    least = [0.0] + [np.inf] * 60
    for end in range(k, 61):
        least[end] = min(least[start] + values[start:end].var() * (end - start) for start in range(end - k + 1))
    spec = {"roles": {"quasi": ["x"]}, "privacy": {"k": k}, "method": {"values": "mean"}}

    made = cohortveil.anonymize(pl.DataFrame({"x": values[::-1].copy()}), spec)

    assert made.loss == pytest.approx(least[60] / (values.var() * 60))


def test_a_seed_gives_the_same_file_on_any_number_of_cores(monkeypatch):
    frame, files = cohort(1, rows=9000), []
    for cores in (1, 5):
        monkeypatch.setattr(threads, "cores", lambda cores=cores: cores)
        files.append(cohortveil.anonymize(frame, cohort_spec({"l": 2}, effort="fast"), seed=7).data)
    assert files[0].equals(files[1])


def test_more_effort_loses_less():
    frame = cohort(2, rows=3000)
    fast, balanced = (cohortveil.anonymize(frame, cohort_spec({}, effort=e)).loss for e in ("fast", "balanced"))
    assert balanced < fast


def test_a_heavier_column_loses_less():
    frame, spec = cohort(4, rows=400), cohort_spec({})
    plain, weighted = (cohortveil.anonymize(frame, s) for s in (spec, spec | {"columns": {"age": {"weight": 50}}}))
    lost = [next(c.loss for c in made.summary.columns if c.name == "age") for made in (plain, weighted)]
    assert lost[1] < lost[0] / 3


def test_a_truthful_column_never_holds_a_false_value():
    frame = cohort(5, "blanks")
    made = cohortveil.anonymize(frame, cohort_spec({"k": 9}) | {"columns": {"sex": {"truthful": True}}})
    pairs = made.data.join(frame, on="row").select("sex", "sex_right").rows()
    assert all(new in (old, "*") for new, old in pairs)
    assert {"*", "F"} <= {new for new, _ in pairs}


def test_lambda_buys_diversity_with_loss():
    frame = cohort(6, rows=600)
    plain, diverse = (cohortveil.anonymize(frame, cohort_spec({}, ["flag"], **{"lambda": x})) for x in (0, 1))
    assert diverse.after.t < plain.after.t / 2
    assert diverse.loss > plain.loss


def test_rare_flags_leave_no_class_wholly_positive_at_little_cost():
    frame = cohort(7, rows=800)
    age, flags = frame["age"].cast(pl.Int64), [f"flag{at}" for at in range(30)]
    frame = frame.with_columns((age == 25 + 2 * at).cast(pl.Int8).alias(name) for at, name in enumerate(flags))
    spec = cohort_spec({}, flags) | {
        "columns": {"age": {"weight": 100}} | {name: {"contains": "nothing-identifying"} for name in flags}
    }
    plain = cohortveil.anonymize(frame, spec)
    guarded = cohortveil.anonymize(frame, spec | {"privacy": {"k": 4, "no_homogeneity": True}})

    assert plain.after.homogeneous > 0
    groups = classes_of(guarded.data.to_dicts(), QUASI)
    assert not any(all(row[name] == "1" for row in group) for group in groups for name in flags)
    assert guarded.loss < 1.5 * plain.loss


@pytest.mark.parametrize("copies", [3, 20])
def test_a_row_is_suppressed_only_where_that_lowers_the_loss(copies):
    spec = {"roles": {"quasi": ["x"]}, "privacy": {"k": 3, "max_suppression": 0.3}, "method": {"values": "mean"}}
    between = cohortveil.anonymize(pl.DataFrame({"x": [-10] * copies + [0] + [10] * copies}), spec)
    beyond = cohortveil.anonymize(pl.DataFrame({"x": [-10] * copies + [11] + [10] * copies}), spec)

    assert (between.suppressed_rows, between.loss) == (1, 0)
    assert beyond.suppressed_rows == 0


def test_the_worst_subgroup_can_be_bounded():
    def worst(made):
        return max(cost.loss for cost in made.summary.fairness if cost.people >= 11)

    frame = cohort(8, rows=1000)
    plain = cohortveil.anonymize(frame, cohort_spec({"k": 8}, effort="fast"))
    bound = 0.85 * worst(plain)
    fair = cohortveil.anonymize(frame, cohort_spec({"k": 8}, effort="fast", max_subgroup_loss=bound))

    assert worst(fair) <= bound
    assert fair.after.k >= 8


def test_a_bound_out_of_reach_says_what_was_reached():
    with pytest.raises(cohortveil.RuleNotMet, match="at best, the worst subgroup lost"):
        cohortveil.anonymize(cohort(8, rows=60), cohort_spec({}, max_subgroup_loss=1e-6))


def test_harm_to_a_small_group_is_not_hidden_in_the_mean():
    frame = table("group: " + " / ".join(["A"] * 200 + ["B"] * 12))
    made = cohortveil.anonymize(
        frame, {"roles": {"quasi": ["group"]}, "privacy": {"k": 30}, "method": {"categories": "mode"}}
    )

    costs = {cost.band: (cost.relabelled_rows, cost.loss) for cost in made.summary.fairness}
    assert costs == {"A": (0, 0), "B": (12, pytest.approx(212 / 12))}
