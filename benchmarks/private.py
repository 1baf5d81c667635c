"""`laplace` beside OpenDP alone, and `synthetic` beside AIM."""

import json
import statistics
import sys
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl
from harness import DIABETES_CATEGORIES, HERE, Bench, heading, line
from processes import run

from reference import locate

DIABETES_BOUNDS = {
    "age": [0, 100],
    "time_in_hospital": [1, 14],
    "num_medications": [0, 100],
    "number_inpatient": [0, 25],
}
ADULT_BOUNDS = {
    "age": [17, 90],
    "fnlwgt": [0, 1_500_000],
    "education_num": [1, 16],
    "capital_gain": [0, 99_999],
    "capital_loss": [0, 5_000],
    "hours_per_week": [1, 99],
}
BINS = 16
TARGET, POSITIVE = "income", ">50K"
AIM = "dpmm==0.1.9"


def domains(table: pl.DataFrame, bounds: dict[str, list[int]]) -> dict[str, dict[str, Any]]:
    """These tables are public, so their own lists are too."""
    return {
        cells.name: {"bounds": bounds[cells.name]} if cells.name in bounds else {"values": sorted(set(cells))}
        for cells in table
    }


def laplace(bench: Bench) -> None:
    data, quasi = bench.workload("diabetes"), [*DIABETES_BOUNDS, *DIABETES_CATEGORIES]
    table = pl.read_csv(data, infer_schema=False)
    columns = domains(table.select(quasi), DIABETES_BOUNDS)
    spec = {"roles": {"quasi": quasi, "identifier": ["*"]}, "columns": columns}
    ours = bench.ours(data, spec, {"epsilon": 6.0}, name="laplace")
    theirs = run(sys.executable, HERE / "peer_opendp.py", data, json.dumps(columns), "1").result["seconds"]
    heading("laplace on the diabetes workload", "Process, seconds", "OpenDP's mechanisms alone", "Ratio")
    line(f"{ours.seconds:.2f}", f"{theirs:.2f}", f"{ours.seconds / theirs:.2f}")


def synthesis(bench: Bench) -> None:
    adult = pl.read_csv(locate("adult/adult_complete.csv.gz")).sample(fraction=1, shuffle=True, seed=0)
    errors = ("Two-way error", "Three-way error", "AUROC, logistic", "AUROC, boosting")
    heading("Synthesis of adult_complete at ε = 1, δ = 1e-9", "Numbers", "Rows", *errors, "CPU seconds")
    for label, table, bounds in (("as they are", adult, ADULT_BOUNDS), (f"in {BINS} bins", binned(adult), {})):
        test, train = table[: len(table) // 5], table[len(table) // 5 :]
        data, out = bench.scratch / "adult.csv", bench.scratch / "aim.csv"
        train.write_csv(data)
        spec = {"roles": {"quasi": ["*"]}, "columns": domains(table, bounds), "task": {"target": TARGET}}
        found = {"Real": [(*quality(train, train, test), 0)], "synthetic": []}
        for _ in range(bench.repeats):
            made = replace(bench, repeats=1).ours(data, spec, {"epsilon": 1.0, "delta": 1e-9}, name="synthetic")
            rows = pl.read_csv(bench.scratch / "out/share/data.csv")
            found["synthetic"].append((*quality(rows, train, test), made.cpu_seconds))
        if bench.aim and not bounds:
            seconds = run(bench.peer(AIM), HERE / "peer_aim.py", data, out).result["seconds"]
            found["AIM"] = [(*quality(pl.read_csv(out), train, test), seconds)]
        for name, runs in found.items():
            *figures, seconds = np.mean(runs, axis=0)
            line(label, name, *(f"{figure:.4f}" for figure in figures), f"{seconds:.1f}")


def binned(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(
        ((pl.col(name) - low) * BINS / (high - low)).floor().clip(0, BINS - 1).cast(pl.Int64)
        for name, (low, high) in ADULT_BOUNDS.items()
    )


def quality(made: pl.DataFrame, train: pl.DataFrame, test: pl.DataFrame) -> tuple[float, ...]:
    """Mean total variation over all pairs and all triples, with numbers in even bins; and AUROC on held-out rows."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import roc_auc_score
    from sklearn.preprocessing import StandardScaler

    both = pl.concat([train, made], how="vertical_relaxed")
    cells = (binned(both) if train["age"].max() >= BINS else both).with_columns(
        weight=pl.Series(np.r_[np.full(len(train), 1 / len(train)), np.full(len(made), -1 / len(made))])
    )
    errors = [
        statistics.mean(
            cells.group_by(names).agg(pl.col("weight").sum().abs())["weight"].sum() / 2
            for names in combinations(train.columns, width)
        )
        for width in (2, 3)
    ]
    rows = pl.concat([made, test], how="vertical_relaxed")
    outcome, features = (rows[TARGET] == POSITIVE).to_numpy(), rows.drop(TARGET)
    features = StandardScaler().fit_transform(features.to_dummies(pl.selectors.string()).to_numpy())
    models = (LogisticRegression(max_iter=300), HistGradientBoostingClassifier(random_state=0))
    fitted = (model.fit(features[: len(made)], outcome[: len(made)]) for model in models)
    scores = (model.predict_proba(features[len(made) :])[:, 1] for model in fitted)
    return *errors, *(roc_auc_score(outcome[len(made) :], score) for score in scores)
