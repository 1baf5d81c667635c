"""A synthetic hospital of one to four tables, and its releases as the oracle sees them."""

from collections import defaultdict
from datetime import date, timedelta

import numpy as np
import polars as pl

from helpers.facts import CODES
from helpers.support import read_rows

START, DAYS = date(2015, 1, 1), 2200
FACTS = {"data": ["blood"], "stays": ["ward", "died"], "codes": ["dx"], "labs": ["test", "result"]}
DATES = {"stays": ["admitted", "left"], "labs": ["taken"]}


def hospital(seed, people=150, stays=1.8):
    """Each table as a frame of text. `row` numbers the rows of each, so that a test can follow them."""
    rng, rows = np.random.default_rng(seed), defaultdict(list)

    def skewed(values):
        shares = 1 / np.arange(1, len(values) + 1) ** 1.5
        return str(rng.choice(values, p=shares / shares.sum()))

    def add(name, **cells):
        rows[name].append({"row": len(rows[name]), **cells})

    for n in range(people):
        who, days = f"P{n}", np.sort(rng.choice(DAYS // 20, min(rng.geometric(1 / (stays + 1)) - 1, 40), False)) * 20
        born = START + timedelta(int(days[0]) if len(days) and n % 9 == 0 else -int(rng.integers(20_000)))
        add("data", id=who, age=30 + rng.integers(12), sex=skewed(["F", "M"]), born=born, blood=skewed(list("OABX")))
        for day in days:
            stay, length = f"S{len(rows['stays'])}", min(rng.geometric(0.3), 19)
            admitted = START + timedelta(int(day))
            left = "" if rng.random() < 0.03 else admitted + timedelta(int(length))
            ward, payer = skewed(list("abcdefg")), skewed(["state", "own", "firm"])
            add(
                "stays",
                id=who,
                stay=stay,
                admitted=admitted,
                left=left,
                ward=ward,
                payer=payer,
                died=skewed(list("012")),
            )
            for _ in range(rng.integers(4)):
                add("codes", id=who, stay=stay, dx=skewed(CODES))
            for _ in range(rng.integers(3)):
                test, taken = skewed(["sodium", "urea", "iron"]), admitted + timedelta(int(rng.integers(length)))
                add("labs", id=who, stay=stay, taken=taken, test=test, result=len(test) * 100 + rng.integers(150))
    return {name: pl.DataFrame([{k: str(v) for k, v in row.items()} for row in own]) for name, own in rows.items()}


def write_spec(folder, tables, dates=None, action="shift", quasi=("age", "sex"), linked_quasi=False, **privacy):
    """Saves the linked tables, and returns a spec for them. `dates` is the role of the events' dates."""
    folder.mkdir(exist_ok=True)
    found = {}
    for name, frame in tables.items():
        dated, own = DATES.get(name, []) * bool(dates), {"data": quasi, "stays": ["payer"] * linked_quasi}
        roles = {"quasi": list(own.get(name, [])), "facts": FACTS[name], "keep": ["row"]}
        roles |= {dates: roles[dates] + dated} if dated else {}
        named = {column for listed in roles.values() for column in listed}
        roles["identifier"] = [column for column in frame.columns if column not in {*named, "id"}]
        columns = {
            "row": {"contains": "nothing-identifying"},
            "stay": {"action": "pseudonymize"},
            "dx": {"hierarchy": "icd9"},
            "result": {"goes_with": "test"},
            "died": {"type": "category"},
        } | {column: {"action": action} for column in dated}
        frame.write_csv(folder / f"{name}.csv")
        columns = {column: settings for column, settings in columns.items() if column in frame.columns}
        found[name] = {"file": str(folder / f"{name}.csv"), "roles": roles, "columns": columns}
    first = found.pop("data")
    return {
        "roles": first["roles"] | {"person": "id"},
        "columns": first["columns"] | {"id": {"action": "pseudonymize"}},
        "privacy": {"k": 4, "max_shift_days": 90, **privacy},
        "method": {"effort": "fast"},
        "tables": found,
    }


def read_release(folder, spec):
    return {name: read_rows(folder / "share" / f"{name}.csv") for name in ["data", *spec.get("tables", ())]}


def read_day(cell):
    """Days, or a date's; None for a blank or `*`."""
    return None if cell in ("", "*") else date.fromisoformat(cell).toordinal() if "-" in cell[1:] else int(cell)


def list_units(oracle, released, spec):
    """With dates as days since the patient's first, a stay's length, and a result with its test."""
    roles = {"data": spec["roles"], **{name: own["roles"] for name, own in spec.get("tables", {}).items()}}
    dated = [(name, c) for name in released for c in DATES.get(name, ()) if c in roles[name]["facts"]]
    first = defaultdict(list)
    for name, column in dated:
        for row in (row for row in released[name] if "-" in row[column][1:]):
            first[row["id"]].append(read_day(row[column]))
    seen = {}
    for name, rows in released.items():
        rows, facts = [dict(row) for row in rows], list(roles[name].get("facts", ()))
        for row in rows:
            for column in (column for own, column in dated if own == name and "-" in row[column][1:]):
                row[column] = str(read_day(row[column]) - min(first[row["id"]]))
            if ("stays", "left") in dated and name == "stays":
                ends = read_day(row["admitted"]), read_day(row["left"])
                row["length"] = "*" if None in ends else str(ends[1] - ends[0])
            row["pair"] = f"{row.get('test')} {row.get('result')}"
        facts += ["length"] * (name == "stays" and bool(dated)) + ["pair"] * (name == "labs")
        seen[name] = rows, roles[name].get("quasi", ()), facts
    return oracle.history_units(seen, "id")


def require_parents(released):
    patients = {row["id"] for row in released["data"]}
    stays = {(row["id"], row["stay"]) for row in released.get("stays", ())}
    assert all(row["id"] in patients for rows in released.values() for row in rows)
    assert all((row["id"], row["stay"]) in stays for name in {"codes", "labs"} & {*released} for row in released[name])


def list_events(released, tables):
    """For each patient, each of her dates that is shown: the true day, and the released one."""
    events = defaultdict(list)
    for name in released.keys() & DATES.keys():
        true = tables[name].rows_by_key("row", named=True, unique=True)
        for row in released[name]:
            shown = ((c, read_day(row[c])) for c in DATES[name])
            events[row["id"]] += [(read_day(true[row["row"]][c]), day) for c, day in shown if day is not None]
    return events
