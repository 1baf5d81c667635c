"""The graphical model against brute force, and what synthetic rows keep."""

from datetime import date
from itertools import combinations, product

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil import BadInput
from cohortveil.dp import noise
from cohortveil.dp.synthesis import learner
from cohortveil.dp.synthesis.choosing import score_gap, score_outcome
from cohortveil.dp.synthesis.columns import Histogram, estimate_rows
from cohortveil.dp.synthesis.drawing import draw_rows
from cohortveil.dp.synthesis.elimination import Elimination
from cohortveil.dp.synthesis.marginals import Measurement, count_cells
from cohortveil.dp.synthesis.model import Model

SIZES = [2, 3, 4, 2, 3, 2]
CLIQUES = [(0, 1), (1, 2), (2, 3), (3, 0), (4, 2, 1), (5,)]  # A cycle, a triple and a column alone.


def spec_of(columns, epsilon=1.0, **more):
    return {
        "roles": {"quasi": ["*"]},
        "columns": columns,
        "privacy": {"epsilon": epsilon},
        "method": {"name": "synthetic"},
        **more,
    }


def marginal(joint, clique):
    return np.einsum(joint, range(joint.ndim), clique).ravel()


@pytest.fixture(scope="module")
def fitted():
    """A distribution that only links the cliques, and the conditionals of a model that is given their exact counts."""
    rng, joint = np.random.default_rng(0), np.ones(SIZES)
    for clique in CLIQUES:
        factor = np.exp(rng.normal(size=[SIZES[at] for at in clique]))
        joint = np.einsum(joint, range(len(SIZES)), factor, clique, range(len(SIZES)))
    joint /= joint.sum()
    counts = [1e6 * marginal(joint, clique) for clique in CLIQUES]
    measured = [
        Measurement(c, n, np.full(len(n), 1e-4), np.zeros(len(n))) for c, n in zip(CLIQUES, counts, strict=True)
    ]
    model = Model(Elimination.greedy(SIZES, CLIQUES), measured)
    return joint, model.conditionals(model.fit(10**6, np.zeros(0), 500))


def test_exact_marginals_give_back_the_whole_distribution(fitted):
    joint, conditionals = fitted
    for row in product(*map(range, SIZES)):
        chance = 1
        for each in conditionals:
            line = np.ravel_multi_index([row[at] for at in each.parents], [SIZES[at] for at in each.parents] or ())
            chance *= each.chances[line, row[each.column]]
        assert chance == pytest.approx(joint[row], rel=1e-3)


def test_drawn_rows_follow_the_model_more_closely_than_independent_ones(fitted):
    joint, conditionals = fitted
    rng, count = np.random.default_rng(0), 20_000
    ours = draw_rows(conditionals, SIZES, count, rng)
    plain = np.array(np.unravel_index(rng.choice(joint.size, count, p=joint.ravel()), SIZES), np.uint8)

    def error(rows, width):
        cliques = combinations(range(len(SIZES)), width)
        return sum(np.abs(count_cells(rows, SIZES, each) - count * marginal(joint, each)).sum() for each in cliques)

    assert error(ours, 2) < error(plain, 2) / 3 and error(ours, 3) < error(plain, 3)


def test_the_size_with_a_clique_is_that_of_an_elimination_which_holds_every_clique():
    rng = np.random.default_rng(0)
    sizes = rng.integers(2, 6, 12).tolist()
    elimination, cliques = Elimination.greedy(sizes, ()), []
    for _ in range(20):
        cliques.append(tuple(rng.choice(12, rng.integers(2, 4), replace=False).tolist()))
        foreseen, elimination = elimination.cells_with(cliques[-1]), elimination.with_clique(cliques[-1])
        assert foreseen == elimination.cells
        for each in (elimination, Elimination.greedy(sizes, cliques)):
            needed = [*cliques, *(tuple(parents) for parents in each.parents.values() if parents)]
            assert all({*clique} <= {*each.family(each.in_order(clique)[0])} for clique in needed)


def test_one_row_moves_a_score_by_one_at_most():
    rng = np.random.default_rng(0)
    for _ in range(200):
        true, drawn = rng.integers(0, rng.choice([3, 1000]), (2, 12))
        for score in (lambda t, d=drawn: score_gap(t, d, 2.5), lambda t, d=drawn: score_outcome(t, d, 3, 2.5)):
            assert {abs(score(true + one) - score(true)) for one in np.eye(12, dtype=int)} <= {0, 1}


def test_synthetic_rows_are_all_made_or_refused(monkeypatch):
    def rows(counts, sigma):
        return estimate_rows([Histogram(None, None, np.array(counts), sigma)])

    assert rows([7_000_000, 5_000_003], 10.0) == 12_000_003
    with pytest.raises(BadInput, match="noise drowns"):
        rows([7_000_000, 5_000_003], 1e7)
    monkeypatch.setenv("COHORTVEIL_MEMORY_GB", "8")
    with pytest.raises(BadInput, match="900,000,000 synthetic rows needs about"):
        rows([900_000_000], 10.0)


@pytest.mark.slow
def test_each_choice_in_a_wide_table_weighs_as_many_marginals_and_neighbours_stay_linked(monkeypatch):
    weighed, choose = [], noise.Choice.__call__
    monkeypatch.setattr(
        noise.Choice, "__call__", lambda self, scores: weighed.append(len(scores)) or choose(self, scores)
    )
    monkeypatch.setattr(learner, "_MOST_WEIGHED", 300)
    pairs = np.random.default_rng(0).integers(2, size=(10, 500))
    frame = pl.DataFrame({f"c{at}": pairs[at // 2] for at in range(20)})
    made = cohortveil.anonymize(frame, spec_of({name: {"values": [0, 1]} for name in frame.columns}, 400.0)).data
    assert max(weighed) <= 300
    assert all((made[f"c{at}"] == made[f"c{at + 1}"]).mean() > 0.9 for at in range(0, 20, 2))


@pytest.mark.parametrize(
    ("settings", "positive"),
    [
        ({"values": list(range(12))}, {"positive": [1]}),
        pytest.param({"values": [0, 1]}, {}, marks=pytest.mark.slow),
        pytest.param({"bounds": [0, 1]}, {"positive": [1]}, marks=pytest.mark.slow),
    ],
    ids=["one of many values", "a flag", "a number"],
)
def test_a_rare_outcome_keeps_its_link_beside_stronger_ones(settings, positive):
    rng, count = np.random.default_rng(0), 30_000
    noisy = {
        f"x{at}": (rng.integers(2, size=count) + base) % 8 for base in [rng.integers(8, size=count)] for at in range(5)
    }
    risky = rng.random(count) < 0.3
    died = rng.random(count) < np.where(risky, 0.03, 0.002)
    others = rng.integers(2, 12, count) if len(settings.get("values", ())) > 2 else 0
    frame = pl.DataFrame({**noisy, "risky": risky * 1, "y": np.where(died, 1, others)})
    columns = {name: {"values": list(range(8))} for name in frame.columns} | {"y": settings}
    made = cohortveil.anonymize(frame, spec_of(columns, task={"target": "y", **positive})).data
    cases = made.filter(pl.col("y").cast(pl.Float64) == 1)
    assert cases.height == pytest.approx(died.sum(), rel=0.5)
    assert (cases["risky"] == "1").mean() > 0.6  # It is 0.87, and 0.3 if the link is lost.


@pytest.mark.parametrize(
    ("settings", "spelling"),
    [
        ({"bounds": [date(2019, 1, 1), date(2022, 12, 31)]}, "%Y-%m-%d"),
        ({"bounds": ["2019-01-01", "2022-12-31"], "format": "%d/%m/%Y"}, "%d/%m/%Y"),
        ({"type": "date"}, "%Y-%m-%d %H:%M"),
        ({"format": "%m/%d/%y", "last_year": 2030}, "%m/%d/%y"),
    ],
)
def test_dates_keep_their_years_and_their_link(settings, spelling, tmp_path):
    days = np.random.default_rng(0).integers(731, size=6000) + (date(2020, 1, 1) - date(1970, 1, 1)).days
    when = pl.Series(days).cast(pl.Date).cast(pl.Datetime)
    frame = pl.DataFrame({"when": when.dt.to_string(spelling), "late": (when.dt.year() == 2021).cast(int)})
    cohortveil.release(
        frame, spec_of({"when": settings, "late": {"values": [0, 1]}}, 4.0), tmp_path / "r", report=False
    )
    assert cohortveil.verify(tmp_path / "r").holds
    made = pl.read_csv(tmp_path / "r/share/data.csv", try_parse_dates=True)
    years = made["when"].dt.year()
    assert years.is_between(2020, 2021).sum() > 0.95 * len(made)
    assert ((years == 2021) == (made["late"] == 1)).mean() > 0.9


@pytest.mark.parametrize("name", ["laplace", "sample-k"])
def test_other_methods_take_a_date_with_bounds_and_ask_for_them(name):
    frame = pl.DataFrame({"when": ["2020-06-01", "2021-06-01", "1950-01-01"] * 400})
    spec = spec_of({"when": {"bounds": [date(2020, 1, 1), date(2021, 12, 31)]}}, 2.0) | {"method": {"name": name}}
    made = cohortveil.anonymize(frame, spec).data["when"]
    assert {*made.str.head(4)} == {"2020", "2021"}
    with pytest.raises(BadInput, match=r"bounds = \[2015-01-01"):
        cohortveil.anonymize(frame, spec | {"columns": {"when": {"type": "date"}}})


def test_dates_in_an_unstated_format_are_not_guessed():
    with pytest.raises(BadInput, match="Give the column its format"):
        cohortveil.anonymize(pl.DataFrame({"when": ["13/02/2020"] * 50}), spec_of({"when": {"type": "date"}}))


@pytest.mark.parametrize(
    ("system", "cells", "categories"),
    [
        ("icd9", ["250.83", "38", "V5789", "?"], ["250", "038", "V57", ""]),
        ("icd10", ["E11.9", "i10", "C4A0", "X"], ["E11", "I10", "C4A", ""]),
    ],
)
def test_codes_need_no_list(system, cells, categories):
    frame = pl.DataFrame({"dx": cells * 1000, "same": [0, 1, 2, 3] * 1000})
    made = cohortveil.anonymize(
        frame, spec_of({"dx": {"hierarchy": system}, "same": {"values": [0, 1, 2, 3]}}, 8.0)
    ).data
    assert (made["dx"] == pl.Series(categories).gather(made["same"].cast(int))).mean() > 0.9


def test_every_diagnosis_in_diabetes130_is_in_the_built_in_list(public):
    stays = pl.read_csv(public("diabetes130/diabetic_data.csv.gz"), columns=["diag_1"], infer_schema=False)
    made = cohortveil.anonymize(stays, spec_of({"diag_1": {"hierarchy": "icd9", "missing": ["?"]}}))
    assert not [note for note in made.summary.notes if "taken as a blank" in note]
    assert made.data["diag_1"].value_counts(sort=True)["diag_1"].head(3).to_list() == ["250", "428", "414"]


@pytest.mark.slow
def test_adult_is_kept_as_well_as_by_aim(public):
    """AIM's errors are those of docs/evidence/performance.md."""
    bounds = {"age": (17, 90), "fnlwgt": (0, 1.5e6), "education_num": (1, 16), "capital_gain": (0, 99_999)}
    bounds |= {"capital_loss": (0, 5000), "hours_per_week": (1, 99)}
    adult = pl.read_csv(public("adult/adult_complete.csv.gz")).sample(fraction=0.8, seed=0)
    bins = (
        ((pl.col(name) - low) * 16 / (high - low)).floor().clip(0, 15).cast(int) for name, (low, high) in bounds.items()
    )
    real = adult.with_columns(bins).cast(pl.String)
    spec = spec_of({cells.name: {"values": sorted({*cells})} for cells in real}, task={"target": "income"})
    made = cohortveil.anonymize(real, spec).data
    both = pl.concat([real.with_columns(w=1 / len(real)), made.with_columns(w=-1 / len(made))])
    for width, limit in ((2, 0.0269), (3, 0.0571)):
        gaps = (
            both.group_by(each).agg(pl.col("w").sum().abs())["w"].sum() / 2
            for each in combinations(real.columns, width)
        )
        assert np.mean(list(gaps)) < limit
