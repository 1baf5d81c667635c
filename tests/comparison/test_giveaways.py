"""Predictors that give the outcome away."""

import numpy as np
import polars as pl
import pytest

from cohortveil import Spec
from cohortveil.comparison.giveaways import find_giveaways
from cohortveil.comparison.study import design_study
from cohortveil.reading.cohort import open_source, read_cohort
from cohortveil.spec import Plan


def giveaways(data, target, **roles):
    plan = Plan.of(Spec.from_dict({"roles": {"quasi": ["age"], "keep": ["*"], **roles}, "task": {"target": target}}))
    return find_giveaways(design_study(read_cohort(open_source(data, plan), plan)[0], False, None))


def test_planted_ones_are_found_and_honest_or_unique_ones_are_not():
    rng = np.random.default_rng(0)
    age = rng.integers(20, 90, 3000)
    died = rng.random(3000) < 1 / (1 + np.exp((70 - age) / 15))
    columns = {
        "age": age,
        "died": died * 1,
        "followed": np.where(died, rng.integers(1, 30, 3000), rng.integers(25, 900, 3000)),
        "went_home": ~died & (rng.random(3000) < 0.3),
        "serial": [f"n{n}" for n in rng.permutation(3000)],
        "dose": (age * 2 + rng.random(3000)).round(2),
    }
    assert giveaways(pl.DataFrame(columns), "died") == ["followed", "went_home"]
    assert giveaways(pl.DataFrame(columns), "dose") == ["age"]


@pytest.mark.slow
def test_in_support_follow_up_gives_a_death_in_hospital_away(public):
    found = giveaways(public("support2/support2.csv.gz"), "hospdead")
    assert {"death", "d.time", "sfdm2"} <= set(found) and not {"age", "sex", "meanbp", "aps"} & set(found)
