"""Synthetic patients with their stays and diagnoses, and what brute force says of a release of them."""

import datetime
from collections import Counter, defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl

from helpers.support import read_rows

K = 5
CODES = [f"code {number}" for number in range(40)]
DATES = ["admitted", "discharged"]


def write_histories(folder=".", people=160, seed=0):
    """Writes patients.csv, stays.csv and diagnoses.csv. More people extend the same seed's cohort."""
    rng, stays, diagnoses = np.random.default_rng(seed), [], []
    patients = [{"who": f"CANARY{seed}x{n}", "sex": "FM"[n % 2], "area": "EW"[n % 5 % 2]} for n in range(people)]
    odds = 1 / np.arange(1, len(CODES) + 1)
    for patient in patients:
        for day in rng.integers(3000, size=rng.integers(1, 4)):
            admitted = datetime.date(2010, 1, 1) + datetime.timedelta(int(day))
            discharged = admitted + datetime.timedelta(int(rng.integers(1, 9)))
            stays.append({"who": patient["who"], "admitted": admitted, "discharged": discharged})
        for code in rng.choice(CODES, rng.integers(0, 4), p=odds / odds.sum(), replace=False):
            diagnoses.append({"who": patient["who"], "code": str(code)})
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "key.txt").write_text("a key that fixes the shifts")
    for name, rows in (("patients", patients), ("stays", stays), ("diagnoses", diagnoses)):
        pl.DataFrame(rows).write_csv(Path(folder, f"{name}.csv"))


def histories_spec(codes="facts", dates=None, action="shift", **privacy):
    """`codes` and `dates` are their roles. Without `dates` there are no stays, and without facts there is a waiver."""
    tables = {"diagnoses": {"file": "diagnoses.csv", "roles": {codes: ["code"]}}}
    if dates:
        columns = {name: {"action": action} for name in DATES}
        tables["stays"] = {"file": "stays.csv", "roles": {dates: DATES}, "columns": columns}
        privacy["key_file"] = "key.txt"
    waiver = {} if "facts" in (codes, dates) else {"allow_linked_rows": True}
    return {
        "roles": {"person": "who", "quasi": ["sex", "area"]},
        "columns": {"who": {"action": "pseudonymize"}},
        "privacy": {"k": K, "max_shift_days": 100} | waiver | privacy,
        "tables": tables,
    }


def read_histories(folder, table):
    """Each pseudonym's rows in one released table."""
    found = defaultdict(list)
    for row in read_rows(f"{folder}/share/{table}.csv"):
        found[row["who"]].append(row)
    return found


def best_guesses(folder, list_facts, knows=1):
    """Over the patients with a fact, the sum of one over the fewest who share her class and `knows` of her facts."""
    held = {
        who: [(rows[0]["sex"], rows[0]["area"], *known) for known in _list_sets(list_facts(who), knows)]
        for who, rows in read_histories(folder, "data").items()
    }
    crowds = Counter(each for own in held.values() for each in own)
    return sum(1 / min(crowds[each] for each in own) for own in held.values() if own)


def _list_sets(facts, knows):
    return [known for size in range(1, knows + 1) for known in combinations(sorted(set(facts), key=str), size)]
