"""Figures stay on their scales, and a masked one never reads as another finding."""

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil.attacks.membership import call_nearer_half, roc
from cohortveil.attacks.rates import estimate_rates
from cohortveil.text.mask import widened


@pytest.mark.parametrize("targets", [12, 23, 24, 47, 48, 60, 500])
def test_a_sure_leak_is_never_shown_as_every_share(targets):
    ends = widened((0.8, 0.97), targets)
    assert ends is None if targets < 48 else 0.5 <= ends[0] <= 0.8 and ends[1] >= 0.97


@pytest.mark.parametrize("strangers", [0.04, 0.4, 1])
def test_membership_among_ties_leaks_as_much_as_its_auroc_says(strangers):
    members, others = np.zeros(1000), (np.arange(1000) < 1000 * strangers) * 1.0
    found = estimate_rates(*np.split(call_nearer_half(np.append(members, others)), 2))
    assert found["risk"] == pytest.approx(2 * roc(members, others)["auroc"] - 1, abs=0.01)


def test_a_subgroup_far_from_the_average_loses_at_most_everything():
    data = pl.DataFrame({"race": ["a"] * 300 + ["b"] * 100 + ["c"] * 12})
    made = cohortveil.anonymize(data, {"roles": {"quasi": ["race"]}, "privacy": {"k": 60}})
    worst = max(made.summary.fairness, key=lambda cost: cost.loss)
    assert worst.band == "c" and worst.loss > 1 and worst.share_lost == pytest.approx(1)
