"""MO-OBAM's solvers against brute force and the paper's swarm, and the diversity that it and zheng give."""

from itertools import product
from math import log2

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil import BadInput


def stays(rows, seed=0):
    """Two numbers of very different scales, and flags of which one is nearly universal among the old."""
    rng = np.random.default_rng(seed)
    age, cost = rng.integers(20, 90, rows), rng.integers(0, 100_000, rows)
    flags = {"heart": rng.random(rows) < np.where(age > 70, 0.9, 0.1), "rare": np.arange(rows) < 2}
    return pl.DataFrame(
        {"age": age, "cost": cost, "sex": rng.choice(["F", "M"], rows)} | {n: f * 1 for n, f in flags.items()}
    )


def release(frame, k, **method):
    roles = {"quasi": ["age", "cost", "sex"], "sensitive": ["heart", "rare"]}
    return cohortveil.anonymize(frame, {"roles": roles, "privacy": {"k": k}, "method": {"name": "mo-obam"} | method})


@pytest.mark.parametrize("k", [3, 10])
def test_nobody_is_left_homogeneous_at_little_more_loss_than_k_alone(k):
    frame = stays(1500)
    plain, greedy, ours = (release(frame, k, name=name) for name in ("mdav", "zheng", "mo-obam"))
    assert plain.after.homogeneous > 0 == greedy.after.homogeneous == ours.after.homogeneous
    assert ours.loss < greedy.loss < 0.1
    assert greedy.after.classes > 1500 / k / 2  # A flag that two rows have does not limit them to two.


def test_lambda_buys_entropy_with_loss():
    low, high = (release(stays(1500), 3, **{"lambda": weight}).summary.method_figures for weight in (0, 1))
    assert high["least_entropy"] > low["least_entropy"] + 0.3 and high["information_loss"] > low["information_loss"]
    assert high["objective"] < low["information_loss"] - low["least_entropy"]


@pytest.mark.parametrize(("weight", "scale"), product([0, 0.01, 1], [False, True]))
def test_descent_reaches_at_least_the_swarms_objective(weight, scale):
    settings = {"clusters": 12, "lambda": weight, "scale": scale}
    ours, theirs = (release(stays(800), 5, solver=solver, **settings) for solver in ("descent", "swarm"))
    assert ours.summary.method_figures["objective"] <= theirs.summary.method_figures["objective"] + 1e-9


def test_descent_finds_the_best_cut_of_a_line():
    rng = np.random.default_rng(1)
    x, y = np.sort(rng.normal(size=40)).round(4), rng.integers(2, size=40)

    def objective(cut):
        parts = (slice(cut), slice(cut, None))
        shares = [y[part].mean() for part in parts]
        entropy = min(-sum(p * log2(p) for p in (share, 1 - share) if p) for share in shares)
        return sum(x[part].var() * len(x[part]) for part in parts) / (x.var() * 40) - 0.01 * entropy

    method = {"name": "mo-obam", "clusters": 2, "lambda": 0.01, "scale": False}
    spec = {"roles": {"quasi": ["x"], "sensitive": ["y"]}, "privacy": {"k": 2}, "method": method}
    found = cohortveil.anonymize(pl.DataFrame({"x": x, "y": y}), spec).summary.method_figures
    assert found["objective"] == pytest.approx(min(map(objective, range(2, 39))))


def test_a_swarms_size_asks_for_the_papers_swarm():
    frame = stays(100)
    implied = release(frame, 3, particles=4, iterations=2).summary.method_figures
    stated = release(frame, 3, solver="swarm", scale=False, clusters=100, particles=4, iterations=2, **{"lambda": 0.01})
    assert implied == stated.summary.method_figures
    with pytest.raises(BadInput, match='need solver = "swarm"'):
        release(frame, 3, solver="descent", particles=4)
