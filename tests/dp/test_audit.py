"""Audits on neighbouring tables. Each must pass the real mechanism, and catch the same one with half the noise.

Noise is independent from one person or group to the next, so one table holds thousands of neighbouring pairs.
"""

from math import exp
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import cohortveil
from cohortveil.dp import noise, sampling
from cohortveil.dp.synthesis import mechanism
from cohortveil.folder.layout import DATA

from helpers.support import draft

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("halved", [False, True], ids=["real", "half the noise"])]

PAIRS, CAP, EPSILON = 20_000, 2, 1.0
RISK = 1e-11  # For each of a few thousand bounds.


def breach(first, second, epsilon=EPSILON, delta=0.0):
    """Whether, beyond doubt, some tail is likelier on one side than (epsilon, delta) allows. Clopper and Pearson."""
    from scipy.stats import beta

    cuts = np.unique(np.quantile(np.r_[first, second], np.linspace(0, 1, 41), method="lower"))
    bounds = []
    for sample in (np.asarray(first), np.asarray(second)):
        hits = np.r_[(sample[:, None] > cuts).sum(axis=0), (sample[:, None] <= cuts).sum(axis=0)]
        low, high = beta.ppf(RISK, hits, len(sample) - hits + 1), beta.isf(RISK, hits + 1, len(sample) - hits)
        bounds.append((np.nan_to_num(low, nan=0), np.nan_to_num(high, nan=1)))
    return any((bounds[side][0] > exp(epsilon) * bounds[1 - side][1] + delta).any() for side in (0, 1))


@pytest.fixture(autouse=True)
def weaken(halved, monkeypatch):
    for name, times in (("laplace", 2), ("response", 2), ("gaussian", 4), ("choice", 4)) if halved else ():
        real = getattr(noise, name)
        monkeypatch.setattr(noise, name, lambda size, cost, real=real, times=times: real(size, cost * times))


def spec_of(columns, method=(), roles=(), **privacy):
    return {
        "roles": {"person": "who", "quasi": ["*"], **dict(roles)},
        "columns": columns,
        "privacy": {"epsilon": EPSILON, "max_rows_per_person": CAP, **privacy},
        "method": dict(method),
    }


CELLS = {
    "number": ({"x": {"bounds": [0, 3]}}, ["0"], ["1000"]),
    "category": ({"x": {"values": ["0", "1", "3"]}}, ["0"], ["3"]),
    "blank or not": ({"x": {"bounds": [3, 3], "missing": [""]}}, [""], ["3"]),
    "two columns": ({"x": {"bounds": [0, 1], "precision": 0}, "y": {"values": ["0", "1"]}}, ["0", "0"], ["1", "1"]),
}


@pytest.mark.parametrize(
    ("method", "case"), [*(("laplace", case) for case in CELLS), ("k-first", "number"), ("noise-first", "category")]
)
def test_noise_on_cells(method, case, halved):
    columns, low, high = CELLS[case]
    who = np.repeat(np.arange(2 * PAIRS), CAP + 1)
    frame = pl.DataFrame(
        {"who": who} | {n: np.where(who % 2, b, a) for n, a, b in zip(columns, low, high, strict=True)}
    )
    # Half of a possibly blank number's epsilon goes to its value, and here it has only one.
    spec = spec_of(columns, {"name": "laplace"}, epsilon=EPSILON * (2 if case == "blank or not" else 1))
    if method != "laplace":
        frame = frame.with_columns(q=pl.lit("a"))
        spec["method"] = {"name": "hybrid", "order": method, "grouping": "mondrian"}
        spec["roles"]["sensitive"], spec["privacy"]["k"] = ["x"], 5
        spec["columns"] = columns | {"q": {"truthful": True}}
    made = draft(frame, spec, None)

    cells = (
        pl.read_csv(made.files[DATA]).select(*columns).cast(pl.Int64, strict=False).fill_null(0).to_numpy().sum(axis=1)
    )
    people = np.bincount(who[made.first.sample[made.first.rows]], cells)
    assert breach(people[::2], people[1::2]) == halved


def neighbouring_groups(pairs, others, rows, value=100):
    """Every group has some other people at 0. Each odd one also has a person with many rows at `value`."""
    groups = np.arange(2 * pairs)
    crowd = pl.DataFrame({"g": np.repeat(groups, others), "who": -1 - np.arange(2 * pairs * others), "x": 0})
    extra = np.repeat(groups[1::2], rows)
    frame = pl.concat([crowd, pl.DataFrame({"g": extra, "who": extra, "x": value})])
    return frame, {"g": {"values": groups.tolist()}}


@pytest.mark.parametrize("statistic", ["count", "histogram", "sum", "mean"])
def test_queries(statistic, halved, tmp_path):
    pairs, others = (2 * PAIRS, 20) if statistic == "mean" else (PAIRS, 1)
    frame, columns = neighbouring_groups(pairs, others, 10, value=1000)
    spec = spec_of(columns | {"x": {"bounds": [0, 100]}})
    column, by = {"count": (None, "g"), "histogram": ("g", ())}.get(statistic, ("x", "g"))
    found = cohortveil.query(frame, spec, statistic, column, by=by, ledger=tmp_path / "ledger", epsilon=EPSILON)
    answers = list(found.answer.values())
    assert breach(answers[::2], answers[1::2]) == halved


def released_counts(frame, spec, pairs):
    return np.bincount(pl.read_csv(draft(frame.drop("x"), spec, None).files[DATA])["g"], minlength=2 * pairs)


def test_sampling(halved, monkeypatch):
    rate, delta = sampling.highest_rate(EPSILON), 0.05
    if halved:
        coins = noise.coins
        monkeypatch.setattr(noise, "coins", lambda count, chance: ~coins(count, (1 - chance) / 2))
    frame, columns = neighbouring_groups(PAIRS, sampling.least_k(rate, EPSILON, delta) - 1, 10)
    counts = released_counts(frame, spec_of(columns, {"name": "sample-k"}, delta=delta), PAIRS)
    assert breach(counts[::2], counts[1::2], delta=delta) == halved


def test_synthetic_rows(halved):
    # A delta that is large enough to see, and few enough groups for each to be told from the rest.
    delta, pairs, counts = 0.1, 250, []
    frame, columns = neighbouring_groups(pairs, 30, 10)
    for _ in range(20):
        counts.extend(released_counts(frame, spec_of(columns, {"name": "synthetic"}, delta=delta), pairs))
    assert breach(counts[::2], counts[1::2], delta=delta) == halved


def test_linked_synthetic_rows(halved):
    """Through choosing, measuring, fitting and drawing. Each marked pair of values has one more person."""
    delta, side, found = 0.1, 30, ([], [])
    a, b = (each.ravel() for each in np.indices((side, side)))
    marked = (a + b) % 2 == 1  # Every value has as many marked pairs, so only the marginal of both can tell.
    who = np.arange(side * side * 100)
    extra = np.repeat(np.flatnonzero(marked), 25)
    cells = np.r_[who % (side * side), extra]
    frame = pl.DataFrame({"who": np.r_[who, -1 - extra], "a": a[cells], "b": b[cells]})
    spec = spec_of({name: {"values": list(range(side))} for name in "ab"}, {"name": "synthetic"}, delta=delta)
    spec["privacy"]["max_rows_per_person"] = 20
    for _ in range(15):
        made = pl.read_csv(draft(frame, spec, None).files[DATA])
        counts = np.bincount(made["a"] * side + made["b"], minlength=side * side)
        found[0].extend(counts[marked])
        found[1].extend(counts[~marked])
    assert breach(*found, delta=delta) == halved


def test_the_choice_of_a_marginal(halved):
    choose = noise.choice(1, EPSILON**2 / 8)
    picks = [[choose(np.array(scores)) for _ in range(10_000)] for scores in ([1, 2], [0, 3])]
    assert breach(*picks) == halved


def moves(run, tables, monkeypatch):
    """For each draw, its scale and how far a neighbour moves what goes into it, given the same earlier outputs."""
    tape, found = [], []
    for kind in (noise.Additive, noise.Choice):

        def replayed(self, values, real=kind.__call__):
            if table is tables[0]:
                tape.append((values, real(self, values)))
                return tape[-1][1]
            before, output = tape.pop(0)
            found.append((self, (values - before).ravel()))
            return output

        monkeypatch.setattr(kind, "__call__", replayed)
    for table in tables:
        run(table)
    return found


@pytest.mark.parametrize("job", ["synthetic", "a rare outcome and dates", "quantile"])
def test_every_draw_with_the_earlier_ones_replayed(job, halved, monkeypatch, tmp_path):
    """Where the output blurs the noise too much to test it tightly, the draws' exact costs are added up."""
    rng = np.random.default_rng(0)
    x = rng.integers(100, size=3000)
    rest = pl.DataFrame({"who": np.arange(3000), "x": x, "y": x // 50, "z": x % 3})
    tables = [rest, pl.concat([rest, pl.DataFrame({"who": [-1] * 1000, "x": 0, "y": 1, "z": 2}).cast(pl.Int64)])]
    columns = {"x": {"bounds": [0, 99]}, "y": {"values": [0, 1]}, "z": {"values": [0, 1, 2]}}
    if job == "a rare outcome and dates":
        day = pl.date(2000, 1, 1).dt.offset_by(pl.format("{}mo", "x")).cast(pl.String)
        tables, columns["day"] = [table.with_columns(day=day) for table in tables], {"type": "date"}
    spec = spec_of(columns, {"name": "synthetic"}, delta=1e-6)
    spec |= {"task": {"target": "x", "positive": [0, 1, 2]}} if "day" in columns else {}

    def ask(table):
        cohortveil.query(table, spec, "quantile", "x", by="y", ledger=tmp_path / str(len(table)), epsilon=EPSILON)

    if job == "quantile":
        cost = sum(np.abs(moved).sum() / draw.scale for draw, moved in moves(ask, tables, monkeypatch))
        assert (cost > EPSILON) == halved
    else:
        # Which marginals are weighed is random too, but owes nothing to the data.
        fixed = SimpleNamespace(random=SimpleNamespace(default_rng=lambda: np.random.default_rng(0)))
        monkeypatch.setattr(mechanism, "np", SimpleNamespace(**vars(np) | vars(fixed)))
        found = moves(lambda table: draft(table, spec, None), tables, monkeypatch)
        rho = sum(
            ((np.ptp(moved) / 2) ** 2 if isinstance(draw, noise.Choice) else moved @ moved) / (2 * draw.scale**2)
            for draw, moved in found
        )
        assert any(isinstance(draw, noise.Choice) for draw, _ in found) and (rho > 0.024356) == halved
