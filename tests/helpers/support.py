"""Generated tables, and the rules computed the slow, plain way from their definitions."""

import csv
import math
from collections import Counter, defaultdict
from itertools import accumulate
from pathlib import Path

import numpy as np
import polars as pl

from cohortveil.guarantees.k_anonymity import K_ANONYMITY
from cohortveil.guarantees.measure import measure
from cohortveil.releases.draft import draft_release
from cohortveil.spec.plan import Plan
from cohortveil.spec.spec import as_spec

ROOT = Path(__file__).resolve().parents[2]
SHAPES = ["plain", "blanks", "constant", "all equal", "heavy person", "many categories", "exactly k"]
QUASI = ["age", "dose", "sex", "place"]


def table(text):
    """A frame from "a,b: 1,x / 2,_", where _ is a blank."""
    header, _, body = text.partition(":")
    rows = [["" if cell == "_" else cell for cell in row.strip().split(",")] for row in body.split(" / ")]
    return pl.DataFrame(rows, schema=header.split(","), orient="row")


def read_rows(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def cohort(seed, shape="plain", rows=90, k=4):
    """A synthetic table with repeated people, in one of the shapes that break methods."""
    rng = np.random.default_rng(seed)
    rows = 1100 if shape == "many categories" else rows
    age = rng.integers(20, 90, rows)
    columns = {
        "row": np.arange(rows),
        "who": rng.integers(0, rows * 3 // 4, rows),
        "age": age,
        "dose": np.round(rng.lognormal(0, 1, rows), 1),
        "sex": rng.choice(["F", "M", "X"], rows, p=[0.5, 0.45, 0.05]),
        "place": rng.choice(list("abcde"), rows),
        "dx": np.where(rng.random(rows) < age / 200, "heart", rng.choice(["flu", "gout", "ulcer"], rows)),
        "flag": (rng.random(rows) < 0.3).astype(int),
        "cost": rng.integers(1, 30, rows) * 10,
    }
    columns["flag"][:2] = [0, 1]
    if shape == "heavy person":
        columns["who"][: rows // 2] = 0
    if shape == "many categories":
        columns["place"] = [f"p{number % 1000}" for number in rng.permutation(rows)]
    if shape == "exactly k":
        columns["who"] = np.arange(rows) % k
    for name in {"constant": ["dose", "sex"], "all equal": QUASI}.get(shape, []):
        columns[name] = np.repeat(columns[name][0], rows)
    frame = pl.DataFrame(columns).cast(pl.String)
    for name in [*QUASI, "dx", "flag", "cost"] if shape == "blanks" else []:
        frame = frame.with_columns(frame[name].scatter(np.flatnonzero(rng.random(rows) < 0.15), ""))
    return frame


def cohort_spec(privacy, sensitive=("dx",), **method):
    roles = {"person": "who", "quasi": QUASI, "sensitive": list(sensitive), "keep": ["*"]}
    return {"roles": roles, "privacy": {"k": 4, **privacy}, "method": method}


def with_people(released, original):
    """The released rows, each with its person, found by the kept row number."""
    who = dict(zip(original["row"], original["who"], strict=True))
    return [{**row, "who": who[row["row"]]} for row in released.to_dicts()]


def figures_of(found, path=""):
    """Every figure of a result by its path, for pytest.approx."""
    found = found.to_dict() if hasattr(found, "to_dict") else found
    if not isinstance(found, dict | list):
        return {path: found}
    items = found.items() if isinstance(found, dict) else enumerate(found)
    return {key: value for name, item in items for key, value in figures_of(item, f"{path}/{name}").items()}


def coded_folders(path):
    """Parquet files in folders whose names a library would take for numbers. Each file has its own age."""
    for value in ("02134", "250.1", "250.10", "__HIVE_DEFAULT_PARTITION__", "a%2Fb"):
        (folder := path / f"icd={value}/age=1").mkdir(parents=True)
        pl.DataFrame({"age": [40, 41]}).write_parquet(folder / "part.parquet")
    return path


def skewed(shape, rows):
    """Half the rows in one class, or half the rows one person's."""
    frame = cohort(1, "heavy person" if shape == "person" else "plain", rows)
    crowd = pl.int_range(pl.len()) < rows // 2
    alike = {"class": QUASI, "person": ["age", "sex", "place"]}[shape]
    return frame.with_columns(pl.when(crowd).then(pl.first(name)).otherwise(name).alias(name) for name in alike)


def classes_of(rows, quasi):
    found = defaultdict(list)
    for row in rows:
        found[tuple(row[name] for name in quasi)].append(row)
    return list(found.values())


def distance(cells, everyone, ordered):
    if not ordered:
        mine, overall = Counter(cells), Counter(everyone)
        return sum(abs(mine[value] / len(cells) - count / len(everyone)) for value, count in overall.items()) / 2
    mine, overall = (Counter(float(cell) for cell in group if cell) for group in (cells, everyone))
    blanks = abs(cells.count("") / len(cells) - everyone.count("") / len(everyone))
    if not mine or len(overall) == 1:
        return blanks
    gaps = [mine[value] / mine.total() - overall[value] / overall.total() for value in sorted(overall)]
    return max(blanks, sum(map(abs, accumulate(gaps))) / (len(overall) - 1))


def class_passes(group, everyone, privacy, sensitive, person=None, original=None):
    """Columns named cost and flag are numbers, and 0 discloses nothing where a quarter of flag or less is 1."""
    if len({row[person] for row in group} if person else group) < privacy["k"]:
        return False
    for name in sensitive:
        cells, number = [row[name] for row in group], name in ("cost", "flag")
        if distance(cells, [row[name] for row in everyone], number) > privacy.get("t", 1) + 1e-9:
            return False
        known = Counter(cell for cell in cells if cell)
        counts, l = sorted(known.values(), reverse=True), privacy.get("l", 1)
        if not known:
            continue
        flags = [row[name] for row in original or everyone if row[name]]
        harmless = name == "flag" and "1" not in known and 4 * flags.count("1") <= len(flags)
        entropy = -sum(count / sum(counts) * math.log(count / sum(counts)) for count in counts)
        if (
            (math.exp(entropy) if privacy.get("l_kind") == "entropy" else len(counts)) < l - 1e-9
            or ("c" in privacy and counts[0] >= privacy["c"] * sum(counts[l - 1 :]))
            or (privacy.get("no_homogeneity") and len(known) == 1 and not harmless)
            or ("e" in privacy and number and len(known) < privacy["k"])
            or ("e" in privacy and number and max(map(float, known)) - min(map(float, known)) < privacy["e"])
        ):
            return False
    return True


def partitions(items):
    if not items:
        yield []
        return
    for rest in partitions(items[1:]):
        yield [[items[0]], *rest]
        for at in range(len(rest)):
            yield [*rest[:at], [items[0], *rest[at]], *rest[at + 1 :]]


def draft(data, spec, seed):
    """A release as it stands before it is checked."""
    return draft_release(data, as_spec(spec), seed)


def measure_file(written, spec, people=None):
    """What the checker finds of k-anonymity in these bytes."""
    return measure(lambda name: written, Plan.of(spec), K_ANONYMITY, None if people is None else lambda table: people)
