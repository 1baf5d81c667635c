"""Synthetic stays with facts, and their crowds by the oracle."""

import numpy as np
import polars as pl

QUASI = ["age", "sex"]
FACTS = ["dx", "ward", "days", "grade", "flag"]
CODES = ["250.01", "250.02", "250.13", "410.1", "410.7", "428.0", "486", "493.2", "V58.1", "042"]


def stays(seed, rows=300, blanks=0.1, people=None):
    """With repeated people, rare values and blanks. `row` numbers them."""
    rng = np.random.default_rng(seed)

    def skewed(values):
        shares = 1 / np.arange(1, len(values) + 1) ** 1.5
        return rng.choice(values, rows, p=shares / shares.sum())

    who = rng.integers(0, people or rows * 2 // 3, rows)
    frame = pl.DataFrame(
        {
            "row": np.arange(rows),
            "who": who,
            "age": 30 + who % 5 * 10,
            "sex": np.array(["F", "M"])[who % 2],
            "dx": skewed(CODES),
            "ward": skewed(list("abcdefg")),
            "days": rng.geometric(0.25, rows),
            "grade": skewed(["G1", "G2", "G3", "G4"]),
            "flag": (rng.random(rows) < 0.2).astype(int),
            "outcome": skewed(["home", "care", "died"]),
        }
    ).cast(pl.String)
    emptied = (frame[name].scatter(np.flatnonzero(rng.random(rows) < blanks), "") for name in [*FACTS, "outcome"])
    return frame.with_columns(emptied)


def facts_spec(method="cluster", sensitive=("outcome",), options=None, **privacy):
    others = [name for name in ["row", "outcome"] if name not in sensitive]
    return {
        "roles": {"person": "who", "quasi": QUASI, "facts": FACTS, "sensitive": list(sensitive), "keep": others},
        "columns": {"dx": {"hierarchy": "icd9"}, "grade": {"type": "ordinal"}},
        "privacy": {"k": 4, **privacy},
        "method": {"name": method, **({"effort": "fast"} if method == "cluster" else {}), **(options or {})},
    }
