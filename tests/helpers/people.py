"""Synthetic people with two ids each, and their spec."""

import numpy as np
import polars as pl

RNG = np.random.default_rng(0)
PEOPLE = pl.DataFrame(
    {
        "who": [f"{number:05d}" for number in range(240)],
        "study": [f"s{number}" for number in range(240)],
        "age": RNG.integers(20, 90, 240),
        "dx": RNG.choice(["flu", "gout", "ulcer"], 240),
        "lab": RNG.permutation(240) / 10,
        "days": RNG.integers(0, 200, 240),
    }
)


def spec_of(k=5, **roles):
    usual = {"person": "who", "quasi": ["age"], "sensitive": ["dx"], "keep": ["lab", "days"], "identifier": ["*"]}
    return {"roles": usual | roles, "privacy": {"k": k}, "method": {"name": "mondrian"}}


def named(found, name):
    return next(attack for attack in found.attacks if attack.name == name)
