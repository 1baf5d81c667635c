"""What a stated epsilon rests on besides the noise: secret draws, the order of rows, and one unit in a ledger."""

import hashlib
import json

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil import BadInput
from cohortveil.dp import noise

from helpers.support import draft

FLAG = {"values": [0, 1]}


def spec_of(method, quasi=("x",), sensitive=(), **privacy):
    return {
        "roles": {"quasi": quasi, "sensitive": sensitive},
        "columns": dict.fromkeys([*quasi, *sensitive], FLAG),
        "privacy": {"epsilon": 5.0, **privacy},
        "method": method,
    }


@pytest.mark.parametrize(
    ("method", "privacy"),
    [
        ({"name": "sample-k"}, {}),
        ({"name": "laplace"}, {}),
        ({"name": "laplace", "sample": 0.5}, {}),
        ({"name": "hybrid", "grouping": "mondrian"}, {"k": 2}),
        ({"name": "synthetic"}, {}),
    ],
)
def test_no_seed_reaches_a_release_that_spends_epsilon(method, privacy, monkeypatch, tmp_path):
    # With the same sample each time, only the shuffle can tell two runs apart.
    monkeypatch.setattr(noise, "coins", lambda count, chance: np.arange(count) % 3 != 0)
    frame = pl.DataFrame({"x": [0, 1] * 300, "y": 0})
    spec = spec_of(method, sensitive=["y"], **privacy)
    one, other = (draft(frame, spec, 7) for _ in range(2))
    assert one.guarantee.synthetic or not np.array_equal(one.first.rows, other.first.rows)
    assert np.array_equal(one.first.sample, other.first.sample) != ("sample" in method)

    made = cohortveil.release(frame, spec, tmp_path / "out", seed=7, report=False)
    assert not made.summary.seeded and not (tmp_path / "out/private/seed.txt").exists()
    assert "The seed was not used" in " ".join(made.summary.notes)


@pytest.mark.parametrize("grouping", ["cluster", "mdav", "mondrian"])
@pytest.mark.parametrize("person", [None, "who"])
def test_a_table_sorted_by_its_secret_does_not_sort_the_hybrids_classes(grouping, person):
    """Each age has two people with the secret, who come first, and two without. At k = 3 many ages are split."""
    frame = pl.DataFrame({"who": range(1000, 1400), "age": [*range(100)] * 4, "y": [1] * 200 + [0] * 200})
    spec = {
        "roles": {"person": person, "quasi": ["age"], "sensitive": ["y"], "identifier": ["*"]},
        "columns": {"y": FLAG},
        "privacy": {"epsilon": 1.0, "k": 3, "max_rows_per_person": 1},
        "method": {"name": "hybrid", "grouping": grouping},
    }
    first, second = (draft(frame, spec, None).first.recoding.columns["age"].text for _ in range(2))
    assert first.sort().equals(second.sort())
    split = frame.with_columns(first.alias("class")).select(pl.col("class").n_unique().over("age").max()).item() > 1
    assert first.equals(second) != split


@pytest.fixture
def ledger(tmp_path):
    return tmp_path / "ledger.json"


@pytest.fixture
def spend(ledger):
    def call(how, cap, person=None):
        frame = pl.DataFrame({"who": range(40), "WHO": [*range(10)] * 4, "x": [0, 1] * 20})
        spec = spec_of({"name": "synthetic"}, max_rows_per_person=cap)
        spec["roles"] |= {"person": person, "identifier": ["who", "WHO"]}
        if how == "query":
            return cohortveil.query(frame, spec, "count", ledger=ledger, epsilon=1).limits
        return cohortveil.anonymize(frame, spec, ledger=ledger, epsilon=1).summary.notes

    return call


@pytest.mark.parametrize(("first", "then"), [(None, 5), (5, None), (3, 2)])
@pytest.mark.parametrize("how", ["query", "release"])
def test_with_no_person_column_a_ledger_keeps_one_cap(spend, ledger, how, first, then):
    spend("query", first)
    before = ledger.read_bytes()
    with pytest.raises(BadInput, match=f"Set max_rows_per_person = {first or 1} "):
        spend(how, then)
    assert ledger.read_bytes() == before
    spend(how, first or 1)


def test_with_a_person_column_every_cap_has_the_same_unit(spend):
    spend("query", 1, "who")
    assert "has now spent ε = 2" in " ".join(spend("release", 4, "who"))


@pytest.mark.parametrize(("first", "then"), [("who", "WHO"), ("who", None), (None, "who")])
@pytest.mark.parametrize("how", ["query", "release"])
def test_a_ledger_keeps_one_person_column(spend, how, first, then):
    spend("query", 1, first)
    with pytest.raises(BadInput, match="another person column"):
        spend(how, 1, then)


def test_a_ledger_that_recorded_no_cap_claims_one_row_and_then_keeps_the_next_cap(spend, ledger):
    spend("query", 3)
    old = json.loads(ledger.read_text("utf-8")) | {"version": 1}
    del old["sha256"], old["entries"][0]["rows"]
    ledger.write_text(
        json.dumps(old | {"sha256": hashlib.sha256(json.dumps(old, sort_keys=True).encode()).hexdigest()}), "utf-8"
    )
    for how in ("query", "release"):
        assert "its totals hold for one row, and not for any 3" in " ".join(spend(how, 3))
    with pytest.raises(BadInput, match="unit of epsilon"):
        spend("query", 1)
