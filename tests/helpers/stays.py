"""Synthetic stays whose dates are in order."""

import datetime

import numpy as np
import polars as pl

QUICK = {"cluster": {"effort": "fast"}, "mo-obam": {"particles": 4, "iterations": 2, "clusters": 8}}
CHAIN = ["referred", "admitted", "discharged", "died"]


def stays(seed, rows=60):
    """Four events in order. Admission has a time of day, some stays are open, and some patients died."""
    rng = np.random.default_rng(seed)
    days = np.datetime64("2021-01-01") + rng.integers(0, 200, rows) + rng.integers(0, 3, (4, rows)).cumsum(axis=0)
    dead, open_stay = rng.random(rows) < 0.4, rng.random(rows) < 0.2
    hours = [f" {hour:02d}:30:00" for hour in rng.integers(0, 24, rows)]
    events = days.astype(str)
    columns = {
        "row": np.arange(rows),
        "age": rng.integers(20, 90, rows),
        "referred": events[0],
        "admitted": np.char.add(events[1], hours),
        "discharged": np.where(open_stay, "", events[2]),
        "died": np.where(dead, events[3], ""),
        "status": np.where(dead, "dead", "alive"),
    }
    return pl.DataFrame(columns).cast(pl.String)


def stays_spec(quasi, sensitive=(), name="cluster", privacy=None):
    roles = {"quasi": ["age", *quasi], "sensitive": list(sensitive)}
    roles["keep"] = [name for name in ("row", *CHAIN, "status") if name not in (*quasi, *sensitive)]
    columns = {name: {"contains": "nothing-identifying"} for name in (*roles["keep"], *sensitive)}
    method = {"name": name, **QUICK.get(name, {})}
    return {"roles": roles, "columns": columns, "privacy": {"k": 5} if privacy is None else privacy, "method": method}


def days_of(cell):
    """The first and last day that a cell allows; None for a blank or `*`."""
    days = [datetime.date.fromisoformat(end.strip()[:10]) for end in cell.strip("[]*").split(",") if end]
    return (days[0], days[-1]) if days else None


def assert_possible(released, original):
    before = {row["row"]: row for row in original.to_dicts()}
    for row in released.to_dicts():
        spans = [span for name in CHAIN if (span := days_of(row[name]))]
        assert all(one[0] <= other[1] for at, one in enumerate(spans) for other in spans[at + 1 :])
        assert all(row[name] == "*" or bool(row[name]) == bool(before[row["row"]][name]) for name in CHAIN)
        assert not days_of(row["died"]) or row["status"] in ("dead", "*")
